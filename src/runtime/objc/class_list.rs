//! An image's list of its classes, on disk or loaded.

use crate::memory::Header;
use crate::runtime::MemoryReader;

/// Where the entries of `__objc_classlist` point.
pub(in crate::runtime) fn class_list<'a>(
    reader: MemoryReader<'a>,
    header: &'a Header,
    slide: u64,
) -> impl Iterator<Item = u64> {
    let size = reader.memory.pointer_size() as usize;
    header.sections_named("__objc_classlist").flat_map(move |section| {
        let entries = section
            .range
            .clone()
            .step_by(size)
            .map_while(move |slot| reader.pointer(slot.wrapping_add(slide)));
        entries.map(|entry| entry.address().unwrap_or(0))
    })
}
