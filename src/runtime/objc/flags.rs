//! Apple's flag bits, and the offsets of the links between classes.

pub const RW_REALIZED: u32 = 1 << 31;
pub const RW_FUTURE: u32 = 1 << 30;
pub const RW_REALIZING: u32 = 1 << 19;
pub const RW_NEVER_SET: u32 = 0xff8;
pub const RW_REQUIRES_RAW_ISA: u32 = 1 << 15;
/// In `ro_or_rw_ext`, it says that the pointer leads to a `class_rw_ext_t`.
pub const RW_HAS_EXT: u64 = 1;
/// Fields of a class in a 64-bit process.
pub const SUPERCLASS: u64 = 8;
pub const BITS: u64 = 0x20;
/// The links in a `class_rw_t`, and where they were before macOS 10.15.2.
pub const FIRST_SUBCLASS: u64 = 0x10;
pub const NEXT_SIBLING: u64 = 0x18;
pub const OLD_FIRST_SUBCLASS: u64 = 0x28;
pub const OLD_NEXT_SIBLING: u64 = 0x30;
pub const META: u32 = 1;
pub const RO_ROOT: u32 = 1 << 1;
pub const FAST_IS_SWIFT: u64 = 3;
pub const FAST_HAS_DEFAULT_RR: u64 = 1 << 2;
pub const FAST_IS_RW_POINTER: u64 = 1 << 63;
pub const FAST_CACHE_REQUIRES_RAW_ISA: u16 = 1 << 13;
pub const SWIFT_USES_SWIFT_REFCOUNTING: u32 = 1 << 1;

pub const RO_HAS_CXX_STRUCTORS: u32 = 1 << 2;
pub const RO_HAS_SWIFT_INITIALIZER: u32 = 1 << 6;
pub const RO_IS_ARC: u32 = 1 << 7;
pub const RO_HAS_WEAK_WITHOUT_ARC: u32 = 1 << 9;
