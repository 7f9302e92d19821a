//! What a heap holds besides objects.

use super::classes::Linked;
use super::random::Random;
use crate::builder::{APP, Process};

const PAGE_WORDS: usize = 512;

#[derive(Clone, Copy)]
pub enum Filler {
    /// Zeros, heap pointers, small integers, random words and a few class pointers, word by word.
    Mixed,
    /// Pages of what an app has: pointers, vtables, selectors, numbers, pixels and zeros.
    App,
    /// Pointers to any byte of the heap, and lengths. An odd pointer looks like a packed isa.
    CharPointers,
    Zeros,
    Random,
    Text,
    /// Every word is a well-formed isa that points just beside a class.
    NearMisses,
}

/// What a filler's pointers lead to.
pub struct Targets {
    /// Each an address and a size.
    segments: Vec<(u64, u64)>,
    classes: Vec<u64>,
    isas: Vec<u64>,
    /// The app's code, and the end of its data, where no class lies.
    code: u64,
    vtables: u64,
}

impl Targets {
    pub fn new(process: &mut Process, classes: &[Linked], segments: &[(u64, u64)]) -> Self {
        let [code, _, data, _] = process.images[APP].segments;
        Self {
            segments: segments.to_vec(),
            classes: classes.iter().map(|class| class.address).collect(),
            isas: classes.iter().map(|class| process.pack(class.address, 1)).collect(),
            code,
            vtables: data + process.config.segment_size - 0x4000,
        }
    }

    fn in_heap(&self, alignment: u64, random: &mut Random) -> u64 {
        let (address, size) = random.pick(&self.segments);
        address + (random.below(size) & !(alignment - 1))
    }
}

impl Filler {
    pub fn words(self, count: usize, targets: &Targets, random: &mut Random) -> Vec<u64> {
        let mut words = vec![0; count];
        for page in words.chunks_mut(PAGE_WORDS) {
            let kind = random.below(100);
            page.fill_with(|| self.word(kind, targets, random));
        }
        words
    }

    /// `kind` is a percentile, and the same for a whole page.
    fn word(self, kind: u64, targets: &Targets, random: &mut Random) -> u64 {
        let roll = random.below(1000);
        match (self, kind, roll) {
            (Self::Zeros, ..) | (Self::Mixed, _, ..500) | (Self::App, ..30, _) => 0,
            (Self::Mixed, _, ..750) | (Self::App, ..55, _) => targets.in_heap(16, random),
            (Self::Mixed, _, ..900) => random.below(1 << 16),
            (Self::Mixed, _, 999) => random.pick(&targets.classes[..24]),
            (Self::App, ..63, ..250) => targets.vtables + 16 * random.below(0x400),
            (Self::App, ..63, _) => 2 * random.below(4096),
            (Self::App, ..67, ..500) => targets.code + random.below(0x8000),
            (Self::App, ..67, _) => 0,
            (Self::App, ..70, ..500) | (Self::CharPointers, _, ..500) => targets.in_heap(1, random),
            (Self::App, ..70, _) | (Self::CharPointers, ..) => random.below(64),
            (Self::App, ..78, _) => (1000.0 * random.fraction()).to_bits(),
            (Self::App, ..82, _) => {
                let mut float = || u64::from((2.0 * random.fraction() as f32 - 1.0).to_bits());
                float() << 32 | float()
            }
            (Self::App, ..92, _) => random.next() | 0xff00_0000_ff00_0000,
            (Self::App, ..96, _) => random.below(4 << 32),
            (Self::App | Self::Mixed | Self::Random, ..) => random.next(),
            (Self::Text, ..) => {
                u64::from_le_bytes(random.next().to_le_bytes().map(|byte| b'a' + byte % 26))
            }
            (Self::NearMisses, ..) => random.pick(&targets.isas) + 8 + 8 * random.below(4),
        }
    }
}
