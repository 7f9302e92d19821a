//! Finding the words outside a dump's blocks that point into them.

use fixedbitset::FixedBitSet;

use super::Heap;
use super::graph::Built;
use super::scan::pointers::Alignment;
use crate::graph::{Node, Root, Source};
use crate::memory::{Place, Ranges};

/// The bytes below the stack pointer that a function may use.
const RED_ZONE: u64 = 128;

impl Heap {
    pub(super) fn find_roots(&self, built: &Built) -> Vec<(Node, Root)> {
        let (dump, nodes) = (self.dump(), self.nodes());
        let node_at = |word: u64| self.node_at(word);
        let mut roots = Vec::new();
        for (thread, state) in dump.threads.iter().enumerate() {
            let held = state.registers.iter().filter_map(|&(name, word)| {
                Some((node_at(word)?, Root::Register { thread, name }))
            });
            roots.extend(held);
        }
        roots.extend(built.pool_pages.iter().map(|&page| (page, Root::Pool)));
        roots.extend(
            self.parts()
                .table_slots
                .iter()
                .filter_map(|&slot| Some((node_at(slot)?, Root::Runtime))),
        );
        let names = self.malloc.names.iter();
        roots.extend(names.filter_map(|it| Some((node_at(it.address)?, Root::ZoneName(it.zone)))));
        roots.extend(self.malloc.root_blocks().map(|(node, name)| (node, Root::Zone(name))));

        let unused = dump
            .threads
            .iter()
            .map(|it| it.stack.start..it.sp.saturating_sub(RED_ZONE).min(it.stack.end));
        let memory = dump.data.without(&self.malloc.owned).without(&Ranges::new(unused));
        let targets = self.block_memory();
        let (weak_slots, mut is_held) =
            (&self.parts().weak_slots, FixedBitSet::with_capacity(nodes.len()));
        // Images and stacks come first. Where malloc is unknown, the rest is most of the heap.
        for memory in [memory.without(&self.undescribed), memory.and(&self.undescribed)] {
            roots.extend(self.pointers_into(Alignment::Eight, targets, &memory, |slot, target| {
                let node = node_at(target).filter(|&node| !is_held[node as usize])?;
                let is_counted_elsewhere = weak_slots.contains(&slot) || nodes.at(slot).is_some();
                Some((
                    node,
                    root_at(slot, dump.place(slot), target).filter(|_| !is_counted_elsewhere)?,
                ))
            }));
            built.graph.keep_surest(&mut roots);
            is_held.extend(roots.iter().map(|&(node, _)| node as usize));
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
