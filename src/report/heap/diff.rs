//! Which classes grew.

use std::borrow::Cow;
use std::io::{self, Write};

use objc_isa::heap::Change;
use serde::Serialize;

use super::census::label;
use crate::report::output::table::Table;
use crate::report::{Count, Output};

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
}

fn growth([before, after]: [u64; 2]) -> String {
    format!("{}{}", if after < before { "-" } else { "+" }, Count(after.abs_diff(before), ""))
}

pub fn changes(out: &mut Output, paths: [&str; 2], changes: &[Change]) -> io::Result<()> {
    if out.json {
        return changes.iter().try_for_each(
            |&Change {
                 class, counts: [before, after], bytes: [bytes_before, bytes_after], ..
             }| {
                let (name, display_name) =
                    (class.class.name.as_deref(), class.class.display_name());
                out.record(&ChangeRecord {
                    name,
                    display_name,
                    image: class.image.map(|image| image.name()),
                    before,
                    after,
                    bytes_before,
                    bytes_after,
                })
            },
        );
    }
    let subject = paths.join(" -> ");
    if changes.is_empty() {
        return out.title(subject, "no class grew or shrank");
    }
    let total = |part: fn(&Change) -> [u64; 2]| {
        [0, 1].map(|side| changes.iter().map(|change| part(change)[side]).sum())
    };
    out.title(
        subject,
        format_args!(
            "{} objects, {} bytes",
            growth(total(|change| change.counts)),
            growth(total(|change| change.bytes))
        ),
    )?;
    let mut table = Table::new([">change", ">bytes", ">before", ">after", "class"])
        .styled(4, out.palette.class);
    for change in changes {
        let [before, after] = change.counts.map(|count| Count(count, "").to_string());
        let bytes = change.class.bytes().map_or("?".into(), |_| growth(change.bytes));
        table.row([
            &growth(change.counts),
            &bytes,
            &before,
            &after,
            &label(&change.class, change.is_ambiguous),
        ]);
    }
    writeln!(out)?;
    table.write(out)
}
