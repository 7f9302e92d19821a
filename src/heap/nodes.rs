//! Numbering what can be referred to: malloc's blocks, then what was found by its looks.

use fearless_simd::{Level, dispatch};
use rayon::prelude::*;

use super::edges::Walker;
use super::parts::Parts;
use crate::graph::Node;
use crate::graph::links::{Hold, Link};
use crate::heap::Heap;
use crate::heap::index::{Cell, Index};
use crate::heap::scan::batch::Batch;
use crate::heap::scan::pass::Pass;
use crate::heap::scan::piece::{Piece, runs_of};
use crate::heap::scan::slice::{STRIDE, Slice};
use crate::malloc::{Block, Blocks, Span};
use crate::runtime::State;
use crate::threads::once;

pub struct Nodes<'h> {
    allocated: &'h Blocks,
    found: &'h Blocks,
}

/// The nodes of one piece: the number of the first, and the spans that have them.
pub type NodeRun<'n> = (Node, &'n [Span]);

impl Heap {
    pub(crate) fn nodes(&self) -> Nodes<'_> {
        let found = once(&self.found_blocks, || {
            let mut spans = Vec::new();
            if !self.undescribed.is_empty() {
                let (parts, pass) = (self.parts(), self.pass());
                spans.par_extend(pass.pieces.par_iter().filter_map(|piece| match *piece {
                    Piece::Slice(slice) => span_of(self, parts, &pass, slice),
                    Piece::Spans(_) => None,
                }));
            }
            let mut room = Link::MAX_NODES - self.malloc.blocks.count;
            spans.retain(|span| room.checked_sub(span.count).map(|left| room = left).is_some());
            Blocks::new(spans)
        });
        Nodes { allocated: &self.malloc.blocks, found }
    }
}

impl<'h> Nodes<'h> {
    pub fn len(&self) -> usize {
        self.allocated.count as usize + self.found.count as usize
    }

    pub fn is_allocated(&self, node: Node) -> bool {
        node < self.allocated.count
    }

    /// The node that holds `address`, and where it starts.
    #[inline(always)]
    pub fn at(&self, address: u64) -> Option<(Node, u64)> {
        self.allocated.number_at(address).or_else(|| {
            let (number, start) = self.found.number_at(address)?;
            Some((self.allocated.count + number, start))
        })
    }

    /// The link to each address, or `Link::NONE` for one in no node. A pointer into the middle of
    /// a block is not known to own it.
    #[inline(always)]
    pub fn links_to(&self, targets: &[(u64, Hold)]) -> Vec<Link> {
        let mut links = vec![Link::NONE; targets.len()];
        for (blocks, first) in [(self.allocated, 0), (self.found, self.allocated.count)] {
            let addresses = targets.iter().map(|&(address, _)| address);
            blocks.numbers_at(
                addresses,
                #[inline(always)]
                |index, number, start| {
                    let (address, hold) = targets[index];
                    let hold = if start == address { hold } else { Hold::Possible };
                    links[index] = Link::to(first + number, hold);
                },
            );
        }
        links
    }

    pub fn block(&self, node: Node) -> Block {
        match node.checked_sub(self.allocated.count) {
            None => self.allocated.get(node),
            Some(number) => self.found.get(number),
        }
    }

    pub fn cell(&self, node: Node, index: &mut Index) -> Cell {
        cell(self.block(node), self.is_allocated(node), index)
    }

    /// In the order of their numbers.
    pub fn pieces(&self) -> Vec<NodeRun<'h>> {
        let number = |blocks: &'h Blocks, first| {
            runs_of(&blocks.spans).map(move |spans| (first + spans[0].first, spans))
        };
        number(self.allocated, 0).chain(number(self.found, self.allocated.count)).collect()
    }

    /// Calls `visit` with each cell of a piece, in order.
    #[inline]
    pub fn for_each<'w>(
        &self,
        (first, spans): NodeRun,
        walker: &mut Walker<'w>,
        mut visit: impl FnMut(&mut Walker<'w>, Cell),
    ) {
        let mut words = Batch::new();
        for span in spans.iter().filter(|span| span.count > 0) {
            if !self.is_allocated(first) {
                span.in_use().for_each(|block| {
                    let cell = cell(block, false, &mut walker.index);
                    visit(walker, cell)
                });
                continue;
            }
            dispatch!(Level::new(), _ => span.for_each_run(#[inline(always)] |run| {
                words.of_blocks(walker.index.recognizer(), span, run);
                for (at, &size) in words.sizes().iter().enumerate().filter(|(_, size)| **size != 0) {
                    let block = Block { address: words.address(at), size };
                    visit(walker, Cell { block, object: words.hit(at), is_free: false });
                }
            }));
        }
    }
}

#[inline]
fn cell(block: Block, is_allocated: bool, index: &mut Index) -> Cell {
    match is_allocated {
        true => index.cell_of(block),
        false => Cell { block, object: index.recognizer().found_at(block.address), is_free: false },
    }
}

/// The live objects and the parts that start in `slice`. Each ends with it, or where the next starts.
fn span_of(heap: &Heap, parts: &Parts, pass: &Pass, slice: Slice) -> Option<Span> {
    let (index, mut blocks) = (Index::new(heap), Vec::new());
    pass.objects(&Piece::Slice(slice), |hit| {
        if hit.state == State::Live {
            blocks.push(index.cell_around(hit).block);
        }
    });
    let (owned, end) = (&parts.owned, slice.address + slice.len());
    let later = &owned[owned.partition_point(|it| it.address < slice.address)..];
    for part in later.iter().take_while(|it| it.address < end) {
        let size = heap.process.part_size(part.part, part.address);
        let size = size.filter(|_| part.address.is_multiple_of(STRIDE as u64));
        blocks.extend(size.map(|size| Block { address: part.address, size: size.max(1) }));
    }
    blocks.sort_by_key(|block| block.address);
    blocks.dedup_by_key(|block| block.address);

    let quantum = |address: u64| (address.min(end) - slice.address).div_ceil(STRIDE as u64) as u32;
    let limits = blocks.iter().skip(1).map(|next| next.address).chain([end]);
    let runs = blocks.iter().zip(limits).map(|(block, limit)| {
        quantum(block.address)..quantum(block.address.saturating_add(block.size).min(limit))
    });
    (!blocks.is_empty()).then(|| Span::from_runs(slice.address, STRIDE as u64, quantum(end), runs))
}
