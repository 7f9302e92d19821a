//! The best path from a root to each node: from the surest kind of root, with the fewest doubtful
//! references, and then the fewest hops.

use std::collections::VecDeque;

use fixedbitset::FixedBitSet;

use super::frontier::Frontier;
use super::links::Links;
use super::{Node, Root};

/// The tree of those paths.
pub struct Tree<'r> {
    /// By node: the one before it, `ROOTED` plus the index of its root, or `UNREACHED`.
    parents: Vec<u32>,
    roots: &'r [(Node, Root)],
}

const ROOTED: u32 = 1 << 31;
const UNREACHED: u32 = u32::MAX;

impl<'r> Tree<'r> {
    /// `roots` are in order of doubt. With a `goal`, it stops once that is reached.
    pub fn new(links: &Links, roots: &'r [(Node, Root)], goal: Option<Node>) -> Self {
        let mut parents = vec![UNREACHED; links.len()];
        // A node is settled once its path is final, and offered once a doubtful one leads to it.
        let [mut is_settled, mut is_offered] =
            [(); 2].map(|()| FixedBitSet::with_capacity(links.len()));
        let (mut rooted, mut next) = ((ROOTED..).zip(roots).peekable(), Frontier::new(links.len()));
        // Each with its number of hops, in that order.
        let mut offers = VecDeque::<(Node, u32)>::new();
        // Each round follows one more doubtful reference.
        loop {
            let mut seeds = std::mem::take(&mut offers);
            // The next kind of root has its turn once the surer ones reach no further.
            let turn = rooted.peek().map(|(_, it)| it.1.doubt()).filter(|_| seeds.is_empty());
            while let Some((parent, &(node, _))) =
                rooted.next_if(|(_, it)| Some(it.1.doubt()) == turn)
            {
                if !is_settled[node as usize] {
                    parents[node as usize] = parent;
                    seeds.push_front((node, 0));
                }
            }
            if seeds.is_empty() && rooted.peek().is_none() {
                break;
            }
            let mut hops = 0;
            loop {
                while let Some((node, _)) = seeds.pop_front_if(|(_, after)| *after <= hops) {
                    next.offer(node, &mut is_settled);
                }
                if goal.is_some_and(|goal| is_settled[goal as usize]) {
                    return Self { parents, roots };
                }
                let level = next.take();
                hops = match (&level[..], seeds.front()) {
                    ([], None) => break,
                    ([], Some(&(_, after))) => after,
                    _ => hops + 1,
                };
                for (node, link) in
                    level.iter().flat_map(|&node| links.from(node).iter().map(move |it| (node, it)))
                {
                    let target = link.target() as usize;
                    if link.retains() && !is_settled.put(target) {
                        parents[target] = node;
                        next.push(link.target());
                    } else if !is_settled[target] && !is_offered.put(target) {
                        parents[target] = node;
                        offers.push_back((link.target(), hops));
                    }
                }
            }
        }
        Self { parents, roots }
    }

    pub fn reaches(&self, node: Node) -> bool {
        self.parents[node as usize] != UNREACHED
    }

    /// The root that holds `node` itself, if its path has no other node.
    pub fn root_of(&self, node: Node) -> Option<Root> {
        let index = self.parents[node as usize].checked_sub(ROOTED)?;
        Some(self.roots.get(index as usize)?.1)
    }

    /// The node before `node`, unless a root holds it or none reaches it.
    pub fn before(&self, node: Node) -> Option<Node> {
        Some(self.parents[node as usize]).filter(|&parent| parent < ROOTED)
    }

    /// The root of `node`, and the nodes from there to `node` itself.
    pub fn path_to(&self, node: Node) -> Option<(Root, Vec<Node>)> {
        let mut path = Vec::from_iter(std::iter::successors(Some(node), |&it| self.before(it)));
        path.reverse();
        Some((self.root_of(path[0])?, path))
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::sample::select;

    use super::*;
    use crate::graph::links::{Hold, Link};

    const NODES: u32 = 24;
    const ROOTS: [Root; 3] = [Root::Global(0), Root::Pool, Root::Memory(0)];

    /// The root's doubt, then doubtful references, then hops.
    type Cost = (u32, u32, u32);

    fn after((root, doubt, hops): Cost, link: &Link) -> Cost {
        (root, doubt + u32::from(!link.retains()), hops + 1)
    }

    fn dijkstra(links: &Links, roots: &[(Node, Root)]) -> Vec<Option<Cost>> {
        let mut costs = vec![None; links.len()];
        let mut open =
            Vec::from_iter(roots.iter().map(|&(node, root)| ((root.doubt(), 0, 0), node)));
        while let Some(&(cost, node)) = open.iter().min() {
            costs[node as usize] = Some(cost);
            open.extend(links.from(node).iter().map(|link| (after(cost, link), link.target())));
            open.retain(|&(_, node)| costs[node as usize].is_none());
        }
        costs
    }

    /// Panics unless the path is one that the graph has.
    fn cost_of(links: &Links, roots: &[(Node, Root)], (root, path): (Root, Vec<Node>)) -> Cost {
        assert!(roots.contains(&(path[0], root)));
        path.windows(2).fold((root.doubt(), 0, 0), |cost, pair| {
            let between = links.from(pair[0]).iter().filter(|link| link.target() == pair[1]);
            between.map(|link| after(cost, link)).min().unwrap()
        })
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn each_path_costs_what_dijkstras_does(
            edges in vec(vec((0..NODES, select(&[Hold::Possible, Hold::Counted][..])), 0..4), NODES as usize),
            roots in btree_map(0..NODES, select(&ROOTS[..]), 0..5),
            // In a large graph, small levels are not sorted.
            unconnected in select(&[0, 2000][..]),
        ) {
            let mut links = Links::with_capacity(0, 0);
            for edges in &edges {
                let from = Vec::from_iter(edges.iter().map(|&(to, hold)| Link::to(to, hold)));
                links.extend_sparse(&from, &[from.len()]);
            }
            links.extend_sparse(&[], &vec![0; unconnected]);
            let mut roots = Vec::from_iter(roots);
            roots.sort_by_key(|(_, root)| root.doubt());

            let whole = Tree::new(&links, &roots, None);
            for (node, expected) in (0..NODES).zip(dijkstra(&links, &roots)) {
                for tree in [&whole, &Tree::new(&links, &roots, Some(node))] {
                    let cost = tree.path_to(node).map(|path| cost_of(&links, &roots, path));
                    prop_assert_eq!(cost, expected, "node {}", node);
                }
            }
        }
    }
}
