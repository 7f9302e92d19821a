//! A segment: 4 MiB of slices that the zones share, or one huge block.

use super::Shared;
use super::chunk::Chunk;
use super::format::Format;
use crate::malloc::record::{Checked, Record, check};
use crate::malloc::span::Span;
use crate::malloc::zone_memory::ZoneMemory;

const SLICE: u64 = 16 << 10;
const SLICES: u64 = 256;
pub const SEGMENT_SIZE: u64 = SLICES * SLICE;
/// The size of a segment's record, and its alignment.
pub const RECORD_SIZE: u64 = 16 << 10;
const SLICE_RECORDS: u64 = 0x838;
const SLICE_RECORD_SIZE: u64 = 0x30;
/// A freed block whose first word may survive is over 4 KiB, and so aligned to this.
const FREE_QUANTUM: u64 = 1024;

/// What a slice in use is the start of.
#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Tiny,
    Small,
    SmallWithFreeList,
    Large,
    Huge,
    Unknown,
}

impl Kind {
    /// `None` if the slice is free, a guard or inside a chunk.
    fn of(slice: Record, format: &Format) -> Option<Self> {
        let number = slice.u8(0x20) & 0xf;
        let is_shifted = number >= 6 && !format.has_small_free_lists;
        match number + u8::from(is_shifted) {
            _ if slice.u16(0x22) == 0 => None,
            0 | 1 | 3 | 4 | 9 => None,
            2 => Some(Self::Tiny),
            5 => Some(Self::Small),
            6 => Some(Self::SmallWithFreeList),
            7 => Some(Self::Large),
            8 => Some(Self::Huge),
            _ => Some(Self::Unknown),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub record: Record<'a>,
    pub body: Record<'a>,
    slices: u64,
    is_huge: bool,
}

/// A slice record that describes a large or huge block.
#[derive(PartialEq, Eq, Hash)]
pub struct LargeSlice {
    pub zone_number: u16,
    pub record: u64,
}

impl<'a> Segment<'a> {
    /// `None` if the dump lacks some of its record.
    pub fn new(record: Record<'a>, format: &Format) -> Option<Self> {
        let (slices, is_huge) = (record.u32(0xc).into(), record.u8(0x14) != 0);
        let segment = Self { record, body: record.follow(format.segment_body), slices, is_huge };
        let length = SLICE_RECORDS + segment.described().min(SLICES) * SLICE_RECORD_SIZE;
        record.is_present(length).then_some(segment)
    }

    /// How many of its slices have records.
    fn described(&self) -> u64 {
        if self.is_huge { 1 } else { self.slices }
    }

    fn slice(&self, index: u64) -> Record<'a> {
        self.record.at(SLICE_RECORDS + index * SLICE_RECORD_SIZE)
    }

    pub fn has_chunks(&self) -> bool {
        (0..self.described().min(SLICES)).any(|index| self.slice(index).u16(0x22) != 0)
    }

    pub(super) fn read(&self, shared: &Shared) -> Checked<(ZoneMemory, Vec<LargeSlice>)> {
        let has_records = self.described() <= SLICES.min(self.record.u32(0x10).into());
        check(has_records, "a segment lacks records for its slices")?;
        let (mut contents, mut large) = (ZoneMemory::default(), Vec::new());
        contents.add_mapping(self.body.address, self.slices * SLICE)?;
        contents.add_record(self.record.address, RECORD_SIZE);

        let (mut index, mut first_free) = (0, 0);
        while index < self.described() {
            let slice = self.slice(index);
            let Some(kind) = Kind::of(slice, shared.format) else {
                index += 1;
                continue;
            };
            let count = if kind == Kind::Tiny { 1 } else { slice.u32(0x28).into() };
            let fits =
                (1..=self.slices - index).contains(&count) && self.is_huge == (kind == Kind::Huge);
            check(fits, "a chunk does not fit its segment")?;
            let (body, size, zone_number) =
                (self.body.at(index * SLICE), count * SLICE, slice.u16(0x22));
            let span = shared.zone(zone_number).and_then(|zone| {
                let chunk = || Chunk::new(shared.format, zone, slice, body, size);
                let mut span = match (kind, count) {
                    (Kind::Tiny, _) => chunk()?.read_free_lists(16, &shared.caches)?,
                    (Kind::SmallWithFreeList, 8) => {
                        chunk()?.read_free_lists(1024, &shared.caches)?
                    }
                    (Kind::Small, 4) => chunk()?.read_bitmap()?,
                    (Kind::Large | Kind::Huge, _) => {
                        large.push(LargeSlice { zone_number, record: slice.address });
                        Span::single(body.address, size, true)
                    }
                    _ => return Err("a chunk is of an unknown kind".into()),
                };
                span.zone = zone.address;
                Ok(span)
            });
            self.add_free(&mut contents, first_free, index)?;
            contents.add_span_unless_lost(body, size, span)?;
            index += count;
            first_free = index;
        }
        self.add_free(&mut contents, first_free, self.slices)?;
        Ok((contents, large))
    }

    /// Adds the slices from `first` up to `end`, which are in no chunk.
    fn add_free(&self, contents: &mut ZoneMemory, first: u64, end: u64) -> Checked {
        let (address, size) = (self.body.address + first * SLICE, (end - first) * SLICE);
        let span = match self.is_huge {
            _ if size == 0 => return Ok(()),
            false => Span::from_runs(address, FREE_QUANTUM, (size / FREE_QUANTUM) as u32, []),
            true => Span::single(address, size, false),
        };
        contents.add_span(self.record.reader, span)
    }
}
