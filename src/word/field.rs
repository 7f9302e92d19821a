//! One field of `isa_t`.

/// Apple's name for a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum FieldName {
    Nonpointer,
    HasAssoc,
    HasCxxDtor,
    Shiftcls,
    ShiftclsAndSig,
    Indexcls,
    Magic,
    WeaklyReferenced,
    Deallocating,
    Unused,
    HasSidetableRc,
    ExtraRc,
}

impl FieldName {
    /// The name as the runtime's header spells it.
    pub const fn as_str(self) -> &'static str {
        match self {
            Self::Nonpointer => "nonpointer",
            Self::HasAssoc => "has_assoc",
            Self::HasCxxDtor => "has_cxx_dtor",
            Self::Shiftcls => "shiftcls",
            Self::ShiftclsAndSig => "shiftcls_and_sig",
            Self::Indexcls => "indexcls",
            Self::Magic => "magic",
            Self::WeaklyReferenced => "weakly_referenced",
            Self::Deallocating => "deallocating",
            Self::Unused => "unused",
            Self::HasSidetableRc => "has_sidetable_rc",
            Self::ExtraRc => "extra_rc",
        }
    }
}

/// One field of a layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// Which field.
    pub name: FieldName,
    /// The bits that it takes.
    pub mask: u64,
}

impl Field {
    /// The number of its lowest bit.
    pub const fn low(self) -> u32 {
        self.mask.trailing_zeros()
    }

    /// How many bits it takes.
    pub const fn width(self) -> u32 {
        self.mask.count_ones()
    }

    /// Its value in `word`.
    pub const fn get(self, word: u64) -> u64 {
        (word & self.mask) >> self.low()
    }
}

/// Sorts `fields` lowest first. Compilation stops here unless they fill a word of `bytes` exactly.
pub(super) const fn in_bit_order<const N: usize>(
    bytes: usize,
    mut fields: [Field; N],
) -> [Field; N] {
    let (mut placed, mut bit) = (0, 0);
    while placed < N {
        let mut next = placed;
        while fields[next].low() != bit {
            next += 1;
            assert!(next < N, "a field of the bitfield is not listed, or is listed twice");
        }
        fields.swap(placed, next);
        bit += fields[placed].width();
        placed += 1;
    }
    assert!(bit as usize == 8 * bytes, "the fields do not cover the word");
    fields
}

#[cfg(test)]
mod tests {
    use super::*;

    const LOW: Field = Field { name: FieldName::Nonpointer, mask: 0x01 };
    const MIDDLE: Field = Field { name: FieldName::Magic, mask: 0x0e };
    const HIGH: Field = Field { name: FieldName::ExtraRc, mask: 0xf0 };

    #[test]
    fn the_masks_give_the_order() {
        assert_eq!(in_bit_order(1, [HIGH, LOW, MIDDLE]), [LOW, MIDDLE, HIGH]);
    }

    #[test]
    #[should_panic = "is not listed"]
    fn a_gap_is_refused() {
        in_bit_order(1, [LOW, HIGH]);
    }

    #[test]
    #[should_panic = "do not cover"]
    fn a_short_list_is_refused() {
        in_bit_order(1, [LOW, MIDDLE]);
    }
}
