//! Following pointers that may carry signatures.

use crate::memory::{Memory, Pointer};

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
