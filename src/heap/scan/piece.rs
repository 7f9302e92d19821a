//! The heap, cut into what one thread takes at a time.

use super::slice::{STRIDE, Slice};
use crate::malloc::{Malloc, Span};
use crate::memory::{Memory, Ranges};

/// The fewest pieces that a sample comes from.
pub const FIRST_ROUND: usize = 4;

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

/// The pieces in rounds that double in size, so that a sample can stop early. Neighbours are alike,
/// so it takes every 61st, then those after each of them: even the first round comes from all over.
pub fn rounds<'p, 'h>(pieces: &'p [Piece<'h>]) -> impl Iterator<Item = Vec<&'p Piece<'h>>> {
    let mut scattered = (0..61).flat_map(|first| pieces.iter().skip(first).step_by(61));
    let rounds =
        (0..).map(move |round| Vec::from_iter(scattered.by_ref().take(FIRST_ROUND << round)));
    rounds.take_while(|round| !round.is_empty())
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
