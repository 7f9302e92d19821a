//! The one answer to what a block refers to.

use super::parts::Parts;
use crate::heap::Heap;
use crate::heap::index::{Cell, Index};
use crate::memory::{Outline, Ranges};
use crate::runtime::{Edge, Holder, Ownership, References, Via};
use crate::word::RetainCount;

/// One thread's way to follow references.
pub struct Walker<'h> {
    pub index: Index<'h>,
    pub parts: &'h Parts,
    /// Holds every block, and turns most other addresses away.
    targets: Outline,
    found: References,
}

impl Heap {
    /// Makes walkers that know `parts`.
    pub(in crate::heap) fn walkers<'h>(&'h self, parts: &'h Parts) -> impl Fn() -> Walker<'h> {
        let spans = self.malloc.blocks.spans.iter().map(|span| span.range());
        let targets = Ranges::new(spans.chain(self.undescribed.iter())).outline();
        move || Walker {
            index: Index::new(self),
            parts,
            targets,
            found: self.process.no_references(),
        }
    }
}

impl<'h> Walker<'h> {
    /// How to read `cell`. `None` if it has no layout.
    #[inline]
    pub fn holder(&self, cell: &Cell) -> Option<Holder<'h>> {
        let (heap, address) = (self.index.heap, cell.block.address);
        let told = || self.parts.at(address).first().map(|owned| owned.part);
        match (cell.live_object(), cell.object) {
            (Some(hit), _) => {
                Some(heap.process.holder(heap.classes.get(hit.class), address, hit.isa, told))
            }
            _ if cell.is_free => None,
            (None, Some(_)) => told().filter(|part| part.is_buffer()).map(Holder::Part),
            (None, None) => told().map(Holder::Part).or_else(|| heap.process.recognize(address)),
        }
    }

    /// The references that the layout of `cell` describes, and its associated objects.
    #[inline]
    pub fn described(&mut self, cell: &Cell, holder: Option<Holder>) -> &[Edge] {
        let (heap, address, out) = (self.index.heap, cell.block.address, &mut self.found);
        out.clear();
        if let Some(holder) = holder {
            let cursor = &mut self.index.recognizer().cursor;
            heap.process.references(holder, address, |slot| cursor.word(slot), out);
        }
        if let Some(hit) = cell.object.filter(|_| !cell.is_free) {
            heap.process.add_side_table(heap.classes.get(hit.class), address, out);
            for entry in self.parts.associations.get(&address).iter().flat_map(|it| &it.entries) {
                let ownership =
                    if entry.is_owned { Ownership::Associated } else { Ownership::Unmanaged };
                out.object(entry.slot, entry.value_word, ownership, Via::Association(entry.key));
            }
        }
        &out.edges
    }

    /// Calls `visit` with those, and then with each other word of `cell` that may point into a block.
    #[inline]
    pub fn all(&mut self, cell: &Cell, holder: Option<Holder>, mut visit: impl FnMut(&Edge)) {
        self.described(cell, holder).iter().for_each(&mut visit);
        let (block, References { edges, understood, .. }) = (cell.block.range(), &mut self.found);
        let own_slots = edges.iter().filter(|edge| block.contains(&edge.slot));
        understood.extend(own_slots.map(|edge| edge.slot..edge.slot + 8));
        understood.sort_unstable_by_key(|range| range.start);
        understood.push(block.end..u64::MAX);

        let (mask, targets) = (self.index.heap.runtime().pointer_mask, self.targets);
        let (cursor, weak_slots) = (&mut self.index.recognizer().cursor, &self.parts.weak_slots);
        let mut start = block.start;
        for range in understood.iter() {
            // A word that is only partly understood is tried too.
            let gap = start & !7..range.start.min(block.end).next_multiple_of(8);
            if start < range.start.min(block.end) {
                cursor.for_each_chunk(gap, |chunk| {
                    for (slot, word) in
                        chunk.words().filter(|(_, word)| targets.contains(word & mask))
                    {
                        let is_weak = weak_slots.contains(&slot);
                        let ownership = if is_weak { Ownership::Weak } else { Ownership::Unknown };
                        visit(&Edge {
                            slot,
                            target: word & mask,
                            ownership,
                            via: Via::Offset,
                            part: None,
                            is_context: false,
                        });
                    }
                });
            }
            start = start.max(range.end);
        }
    }

    /// The retain count of the live object or the part in `cell`, if it is known exactly.
    pub fn exact_count(&self, cell: &Cell) -> Option<u64> {
        let heap = self.index.heap;
        match (cell.live_object(), self.holder(cell)?) {
            (Some(hit), _) => match heap.object(hit).retain_count? {
                RetainCount::Exactly(count) => Some(count),
                _ => None,
            },
            (None, Holder::Part(part)) => heap.process.part_count(part, cell.block.address),
            (None, _) => None,
        }
    }

    /// Whether the last cell that was described has no reference at `slot` but those in its edges.
    pub fn understands(&self, slot: u64) -> bool {
        self.found.understood.iter().any(|range| range.contains(&slot))
    }
}
