//! One pass over all objects, shared by its threads.

use foldhash::HashSet;

use super::chunk::Cursor;
use super::filter::Bits;
use super::piece::{Piece, pieces};
use super::recognizer::{Hit, Recognizer};
use super::searcher::Searcher;
use super::sieve::Sieve;
use crate::heap::Heap;
use crate::heap::threads::{Meter, PerThread};
use crate::malloc::Span;
use crate::memory::u64_at;

pub struct Pass<'h> {
    /// In address order.
    pub pieces: Vec<Piece<'h>>,
    sieve: Sieve,
    searchers: PerThread<Searcher<'h>>,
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
            sieve: Sieve::new(&recognizer(), watched),
            searchers: PerThread::new(|| Searcher::new(recognizer(), &heap.undescribed)),
        }
    }

    /// Calls `visit` with each object that starts in `piece`, in address order.
    #[inline]
    pub fn objects(&self, piece: &Piece, mut visit: impl FnMut(Hit)) {
        let searcher = &mut *self.searchers.mine();
        match *piece {
            Piece::Spans(spans) => {
                spans.iter().for_each(|span| objects_in(span, &mut searcher.recognizer, &mut visit))
            }
            Piece::Chunk(chunk) => searcher.search(chunk, Some(&self.sieve), visit),
        }
        self.meter.advance(piece.len());
    }

    /// The classes and metaclasses that were seen lying on the heap.
    pub fn into_sightings(self) -> impl Iterator<Item = u64> {
        self.searchers.into_all().flat_map(|searcher| searcher.sightings)
    }
}

#[inline]
fn objects_in(span: &Span, recognizer: &mut Recognizer, visit: &mut impl FnMut(Hit)) {
    let mut free = Cursor::new(&recognizer.process.dump.memory);
    span.for_each(|block, in_use| {
        if in_use {
            return recognizer.in_block(block).into_iter().for_each(&mut *visit);
        }
        // Free blocks merge, so any quantum may have started one.
        free.for_each_chunk(block.range(), |chunk| {
            let first =
                (chunk.address - block.address).next_multiple_of(span.quantum) + block.address;
            let starts = (first..chunk.address + chunk.len()).step_by(span.quantum as usize);
            for address in starts {
                let isa = u64_at(chunk.bytes, address - chunk.address).unwrap_or(0);
                recognizer.in_free_memory(address, isa).into_iter().for_each(&mut *visit);
            }
        });
    });
}
