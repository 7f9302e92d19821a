//! What a pointer slot holds, once fixups have been applied.

use std::sync::Arc;

/// A symbol that another image defines.
#[derive(Debug, PartialEq, Eq)]
pub struct Import {
    /// The symbol, with its leading underscore.
    pub symbol: String,
    /// The install name of its library, unless any library may supply it.
    pub library: Option<Arc<str>>,
}

/// What a pointer slot holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Pointer {
    /// Nothing.
    Null,
    /// An address. In a dump it may still carry a signature or flags.
    Address(u64),
    /// Whatever the loader will bind there.
    Import(Arc<Import>),
}

impl Pointer {
    /// The address, if it is one.
    pub fn address(&self) -> Option<u64> {
        match self {
            Self::Address(address) => Some(*address),
            _ => None,
        }
    }

    /// The same pointer with only the address bits in `mask`.
    pub(crate) fn masked(self, mask: u64) -> Self {
        self.address().map_or(self, |address| Self::Address(address & mask))
    }
}
