//! Finding the words of a dump that point into given memory.

use rayon::prelude::*;

use std::ops::Range;

use super::chunk::{Chunk, Cursor};
use super::filter::{Filter, Packed};
use crate::heap::Heap;
use crate::memory::{Memory, Ranges, low_bits, set_bits};

const PAGE: u64 = 4096;

/// Finds the words of one block after another that may point into the heap, a page at a time.
pub struct PointerFinder<'h> {
    filter: Filter,
    cursor: Cursor<'h>,
    /// What the dump has of the page that was tested last, and where that page or gap ends.
    page: Chunk<'h>,
    end: u64,
    bitmap: [u64; PAGE as usize / 8 / 64],
}

impl<'h> PointerFinder<'h> {
    pub fn new(memory: &'h Memory, mask: u64, targets: &Ranges) -> Self {
        let filter = Filter::new(mask, targets, Packed::NONE, &Ranges::new([]));
        Self {
            filter,
            cursor: Cursor::new(memory),
            page: Chunk { address: 0, bytes: &[] },
            end: 0,
            bitmap: [0; _],
        }
    }

    /// Calls `visit` with the address and value of each such word that overlaps `range`.
    #[inline(always)]
    pub fn for_each(&mut self, range: Range<u64>, mut visit: impl FnMut(u64, u64)) {
        let mut address = range.start & !7;
        while address < range.end {
            if !(self.page.address..self.end).contains(&address) {
                self.test_page(address);
            }
            let first = (address - self.page.address) / 8;
            let end = (range.end - self.page.address).min(self.page.len()).div_ceil(8);
            for group in first / 64..end.div_ceil(64) {
                let before = |word: u64| low_bits(word.saturating_sub(64 * group).min(64) as u32);
                for bit in set_bits(self.bitmap[group as usize] & before(end) & !before(first)) {
                    let word = self.page.word_at(8 * (64 * group + u64::from(bit)));
                    word.into_iter().for_each(|(slot, word)| visit(slot, word));
                }
            }
            address = self.end;
        }
    }

    fn test_page(&mut self, address: u64) {
        let (region, region_end) = (self.cursor.chunk_at(address), self.cursor.end());
        let start = (address & !(PAGE - 1)).max(region.address.next_multiple_of(8));
        let end = if region.bytes.is_empty() {
            region_end
        } else {
            region_end.min((address | (PAGE - 1)) + 1)
        };
        let bytes =
            region.bytes.get((start - region.address) as usize..(end - region.address) as usize);
        (self.page, self.end) = (
            Chunk { address: start, bytes: bytes.unwrap_or_default() },
            end.checked_next_multiple_of(8).unwrap_or(end),
        );
        self.filter.mark_words(self.page.bytes, &mut self.bitmap);
    }
}

impl Heap {
    /// What `judge` makes of each word in `memory` that points near `targets`, in address order.
    /// It gets the word's address and where it points.
    pub(in crate::heap) fn pointers_into<T: Send>(
        &self,
        targets: &Ranges,
        memory: &Ranges,
        judge: impl Fn(u64, u64) -> Option<T> + Sync,
    ) -> Vec<T> {
        // The mask drops memory tags, signatures and an autorelease pool's repeat count.
        let mask = self.runtime().pointer_mask;
        let filter = Filter::new(mask, targets, Packed::NONE, &Ranges::new([]));
        self.search_chunks(memory, |chunk| {
            let mut found = Vec::new();
            filter.find::<8>(chunk, |indexes| {
                let words = indexes.iter().filter_map(|&index| chunk.word_at(8 * u64::from(index)));
                found.extend(words.filter_map(|(slot, word)| judge(slot, word & mask)));
            });
            found
        })
    }

    /// What `search` finds in each chunk of `memory`, in address order.
    pub(in crate::heap) fn search_chunks<T: Send>(
        &self,
        memory: &Ranges,
        search: impl Fn(Chunk) -> Vec<T> + Sync,
    ) -> Vec<T> {
        let chunks =
            Vec::from_iter(memory.iter().flat_map(|it| Chunk::all_in(&self.dump().memory, it, 8)));
        let meter = self.meter(chunks.iter().map(|chunk| chunk.len()).sum());
        let found = chunks.into_par_iter().flat_map_iter(|chunk| {
            meter.advance(chunk.len());
            search(chunk)
        });
        found.collect()
    }

    /// All of the dump's own memory.
    pub(in crate::heap) fn all_memory(&self) -> Ranges {
        Ranges::new(self.dump().memory.regions().iter().map(|region| region.range()))
    }
}
