//! The dominator tree, by the Semi-NCA method (Georgiadis, Tarjan and Werneck, 2006).

use rayon::prelude::*;

use super::links::Links;

/// Nodes are known by their place in a depth-first order. Place 0 is a root above all others.
pub struct Dominators {
    /// The node at each place. The first means nothing.
    pub nodes: Vec<u32>,
    /// The place of each one's immediate dominator, which is always earlier.
    pub parents: Vec<u32>,
}

const NONE: u32 = u32::MAX;

/// A depth-first search, with each edge that is not in its tree noted for its target.
pub struct Search<'l> {
    links: &'l Links,
    /// By node. 0 until it is visited.
    places: Vec<u32>,
    nodes: Vec<u32>,
    /// By place from here on.
    parents: Vec<u32>,
    /// The earliest place that has an edge to each. It becomes the semidominator.
    earliest: Vec<u32>,
    /// The places of the target and source of each edge that leads to an earlier place.
    backward: Vec<[u32; 2]>,
}

impl<'l> Search<'l> {
    pub fn new(links: &'l Links) -> Self {
        let only_root = || {
            let mut by_place = Vec::with_capacity(links.len() + 1);
            by_place.push(0);
            by_place
        };
        let (nodes, parents, earliest) = (only_root(), only_root(), only_root());
        Self { links, places: vec![0; links.len()], nodes, parents, earliest, backward: Vec::new() }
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
            path.push((self.visit(root, 0), self.links.from(root).iter()));
            while let Some((place, links)) = path.last_mut() {
                let place = *place;
                let Some(target) = links.next().map(|link| link.target()) else {
                    path.pop();
                    continue;
                };
                match self.places[target as usize] {
                    0 => path.push((self.visit(target, place), self.links.from(target).iter())),
                    seen if seen > place => {
                        self.earliest[seen as usize] = self.earliest[seen as usize].min(place)
                    }
                    // Nothing is earlier than the root, so more edges to its children change nothing.
                    seen if seen >= first_place && self.earliest[seen as usize] != 0 => {
                        self.backward.push([seen, place])
                    }
                    _ => {}
                }
            }
        }
    }

    #[inline]
    fn visit(&mut self, node: u32, parent: u32) -> u32 {
        let place = self.nodes.len() as u32;
        self.places[node as usize] = place;
        self.nodes.push(node);
        self.parents.push(parent);
        self.earliest.push(parent);
        place
    }

    pub fn finish(self) -> Dominators {
        let Self { nodes, mut parents, earliest: mut semi, mut backward, .. } = self;
        backward.par_sort_unstable_by_key(|[target, _]| *target);
        let mut forest = Forest { entries: vec![[NONE, 0]; nodes.len()], path: Vec::new() };
        for place in (1..nodes.len()).rev() {
            while let Some([_, source]) = backward.pop_if(|[target, _]| *target as usize == place) {
                semi[place] = semi[place].min(forest.least_above(source));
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
    use proptest::test_runner::RngSeed;

    use super::*;

    const ROOT: u32 = 99;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 1024, ..Default::default() })]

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
