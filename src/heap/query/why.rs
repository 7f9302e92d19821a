//! What keeps this alive?

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use rayon::prelude::*;

use crate::heap::graph::build::{Following, Graph, link_of};
use crate::heap::graph::hop::{Step, hash};
use crate::heap::graph::nodes::Node;
use crate::heap::graph::routes::{Visit, routes};
use crate::heap::graph::shortest::{Parent, Tree};
use crate::heap::{Census, Heap, Hop, Proof, Root};
use crate::runtime::Edge;

/// The hops of a path that are described: half from each end.
const MAX_HOPS: usize = 100_000;
/// The same for a group's example. There may be as many groups as classes.
const MAX_EXAMPLE_HOPS: u32 = 128;
/// A holder with more words or references than this is too slow to read again for each path.
const WIDE: usize = 64;

/// The references of wide holders, by the node that each leads to.
type Kept = HashMap<Node, Edge>;

/// A chain of references from a root.
#[derive(Clone, Debug)]
pub struct Path<'h> {
    /// What holds the first hop.
    pub root: Root,
    /// From the root's end to the target itself. Past 100,000 hops, or 128 in a group's example,
    /// the middle is left out.
    pub hops: Vec<Hop<'h>>,
    /// How many hops it has in all.
    pub length: usize,
}

/// What keeps one block alive.
#[derive(Clone, Debug)]
pub struct Why<'h> {
    /// The block.
    pub target: Hop<'h>,
    /// The path with the fewest references of unknown kind, and of those the shortest. `None` if
    /// no root reaches the block.
    pub path: Option<Path<'h>>,
    /// If none does and malloc was read there, how sure it is that the block has leaked.
    pub proof: Option<Proof>,
    /// Its retain count, if that is known exactly.
    pub retain_count: Option<u64>,
    /// How many references to it are known to be part of that count.
    pub strong_holders: u64,
    /// How many other words on the heap may be.
    pub possible_holders: u64,
}

/// What keeps the instances of some classes alive.
#[derive(Clone, Debug)]
pub struct WhyClass<'h> {
    /// The commonest first.
    pub groups: Vec<PathGroup<'h>>,
    /// How many instances no root reaches.
    pub unreached: u64,
    /// How many of those have certainly leaked.
    pub certain: u64,
}

/// Instances that are held through the same members of the same classes.
#[derive(Clone, Debug)]
pub struct PathGroup<'h> {
    /// The path of one of them.
    pub example: Path<'h>,
    /// How many there are.
    pub count: u64,
    /// The bytes of their own blocks.
    pub bytes: u64,
}

impl Heap {
    /// `None` if `address` is in no live object and no block in use.
    pub fn why(&self, address: u64) -> Option<Why<'_>> {
        let graph = Graph::new(self, Following::Anything);
        let (node, _) = graph.nodes.at(address & self.runtime().pointer_mask)?;
        let (tree, [strong_holders, possible_holders]) = {
            let roots = graph.roots();
            rayon::join(|| Tree::new(&graph.links, roots, Some(node)), || graph.holders_of(node))
        };
        let path = tree.path_to(node).map(|(root, mut nodes)| {
            let length = nodes.len();
            if length > MAX_HOPS {
                nodes.drain(MAX_HOPS / 2..length - MAX_HOPS / 2);
            }
            graph.path(&tree, root, &nodes, length, &Kept::default())
        });
        let is_leak = path.is_none() && graph.nodes.is_allocated(node);
        let proof = is_leak.then(|| graph.prove_leaks(&graph.in_use(&tree)).of(&[node]));
        let walker = &mut *graph.walkers.mine();
        let step = graph.step(walker, node, None);
        let retain_count = walker.exact_count(&step.cell);
        Some(Why {
            target: walker.hop(&step),
            path,
            proof,
            retain_count,
            strong_holders,
            possible_holders,
        })
    }

    /// Groups the live objects of the classes in `census` by their paths.
    pub fn why_class(&self, census: &Census) -> WhyClass<'_> {
        let (graph, wanted) = (Graph::new(self, Following::Anything), census.ids());
        let tree = Tree::new(&graph.links, graph.roots(), None);
        let instances =
            (0..).zip(&graph.classes).filter(|(_, class)| wanted.contains(**class as usize));
        let (reached, unreached): (Vec<Node>, Vec<_>) =
            instances.map(|(node, _)| node).partition(|&node| tree.parent(node).is_some());
        let certain = match unreached[..] {
            [] => 0,
            _ => {
                let proven = graph.prove_leaks(&graph.in_use(&tree));
                unreached.iter().filter(|&&node| proven.of(&[node]) == Proof::Counts).count() as u64
            }
        };
        let paths = graph.paths_to(&tree, &reached);
        let mut tallies = HashMap::<_, Tally>::default();
        for (index, route) in routes(&paths.visits).into_iter().enumerate() {
            let (node, depth) = (paths.nodes[index], paths.visits[index].depth);
            let class = graph.classes[node as usize];
            if wanted.contains(class as usize) {
                // The instance with the shortest path makes the best example.
                let example = (depth, node, index);
                let tally =
                    tallies.entry((route, class)).or_insert(Tally { example, count: 0, bytes: 0 });
                tally.example = tally.example.min(example);
                tally.count += 1;
                tally.bytes += graph.nodes.block(node).size;
            }
        }
        let mut tallies = Vec::from_iter(tallies.into_values());
        tallies.sort_by_key(|tally| (Reverse(tally.count), tally.example.1));
        let groups = tallies.into_par_iter().filter_map(|Tally { example, count, bytes }| {
            let ((depth, _, index), kept) = (example, &paths.kept);
            let nodes = paths.ends_of(index);
            let Parent::Root(root) = tree.parent(nodes[0])? else { return None };
            let example = graph.path(&tree, root, &nodes, depth as usize + 1, kept);
            Some(PathGroup { example, count, bytes })
        });
        WhyClass { groups: groups.collect(), unreached: unreached.len() as u64, certain }
    }
}

struct Tally {
    /// Its depth, its node, and the index of its visit.
    example: (u32, Node, usize),
    count: u64,
    bytes: u64,
}

/// The paths to some nodes, as one tree in depth-first order.
#[derive(Default)]
struct Paths {
    nodes: Vec<Node>,
    visits: Vec<Visit>,
    /// For each, the last visit of the start of its path that is shown.
    heads: Vec<u32>,
    kept: Kept,
}

impl Paths {
    /// The nodes of a path, less its middle if it is long.
    fn ends_of(&self, index: usize) -> Vec<Node> {
        let back_from = |index: u32| {
            let visits = std::iter::successors(Some(index), |&it| self.visits[it as usize].parent);
            visits.take(MAX_EXAMPLE_HOPS as usize / 2)
        };
        let head = self.heads[index];
        let tail = back_from(index as u32).take_while(|&visit| visit != head);
        let mut nodes =
            Vec::from_iter(tail.chain(back_from(head)).map(|it| self.nodes[it as usize]));
        nodes.reverse();
        nodes
    }
}

impl<'h> Graph<'h> {
    /// How many references are part of the retain count of `node`, and how many others may be.
    fn holders_of(&self, node: Node) -> [u64; 2] {
        let links_in = |holder| self.links.from(holder).iter().filter(|link| link.target() == node);
        let all = (0..self.nodes.len() as Node).into_par_iter();
        let counts = all.filter(|&holder| links_in(holder).next().is_some()).map(|holder| {
            let counted = self.counted_by(&mut self.walkers.mine(), holder);
            let strong = counted.into_iter().filter(|&held| held == node).count();
            [strong, links_in(holder).filter(|link| !link.retains()).count()].map(|it| it as u64)
        });
        counts.reduce(|| [0, 0], |[a, b], [c, d]| [a + c, b + d])
    }

    /// By node, whether it may be in use. `tree` has all that the roots reach.
    fn in_use(&self, tree: &Tree) -> FixedBitSet {
        let mut is_reached = self.reached(&[]);
        is_reached.extend((0..self.nodes.len()).filter(|&it| tree.parent(it as Node).is_some()));
        is_reached
    }

    /// `nodes` are the path's two ends, or all of it.
    fn path(
        &self,
        tree: &Tree,
        root: Root,
        nodes: &[Node],
        length: usize,
        kept: &Kept,
    ) -> Path<'h> {
        let walker = &mut *self.walkers.mine();
        let hops = nodes.iter().enumerate().map(|(at, &node)| {
            let follows =
                |&next: &Node| matches!(tree.parent(next), Some(Parent::Node(it)) if it == node);
            let next = nodes.get(at + 1).copied().filter(follows);
            let step = match next.and_then(|next| kept.get(&next)) {
                Some(&edge) => Step { edge: Some(edge), ..self.step(walker, node, None) },
                None => self.step(walker, node, next),
            };
            walker.hop(&step)
        });
        Path { root, hops: hops.collect(), length }
    }

    /// Each node on them is read once.
    fn paths_to(&self, tree: &Tree, nodes: &[Node]) -> Paths {
        let (mut is_ahead, mut pending) =
            (FixedBitSet::with_capacity(self.nodes.len()), Vec::new());
        for mut node in nodes.iter().copied() {
            while !is_ahead.put(node as usize) {
                match tree.parent(node) {
                    Some(Parent::Node(parent)) => node = parent,
                    Some(Parent::Root(root)) => {
                        let global = if let Root::Global(address) = root { address } else { 0 };
                        let step = hash((root.name(), global));
                        pending.push((node, Visit { parent: None, depth: 0, step }, step));
                    }
                    None => {}
                }
            }
        }
        let (walker, mut paths, mut edges) = (&mut *self.walkers.mine(), Paths::default(), vec![]);
        while let Some((node, visit, last_named)) = pending.pop() {
            let index = paths.nodes.len() as u32;
            let parent = visit.parent.filter(|_| visit.depth >= MAX_EXAMPLE_HOPS / 2);
            paths.heads.push(parent.map_or(index, |parent| paths.heads[parent as usize]));
            paths.nodes.push(node);
            paths.visits.push(visit);
            let is_child = |it: Node| {
                is_ahead[it as usize]
                    && matches!(tree.parent(it), Some(Parent::Node(parent)) if parent == node)
            };
            if !self.links.from(node).iter().any(|link| is_child(link.target())) {
                continue;
            }
            let step = self.step(walker, node, None);
            walker.all(&step.cell, step.holder, |edge| {
                let child = link_of(self.heap, &self.nodes, edge).map(|link| link.target());
                edges.extend(child.filter(|&child| is_child(child)).map(|child| (child, *edge)));
            });
            edges.sort_by_key(|(_, edge): &(Node, Edge)| edge.ownership);
            let is_wide =
                self.links.from(node).len() > WIDE || step.cell.block.size > 8 * WIDE as u64;
            for (child, edge) in edges.drain(..) {
                if !is_ahead[child as usize] {
                    continue;
                }
                is_ahead.remove(child as usize);
                paths.kept.extend(is_wide.then_some((child, edge)));
                let shape = walker.shape(&Step { edge: Some(edge), ..step });
                // All collections have one shape, so they go by the member that holds them.
                let (step, named) = match step.is_storage() || step.cell.object.is_none() {
                    true => (hash((last_named, shape)), last_named),
                    false => (shape, shape),
                };
                let visit = Visit { parent: Some(index), depth: visit.depth + 1, step };
                pending.push((child, visit, named));
            }
        }
        paths
    }
}
