//! Words that are often taken for an isa.

use std::fmt;

use super::address::is_usual_address;
use super::isa_t::Arm64;
use super::{Constant, Format, Layout};

/// Something that a word is, other than an isa.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LookAlike {
    /// Printable bytes, in memory order.
    Text([u8; 8]),
    /// A constant that the runtime or malloc is known for.
    Constant(&'static str),
    /// One of the constants that go with a layout, such as `ISA_MASK`.
    IsaConstant(Constant),
    /// The discriminator for signing an isa, blended with this object's address.
    SigningModifier(u64),
    /// A free block's link to this other block.
    FreeListLink(u64),
    /// A rebase to this address, as it is stored on disk.
    ChainedFixup(u64),
    /// The second half of a class's method cache.
    CacheWord,
    /// An isa of this class, after a mask that was too wide.
    MagicLeftIn(u64),
    /// This address, with a signature above it.
    SignedPointer(u64),
    /// An address at which no class or object can start.
    MisalignedAddress,
}

const NONPOINTER: u64 = Arm64::new().with_nonpointer(true).into_bits();
/// The discriminator with which arm64e signs an isa.
const ISA_DISCRIMINATOR: u64 = 0x6ae1;

impl LookAlike {
    /// What `value` is, if it has one of the known shapes.
    pub fn of(value: u64) -> Option<Self> {
        // `ISA_MAGIC_VALUE` is no look-alike: it is read as the isa that it starts.
        let is_no_isa = |constant: &Constant| value != constant.layout.magic_value;
        if let Some(name) = constant(value) {
            Some(Self::Constant(name))
        } else if let Some(constant) = Constant::with_value(value).find(is_no_isa) {
            Some(Self::IsaConstant(constant))
        } else if value.to_le_bytes().iter().all(|byte| matches!(byte, b' '..=b'~')) {
            Some(Self::Text(value.to_le_bytes()))
        } else if value >> 48 == ISA_DISCRIMINATOR && is_usual_address(value << 16 >> 16) {
            Some(Self::SigningModifier(value << 16 >> 16))
        } else if is_cache_word(value) {
            Some(Self::CacheWord)
        } else {
            free_list_link(value).or_else(|| magic_left_in(value)).or_else(|| marked_pointer(value))
        }
    }
}

fn constant(value: u64) -> Option<&'static str> {
    Some(match value {
        0xa3a3_a3a3_a3a3_a3a3 => "what an autorelease pool writes over released entries",
        0xa1a1_a1a1 => "the magic number of an autorelease pool page",
        0x4000_0000_0000_bad0 => "the runtime's marker for a race on a nonatomic property",
        0x5555_5555_5555_5555 => "freed memory under MallocScribble",
        0xaaaa_aaaa_aaaa_aaaa => "new memory under MallocScribble",
        _ => return None,
    })
}

/// An Intel class's fourth word. From the top: how many entries of its method cache are in use,
/// flags with the highest set, and the cache's size less 1.
fn is_cache_word(value: u64) -> bool {
    let (occupied, flags, mask) = (value >> 48, value >> 32 & 0xffff, value & 0xffff_ffff);
    flags & 0x9e00 == 0x8000
        && (3..=0xffff).contains(&mask)
        && (mask + 1).is_power_of_two()
        && occupied <= mask
}

/// malloc stores a link shifted right 4, under a 4-bit checksum. Only a link into Intel's heaps
/// at 0x7f… can be told from an isa.
fn free_list_link(value: u64) -> Option<LookAlike> {
    let block = value << 4;
    (value >> 60 != 0 && block >> 40 == 0x7f).then_some(LookAlike::FreeListLink(block))
}

fn magic_left_in(value: u64) -> Option<LookAlike> {
    let is_left_in = |layout: &&Layout| {
        layout.has_magic()
            && layout.bits() == 64
            && value & !layout.isa_mask == layout.magic_value & !NONPOINTER
    };
    let class = Layout::ALL.into_iter().find(is_left_in).map(|layout| value & layout.isa_mask);
    class.filter(|&class| is_usual_address(class)).map(LookAlike::MagicLeftIn)
}

/// An aligned address with other bits above it: a signature, or a fixup's link to the next.
fn marked_pointer(value: u64) -> Option<LookAlike> {
    let address = value & (Format::DEVICE_CLASS_MASK | 7);
    if value & 3 != 0 || value >> 47 == 0 || !(1 << 32..3 << 32).contains(&address) {
        return None;
    }
    // A fixup's bits 51-62 count 4-byte steps to the next one: an even number, and seldom many.
    let (next, between) = (value >> 51, (value & !address) << 13);
    Some(if between == 0 && next % 2 == 0 && next <= 16 {
        LookAlike::ChainedFixup(address)
    } else {
        LookAlike::SignedPointer(address)
    })
}

impl fmt::Display for LookAlike {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(bytes) => write!(f, "the text {:?}", String::from_utf8_lossy(bytes)),
            Self::Constant(name) => f.write_str(name),
            Self::IsaConstant(constant) => constant.fmt(f),
            Self::MisalignedAddress => f.write_str("an address that is not 8-byte aligned"),
            Self::SigningModifier(object) => write!(f, "the isa signing modifier for {object:#x}"),
            Self::FreeListLink(block) => write!(f, "a malloc free-list link to {block:#x}"),
            Self::ChainedFixup(target) => write!(f, "an on-disk chained fixup to {target:#x}"),
            Self::MagicLeftIn(class) => write!(f, "class {class:#x} after the wrong mask"),
            Self::CacheWord => f.write_str("the cache word of a class"),
            Self::SignedPointer(address) => write!(f, "a signed pointer to {address:#x}"),
        }
    }
}
