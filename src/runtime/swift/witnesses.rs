//! The value witness table before a type's metadata.

use bitfield_struct::bitfield;

use crate::runtime::MemoryReader;

#[bitfield(u32)]
struct ValueWitnessFlags {
    alignment_mask: u8,
    #[bits(9)]
    __: u16,
    is_non_inline: bool,
    #[bits(14)]
    __: u16,
}

/// What the runtime itself worked out about the values of a type.
#[derive(Clone, Copy)]
pub(super) struct Witnesses {
    pub size: u64,
    pub alignment: u64,
    /// Whether an existential holds such a value itself, rather than in a box.
    pub is_inline: bool,
}

impl Witnesses {
    pub fn of(reader: MemoryReader, metadata: u64) -> Option<Self> {
        let table = reader.follow(metadata.checked_sub(8)?)?;
        let size = reader.memory.u64(table.checked_add(64)?)?;
        let stride = reader.memory.u64(table + 72)?;
        let flags = ValueWitnessFlags::from_bits(reader.memory.u32(table + 80)?);
        let alignment = u64::from(flags.alignment_mask()) + 1;
        let is_sound = alignment.is_power_of_two()
            && size.checked_next_multiple_of(alignment).map(|size| size.max(1)) == Some(stride);
        is_sound.then_some(Self { size, alignment, is_inline: !flags.is_non_inline() })
    }
}
