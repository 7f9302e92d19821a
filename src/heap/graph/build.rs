//! Every reference that keeps a block alive, or may.

use std::convert::Infallible;

use fearless_simd::{Level, dispatch};

use super::edges::Walker;
use super::links::{Link, Links};
use super::nodes::{Node, Nodes, Portion};
use crate::heap::Heap;
use crate::heap::classes::ClassId;
use crate::heap::scan::piece::bytes_of;
use crate::heap::threads::{PerThread, in_order};
use crate::runtime::{Edge, Holder, Ownership};

/// The class of a node that is no live object.
pub const NO_CLASS: ClassId = ClassId::MAX;

pub struct Graph<'h> {
    pub heap: &'h Heap,
    pub nodes: Nodes<'h>,
    pub links: Links,
    /// By node.
    pub classes: Vec<ClassId>,
    pub pool_pages: Vec<Node>,
    pub walkers: PerThread<Walker<'h>>,
}

/// Which references become edges.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Following {
    /// Those that are known to retain.
    Owners,
    /// Also those that may, such as each word of a block with no layout.
    Anything,
}

/// Few enough that their part of the bitmaps stays in the cache.
const TARGETS_AT_ONCE: usize = 1024;

/// What one portion of nodes adds.
struct Share {
    links: Links,
    classes: Vec<ClassId>,
    pool_pages: Vec<Node>,
}

impl<'h> Graph<'h> {
    pub fn new(heap: &'h Heap, following: Following) -> Self {
        let (walkers, nodes) = (PerThread::new(heap.walkers(heap.parts())), Nodes::new(heap));
        let (mut links, mut classes) =
            (Links::with_capacity(nodes.len()), Vec::with_capacity(nodes.len()));
        let (portions, mut pool_pages) = (nodes.portions(), Vec::new());
        let meter = heap.meter(portions.iter().map(|portion| bytes_of(portion.spans)).sum());
        let prepare = |portion: &Portion| {
            meter.advance(bytes_of(portion.spans));
            share_of(portion, &nodes, &mut walkers.mine(), following)
        };
        let Ok(()) = in_order(&portions, prepare, |share| {
            links.append(&share.links);
            classes.extend(share.classes);
            pool_pages.extend(share.pool_pages);
            Ok::<_, Infallible>(())
        });
        Self { heap, nodes, links, classes, pool_pages, walkers }
    }

    /// The nodes whose retain counts `holder` is part of, each as often as it is.
    pub fn counted_by(&self, walker: &mut Walker<'h>, holder: Node) -> Vec<Node> {
        let (cell, parts) = (self.nodes.cell(holder, &mut walker.index), walker.parts);
        let layout = walker.holder(&cell);
        let edges = walker.described(&cell, layout).iter();
        let counted = edges.filter(|it| it.ownership.retains() && parts.is_counted(cell.block, it));
        let links = counted.filter_map(|edge| link_of(self.heap, &self.nodes, edge));
        links.filter(Link::retains).map(|link| link.target()).collect()
    }
}

fn share_of<'h>(
    portion: &Portion,
    nodes: &Nodes,
    walker: &mut Walker<'h>,
    following: Following,
) -> Share {
    let (count, heap) =
        (portion.spans.iter().map(|span| span.count as usize).sum(), walker.index.heap);
    let (mut classes, mut pool_pages) = (Vec::with_capacity(count), Vec::new());
    // The targets are numbered afterwards, in a loop whose reads do not wait for each other.
    let (mut targets, mut ends) = (Vec::new(), Vec::new());
    let (mut links, level) = (Links::with_capacity(count), Level::new());
    let mut flush = |targets: &mut Vec<_>, ends: &mut Vec<_>| {
        links.extend_sparse(&dispatch!(level, _ => nodes.links_to(targets)), ends);
        targets.clear();
        ends.clear();
    };
    portion.for_each(
        walker,
        #[inline(always)]
        |walker, cell| {
            let holder = walker.holder(&cell);
            if let Some(Holder::PoolPage) = holder {
                pool_pages.push(nodes.first_of(portion) + classes.len() as Node);
            }
            match following {
                Following::Anything => walker.all(&cell, holder, |edge| {
                    if keeps_memory(heap, edge) {
                        targets.push((edge.target, edge.ownership.retains()));
                    }
                }),
                Following::Owners => {
                    let owned =
                        walker.described(&cell, holder).iter().filter(|it| it.ownership.retains());
                    targets.extend(owned.map(|edge| (edge.target, true)));
                }
            }
            ends.push(targets.len());
            if targets.len() >= TARGETS_AT_ONCE {
                flush(&mut targets, &mut ends);
            }
            classes.push(cell.live_object().map_or(NO_CLASS, |hit| hit.class));
        },
    );
    flush(&mut targets, &mut ends);
    Share { links, classes, pool_pages }
}

#[inline(always)]
fn keeps_memory(heap: &Heap, edge: &Edge) -> bool {
    // An unowned reference keeps the memory of an object that has died.
    edge.ownership.may_keep_alive()
        || (edge.ownership == Ownership::Unowned && heap.process.is_dead_swift_object(edge.target))
}

/// `None` if the edge leads to no node, or keeps nothing alive.
#[inline]
pub fn link_of(heap: &Heap, nodes: &Nodes, edge: &Edge) -> Option<Link> {
    keeps_memory(heap, edge).then(|| nodes.link_to(edge.target, edge.ownership.retains()))?
}
