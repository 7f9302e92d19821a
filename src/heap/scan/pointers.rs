//! Finding the words of a dump that point into given memory.

use rayon::prelude::*;

use super::chunk::Chunk;
use super::filter::{Filter, Packed};
use crate::heap::Heap;
use crate::memory::Ranges;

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
            // The filter takes every second word.
            let odd_words = chunk.bytes.get(8..).unwrap_or_default();
            for half in [chunk, Chunk { address: chunk.address + 8, bytes: odd_words }] {
                filter.find(half, |indexes| {
                    let words = indexes.iter().map(|&index| half.word(index));
                    found.extend(
                        words.filter_map(|(slot, word)| Some((slot, judge(slot, word & mask)?))),
                    );
                });
            }
            found.sort_by_key(|(slot, _)| *slot);
            found.into_iter().map(|(_, item)| item).collect()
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
