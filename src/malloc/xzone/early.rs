//! The early arena, which serves the first few requests of each size.

use crate::malloc::record::{Checked, Record, check};
use crate::malloc::span::Span;
use crate::malloc::zone_memory::ZoneMemory;

const SIZES: [u64; 2] = [4 << 20, 8 << 20];
const QUANTUM: u64 = 16;
const FREE_LISTS: u64 = 11;
/// For each 64 quanta, a word of block starts and a word of which are in use.
const MAP_OFFSET: u64 = 0xe0;

/// Only its free lists can show that its size is not the `usual` one of its release.
pub fn read(arena: Record, usual: u64) -> Checked<ZoneMemory> {
    let others = || SIZES.into_iter().filter(|&size| size != usual);
    let result = read_as(arena, usual)
        .or_else(|fault| others().find_map(|size| read_as(arena, size).ok()).ok_or(fault));
    let map_size = arena.u64(0x8).min(SIZES[1] / QUANTUM) / 4;
    arena.blame_if_absent(MAP_OFFSET + map_size, result)
}

fn read_as(arena: Record, size: u64) -> Checked<ZoneMemory> {
    // The map has two bits for each quantum, and comes first.
    let heap_offset = size / QUANTUM / 4;
    let mut contents = ZoneMemory::default();
    contents.add_mapping(arena.address, size)?;
    let end = arena.u64(0x8);
    let is_arena = arena.u64(0xd8) == 1 << 63 && end <= (size - heap_offset) / QUANTUM;
    check(is_arena, "its early arena has another layout")?;

    let bitmaps = |quantum: u64| {
        let pair = arena.at(MAP_OFFSET + quantum / 64 * 16);
        (pair.u64(0), pair.u64(0x8))
    };
    let heap = arena.address + heap_offset;
    let span = Span::from_bitmaps(heap, QUANTUM, end as u32, (0..end).step_by(64).map(bitmaps));
    let totals = (arena.u64(0x18), u64::from(arena.u32(0x4)) * QUANTUM);
    let totals_agree = (span.count.into(), span.bytes()) == totals;
    check(totals_agree, "its early arena's map does not match its totals")?;

    for head in (0..FREE_LISTS).map(|list| 0x20 + list * 16) {
        let first = (arena.u64(head) & 0xff_ffff) * QUANTUM;
        let starts_free_run = |quantum: u64| {
            let (starts, in_use) = bitmaps(quantum);
            quantum < end && (starts & !in_use) >> (quantum % 64) & 1 != 0
        };
        let quantum = first.checked_sub(heap_offset).map(|offset| offset / QUANTUM);
        let is_list = first == head || quantum.is_some_and(starts_free_run);
        check(is_list, "its early arena's map does not match its free lists")?;
    }

    contents.add_unused(span.range().end..arena.address + size);
    contents.add_span(arena.reader, span)?;
    Ok(contents)
}
