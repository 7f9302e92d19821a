//! The evidence for a dump's layout: some of its isas and classes, read with masks that fit any.

use foldhash::HashMap;
use rayon::prelude::*;

use super::filter::{Bits, Filter, Packed};
use super::piece::{FIRST_ROUND, Piece, pieces, rounds};
use super::slice::{Cursor, STRIDE};
use crate::malloc::Malloc;
use crate::memory::{Dump, Ranges};
use crate::runtime::{Class, Evidence, MemoryReader};
use crate::word::is_nonpointer;

/// After this many pieces, which is 64 MiB, any evidence will do.
const PATIENCE: usize = 256;
/// From one piece, so that no piece outvotes the others.
const MOST_ORPHANS: usize = 64;

/// About `size` packed words, if the dump has that many, and the classes that were met.
pub fn gather(dump: &Dump, malloc: &Malloc, undescribed: &Ranges, size: usize) -> Evidence {
    let (reader, pieces) = (Evidence::reader(dump), pieces(&dump.memory, malloc, undescribed));
    let everywhere =
        Ranges::new(dump.memory.regions().iter().map(|it| it.range()).chain(dump.image_data()));
    let image_data = Ranges::new(dump.image_data());
    let mut evidence = Gatherer::new(reader, &image_data, &everywhere).take(&pieces, size);
    evidence.fall_back_on_orphans();
    if !evidence.pairs.is_empty() || !image_data.is_empty() {
        return evidence;
    }
    // With no packed isa and no image to start from, any pointer may be the first class.
    Gatherer::new(reader, &everywhere, &everywhere).take(&pieces, size)
}

struct Gatherer<'a> {
    reader: MemoryReader<'a>,
    /// Where a raw isa is believed to lead.
    class_data: &'a Ranges,
    packed: Packed,
    filter: Filter,
}

/// What one piece shows.
#[derive(Default)]
struct Seen {
    packed: Vec<u64>,
    /// Odd words that lead to image data which the dump lacks.
    orphans: Vec<u64>,
    /// Each pointer that was tried, with its class and metaclass if it has them.
    tried: HashMap<u64, Option<Box<(Class, Class)>>>,
}

impl<'a> Gatherer<'a> {
    fn new(reader: MemoryReader<'a>, class_data: &'a Ranges, everywhere: &Ranges) -> Self {
        // Every layout has a magic or a count above the class.
        let dead = Bits { mask: !reader.class_mask & u64::MAX << 32, value: 0 };
        let packed = Packed { magic: Bits::ALWAYS, dead };
        let filter = Filter::new(reader.class_mask, class_data, packed, everywhere);
        Self { reader, class_data, packed, filter }
    }

    fn take(&self, pieces: &[Piece], size: usize) -> Evidence {
        let (mut evidence, mut done) = (Evidence::default(), 0);
        for round in rounds(pieces) {
            if evidence.packed.len() >= size || (done >= PATIENCE && !evidence.pairs.is_empty()) {
                break;
            }
            let enough = (size / FIRST_ROUND).min(64).max(size / pieces.len());
            let seen = round.par_iter().map(|piece| {
                let Seen { packed, orphans, tried } = self.look_at(piece, enough);
                (packed, orphans, Vec::from_iter(tried.into_values().flatten().map(|pair| *pair)))
            });
            for (packed, orphans, pairs) in seen.collect::<Vec<_>>() {
                evidence.packed.extend(packed);
                evidence.orphans.extend(orphans);
                evidence.pairs.extend(pairs);
            }
            done += round.len();
        }
        evidence.pairs.sort_by_key(|(class, _)| class.address);
        evidence.pairs.dedup_by_key(|(class, _)| class.address);
        evidence
    }

    fn look_at(&self, piece: &Piece, enough: usize) -> Seen {
        let mut seen = Seen::default();
        let mut offer = |word| {
            if seen.packed.len() < enough {
                self.offer(word, &mut seen);
            }
            seen.packed.len() < enough
        };
        match *piece {
            Piece::Spans(spans) => {
                let mut cursor = Cursor::new(self.reader.memory);
                let blocks = spans.iter().flat_map(|span| span.in_use());
                blocks.map(|block| cursor.word(block.address)).all(offer);
            }
            Piece::Slice(slice) => {
                slice.split(4 << 10).all(|page| {
                    let mut wants_more = true;
                    self.filter.find::<STRIDE>(page, |found| {
                        wants_more =
                            found.iter().all(|&index| offer(page.word(index).1)) && wants_more;
                    });
                    wants_more
                });
            }
        }
        seen
    }

    fn offer(&self, word: u64, seen: &mut Seen) {
        let (reader, pointer) = (self.reader, word & self.reader.class_mask);
        if !self.packed.includes(word) && !self.class_data.contains(pointer) {
            return;
        }
        let pair = seen
            .tried
            .entry(pointer)
            .or_insert_with(|| reader.realized_pair(pointer).map(Box::new));
        let is_lacking =
            || self.class_data.contains(pointer) && !reader.memory.top_layer_holds(pointer);
        if pair.is_some() && is_nonpointer(word) {
            seen.packed.push(word);
        } else if is_nonpointer(word) && seen.orphans.len() < MOST_ORPHANS && is_lacking() {
            seen.orphans.push(word);
        }
    }
}
