//! Which words can be an isa.

use crate::runtime::Runtime;
use crate::word::{Family, Layout};

#[derive(Clone, Copy)]
pub struct Rules {
    pub layout: &'static Layout,
    /// A packed isa has `magic_value` in these bits.
    pub magic_mask: u64,
    pub magic_value: u64,
    pub packs_isa: bool,
    /// Signature bits that most of the process's isas leave clear.
    pub unsigned_bits: u64,
}

impl Rules {
    pub fn of(runtime: &Runtime) -> Self {
        let layout = runtime.format.layout;
        Self {
            layout,
            magic_mask: layout.magic_mask,
            unsigned_bits: runtime.unsigned_bits,
            magic_value: layout.magic_value,
            packs_isa: runtime.packs_isa,
        }
    }

    /// Any odd word, and any pointer, that leads to a class.
    pub fn lenient() -> Self {
        Self {
            layout: Layout::select(Family::Arm64e, None),
            magic_mask: 1,
            magic_value: 1,
            packs_isa: false,
            unsigned_bits: 0,
        }
    }
}
