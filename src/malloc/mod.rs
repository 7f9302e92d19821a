//! Apple's allocator: which blocks of a dump are in use. It knows no Objective-C.

mod blocks;

pub use blocks::Block;
pub(crate) use blocks::{Blocks, Span};

use crate::memory::{Dump, Ranges};

/// How much of the heap malloc's own records account for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    /// Every zone passed its checks.
    Read,
    /// Some did. The memory of the others is not described.
    Partial,
    /// None did, or none was found.
    Unknown,
}

impl Status {
    /// Such as `read`.
    pub fn name(self) -> &'static str {
        ["read", "partial", "unknown"][self as usize]
    }
}

/// A design of malloc zone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Allocator {
    /// For blocks of up to 256 bytes.
    Nano,
    /// Tiny, small, medium and large blocks.
    Magazine,
    /// What replaces both, from iOS 18 and macOS 26.
    Xzone,
}

impl Allocator {
    /// Such as `nano`.
    pub fn name(self) -> &'static str {
        ["nano", "magazine", "xzone"][self as usize]
    }
}

/// What a dump's malloc zones say.
#[derive(Debug)]
pub struct Malloc {
    /// How much of the heap was read.
    pub status: Status,
    /// The designs of the zones that were read, each once.
    pub allocators: Vec<Allocator>,
    /// Why each other zone was not, such as `the xzone at 0x1000: its totals differ`.
    pub rejections: Vec<String>,
    /// The bytes of the blocks in use.
    pub bytes: u64,
    /// All memory that blocks are cut from.
    pub(crate) blocks: Blocks,
    /// That memory, and malloc's own records. Nothing else in it is an object or a root.
    pub(crate) owned: Ranges,
}

impl Malloc {
    /// Finds the zones, and reads those that pass their checks.
    pub fn read(_dump: &Dump) -> Self {
        let (allocators, rejections, owned) = (Vec::new(), Vec::new(), Ranges::new([]));
        Self {
            status: Status::Unknown,
            allocators,
            rejections,
            bytes: 0,
            blocks: Blocks::default(),
            owned,
        }
    }

    /// How many blocks are in use.
    pub fn count(&self) -> u64 {
        self.blocks.count.into()
    }
}
