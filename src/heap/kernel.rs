//! The one vectorised loop: which words point into a few windows of the address space?

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x64, u32x16, u64x8};

use prefetch_index::prefetch_index;

use crate::memory::Memory;
use crate::memory::Ranges;

/// Objects start at multiples of this.
pub const STRIDE: usize = 16;
/// How many words make a batch. A larger one overlaps more of the caller's cache misses, and a
/// smaller one keeps the caller's work and the reading of memory going side by side.
const BATCH: usize = 96;
/// How far ahead memory is asked for.
const AHEAD: usize = 6 << 10;
const LANES: usize = 16;
const BLOCK: usize = LANES * STRIDE;

/// Addresses have 47 bits. Without the low 16, one fits in a 32-bit lane beside the word's bit 0.
const GRANULE_BITS: u32 = 16;
const ODD: u32 = 1 << 31;
const EVEN_WINDOWS: usize = 4;
const ODD_WINDOWS: usize = 3;

/// Passes every word that points into the given ranges, and some that only come near.
pub struct Filter {
    level: Level,
    key_mask: u32,
    /// Each window's first key and length.
    windows: [(u32, u32); EVEN_WINDOWS + ODD_WINDOWS],
}

impl Filter {
    /// For words that are even and odd, with `mask` leaving their address.
    pub fn new(mask: u64, even: &Ranges, odd: &Ranges) -> Self {
        let key = |address: u64| (address >> GRANULE_BITS).min(u64::from(!ODD)) as u32;
        let window = |range: Range<u64>, parity| {
            (key(range.start) | parity, key(range.end - 1) - key(range.start) + 1)
        };
        let even = even.cover(EVEN_WINDOWS).into_iter().map(|range| window(range, 0));
        let mut all =
            even.chain(odd.cover(ODD_WINDOWS).into_iter().map(|range| window(range, ODD)));
        Self {
            level: Level::new(),
            key_mask: (mask >> GRANULE_BITS) as u32 & !ODD,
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
        let keys =
            ((high << (32 - GRANULE_BITS)) | (low >> GRANULE_BITS)) & self.key_mask | (low << 31);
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

/// Bytes whose address is a multiple of their alignment.
#[derive(Clone, Copy)]
pub struct Chunk<'m> {
    pub address: u64,
    pub bytes: &'m [u8],
}

impl<'m> Chunk<'m> {
    /// What one thread takes at a time.
    pub const SIZE: usize = 256 << 10;

    pub const EMPTY: Self = Self { address: 0, bytes: &[] };

    /// Aligned by address, because a core's segments lie at any file offset.
    pub fn aligned(address: u64, bytes: &'m [u8], alignment: usize) -> Self {
        let skip = (address.wrapping_neg() as usize % alignment).min(bytes.len());
        Self { address: address + skip as u64, bytes: &bytes[skip..] }
    }

    pub fn split(self, size: usize) -> impl DoubleEndedIterator<Item = Self> {
        self.bytes.chunks(size).enumerate().map(move |(index, bytes)| Self {
            address: self.address + (index * size) as u64,
            bytes,
        })
    }

    /// The word at `address`, from this chunk if it is there.
    #[inline]
    pub fn u64(self, memory: &Memory, address: u64) -> Option<u64> {
        let near = self
            .bytes
            .get(address.wrapping_sub(self.address) as usize..)
            .and_then(<[u8]>::first_chunk);
        near.map(|bytes| u64::from_le_bytes(*bytes)).or_else(|| memory.u64(address))
    }

    /// The address and value of the word that `Filter::find` gave this index.
    #[inline]
    pub fn word(self, index: u32) -> (u64, u64) {
        let offset = index as usize * STRIDE;
        let bytes = self.bytes[offset..].first_chunk().expect("the filter lists whole words");
        (self.address + offset as u64, u64::from_le_bytes(*bytes))
    }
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
            even in prop::collection::vec(0..40u64, 0..=EVEN_WINDOWS),
            odd in prop::collection::vec(0..40u64, 0..=ODD_WINDOWS),
        ) {
            let mask = (1 << bits) - 1;
            let range = |granule: &u64| mask + 1 - ((granule + 1) << 16)..mask + 1 - (granule << 16);
            let words = granules.iter().map(|(granule, noise)| range(granule).start | noise & (!mask | 0xffff));
            let buffer: Vec<u8> = std::iter::repeat_n(0, skip).chain(words.flat_map(u64::to_le_bytes)).collect();
            let piece = Chunk { address: 0, bytes: &buffer[skip..buffer.len().saturating_sub(cut).max(skip)] };
            let [even, odd] = [even, odd].map(|granules| Vec::from_iter(granules.iter().map(range)));

            let expected: Vec<u32> = (0..(piece.bytes.len() as u32 + 8) / 16)
                .filter(|&index| {
                    let word = piece.word(index).1;
                    [&even, &odd][word as usize & 1].iter().any(|range| range.contains(&(word & mask)))
                })
                .collect();
            let mut filter = Filter::new(mask, &Ranges::new(even), &Ranges::new(odd));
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
