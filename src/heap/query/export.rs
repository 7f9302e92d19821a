//! What is the whole graph, for another program to show?

use std::fmt;

use fixedbitset::FixedBitSet;

use crate::heap::graph::build::{Following, Graph, link_of};
use crate::heap::graph::edges::Walker;
use crate::heap::graph::nodes::{Node, Portion};
use crate::heap::index::Cell;
use crate::heap::threads::in_order;
use crate::heap::{Heap, Label, Occupant, Proof, Root};
use crate::runtime::{Holder, Value};

/// Every block with its references. The nodes are numbered from 0.
pub struct Snapshot<'h> {
    /// The nodes that roots hold, each with one of those roots.
    pub roots: Vec<(u32, Root)>,
    /// One node of each root leak, and how sure that is.
    pub leaks: Vec<(u32, Proof)>,
    /// The same where malloc was not read, so that an object with no holder need not be a leak.
    /// These three lists reach all other nodes.
    pub unexplained: Vec<u32>,
    graph: Graph<'h>,
    is_reached: FixedBitSet,
}

/// One block.
#[derive(Clone, Debug)]
pub struct SnapshotNode<'h> {
    /// Where it starts.
    pub address: u64,
    /// Its bytes.
    pub size: u64,
    /// What it is.
    pub occupant: Occupant<'h>,
    /// What it holds, if it is a string, a number or a collection.
    pub contents: Option<Value>,
    /// How many references it has.
    pub edges: usize,
}

/// One reference.
#[derive(Clone, Debug)]
pub struct SnapshotEdge<'h> {
    /// The number of the node that it leads to.
    pub target: u32,
    /// Its name in its holder.
    pub label: Label<'h>,
    /// Whether it keeps nothing alive. That goes for a leak's references to what is still in use too.
    pub is_weak: bool,
}

impl Heap {
    /// Numbers the blocks and finds the roots. The nodes and edges are made as they are streamed.
    pub fn snapshot(&self) -> Snapshot<'_> {
        let graph = Graph::new(self, Following::Anything);
        let roots = graph.roots();
        let is_reached = graph.reached_from(roots.iter().map(|&(node, _)| node));
        let tops = graph.root_leaks(|node| is_reached[node as usize]);
        // No root reaches those, so only an object outside malloc's blocks can.
        let may_be_used = graph.reached(&[]);
        let (unexplained, leaks): (Vec<_>, Vec<_>) =
            tops.iter().partition(|members| may_be_used[members[0] as usize]);
        let proven = graph.prove_leaks(&(&is_reached | &may_be_used));
        let leaks = leaks.iter().map(|members| (members[0], proven.of(members))).collect();
        let unexplained = unexplained.iter().map(|members| members[0]).collect();
        Snapshot { roots, leaks, unexplained, graph, is_reached }
    }
}

impl<'h> Snapshot<'h> {
    /// How many nodes there are.
    pub fn len(&self) -> usize {
        self.graph.nodes.len()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Gives `consume` the nodes in order, a run at a time.
    pub fn nodes<E>(
        &self,
        mut consume: impl FnMut(Vec<SnapshotNode<'h>>) -> Result<(), E>,
    ) -> Result<(), E> {
        self.stream(
            |_, nodes| consume(nodes),
            |walker, _, cell, holder, nodes| {
                let (heap, mut edges) = (self.graph.heap, 0);
                walker.all(cell, holder, |edge| {
                    edges += usize::from(self.graph.nodes.at(edge.target).is_some())
                });
                nodes.push(SnapshotNode {
                    address: cell.block.address,
                    size: cell.block.size,
                    occupant: walker.occupant(cell, holder),
                    contents: holder
                        .and_then(|holder| heap.process.contents(holder, cell.block.address)),
                    edges,
                });
            },
        )
    }

    /// Gives `consume` the number of nodes in each run, and their edges one after another.
    pub fn edges<E>(
        &self,
        consume: impl FnMut(usize, Vec<SnapshotEdge<'h>>) -> Result<(), E>,
    ) -> Result<(), E> {
        let Graph { heap, nodes, .. } = &self.graph;
        self.stream(consume, |walker, node, cell, holder, edges| {
            let mut found = Vec::new();
            walker.all(cell, holder, |edge| {
                found.extend(nodes.at(edge.target).map(|(target, _)| (target, *edge)))
            });
            edges.extend(found.into_iter().map(|(target, edge)| {
                let leaves_leak =
                    !self.is_reached[node as usize] && self.is_reached[target as usize];
                let is_weak = leaves_leak
                    || (!edge.ownership.may_keep_alive() && link_of(heap, nodes, &edge).is_none());
                SnapshotEdge { target, label: walker.label(cell, holder, &edge), is_weak }
            }));
        })
    }

    fn stream<I: Send, E>(
        &self,
        mut consume: impl FnMut(usize, Vec<I>) -> Result<(), E>,
        add: impl Fn(&mut Walker<'h>, Node, &Cell, Option<Holder<'h>>, &mut Vec<I>) + Sync,
    ) -> Result<(), E> {
        let prepare_portion = |portion: &Portion| {
            let first = self.graph.nodes.first_of(portion);
            let (mut node, mut items) = (first, Vec::new());
            portion.for_each(&mut self.graph.walkers.mine(), |walker, cell| {
                let holder = walker.holder(&cell);
                add(walker, node, &cell, holder, &mut items);
                node += 1;
            });
            ((node - first) as usize, items)
        };
        in_order(&self.graph.nodes.portions(), prepare_portion, |(nodes, items)| {
            consume(nodes, items)
        })
    }
}

impl fmt::Debug for Snapshot<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Snapshot").field("nodes", &self.len()).finish_non_exhaustive()
    }
}
