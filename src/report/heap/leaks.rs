//! What leaked, grouped by shape.

use std::io::{self, Write};

use crate::heap::{Heap, Hop, Label, Leak, LeakGroup, LeakedBlock, Leaks, Occupant, Proof};
use anstyle::Style;
use serde::Serialize;

use super::{malloc, names, rows, runtime};
use crate::report::output::text::paragraph;
use crate::report::{Count, Hex, Output, Safe};

#[derive(Serialize)]
#[serde(tag = "type", rename = "leak")]
struct LeakRecord<'a> {
    addresses: Vec<Hex>,
    cycle: bool,
    certainty: &'static str,
    blocks: u64,
    bytes: u64,
    class: Option<&'a str>,
    path: String,
    break_at: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "leaked")]
struct LeakedRecord<'a> {
    address: Hex,
    size: u64,
    class: Option<&'a str>,
    certainty: &'static str,
}

fn shape(heap: &Heap, leak: &Leak) -> String {
    match (&leak.path[..], leak.is_cycle) {
        ([only], false) => names::occupant(only.occupant).into(),
        (path, _) => names::closed_loop(heap, path, leak.length),
    }
}

/// The reference to make weak or to clear, in words that lead to its line of code.
fn break_at(heap: &Heap, leak: &Leak) -> Option<String> {
    let at = leak.culprit?;
    let (hop, next) = (&leak.path[at], &leak.path[(at + 1) % leak.path.len()]);
    let held = names::occupant(next.occupant);
    // A `__block` variable is declared where the block before it is.
    let code = leak.path[..=at]
        .iter()
        .rev()
        .take(2)
        .find_map(|hop| names::code(heap, hop.occupant).or_else(|| names::closure(heap, hop)));
    let place = code.map(|code| format!(" in {code}")).unwrap_or_default();
    Some(match hop {
        Hop { occupant: Occupant::Block(..), .. } => {
            format!("the {held} captured by the block{place}")
        }
        Hop { occupant: Occupant::Part(name), .. } => format!("the {held} in the {name}{place}"),
        Hop { label, .. } => {
            names::occupant(hop.occupant).into_owned()
                + &names::label(heap, label.as_ref().unwrap_or(&Label::Element))
        }
    })
}

pub fn leaks(out: &mut Output, heap: &Heap, leaks: &Leaks, top: usize) -> io::Result<()> {
    if out.json {
        malloc::malloc(out, heap.malloc())?;
        return leaks.iter().try_for_each(|leak| {
            out.record(&LeakRecord {
                addresses: leak.addresses.iter().copied().map(Hex).collect(),
                cycle: leak.is_cycle,
                certainty: leak.proof.certainty(),
                blocks: leak.blocks,
                bytes: leak.bytes,
                class: leak.path.first().and_then(|hop| hop.occupant.class()?.any_name()),
                path: shape(heap, &leak),
                break_at: break_at(heap, &leak),
            })
        });
    }
    heading(out, heap, leaks)?;
    let groups = leaks.groups();
    groups.iter().take(top).try_for_each(|it| group(out, heap, it))?;
    if let Some(line) = rows::left_out(groups.len(), top, "more shape") {
        writeln!(out, "\n{line}")?;
    }
    let mut hops = groups.iter().take(top).flat_map(|group| &group.example.path);
    if hops.any(|hop| hop.label.is_some() && !hop.ownership.is_known_to_own()) {
        writeln!(out, "\n{}", names::DOUBT)?;
    }
    if groups.iter().any(|group| group.example.proof == Proof::Unreached) {
        writeln!(out)?;
        paragraph(out, 0, &likely(heap))?;
    }
    Ok(())
}

/// What `likely` leaves open.
pub fn likely(heap: &Heap) -> String {
    let hidden = "No root reaches a likely leak, but no retain count proves it: its holder may be a \
                  pointer that is packed or left with the kernel";
    match runtime::full_core_advice(heap) {
        Some(advice) => format!("{hidden}, or lie on a page that this dump lacks. {advice}."),
        None => format!("{hidden}."),
    }
}

fn heading(out: &mut Output, heap: &Heap, leaks: &Leaks) -> io::Result<()> {
    let (blocks, bytes) = (Count(leaks.blocks, "block"), Count(leaks.bytes, "byte"));
    let answer = match (leaks.is_empty(), heap.malloc().shows_all_leaks()) {
        (true, true) => "no leaks".into(),
        (true, _) => "cannot tell; nothing leaked in the part of the heap that was read".into(),
        (false, _) => {
            format!("{bytes} leaked, in {blocks} under {}", Count(leaks.len() as u64, "root leak"))
        }
    };
    out.title(&heap.dump().path, answer)?;
    malloc::malloc(out, heap.malloc())
}

fn group(
    out: &mut Output,
    heap: &Heap,
    LeakGroup { example, count, blocks, bytes }: &LeakGroup,
) -> io::Result<()> {
    writeln!(out)?;
    rows::group(out, *count, &shape(heap, example))?;
    let start = example.path.first().map_or(example.addresses[0], |hop| hop.address);
    let (bytes, blocks) = (Count(*bytes, "byte"), Count(*blocks, "block"));
    let facts = format!("{bytes} in {blocks}, {}, such as {start:#x}", example.proof.certainty());
    rows::detail(out, out.palette.dim, &facts)?;
    break_at(heap, example)
        .iter()
        .try_for_each(|edge| rows::detail(out, Style::new(), &format!("break it at {edge}")))
}

/// Every leaked block, one line each.
pub fn blocks(out: &mut Output, heap: &Heap, leaks: &Leaks) -> io::Result<()> {
    if out.json {
        malloc::malloc(out, heap.malloc())?;
        return leaks.leaked().try_for_each(|LeakedBlock { block, class, proof }| {
            let class = class.and_then(|class| class.any_name());
            let (address, certainty) = (Hex(block.address), proof.certainty());
            out.record(&LeakedRecord { address, size: block.size, class, certainty })
        });
    }
    heading(out, heap, leaks)?;
    let (dim, style) = (out.palette.dim, out.palette.class);
    if !leaks.is_empty() {
        writeln!(out, "\n{dim}{:14}  {:>9}  certainty  class{dim:#}", "address", "size")?;
    }
    leaks.leaked().try_for_each(|LeakedBlock { block, class, proof }| {
        let name = class.map_or("-".into(), |class| class.display_name());
        writeln!(
            out,
            "{:14}  {:9}  {:9}  {style}{}{style:#}",
            Hex(block.address),
            block.size,
            proof.certainty(),
            Safe(&name)
        )
    })
}
