//! Changing a few words of a real file. Random bytes would never get past its header.

use std::os::unix::fs::FileExt;
use std::path::Path;

use libfuzzer_sys::arbitrary::{self, Arbitrary, Unstructured};
use tempfile::NamedTempFile;

/// As many patches as the input has bytes for. A plain `Vec` would most often end after one or two.
#[derive(Debug)]
pub struct Patches(Vec<Patch>);

impl Arbitrary<'_> for Patches {
    fn arbitrary(input: &mut Unstructured) -> arbitrary::Result<Self> {
        let patches = std::iter::from_fn(|| (!input.is_empty()).then(|| input.arbitrary()));
        patches.collect::<Result<_, _>>().map(Self)
    }
}

/// A new value for one word.
#[derive(Arbitrary, Clone, Copy, Debug)]
struct Patch {
    place: Choice,
    change: Change,
}

/// One word of an [`Original`]. The area is chosen first, so that small ones get their turn.
#[derive(Arbitrary, Clone, Copy, Debug)]
struct Choice {
    area: u16,
    word: u16,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Change {
    Random(u64),
    CopyOf(Choice),
    /// An address near the word's own.
    Nearby(i8),
    Add(i16),
    FlipBit(u8),
    /// A power of two, or a little less or more.
    Boundary {
        bit: u8,
        distance: i8,
    },
    /// Counts, flags and relative pointers have 32 bits.
    Half {
        is_high: bool,
        value: u32,
    },
    AddToHigh(i16),
    Zero,
}

/// A word that may be patched.
#[derive(Clone, Copy, Debug)]
pub struct Word {
    pub offset: u64,
    pub address: u64,
    pub value: u64,
}

/// The words of `bytes`, which lie at `offset` in a file and at `address` in memory, but for zeros.
pub fn nonzero_words(bytes: &[u8], offset: u64, address: u64) -> Vec<Word> {
    let values = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    let words = (0..).step_by(8).zip(values).filter(|&(_, value)| value != 0);
    words.map(|(at, value)| Word { offset: offset + at, address: address + at, value }).collect()
}

/// A copy of a file, with the words that are worth patching.
pub struct Original {
    file: NamedTempFile,
    areas: Vec<Vec<Word>>,
}

impl Original {
    /// With all of `bytes` as one area.
    pub fn new(bytes: &[u8]) -> Self {
        let file = NamedTempFile::with_prefix("isa-fuzz-").unwrap();
        file.as_file().write_all_at(bytes, 0).unwrap();
        Self { file, areas: vec![nonzero_words(bytes, 0, 0)] }
    }

    /// Where the copy is.
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    pub(crate) fn set_areas(&mut self, areas: impl Iterator<Item = Vec<Word>>) {
        self.areas = areas.filter(|words| !words.is_empty()).collect();
    }

    /// Calls `read` with the addresses of the patched words, and then puts the old values back.
    pub fn patched(&self, Patches(patches): &Patches, read: impl FnOnce(&[u64])) {
        let words = Vec::from_iter(patches.iter().map(|patch| self.word(patch.place)));
        for (word, patch) in words.iter().zip(patches) {
            self.write(word.offset, self.changed(*word, patch.change));
        }
        read(&Vec::from_iter(words.iter().map(|word| word.address)));
        words.iter().for_each(|word| self.write(word.offset, word.value));
    }

    fn word(&self, Choice { area, word }: Choice) -> Word {
        let words = &self.areas[usize::from(area) % self.areas.len()];
        words[(usize::from(word) * words.len()) >> 16]
    }

    fn changed(&self, Word { address, value, .. }: Word, change: Change) -> u64 {
        match change {
            Change::Random(new) => new,
            Change::CopyOf(other) => self.word(other).value,
            Change::Nearby(words) => address.wrapping_add_signed(i64::from(words) * 8),
            Change::Add(step) => value.wrapping_add_signed(step.into()),
            Change::FlipBit(bit) => value ^ 1 << (bit % 64),
            Change::Boundary { bit, distance } => {
                1u64.unbounded_shl(u32::from(bit) % 80).wrapping_add_signed(distance.into())
            }
            Change::Half { is_high: true, value: new } => value << 32 >> 32 | u64::from(new) << 32,
            Change::Half { is_high: false, value: new } => value >> 32 << 32 | u64::from(new),
            Change::AddToHigh(step) => value.wrapping_add_signed(i64::from(step) << 32),
            Change::Zero => 0,
        }
    }

    fn write(&self, offset: u64, value: u64) {
        self.file.as_file().write_all_at(&value.to_le_bytes(), offset).unwrap();
    }
}
