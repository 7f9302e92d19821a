//! Objects that retain each other.

use std::collections::VecDeque;

use rayon::prelude::*;

use super::kernel::Chunk;
use super::nodes::{Marks, Nodes};
use super::per_thread::PerThread;
use super::scanner::{Hit, Scanner, heap_chunks};
use super::scc::Graph;
use super::shapes::Shapes;
use super::{Census, Heap, State};
use crate::runtime::Class;

/// The retain cycles of a dump.
pub struct Cycles<'h> {
    /// One for each strongly connected component, in address order.
    pub cycles: Vec<Cycle<'h>>,
    /// The objects that were searched.
    pub census: Census<'h>,
    /// How many live ones may hold references that were not followed.
    pub opaque: u64,
}

/// Objects that all keep each other alive.
pub struct Cycle<'h> {
    /// Their addresses, in order.
    pub objects: Vec<u64>,
    /// One short loop among them, cut at 64 hops. Loops of one shape start at the same hop.
    pub path: Vec<Hop<'h>>,
    /// How many hops that loop has in all.
    pub length: usize,
}

/// One strong reference in a loop.
#[derive(Clone)]
pub struct Hop<'h> {
    /// The owner's address.
    pub object: u64,
    /// The owner's class.
    pub class: &'h Class,
    /// The ivar that leads on, or its offset if it has no name.
    pub ivar: String,
}

impl Heap {
    /// Finds the cycles through strong ivars and blocks' strong captures.
    pub fn cycles(&self) -> Cycles<'_> {
        let census = self.census();
        let (scanner, shapes) = (self.scanner(), PerThread::new(|| Shapes::new(self)));
        let (nodes, opaque) = self.nodes(&scanner, &shapes);
        let graph = self.graph(&scanner, &shapes, &nodes);
        let cycles = graph.cycles().into_par_iter().map(|members| {
            let objects: Vec<_> = members.iter().map(|&node| nodes.address(node)).collect();
            let (path, length) =
                self.shortest_loop(&scanner, &mut shapes.mine(), &graph, &members, &objects);
            Cycle { objects, path, length }
        });
        Cycles { cycles: cycles.collect(), census, opaque }
    }

    /// Numbers the objects that own anything, because only those can be in a cycle. Also counts
    /// the opaque ones.
    fn nodes<'h>(&'h self, scanner: &Scanner, shapes: &PerThread<Shapes>) -> (Nodes<'h>, u64) {
        let chunks = heap_chunks(&self.dump);
        let pass = self.pass(&chunks);
        let marked = chunks.into_par_iter().map(|chunk| {
            let (mut marks, mut opaque, mut shapes) = (Marks::new(chunk), 0, shapes.mine());
            pass.run(chunk, |chunk| {
                scanner.scan(chunk, |hit| {
                    if hit.state == State::Live {
                        let shape = shapes.of(hit);
                        opaque += u64::from(shape.is_opaque);
                        if !shape.strong.is_empty() {
                            marks.mark(hit.address);
                        }
                    }
                })
            });
            ((!marks.is_empty()).then_some(marks), opaque)
        });
        let (marks, opaque): (Vec<_>, Vec<u64>) = marked.unzip();
        (Nodes::new(marks.into_iter().flatten().collect()), opaque.iter().sum())
    }

    fn graph(&self, scanner: &Scanner, shapes: &PerThread<Shapes>, nodes: &Nodes) -> Graph {
        let mut graph = Graph { starts: vec![0], targets: Vec::new() };
        graph.starts.reserve_exact(nodes.count as usize);
        let pass = self.pass(nodes.chunks.iter().map(|marks| &marks.chunk));
        for batch in nodes.chunks.chunks(64) {
            let parts = batch.par_iter().map(|marks @ &Marks { chunk, .. }| {
                let (mut ends, mut targets, mut shapes) = (Vec::new(), Vec::new(), shapes.mine());
                pass.run(chunk, |chunk| {
                    scanner.scan(chunk, |hit| {
                        if nodes.number(hit.address, marks).is_some() {
                            let referents = shapes
                                .of(hit)
                                .strong
                                .iter()
                                .filter_map(|&offset| self.referent(chunk, hit, offset));
                            targets.extend(
                                referents.filter_map(|address| nodes.number(address, marks)),
                            );
                            ends.push(targets.len() as u32);
                        }
                    })
                });
                (ends, targets)
            });
            for (ends, targets) in parts.collect::<Vec<_>>() {
                let before = graph.targets.len() as u32;
                graph.starts.extend(ends.iter().map(|end| before + end));
                graph.targets.extend(targets);
            }
        }
        graph
    }

    /// The address in the reference at `offset` in an object, which usually lies in `chunk`.
    #[inline]
    pub(super) fn referent(&self, chunk: Chunk, hit: Hit, offset: u32) -> Option<u64> {
        self.runtime.address_in(chunk.u64(&self.dump.memory, hit.address + u64::from(offset))?)
    }

    /// A breadth-first search from the member whose class sorts first.
    fn shortest_loop(
        &self,
        scanner: &Scanner,
        shapes: &mut Shapes,
        graph: &Graph,
        members: &[u32],
        objects: &[u64],
    ) -> (Vec<Hop<'_>>, usize) {
        // A ring of millions would take longer to describe than to find.
        const MAX_HOPS: usize = 64;
        let hit = |member: usize| scanner.at_or_before(objects[member], 0);
        let class = |hit: Hit| &self.classes.get(hit.class).class;
        let start = (0..members.len().min(MAX_HOPS))
            .min_by_key(|&member| hit(member).map(|hit| class(hit).display_name()))
            .unwrap_or(0);

        let (mut came_from, mut queue) = (vec![u32::MAX; members.len()], VecDeque::from([start]));
        while let (Some(from), u32::MAX) = (queue.pop_front(), came_from[start]) {
            for to in graph
                .edges(members[from])
                .iter()
                .filter_map(|node| members.binary_search(node).ok())
            {
                if came_from[to] == u32::MAX {
                    came_from[to] = from as u32;
                    queue.push_back(to);
                }
            }
        }
        let back = |&member: &u32| (member as usize != start).then(|| came_from[member as usize]);
        let mut order: Vec<_> = std::iter::successors(Some(came_from[start]), back).collect();
        order.reverse();
        order.push(start as u32);

        let hops = order.windows(2).take(MAX_HOPS).filter_map(|pair| {
            let (hit, next) = (hit(pair[0] as usize)?, objects[pair[1] as usize]);
            let offset = *shapes
                .of(hit)
                .strong
                .iter()
                .find(|&&offset| self.referent(Chunk::EMPTY, hit, offset) == Some(next))?;
            Some(Hop { object: hit.address, class: class(hit), ivar: shapes.label_at(hit, offset) })
        });
        let (mut path, length) = (hops.collect::<Vec<_>>(), order.len() - 1);
        if path.len() == length {
            let labels: Vec<_> =
                path.iter().map(|hop| (hop.class.display_name(), hop.ivar.clone())).collect();
            let first = (0..length).min_by_key(|&first| {
                Vec::from_iter(labels[first..].iter().chain(&labels[..first]))
            });
            path.rotate_left(first.unwrap_or(0));
        }
        (path, length)
    }
}
