//! A dump's objects by class.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::io::{self, Write};

use foldhash::{HashMap, HashMapExt};
use objc_isa::heap::{Census, ClassCount, Heap};
use serde::Serialize;

use super::runtime;
use crate::report::output::table::Table;
use crate::report::output::text::paragraph;
use crate::report::{Count, Hex, Output};

#[derive(Serialize)]
#[serde(tag = "type", rename = "class_count")]
struct CountRecord<'a> {
    name: Option<&'a str>,
    display_name: Option<Cow<'a, str>>,
    address: Hex,
    image: Option<String>,
    count: u64,
    bytes: Option<u64>,
    dead: u64,
    uncertain: u64,
}

/// A class's name, with its image if the name alone does not identify it.
pub fn label<'h>(count: &ClassCount<'h>, is_ambiguous: bool) -> Cow<'h, str> {
    let name = count.class.display_name();
    match count.image {
        Some(image) if is_ambiguous || count.class.known_name().is_none() => {
            format!("{name} in {}", image.name()).into()
        }
        None if is_ambiguous => format!("{name} at {:#x}", count.class.address).into(),
        _ => name,
    }
}

/// `measure` is what the bars show.
pub fn census(
    out: &mut Output,
    heap: &Heap,
    census: &Census,
    top: usize,
    measure: fn(&ClassCount) -> u64,
) -> io::Result<()> {
    let shown = &census.classes[..top.min(census.classes.len())];
    if out.json {
        runtime::runtime(out, heap)?;
        return shown.iter().try_for_each(|count| {
            out.record(&CountRecord {
                name: count.class.name.as_deref(),
                display_name: count.class.known_name(),
                address: Hex(count.class.address),
                image: count.image.map(|image| image.name()),
                count: count.live,
                bytes: count.bytes(),
                dead: count.dead,
                uncertain: count.uncertain,
            })
        });
    }
    let total = |part: fn(&ClassCount) -> u64| census.classes.iter().map(part).sum::<u64>();
    let (live, classes) = (
        Count(census.live(), "live object"),
        Count(total(|count| (count.live > 0).into()), "class"),
    );
    out.section()?;
    out.title(&heap.dump().path, format_args!("{live} of {classes}"))?;
    runtime::runtime(out, heap)?;
    if shown.is_empty() {
        return Ok(());
    }

    let mut uses = HashMap::<_, u32>::with_capacity(census.classes.len());
    census.classes.iter().for_each(|count| *uses.entry(&count.class.name).or_default() += 1);
    let largest = shown.iter().map(measure).max().unwrap_or(0);
    let mut table = Table::new([">live", ">bytes", "", "class"])
        .styled(2, out.palette.count)
        .styled(3, out.palette.class);
    for count in shown {
        let others = fmt::from_fn(|f| {
            let mut others = [(count.dead, "dead"), (count.uncertain, "uncertain")]
                .into_iter()
                .filter(|(number, _)| *number > 0);
            others.try_for_each(|(number, state)| write!(f, "  +{} {state}", Count(number, "")))
        });
        table.row([
            &Count(count.live, ""),
            count
                .bytes()
                .map(|bytes| Count(bytes, ""))
                .as_ref()
                .map_or(&"?", |bytes| bytes as &dyn Display),
            &bar(measure(count), largest),
            &format_args!(
                "{}{others}",
                label(count, count.class.name.is_some() && uses[&count.class.name] > 1)
            ),
        ]);
    }
    writeln!(out)?;
    table.write(out)?;
    if shown.len() < census.classes.len() {
        writeln!(
            out,
            "and {}; --top 0 lists all",
            Count((census.classes.len() - shown.len()) as u64, "more class")
        )?;
    }

    let is_known = census.classes.iter().all(|count| count.live == 0 || count.bytes().is_some());
    let bytes = format!(
        "{}{}",
        if is_known { "" } else { "At least " },
        Count(total(|count| count.bytes().unwrap_or(0)), "byte")
    );
    let (dead, uncertain) =
        (Count(total(|count| count.dead), ""), Count(total(|count| count.uncertain), ""));
    writeln!(
        out,
        "\n{bytes} by instance size; the allocations are larger.\nNot counted: {dead} dead, {uncertain} uncertain."
    )?;
    if heap.dump().threads.is_empty() {
        paragraph(
            out,
            0,
            "This dump shows no stacks, so a copy of an isa on one may be counted too.",
        )?;
    }
    Ok(())
}

fn bar(value: u64, largest: u64) -> impl Display {
    const WIDTH: f64 = 16.0;
    let eighths = (value as f64 / largest.max(1) as f64 * WIDTH * 8.0).ceil() as usize;
    fmt::from_fn(move |f| {
        (0..eighths / 8).try_for_each(|_| f.write_str("█"))?;
        f.write_str(["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8])
    })
}
