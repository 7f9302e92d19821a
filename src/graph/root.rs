//! What holds blocks from outside the heap, and where that lies.

use crate::memory::{Place, Symbol};

/// Something outside the heap's blocks that points into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Root {
    /// The word at this address, in an image's data.
    Global(u64),
    /// A register.
    Register {
        /// The index of its thread.
        thread: usize,
        /// Its name.
        name: &'static str,
    },
    /// Some register of the thread with this index. A memory graph does not say which.
    Registers(usize),
    /// A word on a stack.
    Stack {
        /// The index of its thread.
        thread: usize,
        /// Where the word is.
        address: u64,
    },
    /// An autorelease pool that has not been drained.
    Pool,
    /// The word at this address, in memory that malloc does not own, such as a thread's own data.
    Memory(u64),
    /// The runtime's table of associated objects.
    Runtime,
    /// The malloc zone at this address, which holds its name.
    ZoneName(u64),
    /// The owner of a zone so named, which holds its blocks in ways that cannot be followed.
    Zone(&'static str),
    /// The kernel, as the context of an event that it has yet to deliver.
    Kernel,
    /// Swift's runtime, as the memory of a task.
    Tasks,
    /// Apple's scanner, for a reason of its own.
    Scanner,
}

impl Root {
    /// Such as `global`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Global(_) => "global",
            Self::Register { .. } | Self::Registers(_) => "register",
            Self::Stack { .. } => "stack",
            Self::Pool => "pool",
            Self::Memory(_) => "memory",
            Self::Runtime | Self::Tasks | Self::Scanner => "runtime",
            Self::Kernel => "kernel",
            Self::ZoneName(_) | Self::Zone(_) => "zone",
        }
    }

    /// The address of the word, if it is one in memory.
    pub fn address(self) -> Option<u64> {
        match self {
            Self::Global(address) | Self::Stack { address, .. } | Self::Memory(address) => {
                Some(address)
            }
            _ => None,
        }
    }

    /// Its rank, from the surest. Stacks and registers are often stale.
    pub(crate) fn doubt(self) -> u32 {
        match self {
            Self::Global(_) | Self::ZoneName(_) => 0,
            Self::Register { .. } | Self::Registers(_) | Self::Stack { .. } | Self::Pool => 1,
            Self::Memory(_) | Self::Runtime | Self::Zone(_) => 2,
            Self::Kernel | Self::Tasks | Self::Scanner => 2,
        }
    }
}

/// Where a word lies, by name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The memory that it is in.
    pub area: Area,
    /// The nearest symbol at or before it.
    pub symbol: Option<Symbol>,
}

/// A part of a process's memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Area {
    /// A loaded image.
    Image {
        /// Its file's name.
        image: String,
        /// The segment, with the section if that is known: `__DATA,__bss`.
        section: String,
    },
    /// The shared cache, outside the loaded images.
    SharedCache,
    /// The stack of the thread with this index.
    Stack(usize),
    /// malloc's own records.
    Malloc,
    /// A region of this kind, as `vmmap` calls it.
    Region(String),
    /// Any other memory of the process.
    Heap,
    /// Memory that was not saved.
    Absent,
}

impl From<Place<'_>> for Area {
    fn from(place: Place) -> Self {
        match place {
            Place::Image { image, segment, section } => Self::Image {
                image: image.name(),
                section: section.map_or(segment.into(), |section| format!("{segment},{section}")),
            },
            Place::SharedCache => Self::SharedCache,
            Place::Stack(thread) => Self::Stack(thread),
            Place::Heap => Self::Heap,
            Place::Absent => Self::Absent,
        }
    }
}
