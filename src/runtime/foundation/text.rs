//! Strings.

use bitfield_struct::bitfield;

use super::count::CfInfo;
use super::field::{Instance, Location, Role};
use crate::runtime::{MemoryReader, Ownership, Part, RawEdges, Value};

#[bitfield(u8)]
struct StringFlags {
    is_mutable: bool,
    __: bool,
    has_length_byte: bool,
    has_null_byte: bool,
    is_unicode: bool,
    #[bits(2)]
    storage: u8,
    __: bool,
}

const INLINE: u8 = 0;
/// In a block from the string's own allocator. The other kinds may point into anything.
const OWN_BUFFER: u8 = 1;

/// A string's characters.
pub(super) struct Text {
    location: Location,
    /// Whether a byte with the length comes before them.
    has_length_byte: bool,
    /// In bytes, or in UTF-16 units.
    length: u64,
    is_utf16: bool,
    owns_buffer: bool,
}

impl Text {
    pub fn of_cf_string(object: Instance) -> Option<Self> {
        let (memory, flags) = (object.reader.memory, StringFlags(CfInfo::of(object)?.flags()));
        let has_length_field = flags.is_mutable() || !flags.has_length_byte();
        let (location, length_field) = match flags.storage() {
            INLINE => (object.inside(if has_length_field { 24 } else { 16 }), 16),
            _ => (object.behind(16)?, 24),
        };
        let length = match has_length_field {
            true => object.word(length_field)?,
            false => (*memory.rest(location.address).first()?).into(),
        };
        let text = Self {
            location,
            has_length_byte: flags.has_length_byte(),
            length,
            is_utf16: flags.is_unicode(),
            owns_buffer: flags.storage() == OWN_BUFFER,
        };
        let end = text.end(object.reader)?;
        let lacks_null = flags.has_null_byte() && memory.rest(end).first().is_some_and(|&b| b != 0);
        (length == 0 || text.is_utf16 || !lacks_null).then_some(text)
    }

    pub fn of_path(object: Instance) -> Option<Self> {
        /// The bits below the length once held a retain count.
        const LENGTH_SHIFT: u32 = 20;
        let text = Self {
            location: object.locate(Role::Items)?,
            has_length_byte: false,
            length: object.get(Role::Count)? >> LENGTH_SHIFT,
            is_utf16: true,
            owns_buffer: false,
        };
        text.end(object.reader).map(|_| text)
    }

    /// The address after the last character. `None` unless the dump has that character.
    fn end(&self, reader: MemoryReader) -> Option<u64> {
        let size = self.length.checked_mul(1 + u64::from(self.is_utf16))?;
        let end = self.start().checked_add(size)?;
        (size == 0 || !reader.memory.rest(end - 1).is_empty()).then_some(end)
    }

    fn start(&self) -> u64 {
        self.location.address.saturating_add(self.has_length_byte.into())
    }

    /// As much as is shown, and whether there is more.
    pub fn start_of(&self, reader: MemoryReader) -> Option<(String, bool)> {
        // Room for one character more than is kept, each of up to four bytes.
        const MAX_SIZE: u64 = 4 * (Value::MAX_TEXT as u64 + 1);
        let size = (self.end(reader)? - self.start()).min(MAX_SIZE) as usize;
        let bytes = Some(reader.memory.bytes(self.start(), size)).filter(|it| it.len() == size)?;
        let mut text = if self.is_utf16 {
            let units = bytes.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit));
            String::from_utf16_lossy(&Vec::from_iter(units))
        } else {
            String::from_utf8_lossy(&bytes).into_owned()
        };
        let cut = text.char_indices().nth(Value::MAX_TEXT).map(|(end, _)| end);
        text.truncate(cut.unwrap_or(text.len()));
        Some((text, cut.is_some()))
    }

    pub fn references(&self, object: Instance, out: &mut RawEdges) {
        let Some(end) = self.end(object.reader) else { return };
        let Location { address, pointer } = self.location;
        match pointer {
            None => out.understood.push(object.address..end.next_multiple_of(8)),
            Some(slot) if self.owns_buffer => {
                out.part(slot, address, Ownership::Storage, Part::Buffer(end - address));
                out.understood.push(object.address..slot + 16);
            }
            Some(slot) => out.understood.push(object.address..slot),
        }
    }
}
