//! Blocks of memory, numbered in address order, in about one byte for every forty that they span.

use std::ops::Range;
use std::sync::OnceLock;

use bitfield_struct::bitfield;
use fearless_simd::{Level, dispatch};
use foldhash::HashMap;
use prefetch_index::prefetch_index;

use crate::memory::{list_set_bits, low_bits, set_bits};

/// A block of memory that malloc manages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block {
    /// Where it starts.
    pub address: u64,
    /// Its allocated size, which may be more than was asked for.
    pub size: u64,
}

impl Block {
    /// Its addresses.
    pub fn range(self) -> Range<u64> {
        self.address..self.address + self.size
    }
}

/// A run of equal quanta, cut into blocks that are in use or free.
#[derive(Debug)]
pub(crate) struct Span {
    pub address: u64,
    pub quantum: u64,
    quanta: u32,
    groups: Vec<Group>,
    /// The number of its first block in use, among all spans.
    pub first: u32,
    /// How many of its blocks are in use.
    pub count: u32,
    quanta_in_use: u32,
}

/// 64 quanta, lowest bit first.
#[derive(Clone, Copy, Debug)]
struct Group {
    /// Where a block starts, in use or free.
    starts: u64,
    /// Where a block in use starts.
    in_use: u64,
    /// How many blocks in use start earlier in the span.
    before: u32,
}

impl Group {
    /// The quanta of its blocks in use. `borrow` says whether one runs in from the group before,
    /// and the same is given for the next.
    #[inline(always)]
    fn covered(self, borrow: bool) -> (u64, bool) {
        // Subtracting the starts in use from the other starts borrows through each such block.
        let (filled, borrow) = (self.starts & !self.in_use).borrowing_sub(self.in_use, borrow);
        (filled & !self.starts | self.in_use, borrow)
    }
}

/// A place in a span, and whether a block in use starts there.
#[bitfield(u32)]
pub(crate) struct Boundary {
    pub in_use: bool,
    #[bits(31)]
    pub quantum: u32,
}

impl Boundary {
    #[inline(always)]
    fn at(quantum: u32, in_use: bool) -> Self {
        Self(quantum << 1 | u32::from(in_use))
    }
}

impl Span {
    /// From bitmaps of 64 quanta each: where blocks start, and which of those are in use. A block
    /// ends at the next start, or with the span.
    pub fn from_bitmaps(
        address: u64,
        quantum: u64,
        quanta: u32,
        bitmaps: impl IntoIterator<Item = (u64, u64)>,
    ) -> Self {
        let (mut count, mut quanta_in_use, mut borrow) = (0, 0, false);
        let (mut bitmaps, mut groups) =
            (bitmaps.into_iter(), Vec::with_capacity(quanta.div_ceil(64) as usize));
        // The processor's own instruction for counting bits is much faster than portable code.
        dispatch!(Level::new(), _ => for first in (0..quanta).step_by(64) {
            let (starts, in_use) = bitmaps.next().unwrap_or_default();
            let within = low_bits(quanta - first);
            let group = Group { starts: starts & within, in_use: in_use & starts & within, before: count };
            let covered;
            (covered, borrow) = group.covered(borrow);
            quanta_in_use += (covered & within).count_ones();
            count += group.in_use.count_ones();
            groups.push(group);
        });
        Self { address, quantum, quanta, groups, first: 0, count, quanta_in_use }
    }

    /// From the quanta of each block in use. They must lie apart, and within the span.
    pub fn from_runs(
        address: u64,
        quantum: u64,
        quanta: u32,
        runs: impl IntoIterator<Item = Range<u32>>,
    ) -> Self {
        let mut bitmaps = vec![(0, 0); quanta as usize / 64 + 1];
        for Range { start, end } in runs {
            bitmaps[start as usize / 64].0 |= 1 << (start % 64);
            bitmaps[start as usize / 64].1 |= 1 << (start % 64);
            bitmaps[end as usize / 64].0 |= 1 << (end % 64);
        }
        Self::from_bitmaps(address, quantum, quanta, bitmaps)
    }

    /// A span that is one block.
    pub fn single(address: u64, size: u64, in_use: bool) -> Self {
        Self::from_bitmaps(address, size, 1, [(1, in_use.into())])
    }

    pub fn range(&self) -> Range<u64> {
        self.address..self.address_of(self.quanta)
    }

    #[inline]
    fn address_of(&self, quantum: u32) -> u64 {
        self.address + u64::from(quantum) * self.quantum
    }

    /// Calls `visit` with each block and whether it is in use, in address order.
    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Block, bool)) {
        let (mut address, mut in_use) = (self.address, false);
        for (index, group) in self.groups.iter().enumerate() {
            for bit in set_bits(group.starts) {
                let next = self.address_of(index as u32 * 64 + bit);
                if next != address {
                    visit(Block { address, size: next - address }, in_use);
                }
                (address, in_use) = (next, group.in_use >> bit & 1 != 0);
            }
        }
        if self.quanta != 0 {
            visit(Block { address, size: self.range().end - address }, in_use);
        }
    }

    /// The most boundaries in a run, but for its last.
    pub const MAX_RUN: usize = 256;

    /// Calls `visit` with each place where a block starts or may have started before free blocks
    /// were merged, in runs. Each run ends with the place that follows, and the next starts with that.
    #[inline(always)]
    pub fn for_each_run(&self, mut visit: impl FnMut(&[Boundary])) {
        let (mut run, mut length) = ([Boundary::new(); Self::MAX_RUN + 8], 0);
        let mut borrow = false;
        for (first, group) in (0..).step_by(64).zip(&self.groups) {
            if length + 64 > Self::MAX_RUN {
                visit(&run[..length]);
                (run[0], length) = (run[length - 1], 1);
            }
            let covered;
            (covered, borrow) = group.covered(borrow);
            let places = (group.in_use | !covered) & low_bits(self.quanta - first);
            let boundary = |bit| Boundary::at(first + bit, group.in_use >> bit & 1 != 0);
            length += list_set_bits(places, &mut run[length..], boundary);
        }
        run[length] = Boundary::at(self.quanta, false);
        visit(&run[..=length]);
    }

    /// Its blocks in use, in address order.
    pub fn in_use(&self) -> impl Iterator<Item = Block> {
        let groups = (0..).step_by(64).zip(&self.groups);
        let starts =
            groups.flat_map(|(first, group)| set_bits(group.in_use).map(move |bit| first + bit));
        starts.map(|start| self.block_from(start))
    }

    /// The bytes of its blocks in use.
    pub fn bytes(&self) -> u64 {
        u64::from(self.quanta_in_use) * self.quantum
    }

    /// The memory that the span itself takes.
    pub fn footprint(&self) -> u64 {
        (size_of::<Self>() + size_of_val(&self.groups[..])) as u64
    }

    /// Marks `block` as free, if it is one of the span's blocks in use.
    pub fn release(&mut self, block: Block) -> bool {
        if !self.range().contains(&block.address) {
            return false;
        }
        let start = self.start_of(block.address);
        let is_in_use = self.number(start).is_some() && self.block_from(start) == block;
        if is_in_use {
            let index = start as usize / 64;
            self.groups[index].in_use &= !(1 << (start % 64));
            self.groups[index + 1..].iter_mut().for_each(|group| group.before -= 1);
            self.count -= 1;
            self.quanta_in_use -= (block.size / self.quantum) as u32;
        }
        is_in_use
    }

    /// `address` lies in the span.
    #[inline(always)]
    fn quantum_of(&self, address: u64) -> u32 {
        match self.quantum.is_power_of_two() {
            true => ((address - self.address) >> self.quantum.trailing_zeros()) as u32,
            false => ((address - self.address) / self.quantum) as u32,
        }
    }

    /// The first quantum of the block that holds `address`.
    #[inline(always)]
    fn start_of(&self, address: u64) -> u32 {
        self.start_before(self.quantum_of(address))
    }

    #[inline(always)]
    fn start_before(&self, quantum: u32) -> u32 {
        let mut index = quantum as usize / 64;
        let mut starts = self.groups[index].starts & u64::MAX >> (63 - quantum % 64);
        while starts == 0 && index > 0 {
            index -= 1;
            starts = self.groups[index].starts;
        }
        index as u32 * 64 + starts.checked_ilog2().unwrap_or(0)
    }

    #[inline(always)]
    fn number(&self, start: u32) -> Option<u32> {
        let (group, bit) = (&self.groups[start as usize / 64], 1 << (start % 64));
        (group.in_use & bit != 0)
            .then(|| self.first + group.before + (group.in_use & (bit - 1)).count_ones())
    }

    fn block_from(&self, start: u32) -> Block {
        let mut index = start as usize / 64;
        let mut starts = self.groups[index].starts & !1 << (start % 64);
        while starts == 0 && index + 1 < self.groups.len() {
            index += 1;
            starts = self.groups[index].starts;
        }
        let end = (index as u32 * 64 + starts.trailing_zeros()).min(self.quanta);
        Block { address: self.address_of(start), size: u64::from(end - start) * self.quantum }
    }
}

/// Spans that lie apart, in address order.
#[derive(Debug, Default)]
pub(crate) struct Blocks {
    pub spans: Vec<Span>,
    /// Each span's addresses, close together for searching.
    ranges: Vec<Range<u64>>,
    /// How many blocks are in use.
    pub count: u32,
    /// By granule: the first span that ends after its start. `None` if there are too many granules.
    shortcuts: OnceLock<Option<HashMap<u32, u32>>>,
}

/// The low bits of an address that `Blocks::shortcuts` ignores.
const GRANULE_BITS: u32 = 17;

impl Blocks {
    pub fn new(mut spans: Vec<Span>) -> Self {
        spans.retain(|span| !span.range().is_empty());
        spans.sort_unstable_by_key(|span| span.address);
        let mut count = 0u32;
        for span in &mut spans {
            (span.first, count) = (count, count.saturating_add(span.count));
        }
        Self {
            ranges: spans.iter().map(Span::range).collect(),
            spans,
            count,
            shortcuts: OnceLock::new(),
        }
    }

    #[inline]
    pub fn span_at(&self, address: u64) -> Option<&Span> {
        let index = self.ranges.partition_point(|range| range.start <= address).checked_sub(1)?;
        (address < self.ranges[index].end).then(|| &self.spans[index])
    }

    /// The same, for the millions of look-ups that a graph makes.
    #[inline(always)]
    fn span_by_shortcut(&self, address: u64) -> Option<&Span> {
        let Some(shortcuts) = self.shortcuts.get_or_init(|| self.make_shortcuts()) else {
            return self.span_at(address);
        };
        let mut index = *shortcuts.get(&u32::try_from(address >> GRANULE_BITS).ok()?)? as usize;
        while self.ranges.get(index)?.end <= address {
            index += 1;
        }
        (self.ranges[index].start <= address).then(|| &self.spans[index])
    }

    fn make_shortcuts(&self) -> Option<HashMap<u32, u32>> {
        const MOST: u64 = 1 << 20;
        let granules =
            |range: &Range<u64>| range.start >> GRANULE_BITS..((range.end - 1) >> GRANULE_BITS) + 1;
        let (mut shortcuts, mut left) = (HashMap::default(), MOST);
        for (index, granules) in self.ranges.iter().map(granules).enumerate().rev() {
            left = left.checked_sub(granules.end - granules.start - 1)?;
            shortcuts.extend(
                (u32::try_from(granules.start).ok()?..u32::try_from(granules.end).ok()?)
                    .map(|it| (it, index as u32)),
            );
        }
        Some(shortcuts)
    }

    /// The block that holds `address`, and whether it is in use.
    pub fn at(&self, address: u64) -> Option<(Block, bool)> {
        let span = self.span_at(address)?;
        let start = span.start_of(address);
        Some((span.block_from(start), span.number(start).is_some()))
    }

    /// The number of the block in use that holds `address`, and where that block starts.
    #[inline(always)]
    pub fn number_at(&self, address: u64) -> Option<(u32, u64)> {
        let span = self.span_by_shortcut(address)?;
        let start = span.start_of(address);
        Some((span.number(start)?, span.address_of(start)))
    }

    /// The same for each of `addresses`. Their spans are found first, so that many reads of the
    /// bitmaps can be under way at once.
    #[inline(always)]
    pub fn numbers_at(
        &self,
        addresses: impl Iterator<Item = u64>,
        mut visit: impl FnMut(usize, u32, u64),
    ) {
        if self.count == 0 {
            return;
        }
        let mut last: Option<(&Span, Range<u64>)> = None;
        let mut spots = Vec::with_capacity(addresses.size_hint().0);
        for (index, address) in addresses.enumerate() {
            if last.as_ref().is_none_or(|(_, range)| !range.contains(&address)) {
                let Some(span) = self.span_by_shortcut(address) else { continue };
                last = Some((span, span.range()));
            }
            if let Some((span, _)) = last {
                let quantum = span.quantum_of(address);
                prefetch_index(&span.groups, quantum as usize / 64);
                spots.push((span, quantum, index as u32));
            }
        }
        for (span, quantum, index) in spots {
            let start = span.start_before(quantum);
            if let Some(number) = span.number(start) {
                visit(index as usize, number, span.address_of(start));
            }
        }
    }

    /// The block in use with this number.
    pub fn get(&self, number: u32) -> Block {
        let span = &self.spans[self.spans.partition_point(|span| span.first <= number) - 1];
        let index = span.groups.partition_point(|group| span.first + group.before <= number) - 1;
        let Group { in_use, before, .. } = span.groups[index];
        let bit = set_bits(in_use).nth((number - span.first - before) as usize);
        span.block_from(index as u32 * 64 + bit.expect("the number is below the count"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::{Block, Blocks, Span};

    /// The blocks of a span with these quanta, each with whether it is in use, and the span.
    fn build(address: u64, quantum: u64, runs: &[(u32, bool)]) -> (Vec<(Block, bool)>, Span) {
        // Bits that mean nothing are set: those of `in_use` inside blocks, and all past the end.
        let (mut bitmaps, mut model, mut quanta) = (vec![(0, !0); 64], Vec::new(), 0);
        for &(length, in_use) in runs {
            let (starts, used): &mut (u64, u64) = &mut bitmaps[quanta as usize / 64];
            // Free memory at the very start needs no start bit.
            *starts |= u64::from(in_use || quanta != 0) << (quanta % 64);
            *used ^= u64::from(!in_use) << (quanta % 64);
            let address = address + u64::from(quanta) * quantum;
            model.push((Block { address, size: u64::from(length) * quantum }, in_use));
            quanta += length;
        }
        bitmaps[quanta as usize / 64].0 |= !0 << (quanta % 64);
        (model, Span::from_bitmaps(address, quantum, quanta, bitmaps))
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        })]

        #[test]
        fn runs_have_each_block_in_use_and_each_free_quantum(
            runs in prop::collection::vec((prop_oneof![1u32..4, Just(64), 1u32..200], any::<bool>()), 0..20),
        ) {
            let (blocks, span) = build(0, 1, &runs);
            let mut expected = Vec::from_iter(blocks.iter().flat_map(|&(block, in_use)| {
                block.range().take(if in_use { 1 } else { usize::MAX }).map(move |at| (at, in_use))
            }));
            expected.push((span.range().end, false));

            let mut found = Vec::new();
            span.for_each_run(|run| {
                let run = Vec::from_iter(run.iter().map(|it| (u64::from(it.quantum()), it.in_use())));
                assert!(run.len() <= Span::MAX_RUN + 1);
                assert!(found.pop().is_none_or(|last| last == run[0]));
                found.extend(run);
            });
            prop_assert_eq!(found, expected);
        }

        #[test]
        fn spans_answer_as_a_list_of_blocks_does(
            spans in prop::collection::vec((
                prop::sample::select(&[16u64, 48, 512][..]),
                prop::collection::vec((prop_oneof![1u32..4, Just(64), 1u32..200], any::<bool>()), 0..20),
                any::<prop::sample::Index>(),
            ), 0..5),
        ) {
            let (mut model, mut built) = (Vec::new(), Vec::new());
            for (index, (quantum, runs, released)) in (1..).zip(spans) {
                let (mut blocks, mut span) = build(index << 24, quantum, &runs);
                if !blocks.is_empty() {
                    let (block, in_use) = released.get_mut(&mut blocks);
                    let longer = Block { size: block.size + quantum, ..*block };
                    prop_assert!(!span.release(longer));
                    prop_assert_eq!(span.release(*block), std::mem::take(in_use));
                }
                let mut visited = Vec::new();
                span.for_each(|block, in_use| visited.push((block, in_use)));
                prop_assert_eq!(&visited, &blocks);
                let in_use = blocks.iter().filter(|(_, in_use)| *in_use).map(|&(block, _)| block);
                prop_assert_eq!(span.bytes(), in_use.clone().map(|block| block.size).sum::<u64>());
                prop_assert!(span.in_use().eq(in_use));
                model.extend(blocks);
                built.insert(0, span);
            }

            let (blocks, mut number) = (Blocks::new(built), 0);
            for &(block, in_use) in &model {
                for address in [block.address, block.address + block.size / 2, block.range().end - 1] {
                    prop_assert_eq!(blocks.at(address), Some((block, in_use)));
                    prop_assert_eq!(blocks.number_at(address), in_use.then_some((number, block.address)));
                }
                if in_use {
                    prop_assert_eq!(blocks.get(number), block);
                    number += 1;
                }
            }
            prop_assert_eq!(blocks.count, number);
            for span in &blocks.spans {
                prop_assert_eq!((blocks.at(span.address - 1), blocks.at(span.range().end)), (None, None));
            }
        }
    }
}
