//! The runtime's tables hold addresses negated, to hide them from leak checkers.

/// The address that `word` stands for, or `None` if it is no disguised address.
#[inline]
pub(crate) fn undisguise(word: u64, pointer_mask: u64) -> Option<u64> {
    const MEMORY_TAG: u64 = 0xf << 56;
    /// Anything lower is a small negative number.
    const LOWEST_ADDRESS: u64 = 0x1_0000;
    let address = word.wrapping_neg() & !MEMORY_TAG;
    (address & (!pointer_mask | 7) == 0 && address >= LOWEST_ADDRESS).then_some(address)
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
