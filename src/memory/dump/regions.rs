//! Raw memory: one file at a given address, or a folder as fridump writes it.

use std::fs;
use std::path::Path;

use object::macho;

use super::contents::Contents;
use crate::memory::file_kind::FileKind;
use crate::memory::{Bytes, Cause, Header, Region};

pub fn is_folder(path: &Path) -> bool {
    fs::read_dir(path).is_ok_and(|entries| entries.flatten().any(|entry| address(&entry).is_some()))
}

pub fn folder(path: &Path) -> Result<Contents, Cause> {
    let (mut regions, mut warning) = (Vec::new(), None);
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        let Some(address) = address(&entry) else { continue };
        match Bytes::map(&entry.path()) {
            Ok(bytes) => regions.push(Region::new(address, bytes)),
            Err(cause) => {
                warning = Some(Cause::Damaged(format!("{}: {cause}", entry.file_name().display())))
            }
        }
    }
    if regions.is_empty() {
        return Err(Cause::Unsupported(
            "the folder has no files named like fridump's 0x1000_dump.data".into(),
        ));
    }
    Ok(Contents { warning, ..raw(regions) })
}

pub fn raw(regions: Vec<Region>) -> Contents {
    Contents { read_only: regions.clone(), regions, ..Contents::default() }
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

/// fridump names a whole range in hex, and the pieces of a large one in decimal.
fn address(entry: &fs::DirEntry) -> Option<u64> {
    let name = entry.file_name();
    let number = name.to_str()?.strip_suffix("_dump.data")?;
    number
        .strip_prefix("0x")
        .map_or_else(|| number.parse(), |digits| u64::from_str_radix(digits, 16))
        .ok()
}
