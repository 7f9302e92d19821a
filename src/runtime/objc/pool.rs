//! The pages of a thread's autorelease pools.

use crate::runtime::{MemoryReader, Ownership, RawEdges, Via};

const MAGIC: &[u8; 16] = b"\xa1\xa1\xa1\xa1AUTORELEASE!";
const PAGE_SIZE: u64 = 4096;
const FIRST_ENTRY: u64 = 56;
/// The bits above these count the repeats of an entry.
const ENTRY_OBJECT: u64 = (1 << 48) - 1;

/// One `AutoreleasePoolPage`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PoolPage {
    address: u64,
    /// Where the next entry would go.
    next: u64,
}

/// Whether `word` is the first of a page.
#[inline]
pub(crate) fn may_start_page(word: u64) -> bool {
    MAGIC.starts_with(&word.to_le_bytes())
}

/// `None` unless a page starts at `address`.
pub(crate) fn page_at(reader: MemoryReader, address: u64) -> Option<PoolPage> {
    if !address.is_multiple_of(PAGE_SIZE) || reader.memory.array(address)? != *MAGIC {
        return None;
    }
    let next = reader.follow(address + 16)?;
    let is_inside = (address + FIRST_ENTRY..=address + PAGE_SIZE).contains(&next);
    (is_inside && next.is_multiple_of(8)).then_some(PoolPage { address, next })
}

impl PoolPage {
    /// The links to the parent and child pages are left unexplained, so that they are followed.
    pub fn references(&self, reader: MemoryReader, out: &mut RawEdges) {
        let first = self.address + FIRST_ENTRY;
        let Some(entries) = reader.words(first, (self.next - first) / 8) else { return };
        for (slot, entry) in (first..).step_by(8).zip(entries.iter()) {
            out.object(slot, entry & ENTRY_OBJECT, Ownership::Autorelease, Via::Member);
        }
        out.understood.push(self.address..self.address + 32);
        out.understood.push(self.address + 48..self.address + PAGE_SIZE);
    }
}
