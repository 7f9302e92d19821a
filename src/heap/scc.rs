//! Strongly connected components, with no recursion and four bytes a node (Pearce, 2016).

/// A graph whose node `n` has the edges `targets[starts[n]..starts[n + 1]]`.
pub struct Graph {
    pub starts: Vec<u32>,
    pub targets: Vec<u32>,
}

impl Graph {
    pub fn edges(&self, node: u32) -> &[u32] {
        &self.targets[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    /// The components that hold a cycle, each sorted.
    pub fn cycles(&self) -> Vec<Vec<u32>> {
        const DONE: u32 = u32::MAX;
        // 0 until visited; then the lowest visit number that the node reaches; then DONE.
        let mut rank = vec![0; self.starts.len() - 1];
        // Each open node, its visit number and its next edge.
        let mut path: Vec<(u32, u32, u32)> = Vec::new();
        let (mut waiting, mut cycles, mut visits) = (Vec::<u32>::new(), Vec::new(), 0);
        for first in 0..rank.len() as u32 {
            let mut next = (rank[first as usize] == 0).then_some(first);
            loop {
                if let Some(node) = next.take() {
                    visits += 1;
                    rank[node as usize] = visits;
                    path.push((node, visits, 0));
                }
                let Some((node, visit, edge)) = path.last_mut() else { break };
                let (node, visit) = (*node, *visit);
                match self.edges(node).get(*edge as usize) {
                    Some(&target) if rank[target as usize] == 0 => next = Some(target),
                    Some(&target) => {
                        rank[node as usize] = rank[node as usize].min(rank[target as usize]);
                        *edge += 1;
                    }
                    None => {
                        path.pop();
                        waiting.push(node);
                        if rank[node as usize] == visit {
                            let start = waiting
                                .iter()
                                .rposition(|&other| rank[other as usize] < visit)
                                .map_or(0, |at| at + 1);
                            let members = &mut waiting[start..];
                            members.iter().for_each(|&member| rank[member as usize] = DONE);
                            if members.len() > 1 || self.edges(node).contains(&node) {
                                members.sort_unstable();
                                cycles.push(members.to_vec());
                            }
                            waiting.truncate(start);
                        }
                    }
                }
            }
        }
        cycles.sort_unstable();
        cycles
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Graph;

    fn graph(edges: &[Vec<u32>]) -> Graph {
        let ends = edges.iter().scan(0, |end, targets| {
            *end += targets.len() as u32;
            Some(*end)
        });
        Graph { starts: [0].into_iter().chain(ends).collect(), targets: edges.concat() }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn agrees_with_petgraph(edges in prop::collection::vec(prop::collection::vec(0..24u32, 0..3), 24)) {
            let pairs = (0..).zip(&edges).flat_map(|(from, targets)| targets.iter().map(move |&to| (from, to)));
            let oracle = petgraph::graphmap::DiGraphMap::<u32, ()>::from_edges(pairs);
            let mut expected = petgraph::algo::kosaraju_scc(&oracle);
            expected.retain(|nodes| nodes.len() > 1 || oracle.contains_edge(nodes[0], nodes[0]));
            expected.iter_mut().for_each(|nodes| nodes.sort());
            expected.sort();
            prop_assert_eq!(graph(&edges).cycles(), expected);
        }
    }

    #[test]
    fn a_ring_of_millions_needs_no_stack() {
        const LENGTH: u32 = 2_000_000;
        let ring =
            Graph { starts: (0..=LENGTH).collect(), targets: (1..LENGTH).chain([0]).collect() };
        assert_eq!(ring.cycles(), [Vec::from_iter(0..LENGTH)]);
    }
}
