//! A class, as plain data.

use std::borrow::Cow;

use super::flags::{
    FAST_HAS_DEFAULT_RR, FAST_IS_SWIFT, META, RO_HAS_SWIFT_INITIALIZER, RO_ROOT, RW_REALIZED,
};
use crate::memory::Pointer;
use crate::runtime::swift;

/// A class or metaclass.
#[derive(Clone, Debug)]
pub struct Class {
    /// Where it is. 0 if a memory graph does not say.
    pub address: u64,
    /// Its metaclass.
    pub isa: Pointer,
    /// Its superclass.
    pub superclass: Pointer,
    /// Its name as the runtime has it. `None` if that memory is missing, or it has none yet.
    pub name: Option<String>,
    /// The size of an instance's ivars. Allocations are often larger.
    pub instance_size: Option<u32>,
    /// A Swift class's name from its type descriptor, or the name that Apple's tools show, unless
    /// `name` says as much.
    pub(in crate::runtime) shown_name: Option<String>,
    /// Only before macOS 10.15 and iOS 13.
    pub(in crate::runtime) has_packed_isa: bool,
    /// Whether the dump lacks the page with its `class_rw_t`.
    pub(crate) is_lost: bool,
    pub(in crate::runtime) bits: u64,
    pub(in crate::runtime) rw: Option<Data>,
    pub(in crate::runtime) ro: Option<Data>,
}

/// A `class_rw_t` or `class_ro_t`.
#[derive(Clone, Copy, Debug)]
pub(in crate::runtime) struct Data {
    pub address: u64,
    pub flags: u32,
}

impl Class {
    /// A class that is known only as another's superclass.
    pub(crate) fn absent(address: u64) -> Self {
        Self {
            address,
            isa: Pointer::Null,
            superclass: Pointer::Null,
            name: None,
            instance_size: None,
            shown_name: None,
            has_packed_isa: false,
            is_lost: false,
            bits: FAST_HAS_DEFAULT_RR,
            rw: None,
            ro: None,
        }
    }

    /// A class of which only the names are known. `display_name` may be empty.
    pub(crate) fn named(name: &str, display_name: &str, instance_size: u32) -> Self {
        let shown_name =
            (!display_name.is_empty() && display_name != name).then(|| display_name.into());
        Self {
            name: Some(name.into()),
            instance_size: Some(instance_size),
            shown_name,
            ..Self::absent(0)
        }
    }

    /// The name to show: demangled, or the address if it has none.
    pub fn display_name(&self) -> Cow<'_, str> {
        self.known_name().unwrap_or_else(|| format!("class {:#x}", self.address).into())
    }

    /// The name as its language spells it, if anything gives it.
    pub fn known_name(&self) -> Option<Cow<'_, str>> {
        let described = self.shown_name.as_deref().map(Cow::from);
        described.or_else(|| self.name.as_deref().map(swift::demangle))
    }

    /// The name that the program's source has for it. KVO's subclass goes by its superclass's.
    pub fn source_name(&self) -> Option<Cow<'_, str>> {
        match self.name.as_deref().and_then(|name| name.strip_prefix("NSKVONotifying_")) {
            Some(name) => Some(swift::demangle(name)),
            None => self.known_name(),
        }
    }

    /// Its runtime name. The runtime names a generic Swift class only when asked to, and until then
    /// this is the name that Swift has for it.
    pub fn any_name(&self) -> Option<&str> {
        self.name.as_deref().or(self.shown_name.as_deref())
    }

    /// Whether this is a metaclass.
    pub fn is_meta(&self) -> bool {
        self.ro.or(self.rw).is_some_and(|data| data.flags & META != 0)
    }

    pub(crate) fn is_realized(&self) -> bool {
        self.rw.is_some_and(|rw| rw.flags & RW_REALIZED != 0)
    }

    pub(crate) fn is_swift(&self) -> bool {
        self.bits & FAST_IS_SWIFT != 0
    }

    /// This class and the superclasses that `read` gives, up to where they would loop.
    pub(in crate::runtime) fn lineage_by(&self, read: impl Fn(u64) -> Self) -> Vec<Self> {
        const MAX_DEPTH: usize = 256;
        let mut chain = vec![self.clone()];
        while let Some(address) = chain.last().and_then(|class| class.superclass.address())
            && chain.len() < MAX_DEPTH
            && chain.iter().all(|class| class.address != address)
        {
            chain.push(read(address));
        }
        chain
    }

    /// Whether the compiler gave it a superclass.
    pub(in crate::runtime) fn expects_superclass(&self) -> bool {
        self.ro.is_some_and(|ro| ro.flags & RO_ROOT == 0)
    }

    /// Whether Swift lays out its instances only at run time.
    pub(in crate::runtime) fn has_swift_initializer(&self) -> bool {
        self.ro.is_some_and(|ro| ro.flags & RO_HAS_SWIFT_INITIALIZER != 0)
    }
}

/// A class in the same image, or one that is imported.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClassRef {
    /// Its runtime name, if that can be read.
    pub name: Option<String>,
    /// Its address, unless it is imported.
    pub address: Option<u64>,
    /// The library that it is imported from.
    pub library: Option<String>,
}

/// Why there is no class at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// Nothing is there.
    #[error("unmapped memory")]
    Unmapped,
    /// It starts as a class does, but its `bits` lead to nothing.
    #[error("a class whose data is in unmapped memory")]
    DataUnmapped,
    /// Something else is there.
    #[error("not a class")]
    NotAClass,
}

/// A class-list entry that leads to no class.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the class list points to {address:#x}, which is {fault}")]
pub struct Unreadable {
    /// Where the entry points.
    pub address: u64,
    /// What is there.
    pub fault: Fault,
}
