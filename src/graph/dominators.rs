//! The dominator tree, by the Semi-NCA method (Georgiadis, Tarjan and Werneck, 2006).

use prefetch_index::prefetch_index;
use rayon::prelude::*;

use super::links::{Link, Links};
use super::{Graph, Node, Root};

/// Nodes are known by their place in a depth-first order. Place 0 is a root above all others.
pub struct Dominators {
    /// The node at each place. The first means nothing.
    pub nodes: Vec<u32>,
    /// The place of each one's immediate dominator, which is always earlier.
    pub parents: Vec<u32>,
}

const NONE: u32 = u32::MAX;
/// How many edges ahead memory is asked for.
const AHEAD: usize = 12;

impl Graph {
    /// A leak is taken to be held by a root. Its links to what is in use are left out.
    pub fn dominators(&self, roots: &[(Node, Root)]) -> Dominators {
        let mut search = Search::new(&self.links);
        search.add(self.starts(roots));
        let leaks = self.root_leaks(|node| search.has_visited(node));
        search.add(leaks.iter().map(|members| members[0]));
        search.finish()
    }
}

/// A depth-first search, with each edge that is not in its tree noted for its target.
struct Search<'l> {
    links: &'l Links,
    /// By node. 0 until it is visited.
    places: Vec<u32>,
    nodes: Vec<u32>,
    /// By place from here on.
    parents: Vec<u32>,
    /// The parent of each, or the root if that has an edge to it. It becomes the semidominator.
    earliest: Vec<u32>,
    /// Each edge that is not in the tree: the place of its target, above that of its source.
    others: Vec<u64>,
}

impl<'l> Search<'l> {
    pub fn new(links: &'l Links) -> Self {
        let only_root = || {
            let mut by_place = Vec::with_capacity(links.len() + 1);
            by_place.push(0);
            by_place
        };
        let (nodes, parents, earliest) = (only_root(), only_root(), only_root());
        Self { links, places: vec![0; links.len()], nodes, parents, earliest, others: Vec::new() }
    }

    pub fn has_visited(&self, node: u32) -> bool {
        self.places[node as usize] != 0
    }

    /// Visits what `roots` reach. Edges to what an earlier call visited are left out.
    pub fn add(&mut self, roots: impl Iterator<Item = u32>) {
        let (first_place, mut path) = (self.nodes.len() as u32, Vec::new());
        for root in roots {
            if self.has_visited(root) {
                self.earliest[self.places[root as usize] as usize] = 0;
                continue;
            }
            let (mut place, mut rest) = self.visit(root, 0);
            loop {
                let Some(link) = rest.split_off_first() else {
                    let Some(earlier) = path.pop() else { break };
                    (place, rest) = earlier;
                    continue;
                };
                rest.get(AHEAD - 1).inspect(|later| self.prepare(later.target()));
                match self.places[link.target() as usize] {
                    0 => {
                        path.extend((!rest.is_empty()).then_some((place, rest)));
                        (place, rest) = self.visit(link.target(), place);
                    }
                    seen if seen >= first_place => {
                        self.others.push(u64::from(seen) << 32 | u64::from(place))
                    }
                    _ => {}
                }
            }
        }
    }

    /// Gives the node's place and its edges.
    #[inline(always)]
    fn visit(&mut self, node: u32, parent: u32) -> (u32, &'l [Link]) {
        let (place, links) = (self.nodes.len() as u32, self.links.from(node));
        links.iter().take(AHEAD).for_each(|link| self.prepare(link.target()));
        self.places[node as usize] = place;
        self.nodes.push(node);
        self.parents.push(parent);
        self.earliest.push(parent);
        (place, links)
    }

    #[inline(always)]
    fn prepare(&self, node: u32) {
        prefetch_index(&self.places, node as usize);
        self.links.prepare(node);
    }

    pub fn finish(self) -> Dominators {
        let Self { nodes, mut parents, earliest: mut semi, mut others, .. } = self;
        others.par_sort_unstable();
        let mut forest = Forest { entries: vec![[NONE, 0]; nodes.len()], path: Vec::new() };
        for place in (1..nodes.len()).rev() {
            while let Some(edge) = others.pop_if(|edge| *edge >> 32 == place as u64) {
                others
                    .iter()
                    .rev()
                    .nth(AHEAD)
                    .inspect(|&&later| prefetch_index(&forest.entries, later as u32 as usize));
                let source = edge as u32;
                semi[place] = semi[place].min(source).min(forest.least_above(source));
            }
            forest.entries[place] = [parents[place], semi[place]];
        }
        // The dominator is the nearest ancestor in the tree so far that is no later than `semi`.
        // Jumps that double in length keep that quick in a deep tree (Myers, 1983).
        let mut jumps = forest.entries;
        jumps[0] = [0, 0];
        for place in 1..nodes.len() {
            let mut dominator = parents[place];
            while dominator > semi[place] {
                let [far, _] = jumps[dominator as usize];
                dominator = if far > semi[place] { far } else { parents[dominator as usize] };
            }
            parents[place] = dominator;
            let [far, depth] = jumps[dominator as usize];
            let [farther, far_depth] = jumps[far as usize];
            let doubles = depth - far_depth == far_depth - jumps[farther as usize][1];
            jumps[place] = [if doubles { farther } else { dominator }, depth + 1];
        }
        Dominators { nodes, parents }
    }
}

/// The places that are done, each linked to an ancestor.
struct Forest {
    /// The ancestor, and the least semidominator on the way up to it.
    entries: Vec<[u32; 2]>,
    path: Vec<u32>,
}

impl Forest {
    /// The least semidominator from `place` up through all that is done. It shortens the way too.
    fn least_above(&mut self, place: u32) -> u32 {
        let mut top = place;
        while self.entries[top as usize][0] != NONE {
            self.path.push(top);
            top = self.entries[top as usize][0];
        }
        let mut least = NONE;
        for below in self.path.drain(..).rev() {
            least = least.min(self.entries[below as usize][1]);
            self.entries[below as usize] = [top, least];
        }
        least
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const ROOT: u32 = 99;

    proptest! {
        #![proptest_config(crate::seeded(1024))]

        #[test]
        fn agrees_with_petgraph(
            edges in prop::collection::vec(prop::collection::vec(0..40u32, 0..4), 40),
            roots in prop::collection::vec(0..40u32, 1..4),
        ) {
            let pairs = (0..).zip(&edges).flat_map(|(from, targets)| targets.iter().map(move |&to| (from, to)));
            let oracle = petgraph::graphmap::DiGraphMap::<u32, ()>::from_edges(pairs.chain(roots.iter().map(|&it| (ROOT, it))));
            let oracle = petgraph::algo::dominators::simple_fast(&oracle, ROOT);
            let expected = Vec::from_iter((0..40).map(|node| oracle.immediate_dominator(node)));

            let links = Links::of(&edges);
            let mut search = Search::new(&links);
            search.add(roots.into_iter());
            let (Dominators { nodes, parents }, mut found) = (search.finish(), vec![None; 40]);
            for (&node, &parent) in nodes.iter().zip(&parents).skip(1) {
                found[node as usize] = Some(if parent == 0 { ROOT } else { nodes[parent as usize] });
            }
            prop_assert_eq!(found, expected);
        }
    }

    #[test]
    fn a_deep_list_whose_ends_share_many_leaves_is_not_quadratic() {
        const LENGTH: u32 = 300_000;
        let leaves = Vec::from_iter(LENGTH..2 * LENGTH);
        let mut edges = Vec::from_iter((1..LENGTH).map(|next| vec![next]));
        edges[0].extend(&leaves);
        edges.push(leaves);
        edges.resize(2 * LENGTH as usize, Vec::new());
        let links = Links::of(&edges);
        let mut search = Search::new(&links);
        search.add([0].into_iter());
        let parents = search.finish().parents;
        assert!(parents[1..=LENGTH as usize].iter().copied().eq(0..LENGTH));
        assert!(parents[LENGTH as usize + 1..].iter().all(|&place| place == 1));
    }
}
