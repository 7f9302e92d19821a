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
