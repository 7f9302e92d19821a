//! Working out which layouts a word fits, from the word alone.

use std::ops::Range;

use super::{CountRule, Family, FieldName, Format, Layout, LookAlike, Os, Platform, RetainCount};

/// What the user knows about the process that a word came from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hints {
    /// Use this layout even if its magic does not match.
    pub layout: Option<Family>,
    /// Selects the variant, the signature mask and the retain-count rule.
    pub os: Option<Os>,
}

/// A word and the ways to read it as an isa.
#[derive(Clone, Debug)]
pub struct Word {
    /// The 64 bits.
    pub value: u64,
    /// Likeliest first. Empty when the word is no isa.
    pub readings: Vec<Reading>,
    /// What else the word is known to be.
    pub look_alike: Option<LookAlike>,
}

/// How well the word itself supports a reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Certainty {
    /// The layout was given, and the word does not look like it.
    Forced,
    /// It fits, but so do many words that are no isa.
    Possible,
    /// Few words fit this well by chance.
    Likely,
}

/// A word, read under one layout.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    /// The 64 bits.
    pub value: u64,
    /// The layout and class mask.
    pub format: Format,
    /// How well the word supports this reading.
    pub certainty: Certainty,
    /// The variant with the other retain-count rule, when nothing rules it out.
    pub other_rule: Option<&'static Layout>,
}

impl Reading {
    /// Whether the word is a plain class pointer, with no flags or count.
    pub fn is_raw(&self) -> bool {
        self.value & 1 == 0
    }

    /// The class's address. An indexed isa has none.
    pub fn class_pointer(&self) -> Option<u64> {
        match self.format.layout.family {
            Family::Indexed => self.is_raw().then_some(self.value),
            _ => Some(self.value & self.format.class_mask),
        }
    }

    /// The pointer signature, if there is one.
    pub fn signature(&self) -> Option<u64> {
        let mask = self.format.signature_mask();
        (self.value & mask != 0).then(|| (self.value & mask) >> mask.trailing_zeros())
    }

    /// Whether it is only an odd address. On arm64e, a dying object's isa looks like that.
    pub fn is_bare_address(&self) -> bool {
        !self.is_raw()
            && self.certainty == Certainty::Possible
            && self.class_pointer() == Some(self.value & !7)
    }

    /// Whether the magic matches. `None` when there is none to check.
    pub fn magic_ok(&self) -> Option<bool> {
        let layout = self.format.layout;
        (!self.is_raw() && layout.has_magic()).then(|| layout.magic_matches(self.value))
    }

    /// The retain count. A raw isa has none.
    pub fn retain_count(&self) -> Option<RetainCount> {
        (!self.is_raw()).then(|| self.format.layout.retain_count(self.value))
    }
}

/// Reads `value` as an isa in every way that fits it and the hints.
pub fn decode(value: u64, hints: Hints) -> Word {
    let look_alike = LookAlike::of(value);
    let mut readings = Vec::new();
    // A signed raw isa is a signed pointer too.
    let explained =
        !matches!(look_alike, None | Some(LookAlike::SignedPointer(_) | LookAlike::MagicLeftIn(_)));
    for format in formats(hints) {
        let Some(certainty) = certainty(value, format, hints) else { continue };
        let reading = reading(value, format, certainty, hints);
        let repeats = |earlier: &Reading| {
            earlier.class_pointer() == reading.class_pointer()
                && (reading.is_raw() || earlier.format.layout == reading.format.layout)
        };
        if !readings.iter().any(repeats) && (!explained || certainty == Certainty::Likely) {
            readings.push(reading);
        }
    }
    readings.sort_by_key(|reading| std::cmp::Reverse(reading.certainty));
    if let (true, Some(family)) = (readings.is_empty(), hints.layout) {
        readings.push(reading(value, Format::select(family, hints.os), Certainty::Forced, hints));
    }
    Word { value, readings, look_alike }
}

/// Whether `value` has a reading that is [`Certainty::Likely`].
pub(crate) fn is_likely_isa(value: u64, hints: Hints) -> bool {
    value & 1 != 0
        && formats(hints).any(|format| certainty(value, format, hints) == Some(Certainty::Likely))
}

/// The formats that the hints allow. Of two that fit equally well, the earlier is the likelier.
pub(super) fn formats(hints: Hints) -> impl Iterator<Item = Format> {
    let select = move |family| Some(Format::select(family, hints.os));
    let unless_os = move |format| hints.os.is_none().then_some(format);
    [
        select(Family::X86_64),
        // Its magic leaves today's mask with a class at 0x4_0000_0000 or more, where few lie.
        unless_os(Format::new(&Layout::ARM64_IOS8, Platform::Ios)),
        select(Family::Arm64),
        select(Family::Arm64e),
        unless_os(Format::new(Layout::select(Family::Arm64e, None), Platform::Ios)),
        select(Family::Indexed),
    ]
    .into_iter()
    .flatten()
    .filter(move |format| match (hints.layout, hints.os) {
        (Some(family), _) => format.layout.family == family,
        (None, Some(os)) => format.layout.family.is_used_on(os),
        (None, None) => true,
    })
}

fn reading(value: u64, mut format: Format, certainty: Certainty, hints: Hints) -> Reading {
    let mut other_rule = None;
    let older = Layout::with_rule(format.layout.family, CountRule::PlusOne);
    if hints.os.is_none() && format.layout.count_rule != older.count_rule {
        if older.is_deallocating(value) {
            // The newer runtimes never set this bit.
            format.layout = older;
        } else if format.layout.is_deallocating(value) {
            // People look at new objects far more often than at dying ones.
            other_rule = Some(std::mem::replace(&mut format.layout, older));
        } else {
            other_rule = Some(older);
        }
    }
    Reading { value, format, certainty, other_rule }
}

/// Executables, libraries and the arm64 shared cache: nearly every class is here.
const IMAGES: Range<u64> = 0x1_0000_0000..0x2_8000_0000;
/// The same with the heaps of arm64, which hold the classes made at run time.
const LOW_MEMORY: Range<u64> = 0x1_0000_0000..0x10_0000_0000;
/// The Mac's nano zone and sanitizer heaps.
const MAC_HEAPS: Range<u64> = 0x6000_0000_0000..0x6400_0000_0000;
/// Intel's other heaps, and its shared cache.
const INTEL_HIGH_MEMORY: Range<u64> = 0x7f00_0000_0000..0x8000_0000_0000;

/// Whether a 64-bit process keeps classes and objects around `address`.
pub(crate) fn is_usual_address(address: u64) -> bool {
    [LOW_MEMORY, MAC_HEAPS, INTEL_HIGH_MEMORY].iter().any(|range| range.contains(&address))
}

/// One word in 128 has the right magic by chance, so the class and count must be believable too.
fn certainty(value: u64, format: Format, hints: Hints) -> Option<Certainty> {
    let Format { layout, class_mask } = format;
    let class = value & class_mask;
    let signed = value & format.signature_mask() != 0;
    let told = hints.layout.is_some() || hints.os.is_some();
    if layout.family == Family::Indexed {
        let fits = value >> layout.bits() == 0 && layout.magic_matches(value) && class != 0;
        return fits.then_some(if told { Certainty::Likely } else { Certainty::Possible });
    }
    if value & 1 == 0 {
        let fits = value & !layout.isa_mask == 0 && is_usual_address(class) && (!signed || told);
        return fits.then_some(Certainty::Possible);
    }
    let extra_rc = layout.field(FieldName::ExtraRc)?.get(value);
    let count = layout.retain_count(value);

    match layout.family {
        _ if !layout.magic_matches(value) => None,
        // Intel programs can shrink __PAGEZERO, and then load below 4 GiB.
        Family::X86_64 => (is_usual_address(class) || (0x1000..1 << 40).contains(&class))
            .then_some(Certainty::Likely),
        Family::Arm64 if !LOW_MEMORY.contains(&class) => None,
        Family::Arm64 if extra_rc < 0x1000 => Some(Certainty::Likely),
        Family::Arm64 => (class < 0x4_0000_0000).then_some(Certainty::Possible),
        _ if !LOW_MEMORY.contains(&class) && !MAC_HEAPS.contains(&class) => None,
        // With no count and no signature, it is any odd address.
        _ if !signed && count != RetainCount::Deallocating => Some(Certainty::Likely),
        // A device's signature leaves few bits to judge by.
        _ if class_mask == Format::DEVICE_CLASS_MASK && signed && !told => {
            let fits = IMAGES.contains(&class) && matches!(count, RetainCount::Exactly(1..=4));
            fits.then_some(Certainty::Possible)
        }
        _ => Some(Certainty::Possible),
    }
}
