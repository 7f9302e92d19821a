//! Foundation's and Core Foundation's objects.

use super::{Class, Count, Reader, References, Value};

/// A family of classes that keeps its own retain count, in the word after the isa.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Counter {
    CoreFoundation,
    Dispatch,
}

impl Counter {
    pub fn of(_class_name: &str) -> Option<Self> {
        None
    }

    /// `None` if the word is no such count.
    pub fn read(self, _word: u64) -> Option<Count> {
        None
    }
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
