//! Following pointers that may carry signatures.

use std::borrow::Cow;

use crate::memory::{Memory, Pointer, u64_at};

/// Reads memory through one process's masks.
#[derive(Clone, Copy)]
pub(crate) struct MemoryReader<'m> {
    pub memory: &'m Memory,
    /// Takes the class out of a packed isa. 0 in a file, where no isa is packed.
    pub class_mask: u64,
    /// Takes the signature off any other pointer.
    pub pointer_mask: u64,
}

impl<'m> MemoryReader<'m> {
    pub fn for_file(memory: &'m Memory) -> Self {
        Self { memory, class_mask: 0, pointer_mask: u64::MAX }
    }

    pub fn pointer(&self, slot: u64) -> Option<Pointer> {
        Some(self.memory.pointer(slot)?.masked(self.pointer_mask))
    }

    /// Where the pointer in `slot` leads, unless it is null, imported or missing.
    pub fn follow(&self, slot: u64) -> Option<u64> {
        self.pointer(slot)?.address()
    }

    pub fn string_at(&self, slot: u64) -> Option<String> {
        self.memory.string(self.follow(slot)?)
    }
}

/// An array of 64-bit words as they are stored, read without copying.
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
