//! The one vectorised loop: which words point into a few windows of the address space?

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask32x16, u8x64, u32x16, u64x8};

use prefetch_index::prefetch_index;

use super::chunk::{Chunk, STRIDE};
use crate::memory::Ranges;
use crate::word::is_nonpointer;

/// How many words make a batch. A larger one overlaps more of the caller's cache misses, and a
/// smaller one keeps the caller's work and the reading of memory going side by side.
const BATCH: usize = 96;
/// How far ahead memory is asked for.
const AHEAD: usize = 6 << 10;
const LANES: usize = 16;
const BLOCK: usize = LANES * STRIDE;

/// Addresses have 47 bits. Without the low 16, one fits in a 32-bit lane beside one flag.
const GRANULE_BITS: u32 = 16;
const IS_PACKED: u32 = 1 << 31;
const WINDOWS: usize = 4;
const PACKED_WINDOWS: usize = 3;

/// The words that can be the packed isa of a live object.
#[derive(Clone, Copy)]
pub struct Packed {
    /// Such a word is odd, and has this value in this mask of its high half.
    pub magic: Bits,
    /// It does not have this value in this mask.
    pub dead: Bits,
}

/// A value that some bits of a word may have.
#[derive(Clone, Copy)]
pub struct Bits {
    pub mask: u64,
    pub value: u64,
}

impl Bits {
    pub const ALWAYS: Self = Self { mask: 0, value: 0 };
    pub const NEVER: Self = Self { mask: 0, value: u64::MAX };

    #[inline]
    pub fn are_in(self, word: u64) -> bool {
        word & self.mask == self.value
    }

    #[inline(always)]
    fn are_in_high_halves<S: Simd>(self, high: u32x16<S>) -> mask32x16<S> {
        (high & (self.mask >> 32) as u32).simd_eq((self.value >> 32) as u32)
    }
}

impl Packed {
    pub const NONE: Self = Self { magic: Bits::NEVER, dead: Bits::ALWAYS };

    #[inline]
    pub fn includes(self, word: u64) -> bool {
        is_nonpointer(word) & self.magic.are_in(word) & !self.dead.are_in(word)
    }
}

/// Passes every word that points into the given ranges, and some that only come near.
pub struct Filter {
    level: Level,
    key_mask: u32,
    packed: Packed,
    /// Each window's first key and length.
    windows: [(u32, u32); WINDOWS + PACKED_WINDOWS],
}

impl Filter {
    /// The most indexes that `find` gives at once.
    pub const MAX_FOUND: usize = BATCH + LANES;

    /// The `packed` words must point into `for_packed`, and all others into `for_others`. `mask`
    /// leaves a word's address.
    pub fn new(mask: u64, for_others: &Ranges, packed: Packed, for_packed: &Ranges) -> Self {
        let key = |address: u64| (address >> GRANULE_BITS).min(u64::from(!IS_PACKED)) as u32;
        let window = |range: Range<u64>, flag| {
            (key(range.start) | flag, key(range.end - 1) - key(range.start) + 1)
        };
        let others = for_others.cover(WINDOWS).into_iter().map(|range| window(range, 0));
        let flagged = for_packed.cover(PACKED_WINDOWS).into_iter();
        let mut all = others.chain(flagged.map(|range| window(range, IS_PACKED)));
        Self {
            level: Level::new(),
            key_mask: (mask >> GRANULE_BITS) as u32 & !IS_PACKED,
            packed,
            windows: std::array::from_fn(|_| all.next().unwrap_or_default()),
        }
    }

    /// Tests the word at every 16th byte of `chunk`, and calls `visit` with the indexes of those
    /// that pass, in order.
    #[inline]
    pub fn find(&self, chunk: Chunk, mut visit: impl FnMut(&mut [u32])) {
        let (mut found, mut block) = ([0; BATCH + LANES], 0);
        while block * BLOCK < chunk.bytes.len() {
            let count =
                dispatch!(self.level, simd => self.fill(simd, chunk.bytes, &mut block, &mut found));
            visit(&mut found[..count]);
        }
    }

    /// Goes on from block number `next` until there is a batch or no more bytes.
    #[inline(always)]
    fn fill<S: Simd>(
        &self,
        simd: S,
        bytes: &[u8],
        next: &mut usize,
        found: &mut [u32; BATCH + LANES],
    ) -> usize {
        let (blocks, tail) = bytes.as_chunks::<BLOCK>();
        let (mut at, mut count) = (*next, 0);
        let mut indexes = u32x16::from_fn(simd, |lane| lane as u32) + (at * LANES) as u32;
        while let (Some(block), ..BATCH) = (blocks.get(at), count) {
            (0..BLOCK).step_by(64).for_each(|line| prefetch_index(block, AHEAD + line));
            count += self.test(simd, block, indexes, &mut found[count..][..LANES]);
            (at, indexes) = (at + 1, indexes + LANES as u32);
        }
        if count < BATCH && !tail.is_empty() {
            let mut padded = [0; BLOCK];
            padded[..tail.len()].copy_from_slice(tail);
            count += self.test(simd, &padded, indexes, &mut found[count..][..LANES]);
            count =
                found[..count].partition_point(|&index| index as usize * STRIDE + 8 <= bytes.len());
            at += 1;
        }
        *next = at;
        count
    }

    /// Writes the `indexes` of the block's words that pass to the front of `out`, with no branch.
    #[inline(always)]
    fn test<S: Simd>(
        &self,
        simd: S,
        block: &[u8; BLOCK],
        indexes: u32x16<S>,
        out: &mut [u32],
    ) -> usize {
        let (first, second) = block.split_at(BLOCK / 2);
        let (first, second) = (every_second_word(simd, first), every_second_word(simd, second));
        let (low, high) = first.deinterleave(second);
        let Packed { magic, dead } = self.packed;
        let may_be_packed = magic.are_in_high_halves(high) & !dead.are_in_high_halves(high);
        let granules = ((high << (32 - GRANULE_BITS)) | (low >> GRANULE_BITS)) & self.key_mask;
        // The nonpointer bit becomes the flag.
        let keys = may_be_packed.select(granules | (low << 31), granules);
        let mut inside = (keys - self.windows[0].0).simd_lt(self.windows[0].1);
        for &(first, length) in &self.windows[1..] {
            inside |= (keys - first).simd_lt(length);
        }
        indexes.compress(inside).store_slice(out);
        inside.to_bitmask().count_ones() as usize
    }
}

#[inline(always)]
fn every_second_word<S: Simd>(simd: S, bytes: &[u8]) -> u32x16<S> {
    let first: u64x8<S> = u8x64::from_slice(simd, &bytes[..64]).bitcast();
    let second: u64x8<S> = u8x64::from_slice(simd, &bytes[64..]).bitcast();
    first.unzip_low(second).bitcast()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn agrees_with_a_naive_loop_at_any_alignment_and_length(
            granules in prop::collection::vec((0..40u64, any::<u64>()), 0..2048),
            (skip, cut) in (0..64usize, 0..16usize),
            bits in prop::sample::select(vec![33, 36, 47]),
            others in prop::collection::vec(0..40u64, 0..=WINDOWS),
            flagged in prop::collection::vec(0..40u64, 0..=PACKED_WINDOWS),
        ) {
            let mask = (1 << bits) - 1;
            let range = |granule: &u64| mask + 1 - ((granule + 1) << 16)..mask + 1 - (granule << 16);
            let words = granules.iter().map(|(granule, noise)| range(granule).start | noise & (!mask | 0xffff));
            let buffer: Vec<u8> = std::iter::repeat_n(0, skip).chain(words.flat_map(u64::to_le_bytes)).collect();
            let piece = Chunk { address: 0, bytes: &buffer[skip..buffer.len().saturating_sub(cut).max(skip)] };
            let packed = Packed { magic: Bits { mask: 3 << 50, value: 1 << 50 }, dead: Bits { mask: 3 << 60, value: 0 } };
            let [others, flagged] = [others, flagged].map(|granules| Vec::from_iter(granules.iter().map(range)));

            let expected: Vec<u32> = (0..(piece.bytes.len() as u32 + 8) / 16)
                .filter(|&index| {
                    let word = piece.word(index).1;
                    [&others, &flagged][usize::from(packed.includes(word))].iter().any(|range| range.contains(&(word & mask)))
                })
                .collect();
            let mut filter = Filter::new(mask, &Ranges::new(others), packed, &Ranges::new(flagged));
            for level in levels() {
                filter.level = level;
                let mut found = Vec::new();
                filter.find(piece, |batch| found.extend_from_slice(batch));
                prop_assert_eq!(&found, &expected);
            }
        }
    }

    fn levels() -> Vec<Level> {
        let mut levels = vec![Level::new()];
        levels.push(Level::baseline());
        #[cfg(target_arch = "x86_64")]
        levels.extend(Level::new().as_avx2().map(Level::Avx2));
        levels
    }
}
