//! What holds blocks from outside the heap.

use fixedbitset::FixedBitSet;

use super::build::Graph;
use super::nodes::Node;
use crate::heap::scan::pointers::Alignment;
use crate::memory::{Place, Ranges};

/// The bytes below the stack pointer that a function may use.
const RED_ZONE: u64 = 128;

/// Something outside the heap's blocks that points into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Root {
    /// The word at this address, in an image's data.
    Global(u64),
    /// A register.
    Register {
        /// The index of its thread.
        thread: usize,
        /// Its name.
        name: &'static str,
    },
    /// A word on a stack.
    Stack {
        /// The index of its thread.
        thread: usize,
        /// Where the word is.
        address: u64,
    },
    /// An autorelease pool that has not been drained.
    Pool,
    /// The word at this address, in memory that malloc does not own, such as a thread's own data.
    Memory(u64),
    /// The runtime's table of associated objects.
    Runtime,
    /// The malloc zone at this address, which holds its name.
    ZoneName(u64),
    /// The owner of a zone so named, which holds its blocks in ways that cannot be followed.
    Zone(&'static str),
}

impl Root {
    /// Such as `global`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Global(_) => "global",
            Self::Register { .. } => "register",
            Self::Stack { .. } => "stack",
            Self::Pool => "pool",
            Self::Memory(_) => "memory",
            Self::Runtime => "runtime",
            Self::ZoneName(_) | Self::Zone(_) => "zone",
        }
    }

    /// How many references of unknown kind it counts as. Stacks and registers are often stale.
    pub(in crate::heap) fn doubt(self) -> u32 {
        match self {
            Self::Global(_) | Self::ZoneName(_) => 0,
            Self::Register { .. } | Self::Stack { .. } | Self::Pool => 1,
            Self::Memory(_) | Self::Runtime | Self::Zone(_) => 2,
        }
    }
}

impl Graph<'_> {
    /// Each node that a root holds, once, with the least doubtful of its roots. Those come first.
    pub fn roots(&self) -> Vec<(Node, Root)> {
        let (heap, dump) = (self.heap, self.heap.dump());
        let node_at = |word: u64| Some(self.nodes.at(word & heap.runtime().pointer_mask)?.0);
        let mut roots = Vec::new();
        for (thread, state) in dump.threads.iter().enumerate() {
            let held = state.registers.iter().filter_map(|&(name, word)| {
                Some((node_at(word)?, Root::Register { thread, name }))
            });
            roots.extend(held);
        }
        roots.extend(self.pool_pages.iter().map(|&page| (page, Root::Pool)));
        roots.extend(
            heap.parts()
                .table_slots
                .iter()
                .filter_map(|&slot| Some((node_at(slot)?, Root::Runtime))),
        );
        let names = heap.malloc.names.iter();
        roots.extend(names.filter_map(|it| Some((node_at(it.address)?, Root::ZoneName(it.zone)))));
        roots.extend(heap.malloc.root_blocks().map(|(node, name)| (node, Root::Zone(name))));

        let unused = dump
            .threads
            .iter()
            .map(|it| it.stack.start..it.sp.saturating_sub(RED_ZONE).min(it.stack.end));
        let memory = dump.data.without(&heap.malloc.owned).without(&Ranges::new(unused));
        let targets = heap.block_memory();
        let (weak_slots, mut is_held) =
            (&heap.parts().weak_slots, FixedBitSet::with_capacity(self.nodes.len()));
        // Images and stacks come first. Where malloc is unknown, the rest is most of the heap.
        for memory in [memory.without(&heap.undescribed), memory.and(&heap.undescribed)] {
            roots.extend(heap.pointers_into(
                Alignment::Eight,
                &targets,
                &memory,
                |slot, target| {
                    let node = node_at(target).filter(|&node| !is_held[node as usize])?;
                    let is_counted_elsewhere =
                        weak_slots.contains(&slot) || self.nodes.at(slot).is_some();
                    Some((
                        node,
                        root_at(slot, dump.place(slot), target)
                            .filter(|_| !is_counted_elsewhere)?,
                    ))
                },
            ));
            roots.sort_by_key(|(_, root)| root.doubt());
            is_held.clear();
            roots.retain(|&(node, _)| !is_held.put(node as usize));
        }
        roots
    }
}

fn root_at(address: u64, place: Place, target: u64) -> Option<Root> {
    match place {
        // malloc remembers where it last mapped pages, which may be a large block's address.
        Place::Image { image, .. }
            if target.is_multiple_of(0x1000) && image.name() == "libsystem_malloc.dylib" =>
        {
            None
        }
        Place::Image { .. } | Place::SharedCache => Some(Root::Global(address)),
        Place::Stack(thread) => Some(Root::Stack { thread, address }),
        _ => Some(Root::Memory(address)),
    }
}
