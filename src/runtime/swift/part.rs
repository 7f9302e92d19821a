//! The blocks of Swift's heap that those who point to them know how to read.

use crate::runtime::Via;

/// A type that [`super::Types`] has numbered. The numbers depend on the order of questions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct TypeId(pub(super) u32);

/// A Swift heap object that has no class, or whose class the dump may lack.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum SwiftPart {
    /// A closure's captures, or one captured variable. Its metadata lists their types.
    Context,
    /// One value, of the type that its metadata names.
    GenericBox,
    /// One value of this type: an indirect case, or what is too large for an existential.
    Box(TypeId),
    /// An error that was thrown, or stored as `any Error`.
    Error,
    Collection(Collection),
    String,
    SideTable,
    /// The weak pointer behind an unowned reference to an Objective-C object.
    UnownedCell,
}

/// A collection's storage, with the types of what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Collection {
    Array(TypeId),
    Set(TypeId),
    Dictionary(TypeId, TypeId),
}

impl Collection {
    /// What to call a slot of one column of its storage. `None` for a dictionary's value, which goes
    /// by its key, and that is no single word.
    pub(super) fn via(self, column: usize, slot: u64) -> Option<Via> {
        match self {
            Self::Array(_) => Some(Via::Index(slot)),
            Self::Set(_) => Some(Via::Member),
            Self::Dictionary(..) => (column == 0).then_some(Via::Key),
        }
    }
}

impl SwiftPart {
    /// Such as `closure context`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Context => "closure context",
            Self::GenericBox | Self::Box(_) => "Swift box",
            Self::Error => "Swift error",
            Self::Collection(Collection::Array(_)) => "Array storage",
            Self::Collection(Collection::Set(_)) => "Set storage",
            Self::Collection(Collection::Dictionary(..)) => "Dictionary storage",
            Self::String => "String storage",
            Self::SideTable => "Swift side table",
            Self::UnownedCell => "unowned reference",
        }
    }

    /// Whether a path that a person reads should leave it out, as it does storage and boxes.
    pub fn is_storage(self) -> bool {
        !matches!(self, Self::Context | Self::Error)
    }
}
