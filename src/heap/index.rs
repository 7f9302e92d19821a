//! What is at an address of the heap. It reads only the memory around that address.

use super::Heap;
use super::scan::recognizer::{Hit, Recognizer};
use super::scan::searcher::Searcher;
use super::scan::slice::STRIDE;
use crate::malloc::Block;
use crate::memory::saturating_usize;
use crate::runtime::State;

/// How far an object of unknown size is taken to reach, if no other starts sooner.
pub const UNKNOWN_SIZE: u64 = 512;
/// The bounds on how far before an address its object is looked for. Between them, the largest
/// instance size decides; a damaged class may claim any.
const REACH: std::ops::RangeInclusive<u32> = 64 << 10..=16 << 20;

/// A malloc block. Where malloc says nothing, it is as much memory as an object is known to have.
#[derive(Clone, Copy, Debug)]
pub struct Cell {
    pub block: Block,
    /// The object that starts it.
    pub object: Option<Hit>,
    /// Whether malloc says that it is free.
    pub is_free: bool,
}

impl Cell {
    #[inline]
    pub fn live_object(&self) -> Option<Hit> {
        self.object.filter(|hit| hit.state == State::Live)
    }
}

/// One thread's way to ask.
pub struct Index<'h> {
    pub heap: &'h Heap,
    searcher: Searcher<'h>,
    /// The size of the largest object that there can be.
    reach: Option<u64>,
    /// The last address that was searched back from, and the nearest object.
    last_search: Option<(u64, Option<Hit>)>,
}

impl<'h> Index<'h> {
    pub fn new(heap: &'h Heap) -> Self {
        let searcher =
            Searcher::new(Recognizer::new(&heap.process, &heap.classes), &heap.undescribed);
        Self { heap, searcher, reach: None, last_search: None }
    }

    #[inline]
    pub fn recognizer(&mut self) -> &mut Recognizer<'h> {
        &mut self.searcher.recognizer
    }

    /// For a block that is known to be in use.
    #[inline]
    pub fn cell_of(&mut self, block: Block) -> Cell {
        Cell { block, object: self.recognizer().in_block(block), is_free: false }
    }

    /// For an object that was found by its looks.
    pub fn cell_around(&self, hit: Hit) -> Cell {
        let extent =
            self.heap.process.extent(self.heap.classes.get(hit.class), hit.address, hit.isa);
        let block = Block { address: hit.address, size: extent.unwrap_or(UNKNOWN_SIZE).max(8) };
        Cell { block, object: Some(hit), is_free: false }
    }

    pub fn cell_at(&mut self, address: u64) -> Option<Cell> {
        match self.heap.malloc.blocks.at(address) {
            Some((block, true)) => Some(self.cell_of(block)),
            Some((block, false)) => {
                Some(Cell { block, object: self.freed_object(block, address), is_free: true })
            }
            None if self.heap.undescribed.contains(address) => {
                let nearest = self.nearest(address)?;
                Some(self.cell_around(nearest)).filter(|cell| cell.block.range().contains(&address))
            }
            None => None,
        }
    }

    /// The remains of an object that had `address` among its ivars.
    fn freed_object(&mut self, free: Block, address: u64) -> Option<Hit> {
        let (span, classes) = (self.heap.malloc.blocks.span_at(address)?, &self.heap.classes);
        let last = address - (address - span.address) % span.quantum;
        let starts = (free.address..=last).rev().step_by(saturating_usize(span.quantum));
        let recognizer = self.recognizer();
        let hit = starts.take(UNKNOWN_SIZE as usize / STRIDE).find_map(|start| {
            let isa = recognizer.cursor.word(start);
            recognizer.in_free_memory(start, isa)
        })?;
        let size = classes.get(hit.class).class.instance_size.unwrap_or(0).max(8);
        (address - hit.address < size.into()).then_some(hit)
    }

    /// The last object that starts at or before `address`. Asked in address order, this reads no
    /// memory twice.
    fn nearest(&mut self, address: u64) -> Option<Hit> {
        let (floor, earlier) = match self.last_search {
            Some((last, found)) if address.wrapping_sub(last) < u64::from(*REACH.start()) => {
                (last, found)
            }
            _ => (0, None),
        };
        let (mut end, mut step, mut found) = ((address | (STRIDE as u64 - 1)) + 1, 64, None);
        while found.is_none() && end > floor && self.is_in_reach(address.saturating_sub(end)) {
            let start = end.saturating_sub(step).max(floor & !(STRIDE as u64 - 1));
            self.searcher.search_range(start..end, |hit| found = Some(hit));
            (end, step) = (start, (4 * step).min(16 << 10));
        }
        self.last_search = Some((address, found.or(earlier)));
        found.or(earlier)
    }

    fn is_in_reach(&mut self, distance: u64) -> bool {
        let Heap { process, classes, .. } = self.heap;
        let largest = || {
            let linked = classes.linked.iter().filter_map(|&class| classes.lookup(process, class));
            let sizes = linked.filter_map(|id| classes.get(id).class.instance_size);
            sizes.max().unwrap_or(0).min(*REACH.end()).into()
        };
        distance < u64::from(*REACH.start()) || distance < *self.reach.get_or_insert_with(largest)
    }
}
