//! A segment: 4 MiB of slices that the zones share, or one huge block.

use foldhash::HashMap;

use super::chunk::{Chunk, ThreadCaches};
use crate::malloc::contents::Contents;
use crate::malloc::record::{Checked, Record, check, u32s};
use crate::malloc::span::Span;

const SLICE: u64 = 16 << 10;
const SLICES: u64 = 256;
/// The size of a segment's record, and its alignment.
pub const RECORD_SIZE: u64 = 16 << 10;
const SLICE_RECORDS: u64 = 0x838;
const SLICE_RECORD_SIZE: u64 = 0x30;
/// A table has an entry for each 4 MiB of 64 GiB.
const TABLE_ENTRIES: u64 = 16384;
const MAX_FAR_TABLES: u64 = 4096;
/// A freed block whose first word may survive is over 4 KiB, and so aligned to this.
const FREE_QUANTUM: u64 = 1024;

const TINY_CHUNK: u8 = 2;
const SMALL_CHUNK: u8 = 5;
const SMALL_FREELIST_CHUNK: u8 = 6;
const LARGE_CHUNK: u8 = 7;
const HUGE_CHUNK: u8 = 8;
const GUARD: u8 = 9;

#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub record: Record<'a>,
    body: Record<'a>,
    slices: u64,
    is_huge: bool,
}

/// A slice record that describes a large or huge block.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct LargeSlice {
    pub zone_number: u16,
    pub record: u64,
}

/// The segments in the main zone's tables, in address order.
pub fn find_all(main: Record<'_>) -> Checked<Vec<Segment<'_>>> {
    let (reader, far_count) = (main.reader, main.u64(0x1f0));
    check(far_count <= MAX_FAR_TABLES, "it has too many segment tables")?;
    let far = main.follow(0x1f8).table(far_count * 4)?;
    let far = (0..).zip(u32s(&far)).skip(1).filter(|&(_, entry)| entry != 0);
    let far = far.map(|(index, entry)| (index, reader.at(u64::from(entry) << 16)));

    let mut segments: Vec<Segment> = Vec::new();
    for (index, table) in [(0, main.follow(0x1e8))].into_iter().chain(far) {
        let table = table.table(TABLE_ENTRIES * 4)?;
        let entries = (index * TABLE_ENTRIES..).zip(u32s(&table));
        for (number, entry) in entries.filter(|&(_, entry)| entry != 0) {
            let address = number * SLICES * SLICE;
            let record = reader.at(u64::from(entry & 0x7fff_ffff) * RECORD_SIZE);
            // A huge segment has an entry for each 4 MiB of it.
            if segments.last().is_some_and(|last| last.record.address == record.address) {
                continue;
            }
            check(record.u64(0x28) == address, "a segment is not where its table says")?;
            check(record.follow(0).u64(0x18) == main.address, "a segment is another zone's")?;
            let (slices, is_huge) = (record.u32(0xc).into(), record.u8(0x14) != 0);
            segments.push(Segment { record, body: reader.at(address), slices, is_huge });
        }
    }
    Ok(segments)
}

impl Segment<'_> {
    /// `zones` has each zone under its number.
    pub fn read(
        &self,
        zones: &HashMap<u16, Record>,
        caches: &ThreadCaches,
    ) -> Checked<(Contents, Vec<LargeSlice>)> {
        let (reader, is_huge) = (self.record.reader, self.is_huge);
        let described = if is_huge { 1 } else { self.slices };
        let has_records = described <= SLICES.min(self.record.u32(0x10).into())
            && self.record.is_present(SLICE_RECORDS + described * SLICE_RECORD_SIZE);
        check(has_records, "a segment lacks records for its slices")?;
        let (mut contents, mut large) = (Contents::default(), Vec::new());
        contents.add_mapping(self.body.address, self.slices * SLICE)?;
        contents.add_record(self.record.address, RECORD_SIZE);

        let (mut index, mut first_free) = (0, 0);
        while index < described {
            let slice = self.record.at(SLICE_RECORDS + index * SLICE_RECORD_SIZE);
            let (kind, zone_number) = (slice.u8(0x20) & 0xf, slice.u16(0x22));
            if zone_number == 0 || matches!(kind, 0 | 1 | 3 | 4 | GUARD) {
                index += 1;
                continue;
            }
            let zone =
                *zones.get(&zone_number).ok_or("a chunk belongs to no zone that was found")?;
            let count = if kind == TINY_CHUNK { 1 } else { slice.u32(0x28).into() };
            let fits =
                (1..=self.slices - index).contains(&count) && is_huge == (kind == HUGE_CHUNK);
            check(fits, "a chunk does not fit its segment")?;
            let (body, size) = (self.body.at(index * SLICE), count * SLICE);
            let chunk = || Chunk::new(zone, slice, body, size);
            let mut span = match (kind, count) {
                (TINY_CHUNK, _) => chunk()?.read_free_lists(16, caches)?,
                (SMALL_FREELIST_CHUNK, 8) => chunk()?.read_free_lists(1024, caches)?,
                (SMALL_CHUNK, 4) => chunk()?.read_bitmap()?,
                (LARGE_CHUNK | HUGE_CHUNK, _) => {
                    large.push(LargeSlice { zone_number, record: slice.address });
                    Span::single(body.address, size, true)
                }
                _ => return Err("a chunk is of an unknown kind"),
            };
            span.zone = zone.address;
            self.add_free(&mut contents, first_free, index)?;
            contents.add_span(reader, span)?;
            index += count;
            first_free = index;
        }
        self.add_free(&mut contents, first_free, self.slices)?;
        Ok((contents, large))
    }

    /// Adds the slices from `first` up to `end`, which are in no chunk.
    fn add_free(&self, contents: &mut Contents, first: u64, end: u64) -> Checked {
        let (address, size) = (self.body.address + first * SLICE, (end - first) * SLICE);
        let span = match self.is_huge {
            _ if size == 0 => return Ok(()),
            false => Span::from_runs(address, FREE_QUANTUM, (size / FREE_QUANTUM) as u32, []),
            true => Span::single(address, size, false),
        };
        contents.add_span(self.record.reader, span)
    }
}
