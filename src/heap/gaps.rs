//! What a dump lacks of the process's memory.

use super::Heap;
use crate::malloc::Block;

/// A larger block may be in use and never written, and a default core leaves such pages out.
const ALWAYS_WRITTEN: u64 = 256;

impl Heap {
    /// How many blocks in use are missing from the dump, though their pages must have been written.
    pub fn lost_blocks(&self) -> u64 {
        let is_full_core = self.dump().is_whole();
        let lost = self.absent_blocks().filter(|it| is_full_core || it.size <= ALWAYS_WRITTEN);
        lost.count() as u64
    }

    /// Whether the dump has all the memory that could hold a reference. Only then has a block
    /// certainly leaked if no root reaches it.
    pub fn is_whole(&self) -> bool {
        self.dump().is_whole() && !self.malloc.lacks_pages && self.absent_blocks().next().is_none()
    }

    /// The blocks in use that the dump lacks some of.
    fn absent_blocks(&self) -> impl Iterator<Item = Block> {
        let used = self.malloc.blocks.spans.iter().filter(|span| span.count > 0);
        let memory = self.all_memory();
        let holed = Vec::from_iter(used.filter(|span| !memory.covers(span.range())));
        let blocks = holed.into_iter().flat_map(|span| span.in_use());
        blocks.filter(move |block| !memory.covers(block.range()))
    }
}
