//! An array of 64-bit words, read without copying.

use std::borrow::Cow;

use super::MemoryReader;
use crate::memory::u64_at;

/// Words as they are stored.
pub(super) struct Words<'m>(Cow<'m, [u8]>);

impl<'m> MemoryReader<'m> {
    /// `None` unless all `count` are in the dump.
    pub(super) fn words(&self, address: u64, count: u64) -> Option<Words<'m>> {
        let length = count.checked_mul(8)?;
        // Looking at the end first keeps a wild count from copying a whole region.
        if count != 0 {
            self.memory.u64(address.checked_add(length - 8)?)?;
        }
        let bytes = self.memory.bytes(address, usize::try_from(length).ok()?);
        (bytes.len() as u64 == length).then_some(Words(bytes))
    }
}

impl Words<'_> {
    /// 0 past the end.
    #[inline]
    pub fn get(&self, index: u64) -> u64 {
        u64_at(&self.0, index * 8).unwrap_or(0)
    }

    pub fn count(&self) -> u64 {
        self.0.len() as u64 / 8
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.0.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
    }
}
