//! Foundation's and Core Foundation's objects.

mod count;

pub(crate) use count::Counter;

use super::{Class, Reader, References, Value};

/// Whether the instances of the class with this name lie in images, and never on the heap.
pub(crate) fn is_static_class(name: &str) -> bool {
    matches!(
        name,
        "__NSCFConstantString"
            | "NSConstantIntegerNumber"
            | "NSConstantFloatNumber"
            | "NSConstantDoubleNumber"
            | "NSConstantArray"
            | "NSConstantDictionary"
            | "NSConstantData"
            | "NSConstantDate"
            | "__NSArray0"
            | "__NSDictionary0"
            | "__NSCFBoolean"
            | "NSNull"
            | "__NSGlobalBlock__"
    )
}

/// Whether `NSZombieEnabled` gives freed objects the class with this name.
pub(crate) fn is_zombie(name: &str) -> bool {
    name.starts_with("_NSZombie_")
}

/// Where the instances of one class keep their contents.
#[derive(Debug)]
pub(crate) struct Layout;

impl Layout {
    /// For the first of `lineage`, which goes on with its superclasses.
    pub fn of(_reader: Reader, _lineage: &[Class]) -> Option<Self> {
        None
    }

    /// `None` if the object fails the layout's checks.
    pub fn value(&self, _reader: Reader, _address: u64) -> Option<Value> {
        None
    }

    /// Adds nothing if the object fails the layout's checks.
    pub fn references(&self, _reader: Reader, _address: u64, _out: &mut References) {}
}
