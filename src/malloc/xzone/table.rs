//! Finding the segments, through the tables that give the segment of each address.

use foldhash::HashSet;

use super::format::{Format, MainZone, extent};
use super::segment::{RECORD_SIZE, SEGMENT_SIZE, Segment};
use crate::malloc::record::{Checked, Record, check, u32s};
use crate::malloc::zone_memory::ZoneMemory;

/// A table has an entry for each 4 MiB of 64 GiB.
const TABLE_ENTRIES: u64 = 16384;
const MAX_FAR_TABLES: u64 = 4096;

#[derive(Default)]
pub struct Segments<'a> {
    pub present: Vec<Segment<'a>>,
    /// The addresses of the records that the dump lacks.
    pub lost: HashSet<u64>,
}

/// `places` are where a segment's record can be. They stand in for a lost page of a table.
pub fn segments<'a>(
    main: &MainZone<'a>,
    format: &Format,
    places: &[Record<'a>],
    contents: &mut ZoneMemory,
) -> Checked<Segments<'a>> {
    check(main.far_count <= MAX_FAR_TABLES, "it has too many segment tables")?;
    let is_ours = |record: Record| extent(main.zone).contains(&record.u64(0));
    let (mut segments, mut listed) = (Segments::default(), HashSet::default());
    for (first, table) in (0..main.far_count.max(1)).filter_map(|index| table(main, index)) {
        let table = table.table(TABLE_ENTRIES * 4)?;
        for (number, entry) in (first..).zip(u32s(&table)).filter(|&(_, entry)| entry != 0) {
            let record = main.zone.reader.at(u64::from(entry & 0x7fff_ffff) * RECORD_SIZE);
            // A huge segment has an entry for each 4 MiB of it.
            if !listed.insert(record.address) {
                continue;
            }
            let Some(segment) = Segment::new(record, format) else {
                segments.lost.insert(record.address);
                continue;
            };
            let is_in_place = segment.body.address == number * SEGMENT_SIZE;
            check(is_in_place, "a segment is not where its table says")?;
            check(is_ours(record), "a segment is another zone's")?;
            segments.present.push(segment);
        }
    }
    contents.lacks_pages |= !segments.lost.is_empty();

    let unlisted = places.iter().filter(|&&place| is_ours(place) && listed.insert(place.address));
    for segment in unlisted.filter_map(|&place| Segment::new(place, format)) {
        if lacks_entry(main, segment.body.address) {
            contents.lacks_pages = true;
            // The record of a segment that was given back may remain, but has no chunk.
            segments.present.extend(segment.has_chunks().then_some(segment));
        }
    }
    Ok(segments)
}

/// The table for the 64 GiB with this index, and the number of the segment that it starts with.
fn table<'a>(main: &MainZone<'a>, index: u64) -> Option<(u64, Record<'a>)> {
    let table = match index {
        0 => main.segment_table,
        _ => main.zone.reader.at(u64::from(main.far_table.u32(index * 4)) << 16),
    };
    (table.address != 0).then_some((index * TABLE_ENTRIES, table))
}

/// Whether the dump lacks the entry for `address`, or the way to it.
fn lacks_entry(main: &MainZone, address: u64) -> bool {
    let number = address / SEGMENT_SIZE;
    match table(main, number / TABLE_ENTRIES) {
        Some((first, table)) => !table.at((number - first) * 4).is_present(4),
        None => !main.far_table.at(number / TABLE_ENTRIES * 4).is_present(4),
    }
}
