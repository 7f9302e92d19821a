//! `NSData` and its kin.

use super::count::CfInfo;
use super::field::{Instance, Location, Role};
use crate::runtime::{MemoryReader, Ownership, RawEdges, Value, Via};

/// The bytes of a data object. A program may keep pointers in them, so they are never ruled out.
#[derive(Clone, Copy)]
pub(super) struct Data {
    location: Location,
    length: u64,
    owns_buffer: bool,
}

impl Data {
    pub fn empty(object: Instance) -> Self {
        Self { location: object.inside(0), length: 0, owns_buffer: false }
    }

    pub fn read(object: Instance, owns_buffer: bool) -> Option<Self> {
        Self::at(object, object.locate(Role::Items)?, owns_buffer)
    }

    pub fn of_cf_data(object: Instance) -> Option<Self> {
        const IS_MUTABLE: u8 = 1;
        const IS_INLINE: u8 = 4;
        let flags = CfInfo::of(object)?.flags();
        if flags & IS_INLINE == 0 {
            return Self::read(object, flags & IS_MUTABLE != 0);
        }
        let after_pointer = object.field(Role::Items)?.offset() + 8;
        Self::at(object, object.inside(after_pointer.next_multiple_of(16)), false)
    }

    /// Only when it is in one piece.
    pub fn of_dispatch_data(object: Instance) -> Option<Self> {
        const RECORD_COUNT: u64 = 56;
        (object.word(RECORD_COUNT)? == 0).then(|| Self::read(object, false))?
    }

    fn at(object: Instance, location: Location, owns_buffer: bool) -> Option<Self> {
        let length = object.get(Role::Count)?;
        // The bytes may be a mapped file, which a dump often lacks, so they need not be there.
        let fits = location.address.checked_add(length)? <= object.reader.pointer_mask;
        let is_sound = length == 0 || (fits && location.address != 0);
        is_sound.then_some(Self { location, length, owns_buffer })
    }

    /// `None` unless the range lies inside.
    pub fn part(self, start: u64, length: u64) -> Option<Self> {
        (start.checked_add(length)? <= self.length).then(|| {
            let location = Location { address: self.location.address + start, pointer: None };
            Self { location, length, owns_buffer: false }
        })
    }

    pub fn value(self, reader: MemoryReader) -> Value {
        let shown = self.length.min(Value::MAX_BYTES as u64) as usize;
        let first = reader.memory.bytes(self.location.address, shown).into_owned();
        Value::Bytes { length: self.length, first }
    }

    pub fn references(self, out: &mut RawEdges) {
        if let Some(slot) = self.location.pointer.filter(|_| self.owns_buffer) {
            out.object(slot, self.location.address, Ownership::Storage, Via::Offset);
            out.understood.push(slot..slot + 8);
        }
    }
}
