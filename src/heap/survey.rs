//! A sample of a dump's objects, taken before its layout is known.

use rayon::prelude::*;

use super::classes::Classes;

use super::rules::Rules;
use super::scanner::{Hit, Scanner, heap_chunks};
use crate::memory::Dump;
use crate::memory::Ranges;
use crate::runtime::Evidence;

/// Neighbours are alike, so the sample comes from at least this many chunks.
const SPREAD: usize = 4;
/// After this many chunks, any sample will do.
const PATIENCE: usize = 256;

/// About `size` packed words, if the dump has that many.
pub fn sample(dump: &Dump, size: usize) -> Evidence {
    let evidence = sample_with(dump, size, Ranges::new(dump.image_data()));
    if !evidence.pairs.is_empty() || dump.image_data().next().is_some() {
        return evidence;
    }
    // With no packed isa and no image to start from, any pointer may be the first class.
    sample_with(dump, size, Ranges::new(dump.memory.regions().iter().map(|region| region.range())))
}

fn sample_with(dump: &Dump, size: usize, class_data: Ranges) -> Evidence {
    let (reader, classes) = (Evidence::reader(dump), Classes::new(class_data));
    let scanner = Scanner::new(dump, reader, &classes, Rules::lenient());
    let chunks = heap_chunks(dump);
    // Every 61st chunk, then those after each of them: the first few come from all over.
    let order: Vec<_> = (0..61).flat_map(|first| chunks.iter().skip(first).step_by(61)).collect();

    let (mut packed, mut done) = (Vec::new(), 0);
    while done < order.len()
        && packed.len() < size
        && (done < PATIENCE || classes.iter().next().is_none())
    {
        let batch = &order[done..order.len().min(2 * done + SPREAD)];
        packed.par_extend(batch.par_iter().flat_map_iter(|chunk| {
            let mut words = Vec::new();
            for piece in chunk.split(1 << 10) {
                scanner.scan(piece, |Hit { isa, .. }| words.extend((isa & 1 != 0).then_some(isa)));
                if words.len() >= (size / SPREAD).min(64) {
                    break;
                }
            }
            words
        }));
        done += batch.len();
    }
    let pairs = classes
        .iter()
        .filter_map(|(_, known)| Some((known.class.clone(), reader.metaclass(&known.class)?)));
    Evidence { packed, pairs: pairs.collect() }
}
