//! Passing over the words that cannot be an isa, in memory that malloc does not describe.

use foldhash::HashSet;

use super::filter::{Filter, Packed};
use super::recognizer::Recognizer;
use super::slice::{STRIDE, Slice};
use super::verdicts::hash;
use crate::memory::{Outline, Ranges};

/// The bits of the table of watched classes.
const TABLE_BITS: usize = 1 << 17;

/// A live object's packed isa may lead anywhere. Any other word looks like a plain pointer, so it
/// passes only if it leads into an image's data, or to a class on the heap that is watched for.
pub struct IsaFilter {
    filter: Filter,
    packed: Packed,
    class_mask: u64,
    image_data: Outline,
    /// Has the bit for the hash of each watched class. Empty if there is none.
    table: Vec<u64>,
}

#[inline]
fn bit_of(address: u64) -> usize {
    (hash(address) >> (32 - TABLE_BITS.trailing_zeros())) as usize
}

impl IsaFilter {
    pub fn new(recognizer: &Recognizer, watched: &HashSet<u64>) -> Self {
        let (process, image_data) = (recognizer.process, &recognizer.classes.image_data);
        let expected = Ranges::new(watched.iter().map(|&it| it..it + 1).chain(image_data.iter()));
        let regions = process.dump.memory.regions().iter().map(|region| region.range());
        let anywhere = Ranges::new(regions.chain(expected.iter()));
        let (class_mask, packed) = (process.runtime.format.class_mask, recognizer.packed());
        let mut table = vec![0; if watched.is_empty() { 0 } else { TABLE_BITS / 64 }];
        watched.iter().map(|&it| bit_of(it)).for_each(|bit| table[bit / 64] |= 1 << (bit % 64));
        let filter = Filter::new(class_mask, &expected, packed, &anywhere);
        Self { filter, packed, class_mask, image_data: image_data.outline(), table }
    }

    /// Calls `visit` with the indexes of the words of `slice` that pass, in order.
    #[inline]
    pub fn find(&self, slice: Slice, mut visit: impl FnMut(&[u32])) {
        self.filter.find::<STRIDE>(slice, |found| visit(self.sift(slice, found)));
    }

    /// Watched classes may lie all over the heap, and then the filter passes every heap pointer.
    /// This drops those with no branch.
    #[inline]
    fn sift<'f>(&self, slice: Slice, found: &'f mut [u32]) -> &'f [u32] {
        let Some(table) = self.table.first_chunk::<{ TABLE_BITS / 64 }>() else { return found };
        // Two loops, so that no store's address waits for the table.
        let mut passes = [false; Filter::MAX_FOUND];
        for (passes, &index) in passes.iter_mut().zip(&*found) {
            let (_, word) = slice.word(index);
            let (pointer, bit) = (word & self.class_mask, bit_of(word & self.class_mask));
            let is_watched = table[bit / 64] >> (bit % 64) & 1 != 0;
            *passes = is_watched | self.packed.includes(word) | self.image_data.contains(pointer);
        }
        let mut kept = 0;
        for (at, &passes) in passes[..found.len()].iter().enumerate() {
            found[kept] = found[at];
            kept += usize::from(passes);
        }
        &found[..kept]
    }
}
