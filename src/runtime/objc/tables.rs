//! What the runtime's tables of counts, weak variables and associations have in common.

use crate::runtime::MemoryReader;
use crate::runtime::reader::Words;

/// The tables hold addresses negated, to hide them from leak checkers.
/// This is the address that `word` stands for, or `None` if it is no disguised address.
#[inline]
pub(crate) fn undisguise(word: u64, pointer_mask: u64) -> Option<u64> {
    const MEMORY_TAG: u64 = 0xf << 56;
    /// Anything lower is a small negative number.
    const LOWEST_ADDRESS: u64 = 0x1_0000;
    let address = word.wrapping_neg() & !MEMORY_TAG;
    (address & (!pointer_mask | 7) == 0 && address >= LOWEST_ADDRESS).then_some(address)
}

/// The words of objects' own tables that may still be read.
/// No two objects share a table, so together the tables fit in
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

#[cfg(test)]
mod tests {
    use super::undisguise;

    #[test]
    fn only_a_negated_address_is_undisguised() {
        let undo = |value: u64| undisguise(value.wrapping_neg(), (1 << 47) - 1);
        assert_eq!(undo(0x6000_0123_4560), Some(0x6000_0123_4560));
        assert_eq!(undo(0x0a00_0001_0123_4560), Some(0x1_0123_4560));
        for other in [0, 16, 0x1_0123_4561, 0x1_0123_4560_u64.wrapping_neg()] {
            assert_eq!(undo(other), None);
        }
    }
}
