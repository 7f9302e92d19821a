//! Which classes grew.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::PathBuf;

use crate::malloc::Status;
use crate::query::{AnyHeap, Change};
use serde::Serialize;

use super::census::label;
use super::rows;
use crate::report::output::table::Table;
use crate::report::output::text::{paragraph, shell_word};
use crate::report::{Count, Output, Safe};

#[derive(Serialize)]
#[serde(tag = "type", rename = "change")]
struct ChangeRecord<'a> {
    name: Option<&'a str>,
    display_name: Cow<'a, str>,
    image: Option<String>,
    before: u64,
    after: u64,
    bytes_before: u64,
    bytes_after: u64,
    allocated_before: Option<u64>,
    allocated_after: Option<u64>,
}

impl<'a> From<&Change<'a>> for ChangeRecord<'a> {
    fn from(&Change { class, counts, bytes, sizes, is_allocated, .. }: &Change<'a>) -> Self {
        let allocated = sizes.filter(|_| is_allocated);
        Self {
            name: class.class.any_name(),
            display_name: class.class.display_name(),
            image: class.image.map(|image| image.name()),
            before: counts[0],
            after: counts[1],
            bytes_before: bytes[0],
            bytes_after: bytes[1],
            allocated_before: allocated.map(|[before, _]| before),
            allocated_after: allocated.map(|[_, after]| after),
        }
    }
}

fn signed(growth: i128) -> String {
    format!("{}{}", if growth < 0 { "-" } else { "+" }, Count(growth.unsigned_abs() as u64, ""))
}

/// `is_whole` says that no class was filtered out.
pub fn changes(
    out: &mut Output,
    heaps: &[AnyHeap; 2],
    changes: &[Change],
    top: usize,
    is_whole: bool,
) -> io::Result<()> {
    let shown = &changes[..top.min(changes.len())];
    if out.json {
        return shown.iter().try_for_each(|change| out.record(&ChangeRecord::from(change)));
    }
    let subject = heaps.each_ref().map(|heap| heap.path()).join(" -> ");
    let bytes: i128 = changes.iter().map(Change::growth_in_bytes).sum();
    match changes {
        [] => out.title(subject, "no class grew or shrank")?,
        _ => {
            let objects = signed(changes.iter().map(Change::growth).sum());
            out.title(subject, format_args!("{} bytes, {objects} objects", signed(bytes)))?
        }
    }
    let [before, after] = heaps.each_ref().map(AnyHeap::allocations);
    let other_bytes = i128::from(after.bytes) - i128::from(before.bytes) - bytes;
    if is_whole && [before.status, after.status] == [Status::Read; 2] && other_bytes != 0 {
        writeln!(out, "and {} bytes in blocks that are no objects", signed(other_bytes))?;
    } else if changes.iter().any(|change| !change.is_allocated) {
        paragraph(out, 0, "Where malloc was not read, bytes are instance sizes.")?;
    }
    if changes.is_empty() {
        return Ok(());
    }

    let mut table = Table::new([">bytes", ">objects", ">before", ">after", "class"])
        .styled(4, out.palette.class);
    for change in shown {
        let [before, after] = change.counts.map(|count| Count(count, ""));
        let bytes = change.sizes.map_or("?".into(), |_| signed(change.growth_in_bytes()));
        table.row([
            &bytes,
            &signed(change.growth()),
            &before,
            &after,
            &label(&change.class, change.is_ambiguous),
        ]);
    }
    writeln!(out)?;
    table.write(out)?;
    if let Some(line) = rows::left_out(changes.len(), top, "more class") {
        writeln!(out, "{line}")?;
    }
    Ok(())
}

/// Ends with the command that says what holds the class that grew most.
pub fn next_step(
    out: &mut Output,
    later: &AnyHeap,
    binaries: &[PathBuf],
    changes: &[Change],
) -> io::Result<()> {
    let grown = changes.iter().find(|change| change.growth() > 0);
    let Some(class) = grown.and_then(|change| change.later).filter(|_| !out.json) else {
        return Ok(());
    };
    // `why` takes a leading digit for an address, and a name that is spelled out matches nothing.
    let can_be_typed =
        |name: &Cow<str>| Safe::is_inert(name) && !name.starts_with(char::is_numeric);
    let name = class.known_name().filter(can_be_typed);
    let name = name.unwrap_or_else(|| format!("{:#x}", class.address).into());
    let options = binaries.iter().map(|path| shell_word(&path.to_string_lossy()));
    let options = String::from_iter(options.map(|path| format!("--binaries {path} ")));
    let command = format!("isa why {options}{} {}", shell_word(later.path()), shell_word(&name));
    writeln!(out, "\nTo see what holds them: {}", Safe(&command))
}
