//! Swift's names, types and objects, from the reflection records that its compiler leaves.

mod abbreviations;
mod count;
mod cursor;
mod descriptor;
mod image;
mod mangling;
mod metadata;
mod model;
mod names;
mod old_mangling;

pub(crate) use count::{count, side_table};
pub use image::{Property, SwiftClass};
pub(in crate::runtime) use image::{descriptor_of, image_classes, properties};
pub use mangling::symbol_name;
pub(in crate::runtime) use names::{class_name, class_of_symbol};
pub use old_mangling::demangle;

/// A Swift heap object that has no class, or whose class the dump lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {}

use super::{Class, Member, Reader, References, Value};

/// The types of one process, each read once. Threads share it.
pub(crate) struct Types;

/// The stored properties of one class, inherited ones too.
#[derive(Debug)]
pub(crate) struct Layout;

/// Something that holds Swift values.
#[derive(Clone, Copy)]
pub(crate) enum Holder<'a> {
    Object(&'a Layout),
    Part(Part),
}

impl Types {
    pub fn new(_dump: &crate::memory::Dump) -> Self {
        Self
    }

    /// For the first of `lineage`, which goes on with its superclasses. `None` if none is Swift.
    pub fn layout(&self, _reader: Reader, _lineage: &[Class]) -> Option<Layout> {
        None
    }

    /// The closure context or box that starts at `address`, if its first two words show one.
    pub fn recognize(&self, _reader: Reader, _address: u64) -> Option<Part> {
        None
    }

    pub fn references(
        &self,
        _reader: Reader,
        _holder: Holder,
        _address: u64,
        _out: &mut References,
    ) {
    }

    /// Its stored properties or captures.
    pub fn members(&self, _reader: Reader, _holder: Holder, _address: u64) -> Vec<Member> {
        Vec::new()
    }

    /// What a collection's or a string's storage holds.
    pub fn value(&self, _reader: Reader, _holder: Holder, _address: u64) -> Option<Value> {
        None
    }

    /// The top-level property or capture that `slot` lies in, or a subscript such as `[2]` or `["key"]`.
    pub fn slot_name(
        &self,
        _reader: Reader,
        _holder: Holder,
        _address: u64,
        _slot: u64,
    ) -> Option<String> {
        None
    }

    /// The bytes that it takes, elements included.
    pub fn size(&self, _reader: Reader, _holder: Holder, _address: u64) -> Option<u64> {
        None
    }
}

impl Layout {
    /// Whether it is a collection's storage, which people do not think of as an object.
    pub fn is_storage(&self) -> bool {
        false
    }
}

impl Part {
    /// Such as `closure context`.
    pub fn name(self) -> &'static str {
        match self {}
    }

    /// Whether a path that a person reads should leave it out, as it does storage and boxes.
    pub fn is_storage(self) -> bool {
        match self {}
    }
}
