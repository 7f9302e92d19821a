//! Which of the blocks that no root reaches have certainly leaked?
//!
//! Having every page proves nothing, because a pointer can be packed, or left with the kernel.
//! Retain counts do: if references from blocks that have certainly leaked make up all of an
//! object's count, nothing else owns it.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::build::Graph;
use super::nodes::Node;

/// How sure it is that something has leaked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Proof {
    /// References from what has certainly leaked make up all of its retain counts.
    Counts,
    /// No root reaches it. Its holder may be hidden, or on a page that the dump lacks.
    Unreached,
}

impl Proof {
    /// `certain` or `likely`.
    pub fn certainty(self) -> &'static str {
        match self {
            Self::Counts => "certain",
            Self::Unreached => "likely",
        }
    }
}

/// By node, whether it has certainly leaked.
pub struct Proven(FixedBitSet);

impl Proven {
    pub fn of(&self, nodes: &[Node]) -> Proof {
        let is_proven = nodes.iter().all(|&node| self.0[node as usize]);
        if is_proven { Proof::Counts } else { Proof::Unreached }
    }
}

impl Graph<'_> {
    pub fn prove_leaks(&self, is_reached: &FixedBitSet) -> Proven {
        let leaked = Vec::from_iter(is_reached.zeroes().map(|node| node as Node));
        let holders = Vec::from_iter((0..self.nodes.len()).map(|_| AtomicU32::new(0)));
        leaked.par_iter().for_each(|&node| {
            for held in self.counted_by(&mut self.walkers.mine(), node) {
                holders[held as usize].fetch_add(1, Relaxed);
            }
        });
        let is_explained = |&node: &Node| {
            let (holders, walker) =
                (holders[node as usize].load(Relaxed), &mut self.walkers.mine());
            let cell = self.nodes.cell(node, &mut walker.index);
            holders > 0 && walker.exact_count(&cell) == Some(holders.into())
        };
        let (explained, mut doubtful): (Vec<Node>, Vec<Node>) =
            leaked.par_iter().copied().partition(is_explained);
        let mut is_proven = FixedBitSet::with_capacity(self.nodes.len());
        is_proven.extend(explained.into_iter().map(|node| node as usize));
        // What a block in doubt retains is in doubt too.
        while let Some(node) = doubtful.pop() {
            for link in self.links.from(node).iter().filter(|link| link.retains()) {
                if is_proven[link.target() as usize] {
                    is_proven.remove(link.target() as usize);
                    doubtful.push(link.target());
                }
            }
        }
        self.add_buffers(&mut is_proven, is_reached);
        Proven(is_proven)
    }

    /// A buffer has no count of its own, and goes with its owners.
    fn add_buffers(&self, is_proven: &mut FixedBitSet, is_reached: &FixedBitSet) {
        let node_at = |address| self.nodes.at(address).map(|(node, _)| node as usize);
        for owners in self.heap.parts().owned.chunk_by(|a, b| a.address == b.address) {
            let buffer = owners[0].part.is_buffer().then(|| node_at(owners[0].address)).flatten();
            if let Some(buffer) = buffer.filter(|&node| !is_reached[node]) {
                let mut owners = owners.iter().map(|it| node_at(it.owner));
                is_proven.set(buffer, owners.all(|it| it.is_some_and(|node| is_proven[node])));
            }
        }
    }
}
