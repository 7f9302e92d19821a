//! The process's regions of virtual memory, and the names of the places in them.

use std::ops::Range;

use plist::Dictionary;

use super::container::{Inflater, number};
use super::stream::{RangeMap, Stream};
use crate::graph::{Area, Location};
use crate::memory::{Cause, Symbol, search, u32_at, u64_at};

const RECORD: usize = 128;

/// One region.
#[derive(Clone, Debug)]
pub struct Region {
    /// Its addresses.
    pub range: Range<u64>,
    /// As `vmmap` calls it, such as `MALLOC_TINY` or `__DATA`.
    pub kind: String,
    /// The path of its file, or another detail such as `thread 2`. It may be empty.
    pub detail: String,
    /// The bytes that the process has written, and that are in memory.
    pub dirty: u64,
    /// The bytes that it has written, and that are compressed or on disk.
    pub swapped: u64,
    pub(super) malloc_blocks: u32,
}

#[derive(Debug)]
pub struct Regions {
    /// In address order, without the submaps that only hold others.
    pub all: Vec<Region>,
    symbols: RangeMap,
    sections: RangeMap,
}

impl Regions {
    pub fn read(inflater: &Inflater, process: &Dictionary) -> Result<Self, Cause> {
        let table = inflater.table(process, "regionData")?;
        let version = number(process, "VMUVMRegionCurrentVersion");
        let ((records, []), Some(2)) = (table.as_chunks::<RECORD>(), version) else {
            return Err(Cause::damaged("its regions are not in the form that is known"));
        };
        let is_submap = |record: &&[u8; RECORD]| record[68] & 1 != 0;
        let mut all: Vec<Region> =
            Stream::read(inflater, process, "regionDataSerializerCompressed", |strings, _| {
                records.iter().filter(|it| !is_submap(it)).map(|it| region(it, strings)).collect()
            })?;
        all.sort_by_key(|region| region.range.start);
        Ok(Self {
            all,
            symbols: RangeMap::read(inflater, process, "regionSymbolNameRanges")?,
            sections: RangeMap::read(inflater, process, "binarySectionNameRanges")?,
        })
    }

    pub fn at(&self, address: u64) -> Option<&Region> {
        Some(&self.all[search(&self.all, address, |region| region.range.clone()).ok()?])
    }

    pub fn area(&self, address: u64) -> Area {
        self.at(address).map_or(Area::Absent, |region| match &*region.kind {
            "MALLOC metadata" => Area::Malloc,
            kind if kind.starts_with("MALLOC") => Area::Heap,
            kind if kind.starts_with("__") && !region.detail.is_empty() => Area::Image {
                image: region.detail.rsplit('/').next().unwrap_or_default().into(),
                section: self.sections.at(address).map_or(kind, |(name, _)| name).replace(' ', ","),
            },
            kind => region.thread().map_or_else(|| Area::Region(kind.into()), Area::Stack),
        })
    }

    pub fn locate(&self, address: u64) -> Location {
        let symbol =
            self.symbols.at(address).map(|(name, offset)| Symbol { name: name.into(), offset });
        Location { area: self.area(address), symbol }
    }
}

impl Region {
    /// The index of the thread whose stack it is.
    fn thread(&self) -> Option<usize> {
        self.detail.strip_prefix("thread ").filter(|_| self.kind == "Stack")?.parse().ok()
    }
}

fn region(record: &[u8], strings: &Stream) -> Option<Region> {
    let address = u64_at(record, 0)?;
    Some(Region {
        range: address..address.saturating_add(u64_at(record, 8)?),
        kind: strings.string_at(u32_at(record, 28)?)?,
        detail: strings.string_at(u32_at(record, 32)?)?,
        malloc_blocks: u32_at(record, 60)?,
        swapped: u64_at(record, 88)?,
        dirty: u64_at(record, 96)?,
    })
}
