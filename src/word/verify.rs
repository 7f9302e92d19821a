//! Checking a word's magic, and its class against a known one.

use super::decode::formats;
use super::{Certainty, Family, Hints, Layout, Reading, RetainCount, decode};

/// The result of one check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It holds.
    Passed,
    /// It does not hold.
    Failed,
    /// The input cannot say.
    NotChecked,
}

/// One check on a word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Check {
    /// `value & ISA_MAGIC_MASK == ISA_MAGIC_VALUE`.
    Magic { mask: u64, found: u64, expected: u64 },
    /// The word is raw, or its layout has no magic.
    NoMagic,
    /// No bits are set outside `mask`: a raw isa is only a pointer, and a watch's has 32 bits.
    Within { mask: u64, stray: u64 },
    /// `shiftcls << 3 == class`.
    Class { found: u64, expected: u64 },
    /// The class is an index into a table that only the process has.
    ClassIsIndex,
}

impl Check {
    /// Whether the check holds.
    pub fn outcome(self) -> Outcome {
        match self {
            Self::NoMagic | Self::ClassIsIndex => Outcome::NotChecked,
            Self::Magic { found, expected, .. } | Self::Class { found, expected }
                if found == expected =>
            {
                Outcome::Passed
            }
            Self::Within { stray: 0, .. } => Outcome::Passed,
            _ => Outcome::Failed,
        }
    }
}

/// The checks on one word.
#[derive(Clone, Debug)]
pub struct Verification {
    /// The 64 bits.
    pub value: u64,
    /// The reading that was checked, or `None` when no layout fits the word.
    pub reading: Option<Reading>,
    /// The checks, in order. With no reading, the magic of each layout that was tried.
    pub checks: Vec<(Family, Check)>,
}

impl Verification {
    /// Whether the word is an isa and no check failed.
    pub fn passed(&self) -> bool {
        self.reading.is_some()
            && self.checks.iter().all(|(_, check)| check.outcome() != Outcome::Failed)
    }
}

/// Checks that `value` is a well-formed isa and, if `class` is given, that it points there.
pub fn verify(value: u64, class: Option<u64>, hints: Hints) -> Verification {
    let mut readings = decode(value, hints).readings;
    // The word alone may be too weak a sign of a signed isa, but its class is a strong one.
    let signed = formats(hints)
        .filter(|format| format.signature_mask() != 0 && Some(value & format.class_mask) == class);
    let signed = signed.map(|format| Reading {
        value,
        format,
        certainty: Certainty::Possible,
        other_rule: None,
    });
    readings
        .extend(signed.filter(|reading| reading.retain_count() != Some(RetainCount::Deallocating)));
    let names_class = |reading: &&Reading| class.is_some() && reading.class_pointer() == class;
    let Some(&reading) = readings.iter().find(names_class).or(readings.first()) else {
        let mut checks: Vec<_> = formats(hints)
            .map(|format| format.layout)
            .filter(|layout| layout.has_magic() && **layout != Layout::ARM64_IOS8)
            .map(|layout| (layout.family, magic(value, layout)))
            .collect();
        checks.retain(|(family, _)| *family != Family::Indexed || value >> 32 == 0);
        return Verification { value, reading: None, checks };
    };

    let layout = reading.format.layout;
    let within = |mask: u64| Check::Within { mask, stray: value & !mask };
    let mut checks = vec![reading.magic_ok().map_or(Check::NoMagic, |_| magic(value, layout))];
    if layout.family == Family::Indexed {
        checks.push(within(u32::MAX.into()));
    } else if reading.is_raw() {
        checks.push(within(layout.isa_mask));
    }
    checks.extend(class.map(|expected| match reading.class_pointer() {
        Some(found) => Check::Class { found, expected },
        None => Check::ClassIsIndex,
    }));
    let checks = checks.into_iter().map(|check| (layout.family, check)).collect();
    Verification { value, reading: Some(reading), checks }
}

fn magic(value: u64, layout: &Layout) -> Check {
    Check::Magic {
        mask: layout.magic_mask,
        found: value & layout.magic_mask,
        expected: layout.magic_value,
    }
}
