//! What keeps this alive?

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;
use foldhash::HashMap;
use rayon::prelude::*;

use super::groups::{Group, by_shape};
use crate::heap::graph::build::{Following, Graph, link_of};
use crate::heap::graph::hop::{Step, hash};
use crate::heap::graph::nodes::Node;
use crate::heap::graph::shortest::{Parent, Tree};
use crate::heap::{Census, Heap, Hop, Root};
use crate::runtime::Edge;

/// The hops of a path that are described: half from each end.
const MAX_HOPS: usize = 100_000;
/// A holder with more words or references than this is too slow to read again for each path.
const WIDE: usize = 64;

/// The references of wide holders, by the node that each leads to.
type Kept = HashMap<Node, Edge>;

/// A chain of references from a root.
#[derive(Clone, Debug)]
pub struct Path<'h> {
    /// What holds the first hop.
    pub root: Root,
    /// From the root's end to the target itself. Past 100,000, the middle is left out.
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
        let path = graph.path(&tree, node, &Kept::default());
        let walker = &mut *graph.walkers.mine();
        let step = graph.step(walker, node, None);
        let retain_count = walker.exact_count(&step.cell);
        Some(Why {
            target: walker.hop(&step),
            path,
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
        let mut kept = Kept::default();
        let shapes = graph.path_shapes(&tree, &reached, &mut kept);
        let findings = reached.par_iter().enumerate().map(|(index, &node)| {
            let shape = hash((shapes[&node].whole, graph.classes[node as usize]));
            // The instance with the shortest path makes the best example.
            let group =
                Group::single(index, u64::from(!shapes[&node].hops), graph.nodes.block(node).size);
            (shape, group)
        });
        let mut groups = by_shape(findings);
        groups.sort_by_key(|group| Reverse(group.count));
        let groups = groups.into_par_iter().filter_map(
            |Group { example: (index, _), count, extra: bytes, .. }| {
                Some(PathGroup { example: graph.path(&tree, reached[index], &kept)?, count, bytes })
            },
        );
        WhyClass { groups: groups.collect(), unreached: unreached.len() as u64 }
    }
}

/// What a path looks like, up to one of its nodes.
#[derive(Clone, Copy)]
struct Shape {
    whole: u64,
    /// The last few steps, each with the shape that it led to.
    recent: [(u64, u64); 4],
    hops: u32,
}

impl Shape {
    /// A step that was taken lately leads back to the same shape, so that a linked list or a tree
    /// gives one shape and not one for each depth.
    fn then(self, step: u64) -> Self {
        let (mut recent, hops) = (self.recent, self.hops + 1);
        if let Some(&(_, whole)) = recent.iter().find(|(earlier, _)| *earlier == step) {
            return Self { whole, recent, hops };
        }
        let whole = hash((self.whole, step));
        recent.rotate_right(1);
        recent[0] = (step, whole);
        Self { whole, recent, hops }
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

    fn path(&self, tree: &Tree, node: Node, kept: &Kept) -> Option<Path<'h>> {
        let ((root, nodes), walker) = (tree.path_to(node)?, &mut *self.walkers.mine());
        let is_shown = |&at: &usize| at < MAX_HOPS / 2 || nodes.len() - at <= MAX_HOPS / 2;
        let hops = (0..nodes.len()).filter(is_shown).map(|at| {
            let next = nodes.get(at + 1).copied();
            let step = match next.and_then(|next| kept.get(&next)) {
                Some(&edge) => Step { edge: Some(edge), ..self.step(walker, nodes[at], None) },
                None => self.step(walker, nodes[at], next),
            };
            walker.hop(&step)
        });
        Some(Path { root, hops: hops.collect(), length: nodes.len() })
    }

    /// For `nodes` and all that lie on their paths. Each of those is read once.
    fn path_shapes(&self, tree: &Tree, nodes: &[Node], kept: &mut Kept) -> HashMap<Node, Shape> {
        let (mut is_on_path, mut pending) =
            (FixedBitSet::with_capacity(self.nodes.len()), Vec::new());
        let mut shapes = HashMap::default();
        for mut node in nodes.iter().copied() {
            while !is_on_path.put(node as usize) {
                match tree.parent(node) {
                    Some(Parent::Node(parent)) => node = parent,
                    Some(Parent::Root(root)) => {
                        let global = if let Root::Global(address) = root { address } else { 0 };
                        let whole = hash((root.name(), global));
                        shapes.insert(node, Shape { whole, recent: Default::default(), hops: 0 });
                        pending.push(node);
                    }
                    None => {}
                }
            }
        }
        let walker = &mut *self.walkers.mine();
        while let Some(node) = pending.pop() {
            let is_child = |it: Node| {
                is_on_path[it as usize]
                    && matches!(tree.parent(it), Some(Parent::Node(parent)) if parent == node)
            };
            if !self.links.from(node).iter().any(|link| is_child(link.target())) {
                continue;
            }
            let (step, shape, mut edges) =
                (self.step(walker, node, None), shapes[&node], Vec::new());
            walker.all(&step.cell, step.holder, |edge| {
                let child = link_of(self.heap, &self.nodes, edge).map(|link| link.target());
                edges.extend(child.filter(|&child| is_child(child)).map(|child| (child, *edge)));
            });
            edges.sort_by_key(|(_, edge)| edge.ownership);
            let is_wide =
                self.links.from(node).len() > WIDE || step.cell.block.size > 8 * WIDE as u64;
            for (child, edge) in edges {
                shapes.entry(child).or_insert_with(|| {
                    pending.push(child);
                    kept.extend(is_wide.then_some((child, edge)));
                    shape.then(walker.shape(&Step { edge: Some(edge), ..step }))
                });
            }
        }
        shapes
    }
}
