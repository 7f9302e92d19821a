//! Raw memory: one file at a given address, or a folder as fridump writes it.

use object::macho;

use super::ParsedDump;
use crate::memory::file_kind::FileKind;
use crate::memory::{Cause, Header, Region};

pub fn fridump(mut regions: Vec<Region>, base: Option<u64>) -> Result<ParsedDump, Cause> {
    // The order of a folder's files must not decide that of the images.
    regions.sort_by_key(|region| region.address);
    if regions.is_empty() {
        let why = "the folder has no files named like fridump's 0x1000_dump.data";
        return Err(Cause::Unsupported(why.into()));
    }
    if base.is_some() { Err(Cause::NeedlessBase) } else { Ok(raw(regions)) }
}

pub fn raw(regions: Vec<Region>) -> ParsedDump {
    ParsedDump { read_only: regions.clone(), regions, ..ParsedDump::default() }
}

/// Raw memory may start with a loaded image's header, but it does not end where that file would.
pub fn is_whole_binary(bytes: &[u8]) -> bool {
    let ends_as_file = |header: Header| {
        let end =
            header.segments.last().map(|last| last.file_offset.saturating_add(last.file_size));
        header.file_type == macho::MH_OBJECT || end == Some(bytes.len() as u64)
    };
    match FileKind::of(bytes) {
        Ok(FileKind::Image) => Header::parse(bytes).is_ok_and(ends_as_file),
        Ok(FileKind::Fat32 | FileKind::Fat64 | FileKind::Archive | FileKind::Zip) => true,
        Ok(FileKind::Core | FileKind::Cache) | Err(_) => false,
    }
}
