//! What retain counts say about the pointers whose ownership no layout gives.
//!
//! A count that strong references use up leaves no room for another owner. A count that is as high
//! as the number of pointers needs them all.

use fixedbitset::FixedBitSet;

use super::links::{Hold, Link};
use super::{Explorer, NO_CLASS, Node, Proof};

impl Explorer<'_> {
    /// The objects that only leaks own, whatever else points at them: all of their counts come from
    /// a group that nothing else retains. KVO's table hides leaks in that way.
    pub fn owned_by_leaks(&self) -> FixedBitSet {
        let (graph, owns) = (self.graph, |link: Link| link.hold() != Hold::Possible);
        let mut has_owner = graph.no_nodes();
        for &link in graph.links.all().iter().filter(|&&link| owns(link)) {
            has_owner.insert(link.target() as usize);
        }
        // Such a group is under a cycle, so few counts need to be read.
        let tops = has_owner.zeroes().map(|node| node as Node).chain(graph.starts(&[]));
        let is_under_top = graph.reached_by(tops, owns);
        let proven = self.prove_leaks(&is_under_top);
        // A buffer has no count to show that a pointer into it owns nothing.
        graph.those_of(is_under_top.zeroes(), |node| {
            proven.of(&[node]) == Proof::Counts && self.describer().retain_count(node).is_some()
        })
    }

    /// The nodes outside `is_reached` that every pointer to them owns: an object whose count needs
    /// them all, and a block with no count that has a single holder. No root points at one.
    pub fn owned_by_every_pointer(&self, is_reached: &FixedBitSet) -> FixedBitSet {
        let (graph, holders) = (self.graph, || is_reached.zeroes().map(|node| node as Node));
        let links = holders().flat_map(|node| graph.links.from(node));
        let mut is_wanted = graph.no_nodes();
        is_wanted
            .extend(links.filter(|it| it.hold() == Hold::Possible).map(|it| it.target() as usize));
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
        graph.those_of(is_wanted.ones(), |node| {
            let at = node as usize;
            if graph.classes[at] == NO_CLASS && !is_retained[at] {
                return !is_shared[at];
            }
            self.describer().retain_count(node).is_some_and(|count| count >= pointers[at].into())
        })
    }
}
