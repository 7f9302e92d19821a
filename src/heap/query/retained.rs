//! How much would be freed with each object, and with each class?

use std::cmp::Reverse;
use std::fmt;

use rayon::prelude::*;

use super::objects::RUN;
use crate::heap::graph::build::{Following, Graph, NO_CLASS};
use crate::heap::graph::dominators::{Dominators, Search};
use crate::heap::graph::nodes::Node;
use crate::heap::threads::in_order;
use crate::heap::{Census, ClassCount, Heap, MallocUnknown, Object};
use crate::malloc::Status;

/// The bytes of the blocks that each object alone keeps alive, its own included.
///
/// A leaked object is measured as if a root held its leak. What leaks refer to does not lessen
/// the share of any other object.
pub struct Retained<'h> {
    graph: Graph<'h>,
    /// In the order of `sizes`.
    nodes: Vec<Node>,
    sizes: Vec<u64>,
    /// By the id of the class.
    by_class: Vec<u64>,
}

impl Heap {
    /// Builds the dominator tree.
    pub fn retained(&self) -> Result<Retained<'_>, MallocUnknown> {
        if self.malloc.status == Status::Unknown {
            return Err(MallocUnknown);
        }
        let graph = Graph::new(self, Following::Anything);
        let (Dominators { nodes, parents }, own_sizes) =
            rayon::join(|| graph.dominators(), || graph.nodes.sizes());
        let of_node = |&node: &Node| own_sizes.get(node as usize).copied().unwrap_or(0);
        let mut sizes: Vec<_> = nodes.par_iter().map(of_node).collect();
        let add_up = || {
            for place in (1..nodes.len()).rev() {
                sizes[parents[place] as usize] += sizes[place];
            }
        };
        let ((), outermost) = rayon::join(add_up, || outermost(&graph, &nodes, &parents));
        let mut by_class = vec![0; self.classes.len()];
        outermost
            .into_iter()
            .for_each(|[place, class]| by_class[class as usize] += sizes[place as usize]);
        Ok(Retained { graph, nodes, sizes, by_class })
    }
}

impl Graph<'_> {
    fn dominators(&self) -> Dominators {
        let mut search = Search::new(&self.links);
        search.add(self.starts(&self.roots()));
        let leaks = self.root_leaks(|node| search.has_visited(node));
        search.add(leaks.iter().map(|members| members[0]));
        search.finish()
    }
}

/// The place and class of each object that no other of its class dominates.
fn outermost(graph: &Graph, nodes: &[Node], parents: &[u32]) -> Vec<[u32; 2]> {
    // Lays the tree out so that each subtree is one run of positions.
    let mut counts = vec![1u32; nodes.len()];
    for place in (1..nodes.len()).rev() {
        counts[parents[place] as usize] += counts[place];
    }
    let (mut next_free, mut by_position) = (vec![1; nodes.len()], vec![0; nodes.len()]);
    for place in 1..nodes.len() {
        let position = next_free[parents[place] as usize];
        next_free[parents[place] as usize] += counts[place];
        (next_free[place], by_position[position as usize]) = (position + 1, place as u32);
    }
    let mut covered_until = vec![0; graph.heap.classes.len()];
    let outermost = (0..).zip(by_position).skip(1).filter_map(|(position, place)| {
        let class =
            Some(graph.classes[nodes[place as usize] as usize]).filter(|&it| it != NO_CLASS)?;
        let end = &mut covered_until[class as usize];
        (position >= *end).then(|| {
            *end = position + counts[place as usize];
            [place, class]
        })
    });
    outermost.collect()
}

impl Retained<'_> {
    /// What the instances of a class retain. One that another of them retains counts once.
    pub fn of_class(&self, count: &ClassCount) -> u64 {
        self.by_class.get(count.id as usize).copied().unwrap_or(0)
    }

    /// Streams the live objects of the classes in `census` with their retained bytes, the most
    /// first and at most `top` of them, as [`Heap::objects`] does.
    pub fn objects<T: Send, E>(
        &self,
        census: &Census,
        top: usize,
        prepare: impl Fn(&[(Object, u64)]) -> T + Sync,
        consume: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let (graph, wanted) = (&self.graph, census.ids());
        let all = self.nodes.iter().zip(&self.sizes).skip(1);
        let listed =
            all.filter(|(node, _)| wanted.contains(graph.classes[**node as usize] as usize));
        let mut listed = Vec::from_iter(listed.map(|(&node, &size)| (Reverse(size), node)));
        listed.par_sort_unstable();
        listed.truncate(top);
        let prepare_run = |run: &&[(Reverse<u64>, Node)]| {
            let index = &mut graph.walkers.mine().index;
            let objects = run.iter().filter_map(|&(Reverse(size), node)| {
                Some((graph.heap.object(graph.nodes.cell(node, index).object?), size))
            });
            prepare(&Vec::from_iter(objects))
        };
        in_order(&Vec::from_iter(listed.chunks(RUN)), prepare_run, consume)
    }
}

impl fmt::Debug for Retained<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Retained").finish_non_exhaustive()
    }
}
