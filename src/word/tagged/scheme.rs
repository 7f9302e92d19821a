//! Where the tag and payload lie, and how they are obfuscated.

use std::str::FromStr;

use super::known_pair::KnownPair;
use super::payload::Tag;
use crate::word::{Os, Platform};

/// Where the tag and payload lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scheme {
    /// Intel Macs.
    Lsb,
    /// arm64 up to iOS 13, and Intel simulators.
    Msb,
    /// All arm64 from iOS 14 and macOS 11.
    Split,
}

/// A scheme's fields, as masks.
#[derive(Clone, Copy, Debug)]
pub struct SchemeBits {
    /// Set in every tagged pointer.
    pub marker: u64,
    /// The basic tag. All ones says that the tag is extended.
    pub tag: u64,
    /// The payload under a basic tag.
    pub payload: u64,
    /// The extended tag less 8. It takes the place of part of the payload.
    pub extended_tag: u64,
}

const fn bits(low: u32, high: u32) -> u64 {
    (u64::MAX << low) & (u64::MAX >> (63 - high))
}

fn get(word: u64, mask: u64) -> u64 {
    (word & mask) >> mask.trailing_zeros()
}

fn put(value: u64, mask: u64) -> u64 {
    (value << mask.trailing_zeros()) & mask
}

const EXTENDED: u64 = 7;

impl Scheme {
    /// Every scheme, the commonest today first.
    pub const ALL: [Self; 3] = [Self::Split, Self::Msb, Self::Lsb];

    /// The name that `--scheme` takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Lsb => "lsb",
            Self::Msb => "msb",
            Self::Split => "split",
        }
    }

    /// Its fields.
    pub const fn bits(self) -> SchemeBits {
        let (marker, tag, payload, extended_tag) = match self {
            Self::Lsb => (bits(0, 0), bits(1, 3), bits(4, 63), bits(4, 11)),
            Self::Msb => (bits(63, 63), bits(60, 62), bits(0, 59), bits(52, 59)),
            Self::Split => (bits(63, 63), bits(0, 2), bits(3, 62), bits(55, 62)),
        };
        SchemeBits { marker, tag, payload, extended_tag }
    }

    /// Whether `value` has this scheme's marker bit.
    pub(crate) fn marks(self, value: u64) -> bool {
        value & self.bits().marker != 0
    }

    pub(super) fn is_used_on(self, os: Os) -> bool {
        match self {
            Self::Lsb => os.platform == Platform::MacOs,
            Self::Msb => {
                os.platform == Platform::Simulator
                    || (os.platform.is_device() && os.is_before_ios(14))
            }
            Self::Split => !os.is_before_ios(14),
        }
    }

    /// The tag and payload of a word that is not obfuscated.
    pub(super) fn unpack(self, plain: u64) -> (Tag, u64) {
        let SchemeBits { tag, payload, extended_tag, .. } = self.bits();
        match get(plain, tag) {
            EXTENDED => {
                (Tag(get(plain, extended_tag) as u16 + 8), get(plain, payload & !extended_tag))
            }
            basic => (Tag(basic as u16), get(plain, payload)),
        }
    }

    /// The slots of `value` in the runtime's basic and extended class tables.
    pub(crate) fn slots(self, value: u64) -> (u64, u64) {
        let SchemeBits { marker, tag, extended_tag, .. } = self.bits();
        (get(value, if self == Self::Split { tag } else { tag | marker }), get(value, extended_tag))
    }

    /// The bits that are clear in every obfuscator. In the split scheme, a word that has
    /// them all set is left as it is.
    fn unobfuscated_bits(self) -> u64 {
        let SchemeBits { marker, tag, .. } = self.bits();
        if self == Self::Split { marker | marker >> 1 | tag } else { marker }
    }

    pub(super) fn is_never_obfuscated(self, value: u64) -> bool {
        self == Self::Split && !value & self.unobfuscated_bits() == 0
    }

    /// The obfuscator that turns a known value into its pointer.
    pub(super) fn recover(self, pair: &KnownPair) -> Option<u64> {
        let SchemeBits { marker, tag, payload, .. } = self.bits();
        let (true_tag, stored_tag) = (pair.tag.0.into(), get(pair.pointer, tag));
        let permuted = self == Self::Split;
        let plain = marker
            | put(if permuted { stored_tag } else { true_tag }, tag)
            | put(pair.payload, payload);
        let obfuscator = pair.pointer ^ plain;
        let possible =
            obfuscator & self.unobfuscated_bits() == 0 && !(permuted && stored_tag == EXTENDED);
        possible.then_some(obfuscator)
    }

    /// What `value` is without obfuscation: one word, or one for each tag that it may have.
    pub(super) fn plain_words(
        self,
        value: u64,
        obfuscator: u64,
        permutation: Option<Permutation>,
        pair: Option<&KnownPair>,
    ) -> Vec<u64> {
        if self.is_never_obfuscated(value) {
            return vec![value];
        }
        let (word, mask) = (value ^ (obfuscator & !self.unobfuscated_bits()), self.bits().tag);
        let stored = get(word, mask);
        let may_be = |tag: &u64| match (permutation, pair) {
            _ if self != Self::Split || stored == EXTENDED => *tag == stored,
            (Some(Permutation(order)), _) => u64::from(order[*tag as usize]) == stored,
            _ if obfuscator == 0 => *tag == stored,
            // A known pair gives one entry of the permutation.
            (None, pair) => {
                let fits = |pair: &KnownPair| {
                    (get(pair.pointer, mask) == stored) == (u64::from(pair.tag.0) == *tag)
                };
                *tag != EXTENDED && pair.is_none_or(fits)
            }
        };
        (0..=EXTENDED).filter(may_be).map(|tag| word & !mask | put(tag, mask)).collect()
    }
}

/// The stored tag for each true tag. Parses from `4,0,6,1,5,2,3,7`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permutation([u8; 8]);

impl Permutation {
    /// `None` unless `order` has each of 0 to 6 once, and then 7.
    pub fn new(order: [u8; 8]) -> Option<Self> {
        ((0..7).all(|tag| order.contains(&tag)) && order[7] == 7).then_some(Self(order))
    }
}

impl FromStr for Permutation {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let numbers =
            text.split(|c: char| !c.is_alphanumeric()).filter(|number| !number.is_empty());
        let order: Option<Vec<u8>> =
            numbers.map(|number| number.trim_start_matches("0x").parse().ok()).collect();
        let permutation = order.and_then(|order| Self::new(order.try_into().ok()?));
        permutation.ok_or("expected 0 to 6 in some order and then 7, as in 4,0,6,1,5,2,3,7")
    }
}
