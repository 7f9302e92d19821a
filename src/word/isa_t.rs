//! The bitfields of `isa_t`, lowest bit first. Every mask, diagram and table derives from these.
//!
//! ```
//! use objc_isa::word::isa_t::Arm64;
//!
//! let isa = Arm64::from_bits(0x0000_21a1_00d8_8e3b);
//! assert_eq!(isa.shiftcls() << 3, 0x1_00d8_8e38);
//! assert!(isa.has_assoc());
//! ```

use bitfield_struct::bitfield;

/// Classic arm64, from iOS 9. Before iOS 14, `unused` was `deallocating`.
#[bitfield(u64)]
pub struct Arm64 {
    pub nonpointer: bool,
    pub has_assoc: bool,
    pub has_cxx_dtor: bool,
    #[bits(33)]
    pub shiftcls: u64,
    #[bits(6)]
    pub magic: u8,
    pub weakly_referenced: bool,
    pub unused: bool,
    pub has_sidetable_rc: bool,
    #[bits(19)]
    pub extra_rc: u32,
}

/// arm64 on iOS 8, with a narrower class field and a wider magic.
#[bitfield(u64)]
pub struct Arm64Ios8 {
    pub nonpointer: bool,
    pub has_assoc: bool,
    pub has_cxx_dtor: bool,
    #[bits(30)]
    pub shiftcls: u64,
    #[bits(9)]
    pub magic: u16,
    pub weakly_referenced: bool,
    pub deallocating: bool,
    pub has_sidetable_rc: bool,
    #[bits(19)]
    pub extra_rc: u32,
}

/// arm64e, where a pointer signature takes the room of the magic.
#[bitfield(u64)]
pub struct Arm64e {
    pub nonpointer: bool,
    pub has_assoc: bool,
    pub weakly_referenced: bool,
    #[bits(52)]
    pub shiftcls_and_sig: u64,
    pub has_sidetable_rc: bool,
    pub extra_rc: u8,
}

/// x86_64, from OS X 10.11. Before macOS 11, `unused` was `deallocating`.
#[bitfield(u64)]
pub struct X86_64 {
    pub nonpointer: bool,
    pub has_assoc: bool,
    pub has_cxx_dtor: bool,
    #[bits(44)]
    pub shiftcls: u64,
    #[bits(6)]
    pub magic: u8,
    pub weakly_referenced: bool,
    pub unused: bool,
    pub has_sidetable_rc: bool,
    pub extra_rc: u8,
}

/// The watch's 32-bit word, which holds an index into `objc_indexed_classes`.
#[bitfield(u32)]
pub struct Indexed {
    pub nonpointer: bool,
    pub has_assoc: bool,
    #[bits(15)]
    pub indexcls: u16,
    #[bits(4)]
    pub magic: u8,
    pub has_cxx_dtor: bool,
    pub weakly_referenced: bool,
    pub unused: bool,
    pub has_sidetable_rc: bool,
    #[bits(7)]
    pub extra_rc: u8,
}

/// Whether `word` is packed, and so more than a class pointer. It is the same bit in every layout.
#[inline]
pub const fn is_nonpointer(word: u64) -> bool {
    Arm64::from_bits(word).nonpointer()
}
