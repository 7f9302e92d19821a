//! Who points at an object.

use std::io::{self, Write};

use foldhash::HashMap;
use objc_isa::heap::{Holder, Reference, State, Target};
use objc_isa::memory::Place;
use serde::Serialize;

use super::target::{self, instance_of};
use crate::report::output::dot;
use crate::report::output::text::walk_tree;
use crate::report::{Count, Hex, Output, Safe};

#[derive(Serialize)]
#[serde(tag = "type", rename = "reference")]
struct ReferenceRecord<'a> {
    source: Option<Hex>,
    target: Hex,
    ivar: Option<&'a str>,
    kind: &'static str,
    class: Option<&'a str>,
    offset: Option<u32>,
    description: String,
}

fn kind(holder: &Holder) -> &'static str {
    match holder {
        Holder::Object { object, .. } if object.state == State::Dead => "freed",
        Holder::Object { ownership, .. } => ownership.name(),
        Holder::Memory(_, Place::Image { .. } | Place::SharedCache) => "global",
        Holder::Memory(_, Place::Stack(_)) => "stack",
        Holder::Memory(..) => "memory",
        Holder::Register(..) => "register",
    }
}

fn source(holder: &Holder) -> Option<Hex> {
    match holder {
        Holder::Object { object, .. } => Some(Hex(object.address)),
        Holder::Memory(address, _) => Some(Hex(*address)),
        Holder::Register(..) => None,
    }
}

/// What holds the word, and the word's name within that.
fn describe(holder: &Holder) -> (String, String) {
    match holder {
        Holder::Object { object, ivar: Some(ivar), .. } => {
            (instance_of(object.class), format!(".{ivar}"))
        }
        Holder::Object { object, offset, .. } if object.class.instance_size.is_none() => {
            (instance_of(object.class), format!("+{offset}, if it is that large"))
        }
        Holder::Object { object, offset, .. } => (instance_of(object.class), format!("+{offset}")),
        Holder::Memory(_, Place::Heap) => ("heap memory in no known ivar".into(), String::new()),
        Holder::Memory(_, place) => (target::place(*place), String::new()),
        Holder::Register(thread, name) => (format!("{name} of thread {thread}"), String::new()),
    }
}

pub fn references(
    out: &mut Output,
    address: u64,
    target: &Target,
    references: &[Reference],
) -> io::Result<()> {
    if out.json {
        return references.iter().try_for_each(|Reference { target, holder }| {
            let (class, ivar, offset) = match holder {
                Holder::Object { object, ivar, offset, .. } => {
                    (object.class.name.as_deref(), ivar.as_deref(), Some(*offset))
                }
                _ => Default::default(),
            };
            let (owner, member) = describe(holder);
            out.record(&ReferenceRecord {
                source: source(holder),
                target: Hex(*target),
                ivar,
                kind: kind(holder),
                class,
                offset,
                description: owner + &member,
            })
        });
    }
    let mut holders: HashMap<_, _> = references
        .chunk_by(|a, b| a.target == b.target)
        .map(|run| (run[0].target, Some(run)))
        .collect();
    let direct = holders.remove(&address).flatten().unwrap_or_default();
    holders.insert(address, None);
    let palette = out.palette;
    walk_tree(None, |node: Option<&Reference>, branches| {
        let Some(reference @ Reference { holder, .. }) = node else {
            out.title(
                Hex(address),
                format_args!(
                    "{}, {}",
                    target::target(target),
                    Count(direct.len() as u64, "reference")
                ),
            )?;
            return Ok(direct.iter().map(Some));
        };
        // Each object's holders are listed where it first appears.
        let listed = reference.owner().and_then(|owner| Some(holders.get_mut(&owner)?.take()));
        let again = if matches!(listed, Some(None)) { " (see above)" } else { "" };
        let (kind, (owner, member)) = (kind(holder), describe(holder));
        let style = if kind == "strong" { palette.bold } else { palette.dim };
        let at = source(holder).map(|address| format!("  {address}")).unwrap_or_default();
        writeln!(
            out,
            "{branches}{style}{kind:10}{style:#}  {}{}{at}{again}",
            Safe(&owner),
            Safe(&member)
        )?;
        Ok(listed.flatten().unwrap_or_default().iter().map(Some))
    })
}

pub fn picture(
    out: &mut Output,
    address: u64,
    target: &Target,
    references: &[Reference],
) -> io::Result<()> {
    dot::graph(out, |out| {
        let id = Hex(address).to_string();
        dot::node(out, &id, &[&target::target(target), &id], ", penwidth=2")?;
        let mut drawn = foldhash::HashSet::from_iter([id]);
        for Reference { target, holder } in references {
            let (kind, (owner, member)) = (kind(holder), describe(holder));
            let address = source(holder).map(|address| address.to_string());
            let id = address.clone().unwrap_or_else(|| owner.clone());
            if drawn.insert(id.clone()) {
                let shape =
                    if matches!(holder, Holder::Object { .. }) { "" } else { ", shape=plaintext" };
                dot::node(out, &id, &[&owner, &address.unwrap_or_default()], shape)?;
            }
            dot::edge(
                out,
                &id,
                &Hex(*target).to_string(),
                format!("{} {kind}", member.trim_start_matches('.')).trim(),
                kind == "strong",
            )?;
        }
        Ok(())
    })
}
