//! What leaked, grouped by shape.

use std::fmt::{self, Display};
use std::io::{self, Write};

use crate::graph::{Hop, Label, Occupant, Proof};
use crate::query::{AnyHeap, Leak, LeakGroup, LeakedBlock, Leaks, Verdict};
use anstyle::Style;
use serde::{Serialize, Serializer};

use super::backtrace::{self, FrameRecord};
use super::{malloc, names, rows, warning};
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
    #[serde(skip_serializing_if = "Vec::is_empty")]
    allocated_in: Vec<FrameRecord<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "leaked")]
struct LeakedRecord<'a> {
    address: Hex,
    size: u64,
    class: Option<&'a str>,
    certainty: &'static str,
}

/// The `leak` record.
impl Serialize for Leak<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let record = LeakRecord {
            addresses: self.addresses.iter().copied().map(Hex).collect(),
            cycle: self.is_cycle,
            certainty: self.proof.certainty(),
            blocks: self.blocks,
            bytes: self.bytes,
            class: self.path.first().and_then(|hop| hop.occupant.class()?.any_name()),
            path: shape(self),
            break_at: break_at(self),
            allocated_in: backtrace::records(&self.allocated_in),
        };
        record.serialize(serializer)
    }
}

/// Its loop or its class, with no address.
impl Display for Leak<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        Safe(&shape(self)).fmt(f)
    }
}

fn shape(leak: &Leak) -> String {
    match (&leak.path[..], leak.is_cycle) {
        ([only], false) => names::occupant(only.occupant).into(),
        (path, _) => names::closed_loop(path, leak.length),
    }
}

/// The reference to make weak or to clear, in words that lead to its line of code.
fn break_at(leak: &Leak) -> Option<String> {
    let at = leak.culprit?;
    let (hop, next) = (&leak.path[at], &leak.path[(at + 1) % leak.path.len()]);
    let held = names::occupant(next.occupant);
    // A `__block` variable is declared where the block before it is.
    let code = leak.path[..=at].iter().rev().take(2).find_map(|hop| hop.function.as_ref());
    let place = code.map(|code| format!(" in {code}")).unwrap_or_default();
    Some(match hop {
        Hop { occupant: Occupant::Block(..), .. } => {
            format!("the {held} captured by the block{place}")
        }
        Hop { occupant: Occupant::Part(name), .. } => format!("the {held} in the {name}{place}"),
        Hop { label, .. } => {
            names::occupant(hop.occupant).into_owned()
                + &names::label(label.as_ref().unwrap_or(&Label::Element))
        }
    })
}

/// The root leaks, in the `top` largest groups of one shape.
pub fn leaks(out: &mut Output, heap: &AnyHeap, leaks: &Leaks, top: usize) -> io::Result<()> {
    if out.json {
        malloc::malloc(out, heap.allocations())?;
        return leaks.iter().try_for_each(|leak| out.record(&leak));
    }
    heading(out, heap, leaks)?;
    let groups = leaks.groups();
    groups.iter().take(top).try_for_each(|it| group(out, it))?;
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
pub(super) fn likely(heap: &AnyHeap) -> String {
    let hidden = "No root reaches a likely leak, but no retain count proves it: its holder may be a \
                  pointer that is packed or left with the kernel";
    match heap.as_dump().map(|heap| heap.gaps().full_core_would_help) {
        Some(true) => {
            format!("{hidden}, or lie on a page that this dump lacks. {}.", warning::FULL_CORE)
        }
        Some(false) => format!("{hidden}."),
        None => {
            "Apple's scanner recorded no path from a root to a likely leak. A memory graph has no \
                 retain counts to prove it."
                .into()
        }
    }
}

fn heading(out: &mut Output, heap: &AnyHeap, leaks: &Leaks) -> io::Result<()> {
    let (blocks, bytes) = (Count(leaks.blocks, "block"), Count(leaks.bytes, "byte"));
    let answer = match leaks.verdict() {
        Verdict::Clean => "no leaks".into(),
        Verdict::CannotTell => {
            "cannot tell; nothing leaked in the part of the heap that was read".into()
        }
        Verdict::Leaked => {
            format!("{bytes} leaked, in {blocks} under {}", Count(leaks.len() as u64, "root leak"))
        }
    };
    out.title(heap.path(), answer)?;
    malloc::malloc(out, heap.allocations())
}

fn group(
    out: &mut Output,
    LeakGroup { example, count, blocks, bytes }: &LeakGroup,
) -> io::Result<()> {
    writeln!(out)?;
    rows::group(out, *count, &shape(example))?;
    let start = example.path.first().map_or(example.addresses[0], |hop| hop.address);
    let (bytes, blocks) = (Count(*bytes, "byte"), Count(*blocks, "block"));
    let facts = format!("{bytes} in {blocks}, {}, such as {start:#x}", example.proof.certainty());
    rows::detail(out, out.palette.dim, &facts)?;
    let edge = break_at(example).map(|edge| format!("break it at {edge}"));
    let calls = backtrace::text(&example.allocated_in).map(|calls| format!("allocated in {calls}"));
    edge.into_iter().chain(calls).try_for_each(|line| rows::detail(out, Style::new(), &line))
}

/// Every leaked block, one line each.
pub fn blocks(out: &mut Output, heap: &AnyHeap, leaks: &Leaks) -> io::Result<()> {
    if out.json {
        malloc::malloc(out, heap.allocations())?;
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
