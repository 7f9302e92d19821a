//! The one vectorised loop: which words point into a few windows of the address space?

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask32x16, u8x64, u32x16, u64x8};
use prefetch_index::prefetch_index;

use super::slice::{STRIDE, Slice};
use crate::memory::{Ranges, list_set_bits, low_bits};
use crate::word::is_nonpointer;

/// How many words make a batch. A larger one overlaps more of the caller's cache misses, and a
/// smaller one keeps the caller's work and the reading of memory going side by side.
const BATCH: usize = 96;
/// How far ahead memory is asked for.
const AHEAD: usize = 6 << 10;
const LANES: usize = 16;
/// The words whose results make one `u64`, and how many such groups are tested in one go.
const GROUP: usize = 64;
const GROUPS_AT_ONCE: usize = 4;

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
    pub const MAX_FOUND: usize = BATCH + GROUP;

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

    /// Tests the word at every `STEP` bytes of `slice`, and calls `visit` with the indexes of those
    /// that pass, in order.
    #[inline]
    pub fn find<const STEP: usize>(&self, slice: Slice, mut visit: impl FnMut(&mut [u32])) {
        let mut found = [0; Self::MAX_FOUND + 4];
        let (mut groups, mut first) = (slice.bytes.chunks(GROUP * STEP * GROUPS_AT_ONCE), 0);
        let (mut bitmap, mut next, mut count) = ([0; GROUPS_AT_ONCE], GROUPS_AT_ONCE, 0);
        let mut is_done = false;
        while !is_done {
            dispatch!(self.level, simd => while count < BATCH {
                if next == GROUPS_AT_ONCE {
                    let Some(bytes) = groups.next() else { return is_done = true };
                    self.mark::<_, STEP>(simd, bytes, &mut bitmap);
                    next = 0;
                }
                count += list_set_bits(bitmap[next], &mut found[count..], |bit| first + bit);
                (next, first) = (next + 1, first + GROUP as u32);
            });
            visit(&mut found[..std::mem::take(&mut count)]);
        }
    }

    /// Sets a bit of `bitmap` for each word of `bytes` that passes, and clears the others.
    #[inline]
    pub fn mark_words(&self, bytes: &[u8], bitmap: &mut [u64]) {
        dispatch!(self.level, simd => self.mark::<_, 8>(simd, bytes, bitmap));
    }

    #[inline(always)]
    fn mark<S: Simd, const STEP: usize>(&self, simd: S, bytes: &[u8], bitmap: &mut [u64]) {
        for (index, bits) in bitmap.iter_mut().enumerate() {
            let rest = bytes.get(index * GROUP * STEP..).unwrap_or_default();
            *bits = match rest.get(..GROUP * STEP) {
                Some(group) => self.test_group::<S, STEP>(simd, group),
                None => {
                    let mut padded = [0; GROUP * STRIDE];
                    padded[..rest.len()].copy_from_slice(rest);
                    let whole_words = (rest.len() + STEP - 8) / STEP;
                    self.test_group::<S, STEP>(simd, &padded[..GROUP * STEP])
                        & low_bits(whole_words as u32)
                }
            };
        }
    }

    #[inline(always)]
    fn test_group<S: Simd, const STEP: usize>(&self, simd: S, group: &[u8]) -> u64 {
        let mut bits = 0;
        for (index, block) in group.chunks_exact(LANES * STEP).enumerate() {
            (0..LANES * STEP).step_by(64).for_each(|line| prefetch_index(block, AHEAD + line));
            let (first, second) = block.split_at(LANES * STEP / 2);
            let (low, high) =
                eight_words::<S, STEP>(simd, first)
                    .deinterleave(eight_words::<S, STEP>(simd, second));
            bits |= self.test(low, high).to_bitmask() << (LANES * index);
        }
        bits
    }

    /// Which of the words with these halves pass.
    #[inline(always)]
    fn test<S: Simd>(&self, low: u32x16<S>, high: u32x16<S>) -> mask32x16<S> {
        let Packed { magic, dead } = self.packed;
        let may_be_packed = magic.are_in_high_halves(high) & !dead.are_in_high_halves(high);
        let granules = ((high << (32 - GRANULE_BITS)) | (low >> GRANULE_BITS)) & self.key_mask;
        // The nonpointer bit becomes the flag.
        let keys = may_be_packed.select(granules | (low << 31), granules);
        let mut inside = (keys - self.windows[0].0).simd_lt(self.windows[0].1);
        for &(first, length) in &self.windows[1..] {
            inside |= (keys - first).simd_lt(length);
        }
        inside
    }
}

/// The words at the first eight multiples of `STEP`, which is 8 or 16.
#[inline(always)]
fn eight_words<S: Simd, const STEP: usize>(simd: S, bytes: &[u8]) -> u32x16<S> {
    let first: u64x8<S> = u8x64::from_slice(simd, &bytes[..64]).bitcast();
    match STEP {
        8 => first.bitcast(),
        _ => first.unzip_low(u8x64::from_slice(simd, &bytes[64..]).bitcast::<u64x8<S>>()).bitcast(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(256))]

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
            let piece = Slice { address: 0, bytes: &buffer[skip..buffer.len().saturating_sub(cut).max(skip)] };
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
                filter.find::<STRIDE>(piece, |batch| found.extend_from_slice(batch));
                prop_assert_eq!(&found, &expected);
                let mut every_word = Vec::new();
                filter.find::<8>(piece, |batch| every_word.extend_from_slice(batch));
                every_word.retain(|index| index % 2 == 0);
                prop_assert!(every_word.iter().map(|index| index / 2).eq(expected.iter().copied()));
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
