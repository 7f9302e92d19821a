//! How xzone's records differ between releases.

use std::ops::Range;

use crate::malloc::record::{Checked, Record};

/// What the records of segments, slices and size classes are like.
pub struct Format {
    /// The size of a class's record.
    pub class_size: u64,
    /// Where that has its own index.
    pub class_index: u64,
    /// Where a segment's record has the address of its body.
    pub segment_body: u64,
    /// Whether a slice with a free list repeats its class's size and capacity.
    pub slice_has_sizes: bool,
    /// Whether small blocks may have free lists. That kind of slice renumbered those after it.
    pub has_small_free_lists: bool,
    pub early_arena_size: u64,
}

const LIBMALLOC_657: Format = Format {
    class_size: 0x58,
    class_index: 0x48,
    segment_body: 0x30,
    slice_has_sizes: false,
    has_small_free_lists: false,
    early_arena_size: 8 << 20,
};
const LIBMALLOC_715: Format = Format { segment_body: 0x28, slice_has_sizes: true, ..LIBMALLOC_657 };
const LIBMALLOC_792: Format = Format {
    class_size: 0x60,
    class_index: 0x50,
    has_small_free_lists: true,
    early_arena_size: 4 << 20,
    ..LIBMALLOC_715
};

impl Format {
    /// The format in which the main zone's first size classes know their own indexes.
    pub fn of(main: Record) -> Checked<&'static Self> {
        // The zone grew when threads got caches.
        let is_short = main.u64(0xd8) <= main.address + 0x1d8;
        let older = if is_short { &LIBMALLOC_657 } else { &LIBMALLOC_715 };
        let fits = |format: &&Self| {
            (1..4).all(|index| format.class(main, index).u8(format.class_index) == index)
        };
        [&LIBMALLOC_792, older]
            .into_iter()
            .find(fits)
            .ok_or("its size classes have another layout".into())
    }

    pub fn class<'a>(&self, zone: Record<'a>, index: u8) -> Record<'a> {
        zone.follow(0xd8).at(u64::from(index) * self.class_size)
    }
}

/// The memory of a zone: its fields, then its size classes and its tables.
pub fn extent(zone: Record) -> Range<u64> {
    zone.address..zone.address.saturating_add(zone.u64(0xc8))
}

/// The offsets of the fields that move from release to release. They end at the size classes.
pub fn moving_fields(zone: Record) -> impl Iterator<Item = u64> {
    (0xf8..zone.u64(0xd8) - zone.address).step_by(8)
}

/// What the main zone points to. Releases put other fields before these, but keep their order.
pub struct MainZone<'a> {
    pub zone: Record<'a>,
    pub early_arena: Record<'a>,
    pub pools: Record<'a>,
    pub segment_table: Record<'a>,
    pub far_count: u64,
    pub far_table: Record<'a>,
    /// The first thread cache, or 0.
    pub thread_caches: u64,
    pub reclaim: Record<'a>,
}

impl<'a> MainZone<'a> {
    pub fn new(zone: Record<'a>) -> Checked<Self> {
        // Its own fields start with its total size again, and have a run of pointers to its tables.
        let mut fields = moving_fields(zone);
        fields.find(|&at| zone.u64(at) == zone.u64(0xc8)).ok_or("its totals differ")?;
        let is_table = |at: u64| extent(zone).contains(&zone.u64(at));
        let tables = fields.find(|&first| (0..8).all(|index| is_table(first + 8 * index)));
        let (tables, end) = tables.zip(fields.last()).ok_or("it has another layout")?;
        let has_thread_caches = zone.u8(0xd4) != 0;
        Ok(Self {
            zone,
            early_arena: zone.follow(tables - 0x10),
            pools: zone.follow(tables + 0x30),
            segment_table: zone.follow(tables + 0x38),
            far_count: zone.u64(tables + 0x40),
            far_table: zone.follow(tables + 0x48),
            thread_caches: if has_thread_caches { zone.u64(end - 8) } else { 0 },
            reclaim: zone.follow(end),
        })
    }
}
