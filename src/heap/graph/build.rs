//! Every reference that keeps a block alive, or may.

use std::convert::Infallible;

use super::edges::Walker;
use super::links::{Link, Links};
use super::nodes::{Batch, Node, Nodes};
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

/// What one batch of nodes adds.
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
        let (batches, mut pool_pages) = (nodes.batches(), Vec::new());
        let meter = heap.meter(batches.iter().map(|batch| bytes_of(batch.spans)).sum());
        let prepare = |batch: &Batch| {
            meter.advance(bytes_of(batch.spans));
            share_of(batch, &nodes, &mut walkers.mine(), following)
        };
        let Ok(()) = in_order(&batches, prepare, |share| {
            links.append(&share.links);
            classes.extend(share.classes);
            pool_pages.extend(share.pool_pages);
            Ok::<_, Infallible>(())
        });
        Self { heap, nodes, links, classes, pool_pages, walkers }
    }
}

fn share_of(batch: &Batch, nodes: &Nodes, walker: &mut Walker, following: Following) -> Share {
    let (count, heap) =
        (batch.spans.iter().map(|span| span.count as usize).sum(), walker.index.heap);
    let (mut links, mut classes) = (Links::with_capacity(count), Vec::with_capacity(count));
    let mut pool_pages = Vec::new();
    batch.for_each(walker, |walker, cell| {
        let holder = walker.holder(&cell);
        if let Some(Holder::PoolPage) = holder {
            pool_pages.push(nodes.first_of(batch) + classes.len() as Node);
        }
        let mut add =
            |edge: &Edge| link_of(heap, nodes, edge).into_iter().for_each(|link| links.push(link));
        match following {
            Following::Anything => walker.all(&cell, holder, add),
            Following::Owners => walker
                .described(&cell, holder)
                .iter()
                .filter(|it| it.ownership.retains())
                .for_each(&mut add),
        }
        links.end_node();
        classes.push(cell.live_object().map_or(NO_CLASS, |hit| hit.class));
    });
    Share { links, classes, pool_pages }
}

/// `None` if the edge leads to no node, or keeps nothing alive.
#[inline]
pub fn link_of(heap: &Heap, nodes: &Nodes, edge: &Edge) -> Option<Link> {
    // An unowned reference keeps the memory of an object that has died.
    let pins =
        || edge.ownership == Ownership::Unowned && heap.process.is_dead_swift_object(edge.target);
    let (node, start) =
        (edge.ownership.may_keep_alive() || pins()).then(|| nodes.at(edge.target))??;
    Some(Link::to(node, edge.ownership.retains() && start == edge.target))
}
