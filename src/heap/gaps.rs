//! What a dump is known to lack of the memory that the process wrote.

use super::Heap;
use crate::malloc::Block;
use crate::memory::{LoadedImage, Ranges};

/// A larger block may be in use and never written, and then only a full core has its pages.
const ALWAYS_WRITTEN: u64 = 256;

/// Written memory that a dump lacks. Any objects and references in it are lacking too.
#[derive(Clone, Debug, Default)]
pub struct Gaps<'h> {
    /// The threads whose stack pointers lead out of the dump.
    pub stacks: Vec<usize>,
    /// The bytes of the writable segments that are declared and left empty.
    pub unsaved_bytes: u64,
    /// The images whose variables are missing, in whole or in part.
    pub images: Vec<&'h LoadedImage>,
    /// How many blocks in use lie on missing pages.
    pub blocks: u64,
    /// How many classes have instances and lack their records. Only a census finds those.
    pub classes: u64,
    /// Whether some of malloc's own records are missing.
    pub malloc_records: bool,
    /// Whether a core with all pages may have what this dump lacks. Not if it was saved as one.
    pub full_core_would_help: bool,
}

impl Gaps<'_> {
    /// Whether nothing is known to be missing.
    pub fn is_empty(&self) -> bool {
        self.stacks.is_empty()
            && self.images.is_empty()
            && [self.unsaved_bytes, self.blocks, self.classes] == [0; 3]
            && !self.malloc_records
    }
}

impl Heap {
    /// What the dump lacks, as far as that shows with no pass over its objects.
    pub fn gaps(&self) -> Gaps<'_> {
        let (dump, held) = (self.dump(), self.dump().held());
        let threads = dump.threads.iter().enumerate();
        Gaps {
            stacks: threads.filter(|(_, it)| it.stack.is_empty()).map(|(index, _)| index).collect(),
            unsaved_bytes: dump.unsaved.without(&held).without(&self.malloc.owned).size(),
            images: self.images_without_data(&held),
            blocks: self.absent_blocks(&held),
            classes: 0,
            malloc_records: self.malloc.lacks_pages,
            full_core_would_help: !dump.is_full(),
        }
    }

    fn images_without_data(&self, held: &Ranges) -> Vec<&LoadedImage> {
        let (dump, is_full) = (self.dump(), self.dump().is_full());
        let lacks_data = |&(index, image): &(usize, &LoadedImage)| {
            let (mut variables, is_program) = (image.variables(), index == 0);
            if is_program && is_full {
                return variables.any(|range| !held.covers(range));
            }
            // Only a full core has the variables of a library that never wrote to them.
            let is_expected = is_program || (held.contains(image.address) && !image.in_cache);
            is_expected && variables.any(|range| held.within(range).next().is_none())
        };
        dump.images.iter().enumerate().filter(lacks_data).map(|(_, image)| image).collect()
    }

    fn absent_blocks(&self, held: &Ranges) -> u64 {
        let spans = self.malloc.blocks.spans.iter();
        let with_holes = spans.filter(|span| span.count > 0 && !held.covers(span.range()));
        let (dump, is_full) = (self.dump(), self.dump().is_full());
        let declared = Ranges::new(held.iter().chain(dump.unsaved.iter()));
        let is_absent = |block: &Block| match block.size {
            ..=ALWAYS_WRITTEN => !held.covers(block.range()),
            _ => is_full && !declared.covers(block.range()),
        };
        with_holes.flat_map(|span| span.in_use()).filter(is_absent).count() as u64
    }
}
