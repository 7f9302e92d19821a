//! Retain cycles, grouped by shape.

use std::collections::BTreeMap;
use std::io::{self, Write};

use objc_isa::heap::{Cycle, Cycles, Hop};
use serde::Serialize;

use crate::report::output::dot;
use crate::report::output::text::paragraph;
use crate::report::{Count, Hex, Output, Safe};

#[derive(Serialize)]
#[serde(tag = "type", rename = "cycle")]
struct CycleRecord {
    objects: Vec<Hex>,
    path: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "not_followed")]
struct NotFollowed {
    objects: u64,
    opaque: u64,
}

/// Such as `Keeper._enclosure -> Enclosure._keeper -> Keeper`.
fn shape(cycle: &Cycle) -> String {
    let hops = cycle
        .path
        .iter()
        .map(|Hop { class, ivar, .. }| format!("{}.{ivar} -> ", class.display_name()));
    let cut = (cycle.length > cycle.path.len())
        .then(|| format!("({} more) -> ", cycle.length - cycle.path.len()));
    hops.chain(cut)
        .chain(cycle.path.first().map(|first| first.class.display_name().into()))
        .collect()
}

/// The commonest shape first.
fn groups<'a>(cycles: &'a Cycles) -> Vec<(String, Vec<&'a Cycle<'a>>)> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    cycles.cycles.iter().for_each(|cycle| groups.entry(shape(cycle)).or_default().push(cycle));
    let mut groups = Vec::from_iter(groups);
    groups.sort_by_key(|(_, cycles)| std::cmp::Reverse(cycles.len()));
    groups
}

pub fn cycles(out: &mut Output, path: &str, cycles: &Cycles) -> io::Result<()> {
    if out.json {
        for cycle in &cycles.cycles {
            out.record(&CycleRecord {
                objects: cycle.objects.iter().copied().map(Hex).collect(),
                path: shape(cycle),
            })?;
        }
        return out.record(&NotFollowed { objects: cycles.census.live(), opaque: cycles.opaque });
    }
    let found = Count(cycles.cycles.len() as u64, "retain cycle");
    out.title(
        path,
        format_args!("{found} found among {}", Count(cycles.census.live(), "live object")),
    )?;
    let (style, dim) = (out.palette.class, out.palette.dim);
    for (shape, group) in groups(cycles) {
        let example = group
            .iter()
            .max_by_key(|cycle| (cycle.objects.len(), std::cmp::Reverse(cycle.objects[0])))
            .expect("a group has a cycle");
        let start = example.path.first().map_or(example.objects[0], |hop| hop.object);
        let tangle = (example.objects.len() > example.length)
            .then(|| format!(", one loop among {}", Count(example.objects.len() as u64, "object")));
        writeln!(
            out,
            "\n{:>6} × {style}{}{style:#}",
            Count(group.len() as u64, "").to_string(),
            Safe(&shape)
        )?;
        writeln!(out, "{dim}{:9}such as {start:#x}{}{dim:#}", "", tangle.unwrap_or_default())?;
    }
    writeln!(out)?;
    let opaque = Count(cycles.opaque, "object");
    paragraph(
        out,
        0,
        &format!(
            "Only strong ivars of ARC classes and blocks' strong captures were followed; collections, associated objects, \
         Swift properties, __block variables and non-ARC classes were not. A leak may run through those: {opaque} \
         had memory that no layout describes."
        ),
    )
}

/// One cycle of each shape.
pub fn picture(out: &mut Output, cycles: &Cycles) -> io::Result<()> {
    dot::graph(out, |out| {
        for (index, (_, group)) in groups(cycles).iter().enumerate() {
            let Cycle { path, length, .. } = group[0];
            writeln!(
                out,
                "  subgraph cluster_{index} {{\n  label=\"{}\"; fontname=Helvetica; color=gray",
                Count(group.len() as u64, "cycle")
            )?;
            for (at, hop) in path.iter().enumerate() {
                let (id, next) = (
                    Hex(hop.object).to_string(),
                    Hex(path[(at + 1) % path.len()].object).to_string(),
                );
                let is_cut = at + 1 == path.len() && *length > path.len();
                let label = if is_cut {
                    format!("{} and {} more", hop.ivar, length - path.len())
                } else {
                    hop.ivar.clone()
                };
                dot::node(out, &id, &[&hop.class.display_name(), &id], "")?;
                dot::edge(out, &id, &next, &label, !is_cut)?;
            }
            writeln!(out, "  }}")?;
        }
        Ok(())
    })
}
