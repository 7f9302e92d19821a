//! xzone, as libmalloc-792.41.1 has it.
//!
//! The main zone has the segments, and every other zone takes its chunks from them. So they are
//! read, and accepted or rejected, together.

mod chunk;
mod early;
mod segment;

use foldhash::{HashMap, HashSet};

use super::contents::Contents;
use super::record::{Checked, Record, check, read_each};
use chunk::ThreadCaches;
use segment::{LargeSlice, Segment};

/// Far above the size of any zone, slab of records or reclaim ring.
const MAX_RECORD_SIZE: u64 = 16 << 20;
const POOL_SIZE: u64 = 0x40;
/// Only the classes up to this size keep a list of their chunks.
const MAX_TINY_SIZE: u64 = 4096;

#[derive(Clone, Copy)]
pub struct Zone<'a> {
    zone: Record<'a>,
    /// The address of the main zone, which may be this one.
    pub main: u64,
}

impl<'a> Zone<'a> {
    /// The zone that starts this page, if there is one.
    pub fn recognise(zone: Record<'a>) -> Option<Self> {
        // Its size classes come straight after it, and the main zone is the longer.
        let (main, length) = match zone.u64(0xf0) {
            0 => (zone.address, 0x240),
            main => (main, 0x180),
        };
        (zone.u64(0xd8) == zone.address + length).then_some(Self { zone, main })
    }

    pub fn is_main_of(&self, other: &Self) -> bool {
        self.main == self.zone.address && self.main == other.main
    }

    /// Reads this main zone, and those of `all` that depend on it.
    pub fn read(&self, all: impl Iterator<Item = Self>) -> Checked<Contents> {
        let main = self.zone;
        check(main.u64(0xc8) == main.u64(0x180), "its totals differ")?;
        let (mut contents, mut zones) = (Contents::default(), HashMap::default());
        for Self { zone, .. } in all.filter(|zone| self.is_main_of(zone)) {
            add_record(&mut contents, zone, zone.u64(0xc8))?;
            check(zones.insert(zone.u16(0xd0), zone).is_none(), "two zones have one number")?;
        }
        add_pools_and_ring(&mut contents, main)?;
        if main.u64(0x1a0) != 0 {
            contents.append(early::read(main.follow(0x1a0))?.of_zone(main.address));
        }

        let (segments, caches) = (segment::find_all(main)?, ThreadCaches::read(main)?);
        let mut large = Vec::new();
        for (part, slices) in read_each(&segments, |segment| segment.read(&zones, &caches))? {
            contents.append(part);
            large.extend(slices);
        }
        check_large_lists(&zones, large)?;
        check_classes(&zones, &segments)?;
        Ok(contents)
    }
}

fn add_record(contents: &mut Contents, record: Record, size: u64) -> Checked {
    check(record.address != 0 && size <= MAX_RECORD_SIZE, "one of its records cannot exist")?;
    contents.add_record(record.address, size);
    Ok(())
}

/// The slabs that records come from, and the ring that offers free memory to the kernel. Both
/// point at blocks without keeping them alive.
fn add_pools_and_ring(contents: &mut Contents, main: Record) -> Checked {
    for index in 0..u64::from(main.u8(0x19e)) {
        let pool = main.follow(0x1e0).at(index * POOL_SIZE);
        for slab in main.reader.list(pool.u64(0x18), 0)? {
            add_record(contents, slab.follow(0x8), pool.u32(0x8).into())?;
        }
    }
    let reclaim = main.follow(0x238);
    if reclaim.address != 0 && reclaim.u64(0) != 0 {
        // Whole pages, with a short header before the 16-byte entries.
        let size = (u64::from(reclaim.u32(0x8)) * 16 + 1).next_multiple_of(16 << 10);
        add_record(contents, reclaim.follow(0), size)?;
    }
    Ok(())
}

/// The zones' lists of large blocks must have just those that the segments have.
fn check_large_lists(zones: &HashMap<u16, Record>, mut found: Vec<LargeSlice>) -> Checked {
    const FAULT: &str = "its list of large blocks does not match its segments";
    let mut listed = Vec::new();
    for (&zone_number, zone) in zones {
        let slices = zone.reader.list(zone.u64(0x160), 0x10).map_err(|_| FAULT)?;
        listed.extend(slices.iter().map(|slice| LargeSlice { zone_number, record: slice.address }));
    }
    listed.sort_unstable();
    found.sort_unstable();
    check(listed == found, FAULT)
}

/// A chunk that a size class knows must be in a segment that the tables gave.
fn check_classes(zones: &HashMap<u16, Record>, segments: &[Segment]) -> Checked {
    let records: HashSet<_> = segments.iter().map(|segment| segment.record.address).collect();
    let classes = zones.values().flat_map(|&zone| chunk::classes(zone));
    let all_found = classes.filter(|class| class.u64(0x30) <= MAX_TINY_SIZE).all(|class| {
        let slice = class.u64(0x10) & ((1 << 47) - 1);
        slice == 0 || records.contains(&(slice - slice % segment::RECORD_SIZE))
    });
    check(all_found, "a size class has a chunk in no segment")
}
