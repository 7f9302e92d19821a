//! What was read of the allocator.

use std::io;

use crate::malloc::Status;
use crate::query::Allocations;
use serde::Serialize;

use crate::report::output::text::paragraph;
use crate::report::{Count, Output};

#[derive(Serialize)]
#[serde(tag = "type", rename = "malloc")]
struct MallocRecord<'a> {
    status: &'static str,
    allocators: Vec<&'static str>,
    blocks: Option<u64>,
    bytes: Option<u64>,
    rejections: &'a [String],
}

pub(super) fn malloc(out: &mut Output, malloc: Allocations) -> io::Result<()> {
    let allocators = Vec::from_iter(malloc.allocators.iter().map(|allocator| allocator.name()));
    if out.json {
        let is_known = malloc.status != Status::Unknown;
        return out.record(&MallocRecord {
            status: malloc.status.name(),
            allocators,
            blocks: is_known.then_some(malloc.blocks),
            bytes: is_known.then_some(malloc.bytes),
            rejections: malloc.rejections,
        });
    }
    let (zones, blocks) = (
        if allocators.is_empty() { String::new() } else { allocators.join(" and ") + " zones, " },
        Count(malloc.blocks, "block"),
    );
    let read = format!("{zones}{blocks} in use, {}", Count(malloc.bytes, "byte"));
    let line = match malloc.status {
        Status::Read => format!("malloc: {read}"),
        Status::Partial => format!("malloc, in part: {read}. Not read: {}", reason(malloc)),
        Status::Unknown => format!("malloc not read: {}", reason(malloc)),
    };
    paragraph(out, 0, &line)
}

/// Why some of the heap was not read.
pub fn reason(malloc: Allocations) -> String {
    match malloc.rejections {
        [] => "no zone was found".into(),
        [only] => only.clone(),
        [first, others @ ..] => format!("{first}; and {}", Count(others.len() as u64, "other")),
    }
}
