//! The heap, cut into what one thread takes at a time.

use super::slice::{STRIDE, Slice};
use crate::malloc::{Malloc, Span};
use crate::memory::{Memory, Ranges};

#[derive(Clone, Copy)]
pub enum Piece<'h> {
    /// Memory whose blocks are known.
    Spans(&'h [Span]),
    /// Memory in which an object may start anywhere.
    Slice(Slice<'h>),
}

impl Piece<'_> {
    pub fn len(&self) -> u64 {
        match self {
            Self::Spans(spans) => bytes_of(spans),
            Self::Slice(slice) => slice.len(),
        }
    }

    fn address(&self) -> u64 {
        match self {
            Self::Spans(spans) => spans[0].address,
            Self::Slice(slice) => slice.address,
        }
    }
}

pub fn bytes_of(spans: &[Span]) -> u64 {
    spans.iter().map(|span| span.range().end - span.address).sum()
}

/// Groups neighbours, because a span can be as small as a page.
pub fn runs_of(spans: &[Span]) -> impl Iterator<Item = &[Span]> {
    spans.chunk_by(|a, b| a.address / Slice::SIZE as u64 == b.address / Slice::SIZE as u64)
}

/// Every 61st piece, then those after each of them: the first few come from all over.
pub fn scattered<'p, 'h>(pieces: &'p [Piece<'h>]) -> Vec<&'p Piece<'h>> {
    (0..61).flat_map(|first| pieces.iter().skip(first).step_by(61)).collect()
}

/// In address order.
pub fn pieces<'h>(memory: &'h Memory, malloc: &'h Malloc, undescribed: &Ranges) -> Vec<Piece<'h>> {
    let slices = undescribed.iter().flat_map(|range| Slice::all_in(memory, range, STRIDE as u64));
    let mut pieces = Vec::from_iter(slices.map(Piece::Slice));
    let spans = &malloc.blocks.spans;
    match pieces.is_empty() {
        true => pieces.extend(runs_of(spans).map(Piece::Spans)),
        // A slice may lie between two spans of a run.
        false => pieces.extend(spans.chunks(1).map(Piece::Spans)),
    }
    pieces.sort_by_key(Piece::address);
    pieces
}
