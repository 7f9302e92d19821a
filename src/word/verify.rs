//! Checking a word's magic, and its class against a known one.

use super::decode::formats;
use super::{Certainty, Family, Hints, Layout, Reading, decode, decode_with_classes};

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
    Magic { layout: &'static Layout, found: u64 },
    /// The word is raw, or its layout has no magic.
    NoMagic,
    /// No bits are set outside `mask`: a raw isa is only a pointer, and a watch's has 32 bits.
    Within { mask: u64, stray: u64 },
    /// `shiftcls << 3 == class`.
    Class { found: u64, expected: u64 },
    /// The class is an index into a table that only the process has.
    ClassIsIndex,
    /// The binaries that were given are not known to have a class there.
    ClassNotFound,
    /// No layout gives a believable class and count.
    NoLayout,
    /// Only as a signed or dying arm64e isa does it fit, and so does a word with a spoiled magic.
    OnlyAsArm64e { class: u64 },
}

impl Check {
    /// Whether the check holds.
    pub fn outcome(self) -> Outcome {
        let holds = match self {
            Self::NoMagic | Self::ClassIsIndex | Self::ClassNotFound => return Outcome::NotChecked,
            Self::Magic { layout, found } => found == layout.magic_value,
            Self::Class { found, expected } => found == expected,
            Self::Within { stray, .. } => stray == 0,
            Self::NoLayout | Self::OnlyAsArm64e { .. } => false,
        };
        if holds { Outcome::Passed } else { Outcome::Failed }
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
    pub checks: Vec<Check>,
}

/// What the checks on a word add up to.
#[derive(Clone, Copy, Debug)]
pub enum Conclusion {
    /// No layout fits.
    NoIsa,
    /// No layout fits, unless the word is taken on trust as arm64e.
    Doubtful,
    /// A check on this reading failed.
    Failed(Reading),
    /// Its magic is right, and so is all else that was checked.
    Passed(Reading),
    /// It has no magic, and its class is right.
    ClassMatches(Reading),
    /// It has no magic, and there was no class to compare with.
    NothingProved,
}

impl Verification {
    /// Whether the word is an isa and no check failed.
    pub fn passed(&self) -> bool {
        self.checks.iter().all(|check| check.outcome() != Outcome::Failed)
    }

    /// What the checks add up to.
    pub fn conclusion(&self) -> Conclusion {
        let made = |kind: fn(&Check) -> bool| self.checks.iter().any(kind);
        match self.reading {
            None if made(|check| matches!(check, Check::OnlyAsArm64e { .. })) => {
                Conclusion::Doubtful
            }
            None => Conclusion::NoIsa,
            Some(isa) if !self.passed() => Conclusion::Failed(isa),
            Some(isa) if made(|check| matches!(check, Check::Magic { .. })) => {
                Conclusion::Passed(isa)
            }
            Some(isa) if made(|check| matches!(check, Check::Class { .. })) => {
                Conclusion::ClassMatches(isa)
            }
            Some(_) => Conclusion::NothingProved,
        }
    }
}

/// Checks that `value` is a well-formed isa and, if `class` is given, that it points there.
pub fn verify(value: u64, class: Option<u64>, hints: Hints) -> Verification {
    let names_class = |isa: &Reading| class.is_some() && isa.class_pointer() == class;
    let best = |readings: Vec<Reading>| {
        readings.iter().copied().find(names_class).or(readings.first().copied())
    };
    // arm64e has no magic, so it would take in any word whose magic is spoiled.
    let is_doubtful = |isa: &Reading| {
        isa.format.layout.family == Family::Arm64e
            && isa.certainty != Certainty::Likely
            && (!isa.is_raw() || isa.signature().is_some())
            && hints.layout.is_none()
    };
    let readings = decode_with_classes(value, hints, names_class).readings;
    let (mut doubtful, sound): (Vec<_>, _) = readings.into_iter().partition(is_doubtful);
    let reading = best(sound);
    let checks = match reading {
        Some(isa) => checks_on(&isa, class),
        None => {
            // With a device's signature only the class shows that it may be an isa.
            let if_told = decode(value, Hints { layout: Some(Family::Arm64e), ..hints }).readings;
            doubtful
                .extend(if_told.into_iter().filter(|it| names_class(it) || it.is_starting_word()));
            failures(value, hints, best(doubtful))
        }
    };
    Verification { value, reading, checks }
}

fn checks_on(isa: &Reading, class: Option<u64>) -> Vec<Check> {
    let layout = isa.format.layout;
    let within = |mask: u64| Check::Within { mask, stray: isa.value & !mask };
    let has_magic = isa.magic_ok().is_some() || isa.is_starting_word();
    let mut checks = vec![if has_magic { magic(isa.value, layout) } else { Check::NoMagic }];
    if layout.family == Family::Indexed {
        checks.push(within(u32::MAX.into()));
    } else if isa.is_raw() {
        checks.push(within(layout.isa_mask));
    }
    checks.extend(class.map(|expected| match isa.class_pointer() {
        Some(found) => Check::Class { found, expected },
        None => Check::ClassIsIndex,
    }));
    checks
}

/// The magic of each layout that is in use today, and why none was taken.
fn failures(value: u64, hints: Hints, doubtful: Option<Reading>) -> Vec<Check> {
    let is_worth_showing = |layout: &&Layout| {
        layout.has_magic()
            && **layout != Layout::ARM64_IOS8
            && value.unbounded_shr(layout.bits()) == 0
    };
    let layouts = formats(hints).map(|format| format.layout).filter(is_worth_showing);
    let class = doubtful.and_then(|isa| isa.class_pointer());
    let last = class.map_or(Check::NoLayout, |class| Check::OnlyAsArm64e { class });
    layouts.map(|layout| magic(value, layout)).chain([last]).collect()
}

fn magic(value: u64, layout: &'static Layout) -> Check {
    Check::Magic { layout, found: value & layout.magic_mask }
}
