//! The storage of arrays, sets, dictionaries and strings.

use std::borrow::Cow;

use bitfield_struct::bitfield;

use super::extra_inhabitants::number;
use super::shape::Shape;
use crate::memory::saturating_usize;
use crate::runtime::{MemoryReader, Value};

/// Where the elements of an array, or the text of a string, can start.
const ARRAY_HEADER: u64 = 32;
/// A hash table has 2 to the power of its scale buckets. More would not fit in a process.
const MAX_SCALE: u8 = 32;
const LENGTH_MASK: u64 = (1 << 48) - 1;

/// The word that a collection is, or the second word of a string.
#[bitfield(u64)]
pub(super) struct BridgeObject {
    #[bits(56)]
    address: u64,
    #[bits(4)]
    small_length: u8,
    __: bool,
    pub is_small: bool,
    /// It is an object of Foundation. In a small string, this says that it is ASCII.
    pub is_bridged: bool,
    pub is_immortal: bool,
}

impl BridgeObject {
    pub fn target(self, reader: MemoryReader) -> u64 {
        self.address() & reader.pointer_mask & !7
    }
}

/// The first word of a string that is not small.
#[bitfield(u64)]
struct CountAndFlags {
    #[bits(48)]
    length: u64,
    #[bits(12)]
    __: u16,
    is_tail_allocated: bool,
    #[bits(3)]
    __: u8,
}

/// Where a `String` keeps its text.
pub(super) enum Text<'a> {
    Small(&'a [u8]),
    /// After the header of `owner`, which for a literal is only an address.
    Tail {
        owner: u64,
        length: u64,
        is_literal: bool,
    },
    /// In an `NSString`, or wherever this object says.
    Object {
        word: u64,
        is_counted: bool,
    },
}

impl<'a> Text<'a> {
    pub fn of(reader: MemoryReader, string: &'a [u8]) -> Option<Self> {
        let count = CountAndFlags::from_bits(number(string, 0, 8)?);
        let object = BridgeObject::from_bits(number(string, 8, 8)?);
        Some(if object.is_small() {
            Self::Small(&string[..object.small_length().into()])
        } else if count.is_tail_allocated() && !object.is_bridged() {
            // The address of a literal need not be aligned.
            let owner = object.address() & reader.pointer_mask;
            Self::Tail { owner, length: count.length(), is_literal: object.is_immortal() }
        } else {
            Self::Object { word: object.target(reader), is_counted: !object.is_immortal() }
        })
    }

    /// That of a `__StringStorage`.
    pub fn in_storage(reader: MemoryReader, owner: u64) -> Option<Self> {
        let length = reader.memory.u64(owner.checked_add(24)?)? & LENGTH_MASK;
        Some(Self::Tail { owner, length, is_literal: false })
    }

    pub fn value(&self, reader: MemoryReader) -> Value {
        let (bytes, length) = match *self {
            Self::Small(bytes) => (Cow::from(bytes), bytes.len() as u64),
            Self::Tail { owner, length, .. } => {
                let wanted = length.min(4 * Value::MAX_TEXT as u64) as usize;
                (reader.memory.bytes(owner + ARRAY_HEADER, wanted), length)
            }
            Self::Object { word, .. } => return Value::Object(word),
        };
        if bytes.is_empty() && length != 0 {
            return Value::Missing;
        }
        let whole = String::from_utf8_lossy(&bytes);
        let text: String = whole.chars().take(Value::MAX_TEXT).collect();
        Value::String { is_cut: text.len() < whole.len() || (bytes.len() as u64) < length, text }
    }
}

/// The size of a `__StringStorage`, up to the end of the room for its text.
pub(super) fn string_storage_size(reader: MemoryReader, address: u64) -> Option<u64> {
    let size = ARRAY_HEADER + (reader.memory.u64(address.checked_add(16)?)? & LENGTH_MASK);
    is_in_dump(reader, address, size).then_some(size)
}

fn is_in_dump(reader: MemoryReader, address: u64, size: u64) -> bool {
    address.checked_add(size - 1).is_some_and(|last| !reader.memory.rest(last).is_empty())
}

/// The storage of a collection. Slots that are not in use hold stale values.
pub(super) struct Storage<'a> {
    pub count: u64,
    /// The elements or keys, and then the values of a dictionary. Empty if a size is unknown.
    pub columns: Vec<Column<'a>>,
    /// Up to the end of the last column.
    pub size: u64,
    /// For a set or a dictionary, a bit for each bucket that is in use.
    bitmap: Option<Cow<'a, [u8]>>,
    slots: u64,
}

pub(super) struct Column<'a> {
    pub shape: &'a Shape,
    start: u64,
    stride: u64,
    slots: u64,
}

impl Column<'_> {
    pub fn address(&self, slot: u64) -> u64 {
        self.start + slot * self.stride
    }

    pub fn length(&self) -> usize {
        saturating_usize(self.slots * self.stride)
    }

    /// The slot that `address` lies in, if it is not before the column.
    fn slot(&self, address: u64) -> Option<u64> {
        Some(address.checked_sub(self.start)? / self.stride)
    }
}

impl<'a> Storage<'a> {
    pub fn array(reader: MemoryReader<'a>, address: u64, element: &'a Shape) -> Option<Self> {
        let count = reader.memory.u64(address.checked_add(16)?)?;
        let capacity = reader.memory.u64(address + 24)? >> 1;
        let mut storage =
            Self { count, columns: Vec::new(), size: ARRAY_HEADER, bitmap: None, slots: count };
        if element.stride().is_some() {
            let start = address + ARRAY_HEADER.next_multiple_of(element.alignment);
            // An array that the compiler made ahead of time may record no capacity.
            storage.add_column(reader, address, element, start, capacity.max(count))?;
        }
        (count <= capacity || capacity == 0).then_some(storage)
    }

    /// A set has one of `shapes`, and a dictionary two.
    pub fn hashed(reader: MemoryReader<'a>, address: u64, shapes: &[&'a Shape]) -> Option<Self> {
        let count = reader.memory.u64(address.checked_add(16)?)?;
        let [scale] = reader.memory.array(address + 32).filter(|&[scale]| scale <= MAX_SCALE)?;
        let (slots, header) = (1_u64 << scale, 48 + 8 * shapes.len() as u64);
        let bitmap_size = 8 * slots.div_ceil(64);
        let size = header + bitmap_size;
        (count < slots && is_in_dump(reader, address, size)).then_some(())?;
        let bitmap = Some(reader.memory.bytes(address + header, bitmap_size as usize));
        let mut storage = Self { count, columns: Vec::new(), size, bitmap, slots };
        // The storage that empty collections share has no columns.
        let shapes = shapes.iter().take_while(|shape| scale > 0 && shape.stride().is_some());
        for (shape, pointer) in shapes.zip([48, 56]) {
            let start = (address + storage.size).next_multiple_of(shape.alignment);
            (reader.follow(address + pointer)? == start).then_some(())?;
            storage.add_column(reader, address, shape, start, slots)?;
        }
        Some(storage)
    }

    fn add_column(
        &mut self,
        reader: MemoryReader,
        address: u64,
        shape: &'a Shape,
        start: u64,
        slots: u64,
    ) -> Option<()> {
        let stride = shape.stride()?;
        self.size = slots.checked_mul(stride)?.checked_add(start - address)?;
        self.columns.push(Column { shape, start, stride, slots });
        is_in_dump(reader, address, self.size).then_some(())
    }

    /// The slots that hold an element.
    pub fn used(&self) -> impl Iterator<Item = u64> {
        let slots = self
            .bitmap
            .as_ref()
            .map_or(self.slots, |bitmap| self.slots.min(8 * bitmap.len() as u64));
        let is_used = |slot: &u64| {
            self.bitmap
                .as_ref()
                .is_none_or(|bitmap| bitmap[(slot / 8) as usize] >> (slot % 8) & 1 != 0)
        };
        (0..slots).filter(is_used).take(saturating_usize(self.count))
    }

    /// The column and the slot that `address` lies in.
    pub fn locate(&self, address: u64) -> Option<(usize, u64)> {
        let mut columns = self.columns.iter().enumerate().rev();
        columns
            .find_map(|(index, column)| Some((index, column.slot(address)?)))
            .filter(|&(_, slot)| slot < self.slots)
    }
}
