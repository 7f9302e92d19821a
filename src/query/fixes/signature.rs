//! How a fix is named.
//!
//! Users commit signatures, so their spelling is a stored format: `docs/leaks.md` lists the forms,
//! and a change to one needs a migration. None has an address, an index, a key, a count or a size.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::Mistake;
use super::culprit::{Evidence, back_from, closure_of, owner_of};
use crate::graph::{Frame, Hop, Label, Occupant, stages};

/// `path` is the leak's loop, or its one block.
pub fn of(mistake: &Mistake, path: &[Hop], allocated_in: &[Frame]) -> String {
    let allocator = allocating_call(allocated_in).and_then(|frame| frame.function.as_ref());
    let origin = allocator.map(|function| format!(" from {function}")).unwrap_or_default();
    let signature = match mistake {
        &Mistake::Cycle { culprit, evidence: Evidence::Capture } => {
            format!(
                "cycle at {} captured in {}",
                thing(&path[(culprit + 1) % path.len()]),
                closure(path, culprit)
            )
        }
        // The system's classes and ivars change between releases.
        &Mistake::Cycle { culprit, evidence: Evidence::Holder } => {
            format!("cycle at {}", reference(owner_of(path, culprit)))
        }
        Mistake::Cycle { culprit, .. } => format!("cycle at {}", reference(&path[*culprit])),
        Mistake::CycleThrough(candidates) => {
            let names = match candidates[..] {
                [] => BTreeSet::from_iter(stages(path).map(|stage| thing(&stage[0]).into_owned())),
                _ => candidates.iter().map(|&at| reference(&path[at])).collect(),
            };
            format!("cycle through {}", Vec::from_iter(names).join(", "))
        }
        Mistake::OverRetained(_) => match &path[0].function {
            Some(function) => format!("over-retained block {function}"),
            None => format!("over-retained {}{origin}", thing(&path[0])),
        },
        Mistake::Unreferenced => format!("unreferenced {}{origin}", memory(&path[0])),
    };
    one_line(&signature)
}

/// The innermost call that the programmer wrote, and not the compiler.
pub fn allocating_call(frames: &[Frame]) -> Option<&Frame> {
    frames.iter().find(|frame| frame.source.is_some()).or(frames.first())
}

/// What a hop is, as the program's source calls it.
pub fn thing<'h>(hop: &Hop<'h>) -> Cow<'h, str> {
    match hop.occupant {
        Occupant::Object(class) | Occupant::Remains(class) => {
            class.source_name().unwrap_or("unnamed object".into())
        }
        Occupant::Block(..) => "block".into(),
        Occupant::Part(name) | Occupant::Region(name) => name.into(),
        Occupant::Bytes(_) | Occupant::Free => "allocation".into(),
    }
}

/// The same for memory that is no live object. A class's address in it may be left from earlier use.
pub fn memory<'h>(hop: &Hop<'h>) -> Cow<'h, str> {
    if let Occupant::Remains(_) = hop.occupant { "allocation".into() } else { thing(hop) }
}

/// Such as `Section._outline`.
pub fn reference(hop: &Hop) -> String {
    let holder = thing(hop);
    match &hop.label {
        // Where in a struct the word lies is no part of the name.
        Some(Label::Member(name)) => format!("{holder}.{}", name.split('+').next().unwrap_or(name)),
        Some(Label::Association(Some(key))) => format!("{holder}.associated({key})"),
        Some(Label::Association(None)) => format!("{holder}.associated"),
        _ => holder.into(),
    }
}

/// The closure whose capture is the hop at `at`: its function, or else what holds it.
pub fn closure(path: &[Hop], at: usize) -> String {
    closure_of(path, at).and_then(|hop| hop.function.clone()).unwrap_or_else(|| {
        let holder = back_from(path, at).find(|hop| !hop.is_closure && !hop.is_inner());
        format!("the closure in {}", holder.map_or("a closure".into(), reference))
    })
}

/// With single spaces, and with whatever is invisible spelled out.
pub fn one_line(text: &str) -> String {
    let words = text.split_whitespace().map(|word| {
        let spell = |c: char| {
            if c.is_ascii_graphic() { c.to_string() } else { c.escape_debug().to_string() }
        };
        word.chars().map(spell).collect::<String>()
    });
    Vec::from_iter(words).join(" ")
}
