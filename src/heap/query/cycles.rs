//! Which objects retain each other?

use std::cmp::Reverse;
use std::fmt;

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::groups::{Group, by_shape};
use crate::heap::graph::build::{Following, Graph, NO_CLASS};
use crate::heap::graph::components::{Components, cycles};
use crate::heap::graph::hop::hash;
use crate::heap::graph::nodes::Node;
use crate::heap::graph::proof::{Proof, Proven};
use crate::heap::{Census, ClassCount, Heap, Hop};
use crate::malloc::Status;

/// The retain cycles of a dump: one for each strongly connected component, in address order.
pub struct Cycles<'h> {
    /// The objects that were searched.
    pub census: Census<'h>,
    /// How many live ones may hold references that were not followed.
    pub opaque: u64,
    /// How many are of a class that has no name in the dump, and so no layout either.
    pub unnamed: u64,
    graph: Graph<'h>,
    components: Components,
    is_reached: Option<FixedBitSet>,
    proven: Option<Proven>,
}

/// Objects that all keep each other alive.
#[derive(Clone, Debug)]
pub struct Cycle<'h> {
    /// Their addresses, in order, with those of the contexts and variables between them.
    pub objects: Vec<u64>,
    /// One short loop among them, cut at 64 hops. Loops of one shape start at the same hop.
    pub path: Vec<Hop<'h>>,
    /// How many hops that loop has in all.
    pub length: usize,
    /// The bytes of their own malloc blocks, if those are known.
    pub bytes: Option<u64>,
    /// Whether a root still reaches them. `None` if malloc's records could not be read.
    pub is_reached: Option<bool>,
    /// If no root does, how sure it is that they have leaked.
    pub proof: Option<Proof>,
}

/// Cycles whose loops have one shape.
#[derive(Clone, Debug)]
pub struct CycleGroup<'h> {
    /// The largest of them.
    pub example: Cycle<'h>,
    /// How many there are.
    pub count: u64,
    /// Their bytes, if those are known.
    pub bytes: Option<u64>,
}

impl Heap {
    /// Finds the cycles of references that are known to retain.
    pub fn cycles(&self) -> Cycles<'_> {
        let knows_blocks = self.malloc.status != Status::Unknown;
        let graph =
            Graph::new(self, if knows_blocks { Following::Anything } else { Following::Owners });
        let components = cycles(&graph.links, |link| link.retains());
        let is_reached =
            (knows_blocks && components.len() > 0).then(|| graph.reached(&graph.roots()));
        let proven = is_reached.as_ref().map(|is_reached| graph.prove_leaks(is_reached));
        let census = self.census();
        let live_where = |passes: &dyn Fn(&ClassCount) -> bool| {
            census.classes.iter().filter(|count| passes(count)).map(|count| count.live).sum()
        };
        let opaque = live_where(&|count| self.process.is_opaque(self.classes.get(count.id)));
        // Swift's storage is read as the property that holds it says, whatever its class lacks.
        let told = self.parts().owned.iter().filter_map(|it| graph.nodes.at(it.address));
        let told =
            told.map(|(node, _)| graph.classes[node as usize]).filter(|&class| class != NO_CLASS);
        let told = told.filter(|&class| self.process.is_opaque(self.classes.get(class))).count();
        let opaque = u64::saturating_sub(opaque, told as u64);
        let unnamed = live_where(&|count| count.class.known_name().is_none());
        Cycles { census, opaque, unnamed, graph, components, is_reached, proven }
    }
}

impl<'h> Cycles<'h> {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.components.len()
    }

    /// Whether none was found.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Each one, described as it is asked for.
    pub fn iter(&self) -> impl Iterator<Item = Cycle<'h>> {
        self.components.iter().map(|members| self.describe(members))
    }

    /// By shape and by whether a root reaches them: the leaked first, and of those the commonest.
    pub fn groups(&self) -> Vec<CycleGroup<'h>> {
        let findings = (0..self.len()).into_par_iter().map(|index| {
            let (members, walker) = (self.components.get(index), &mut *self.graph.walkers.mine());
            let shape = self.graph.loop_in(walker, members).shape(walker);
            let bytes = members.iter().map(|&node| self.graph.nodes.block(node).size).sum();
            (
                hash((shape, self.proof(members), self.is_reached(members) == Some(true))),
                Group::single(index, bytes, 0),
            )
        });
        let mut groups = Vec::from_iter(by_shape(findings).into_iter().map(|group| {
            let example = self.describe(self.components.get(group.example.0));
            CycleGroup { count: group.count, bytes: example.bytes.and(Some(group.bytes)), example }
        }));
        groups.sort_by_key(|group| (group.example.is_reached == Some(true), Reverse(group.count)));
        groups
    }

    fn is_reached(&self, members: &[Node]) -> Option<bool> {
        let is_known = members.iter().all(|&node| self.graph.nodes.is_allocated(node));
        self.is_reached.as_ref().filter(|_| is_known).map(|it| it[members[0] as usize])
    }

    fn proof(&self, members: &[Node]) -> Option<Proof> {
        let proven = self.proven.as_ref().filter(|_| self.is_reached(members) == Some(false));
        proven.map(|proven| proven.of(members))
    }

    fn describe(&self, members: &[Node]) -> Cycle<'h> {
        let walker = &mut *self.graph.walkers.mine();
        let (found, is_reached) = (self.graph.loop_in(walker, members), self.is_reached(members));
        let blocks = Vec::from_iter(members.iter().map(|&node| self.graph.nodes.block(node)));
        let mut objects = Vec::from_iter(blocks.iter().map(|block| block.address));
        objects.sort_unstable();
        let bytes = is_reached.map(|_| blocks.iter().map(|block| block.size).sum());
        let (path, proof) = (found.hops(walker), self.proof(members));
        Cycle { objects, path, length: found.length, bytes, is_reached, proof }
    }
}

impl fmt::Debug for Cycles<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}
