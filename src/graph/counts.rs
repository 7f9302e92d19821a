//! What retain counts say about the pointers whose ownership no layout gives.
//!
//! A count that strong references use up leaves no room for another owner. A count that is as high
//! as the number of pointers needs them all.

use fixedbitset::FixedBitSet;
use rayon::prelude::*;

use super::links::{Hold, Link};
use super::{Explorer, NO_CLASS, Node, Proof, Root};

impl Explorer<'_> {
    /// The objects that a root or a doubtful link points at, but that only leaks own: all of their
    /// counts come from a group that nothing else retains. KVO's table hides leaks in that way.
    pub fn owned_by_leaks(&self, roots: &[(Node, Root)]) -> FixedBitSet {
        let graph = self.graph;
        let mut is_pointed_at = self.doubtful_targets(graph.links.all().iter());
        is_pointed_at.extend(graph.starts(roots).map(|node| node as usize));
        let mut owners = vec![0u32; graph.len()];
        for link in graph.links.all().iter().filter(|link| is_pointed_at[link.target() as usize]) {
            owners[link.target() as usize] += u32::from(link.hold() == Hold::Counted);
        }
        let mut suspects = self.those_of(&is_pointed_at, |node| match owners[node as usize] {
            0 => false,
            _ if node >= graph.allocated => false,
            owners => self.describer().retain_count(node) == Some(owners.into()),
        });
        if !suspects.is_clear() {
            // Most are owned by something that has an owner to spare.
            let others = is_pointed_at.difference(&suspects).map(|node| node as Node);
            let is_owned = graph.reached_by(others, |link| link.hold() != Hold::Possible);
            suspects.difference_with(&is_owned);
            if !suspects.is_clear() {
                let proven = self.prove_leaks(&is_owned);
                return self.those_of(&suspects, |node| proven.of(&[node]) == Proof::Counts);
            }
        }
        suspects
    }

    /// The nodes outside `is_reached` that every pointer to them owns: an object whose count needs
    /// them all, and a block with no count that has a single holder. No root points at one.
    pub fn owned_by_every_pointer(&self, is_reached: &FixedBitSet) -> FixedBitSet {
        let (graph, holders) = (self.graph, || is_reached.zeroes().map(|node| node as Node));
        let mut is_wanted =
            self.doubtful_targets(holders().flat_map(|node| graph.links.from(node)));
        is_wanted.difference_with(is_reached);
        graph.starts(self.source.roots()).for_each(|node| is_wanted.remove(node as usize));
        let (mut pointers, mut last_holders) = (vec![0u32; graph.len()], vec![0; graph.len()]);
        let (mut is_retained, mut is_shared) = (graph.no_nodes(), graph.no_nodes());
        for holder in holders() {
            for link in
                graph.links.from(holder).iter().filter(|link| is_wanted[link.target() as usize])
            {
                let target = link.target() as usize;
                // A list's holder points at its only item twice, as the first and as the last.
                if pointers[target] > 0 && last_holders[target] != holder {
                    is_shared.insert(target);
                }
                if link.retains() {
                    is_retained.insert(target);
                }
                (pointers[target], last_holders[target]) = (pointers[target] + 1, holder);
            }
        }
        self.those_of(&is_wanted, |node| {
            let at = node as usize;
            if graph.classes[at] == NO_CLASS && !is_retained[at] {
                return !is_shared[at];
            }
            self.describer().retain_count(node).is_some_and(|count| count >= pointers[at].into())
        })
    }

    fn doubtful_targets<'a>(&self, links: impl Iterator<Item = &'a Link>) -> FixedBitSet {
        let mut targets = self.graph.no_nodes();
        links
            .filter(|link| link.hold() == Hold::Possible)
            .for_each(|link| targets.insert(link.target() as usize));
        targets
    }

    fn those_of(&self, nodes: &FixedBitSet, passes: impl Fn(Node) -> bool + Sync) -> FixedBitSet {
        let nodes = Vec::from_iter(nodes.ones().map(|node| node as Node));
        let passing: Vec<Node> = nodes.into_par_iter().filter(|&node| passes(node)).collect();
        let mut those = self.graph.no_nodes();
        those.extend(passing.into_iter().map(|node| node as usize));
        those
    }
}
