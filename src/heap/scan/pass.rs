//! One pass over all objects, shared by its threads.

use fearless_simd::{Level, dispatch};
use foldhash::HashSet;

use super::batch::Batch;
use super::filter::Bits;
use super::isa_filter::IsaFilter;
use super::piece::{Piece, pieces};
use super::recognizer::{Hit, Recognizer};
use super::searcher::Searcher;
use crate::heap::Heap;
use crate::threads::{Meter, PerThread};

pub struct Pass<'h> {
    /// In address order.
    pub pieces: Vec<Piece<'h>>,
    filter: IsaFilter,
    searchers: PerThread<(Searcher<'h>, Box<Batch>)>,
    level: Level,
    meter: Meter<'h>,
}

impl<'h> Pass<'h> {
    /// `watched` has the classes on the heap whose raw instances must not be missed.
    pub fn new(heap: &'h Heap, watched: &HashSet<u64>) -> Self {
        Self::with(heap, watched, || Recognizer::new(&heap.process, &heap.classes))
    }

    /// Also gives the words that are an object's isa in everything but their magic.
    pub fn with_any_magic(heap: &'h Heap, watched: &HashSet<u64>) -> Self {
        let nonpointer = Bits { mask: 1, value: 1 };
        Self::with(heap, watched, || {
            Recognizer::with_magic(&heap.process, &heap.classes, nonpointer)
        })
    }

    fn with(
        heap: &'h Heap,
        watched: &HashSet<u64>,
        recognizer: impl Fn() -> Recognizer<'h>,
    ) -> Self {
        let pieces = pieces(&heap.dump().memory, &heap.malloc, &heap.undescribed);
        Self {
            meter: heap.meter(pieces.iter().map(Piece::len).sum()),
            pieces,
            filter: IsaFilter::new(&recognizer(), watched),
            searchers: PerThread::new(|| {
                (Searcher::new(recognizer(), &heap.undescribed), Batch::new())
            }),
            level: Level::new(),
        }
    }

    /// Calls `visit` with each object that starts in `piece`, in address order.
    #[inline]
    pub fn objects(&self, piece: &Piece, mut visit: impl FnMut(Hit)) {
        self.batches(piece, |batch| batch.hits().for_each(&mut visit));
    }

    /// The same, a batch of words at a time.
    #[inline]
    pub fn batches(&self, piece: &Piece, mut visit: impl FnMut(&Batch)) {
        let (searcher, batch) = &mut *self.searchers.mine();
        match *piece {
            // The processor's own instructions for counting bits are much faster than portable ones.
            Piece::Spans(spans) => dispatch!(self.level, _ => {
                for span in spans {
                    span.for_each_run(#[inline(always)] |run| {
                        batch.of_blocks(&mut searcher.recognizer, span, run);
                        visit(batch);
                    });
                }
            }),
            Piece::Slice(slice) => _ = searcher.search(slice, Some(&self.filter), visit),
        }
        self.meter.advance(piece.len());
    }

    /// The classes and metaclasses that were seen lying on the heap.
    pub fn into_sightings(self) -> impl Iterator<Item = u64> {
        self.searchers.into_all().flat_map(|(searcher, _)| searcher.sightings)
    }
}
