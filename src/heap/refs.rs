//! Who points at an address.

use foldhash::HashSet;
use rayon::prelude::*;

use super::kernel::{Chunk, Filter};
use super::per_thread::PerThread;
use super::shapes::Shapes;
use super::{Heap, Object, State};
use crate::memory::Place;
use crate::memory::Ranges;
use crate::runtime::Ownership;

/// A word that points at a target.
#[derive(Clone)]
pub struct Reference<'h> {
    /// The address that it points at.
    pub target: u64,
    /// What holds the word.
    pub holder: Holder<'h>,
}

/// What holds a reference.
#[derive(Clone)]
pub enum Holder<'h> {
    /// An object's ivar, or a block's capture.
    Object {
        /// The object.
        object: Object<'h>,
        /// The word's offset in it.
        offset: u32,
        /// The ivar's name, if it is known.
        ivar: Option<String>,
        /// `Unknown` unless the object is alive and its class has a layout.
        ownership: Ownership,
    },
    /// A word at this address that is in no object's ivars.
    Memory(u64, Place<'h>),
    /// A register of the thread with this index.
    Register(usize, &'static str),
}

impl Reference<'_> {
    /// The live object that holds it, if any does.
    pub fn owner(&self) -> Option<u64> {
        match &self.holder {
            Holder::Object { object, .. } if object.state == State::Live => Some(object.address),
            _ => None,
        }
    }
}

impl Heap {
    /// The references to `target`, then those to their owners, for `depth` levels. Each object's
    /// references are listed once, together and in address order.
    pub fn references(&self, target: u64, depth: usize) -> Vec<Reference<'_>> {
        let mut targets = HashSet::from_iter([target & self.runtime.pointer_mask]);
        let (mut seen, mut all) = (targets.clone(), Vec::new());
        for _ in 0..depth {
            let mut level = self.references_to(&targets);
            level.sort_by_key(|reference| reference.target);
            targets = level
                .iter()
                .filter_map(Reference::owner)
                .filter(|&owner| seen.insert(owner))
                .collect();
            all.append(&mut level);
            if targets.is_empty() {
                break;
            }
        }
        all
    }

    fn references_to(&self, targets: &HashSet<u64>) -> Vec<Reference<'_>> {
        // The mask also drops memory tags, signatures and an autorelease pool's repeat count.
        let mask = self.runtime.pointer_mask;
        let of_parity = |parity| {
            Ranges::new(
                targets
                    .iter()
                    .filter(|&target| target & 1 == parity)
                    .map(|&target| target..target + 1),
            )
        };
        let filter = Filter::new(mask, &of_parity(0), &of_parity(1));
        let regions = self.dump.memory.regions().iter();
        let chunks: Vec<_> = regions
            .flat_map(|region| Chunk::aligned(region.address, &region.bytes, 8).split(Chunk::SIZE))
            .collect();
        let pass = self.pass(&chunks);
        let words = chunks.into_par_iter().flat_map_iter(|chunk| {
            pass.run(chunk, |chunk| pointers_in(chunk, &filter, mask, targets))
        });

        let (words, scanner, shapes) =
            (words.collect::<Vec<_>>(), self.scanner(), PerThread::new(|| Shapes::new(self)));
        let in_memory = words.into_par_iter().map(|(slot, target)| {
            let (place, mut shapes) = (self.dump.place(slot), shapes.mine());
            let owner =
                matches!(place, Place::Heap).then(|| shapes.owner(&scanner, slot)).flatten();
            let holder = owner.map_or(Holder::Memory(slot, place), |hit| {
                let offset = (slot - hit.address) as u32;
                let ivar =
                    if offset == 0 { Some("isa".into()) } else { shapes.name_at(hit, offset) };
                let ownership = shapes.ownership_at(hit, offset);
                Holder::Object { object: self.object(hit), offset, ivar, ownership }
            });
            Reference { target, holder }
        });
        let mut references: Vec<_> = in_memory.collect();
        for (index, thread) in self.dump.threads.iter().enumerate() {
            let holding =
                thread.registers.iter().filter(|(_, word)| targets.contains(&(word & mask)));
            references.extend(holding.map(|&(name, word)| Reference {
                target: word & mask,
                holder: Holder::Register(index, name),
            }));
        }
        references
    }
}

/// The address and target of each word in `chunk` that points at one of `targets`, in order.
fn pointers_in(
    chunk: Chunk,
    filter: &Filter,
    mask: u64,
    targets: &HashSet<u64>,
) -> Vec<(u64, u64)> {
    let mut words = Vec::new();
    // The kernel takes every second word.
    for half in [
        chunk,
        Chunk { address: chunk.address + 8, bytes: chunk.bytes.get(8..).unwrap_or_default() },
    ] {
        filter.find(half, |indexes| {
            let candidates = indexes
                .iter()
                .map(|&index| half.word(index))
                .map(|(slot, word)| (slot, word & mask));
            words.extend(candidates.filter(|(_, target)| targets.contains(target)));
        });
    }
    words.sort_unstable();
    words
}
