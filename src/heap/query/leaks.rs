//! Which blocks can nothing reach?

use std::cmp::Reverse;
use std::fmt;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::groups::{Group, by_shape};
use crate::heap::graph::build::{Following, Graph, NO_CLASS};
use crate::heap::graph::components::{Components, has_loop};
use crate::heap::graph::nodes::Node;
use crate::heap::graph::proof::{Proof, Proven};
use crate::heap::{Heap, Hop, MallocUnknown};
use crate::malloc::{Block, Status};
use crate::runtime::Class;

/// Leaks can share what they hold, and each counts it. After this many visits in all, and as many
/// again for each leaked block, a shared block is counted only once more.
const VISITS: (usize, usize) = (1 << 24, 16);

/// The blocks that no root reaches.
pub struct Leaks<'h> {
    /// How many there are.
    pub blocks: u64,
    /// Their bytes.
    pub bytes: u64,
    graph: Graph<'h>,
    is_reached: FixedBitSet,
    roots: Components,
    /// The blocks and bytes that each of `roots` reaches.
    reaches: Vec<[u64; 2]>,
    proven: Proven,
}

/// One block, or one strongly connected group, that no other leaked block refers to.
#[derive(Clone, Debug)]
pub struct Leak<'h> {
    /// Its blocks, in address order.
    pub addresses: Vec<u64>,
    /// Whether they refer to each other.
    pub is_cycle: bool,
    /// How sure it is.
    pub proof: Proof,
    /// How many leaked blocks it reaches, its own included.
    pub blocks: u64,
    /// Their bytes.
    pub bytes: u64,
    /// The block itself, or one short loop, cut at 64 hops.
    pub path: Vec<Hop<'h>>,
    /// How many hops that has in all.
    pub length: usize,
    /// The index of the hop whose reference is most likely the mistake. Breaking any ends the loop.
    pub culprit: Option<usize>,
}

/// Leaks of one shape.
#[derive(Clone, Debug)]
pub struct LeakGroup<'h> {
    /// The largest of them.
    pub example: Leak<'h>,
    /// How many there are.
    pub count: u64,
    /// The blocks that they reach. One that several reach counts for each.
    pub blocks: u64,
    /// Their bytes.
    pub bytes: u64,
}

/// A block that no root reaches.
#[derive(Clone, Copy, Debug)]
pub struct LeakedBlock<'h> {
    /// The block.
    pub block: Block,
    /// Its class, if it is a live object.
    pub class: Option<&'h Class>,
    /// How sure it is.
    pub proof: Proof,
}

impl Heap {
    /// Marks what the roots reach, and gives the rest. If only some zones could be read, it is the
    /// rest of those.
    pub fn leaks(&self) -> Result<Leaks<'_>, MallocUnknown> {
        if self.malloc.status == Status::Unknown {
            return Err(MallocUnknown);
        }
        let graph = Graph::new(self, Following::Anything);
        let is_reached = graph.reached(&graph.roots());
        let roots = graph.root_leaks(|node| is_reached[node as usize]);
        let (blocks, bytes) = (is_reached.count_zeroes(..) as u64, 0);
        let proven = graph.prove_leaks(&is_reached);
        let mut leaks =
            Leaks { blocks, bytes, graph, is_reached, roots, reaches: Vec::new(), proven };
        leaks.bytes = leaks.leaked().map(|leaked| leaked.block.size).sum();
        leaks.reaches = leaks.measure();
        Ok(leaks)
    }
}

impl<'h> Leaks<'h> {
    /// How many root leaks there are.
    pub fn len(&self) -> usize {
        self.roots.len()
    }

    /// Whether every block is reached.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Each root leak, the most bytes first, described as it is asked for.
    pub fn iter(&self) -> impl Iterator<Item = Leak<'h>> {
        let mut order = Vec::from_iter(0..self.len());
        order.sort_by_key(|&index| Reverse(self.reaches[index][1]));
        order.into_iter().map(|index| self.describe(index))
    }

    /// By shape and certainty, the most bytes first.
    pub fn groups(&self) -> Vec<LeakGroup<'h>> {
        let findings = (0..self.len()).into_par_iter().map(|index| {
            let (members, walker) = (self.roots.get(index), &mut *self.graph.walkers.mine());
            let shape = match self.is_cycle(members) {
                true => self.graph.loop_in(walker, members).shape(walker),
                false => {
                    let step = self.graph.step(walker, members[0], None);
                    walker.shape(&step)
                }
            };
            let [blocks, bytes] = self.reaches[index];
            let is_likely = self.proven.of(members) == Proof::Unreached;
            (shape ^ u64::from(is_likely), Group::single(index, bytes, blocks))
        });
        let mut groups = Vec::from_iter(by_shape(findings).into_iter().map(|group| {
            let Group { example: (index, _), count, bytes, extra: blocks } = group;
            LeakGroup { example: self.describe(index), count, blocks, bytes }
        }));
        groups.sort_by_key(|group| Reverse(group.bytes));
        groups
    }

    /// Every leaked block, in address order.
    pub fn leaked(&self) -> impl Iterator<Item = LeakedBlock<'h>> {
        self.is_reached.zeroes().map(|node| {
            let class = Some(self.graph.classes[node]).filter(|&class| class != NO_CLASS);
            let class = class.map(|class| &self.graph.heap.classes.get(class).class);
            let (block, proof) =
                (self.graph.nodes.block(node as Node), self.proven.of(&[node as Node]));
            LeakedBlock { block, class, proof }
        })
    }

    fn measure(&self) -> Vec<[u64; 2]> {
        let (mut is_seen, mut seen) = (self.is_reached.clone(), Vec::new());
        let mut visits_left = VISITS.0 + VISITS.1 * self.blocks as usize;
        let reaches = self.roots.iter().map(|members| {
            seen.clear();
            seen.extend(members.iter().filter(|&&node| !is_seen.put(node as usize)));
            let (mut done, mut bytes) = (0, 0);
            while let Some(&node) = seen.get(done) {
                let links = self.graph.links.from(node);
                let targets = links.iter().map(|link| link.target());
                seen.extend(targets.filter(|&target| !is_seen.put(target as usize)));
                (done, bytes) = (done + 1, bytes + self.graph.nodes.block(node).size);
                visits_left = visits_left.saturating_sub(1 + links.len() / 8);
            }
            if visits_left > 0 {
                seen.iter().for_each(|&node| is_seen.remove(node as usize));
            }
            [done as u64, bytes]
        });
        reaches.collect()
    }

    fn is_cycle(&self, members: &[Node]) -> bool {
        has_loop(&self.graph.links, members, |_| true)
    }

    fn describe(&self, index: usize) -> Leak<'h> {
        let (members, walker) = (self.roots.get(index), &mut *self.graph.walkers.mine());
        let (is_cycle, [blocks, bytes]) = (self.is_cycle(members), self.reaches[index]);
        let (path, length, culprit) = if is_cycle {
            let found = self.graph.loop_in(walker, members);
            let (path, culprit) = (found.hops(walker), found.culprit());
            let culprit = path.iter().position(|hop| Some(hop.address) == culprit);
            let last = path.iter().rposition(|hop| hop.ownership.retains() && !hop.is_storage);
            (path, found.length, culprit.or(last))
        } else {
            let step = self.graph.step(walker, members[0], None);
            (vec![walker.hop(&step)], 1, None)
        };
        let addresses = members.iter().map(|&node| self.graph.nodes.block(node).address).collect();
        Leak {
            addresses,
            is_cycle,
            proof: self.proven.of(members),
            blocks,
            bytes,
            path,
            length,
            culprit,
        }
    }
}

impl fmt::Debug for Leaks<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
