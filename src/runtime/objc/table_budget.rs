//! A bound on the reading of objects' own association and weak tables.

use crate::runtime::MemoryReader;
use crate::runtime::words::Words;

/// The words that may still be read. No two objects share a table, so together the tables fit in
/// the dump. Only in a damaged one can many entries lead to the same large table.
pub(crate) struct TableBudget(Option<u64>);

impl TableBudget {
    pub fn new(reader: MemoryReader) -> Self {
        let regions = reader.memory.regions().iter();
        Self(Some(regions.map(|region| region.bytes.len() as u64 / 8).sum()))
    }

    pub fn is_exceeded(&self) -> bool {
        self.0.is_none()
    }

    /// `None` if the dump lacks some of them, or the budget has been exceeded.
    pub(super) fn words<'m>(
        &mut self,
        reader: MemoryReader<'m>,
        address: u64,
        count: u64,
    ) -> Option<Words<'m>> {
        let (left, words) = (self.0?, reader.words(address, count)?);
        self.0 = left.checked_sub(count);
        Some(words)
    }
}
