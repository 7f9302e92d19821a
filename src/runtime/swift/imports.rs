//! Names for what lies in a library that the dump lacks.

use foldhash::HashMap;

use super::model::Type;
use super::symbols::type_of_symbol;
use crate::memory::Memory;
use crate::runtime::MemoryReader;

/// The symbols that the given binaries import from Swift libraries, by where they were bound.
#[derive(Default)]
pub(super) struct Imports(HashMap<u64, String>);

impl Imports {
    pub fn new(reader: MemoryReader) -> Self {
        let binaries = reader.memory.beneath();
        let imports = binaries.iter().flat_map(Memory::imports).filter(|(_, import)| {
            let symbol = &import.symbol;
            symbol.starts_with("_$s") && ["N", "Mn", "Mp"].iter().any(|end| symbol.ends_with(end))
                || symbol.starts_with("__swiftEmpty")
        });
        let bound = imports
            .filter_map(|(slot, import)| Some((reader.follow(slot)?, import.symbol.clone())));
        Self(bound.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `address` is the storage that all empty arrays, sets or dictionaries share.
    pub fn is_empty_collection(&self, address: u64) -> bool {
        self.0.get(&address).is_some_and(|symbol| symbol.starts_with("__swiftEmpty"))
    }

    /// The type whose symbol was bound to `address`, if that ends in `suffix`.
    pub fn type_at(&self, address: u64, suffix: &str) -> Option<Type> {
        type_of_symbol(self.0.get(&address)?, suffix)
    }
}
