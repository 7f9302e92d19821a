//! What to call a block, a reference, a root and a path.

use std::borrow::Cow;

use crate::heap::{Heap, Hop, Label, Occupant, Root};
use crate::memory::{Place, Symbol};

use super::target::{instance_of, place};
use crate::report::value;

pub const DOUBT: &str = "? marks a pointer that no layout shows to be a strong reference.";

pub fn occupant(occupant: Occupant<'_>) -> Cow<'_, str> {
    match occupant {
        Occupant::Object(class) | Occupant::Remains(class) => instance_of(class),
        Occupant::Block(..) => "block".into(),
        Occupant::Part(name) => name.into(),
        Occupant::Bytes(size) => format!("malloc({size})").into(),
        _ => "free memory".into(),
    }
}

/// The function whose code a block runs.
pub fn code(heap: &Heap, occupant: Occupant) -> Option<String> {
    let Occupant::Block(_, code) = occupant else { return None };
    heap.symbol_at(code?)
}

/// The function whose code the Swift closure that leads on from `hop` runs.
pub fn closure(heap: &Heap, hop: &Hop) -> Option<String> {
    heap.symbol_at(hop.closure?)
}

/// What follows the holder's name, such as `._name` or `[2]`.
pub fn label(heap: &Heap, label: &Label) -> String {
    match label {
        Label::Member(name) => format!(".{name}"),
        Label::Offset(offset) => format!("+{offset}"),
        Label::Index(index) => format!("[{index}]"),
        Label::Subscript(text) => text.to_string(),
        Label::Key => "[key]".into(),
        Label::ValueFor(key) => format!("[{}]", value::short(key)),
        Label::Association(key) => match heap.symbol_at(*key) {
            Some(symbol) => format!(".associated({symbol})"),
            None => ".associated".into(),
        },
        _ => "[…]".into(),
    }
}

/// The name of an ivar, a property or a capture.
pub fn member<'a>(label: &'a Label) -> Option<&'a str> {
    if let Label::Member(name) = label { Some(name) } else { None }
}

/// A global's symbol and image, or the place of any other word.
pub fn word_at(heap: &Heap, address: u64) -> String {
    match (heap.dump().place(address), heap.symbol_before(address)) {
        (Place::Image { image, .. }, Some(Symbol { name, offset: 0 })) => {
            format!("{name} in {}", image.name())
        }
        (other, Some(Symbol { name, offset })) => {
            format!("{}, {offset} bytes after {name}", place(other))
        }
        (Place::Heap, _) if heap.malloc().owns(address) => "malloc's own records".into(),
        (Place::Heap, _) => "memory in no known block".into(),
        (other, _) => place(other),
    }
}

pub fn root(heap: &Heap, root: Root) -> String {
    match root {
        Root::Global(address) => format!("global {}", word_at(heap, address)),
        Root::Register { thread, name } => format!("register {name} of thread {thread}"),
        Root::Stack { address, .. } | Root::Memory(address) => word_at(heap, address),
        Root::Pool => "an autorelease pool".into(),
        Root::ZoneName(zone) => format!("the name of the malloc zone at {zone:#x}"),
        Root::Zone(name) => format!("the {name} zone, whose blocks all count as held"),
        _ => "the runtime's table of associated objects".into(),
    }
}

/// One object of a path, with the collections that follow it folded in: `Folder._children[2]`.
pub struct Stage<'a> {
    /// The object's own hop, and then those of the collections.
    pub hops: &'a [Hop<'a>],
    pub text: String,
    /// Whether all of its references are known to own. If not, the text ends in `?`.
    pub is_sure: bool,
}

pub fn stages<'a>(heap: &Heap, hops: &'a [Hop<'a>]) -> Vec<Stage<'a>> {
    let runs = hops.chunk_by(|_, next| next.is_storage && next.label.is_some());
    let stage = |hops: &'a [Hop<'a>]| {
        let mut text = occupant(hops[0].occupant).into_owned();
        for (index, hop) in hops.iter().enumerate() {
            // A capture has no name, and nor has the one value in a box.
            let is_nameless = !matches!(hop.occupant, Occupant::Object(_) | Occupant::Bytes(_));
            match &hop.label {
                Some(Label::Member(_) | Label::Offset(_)) if is_nameless => {}
                Some(Label::Offset(_)) if index > 0 => {}
                // How one collection holds another inside it, as an ordered set does its array.
                Some(Label::Member(_)) if index > 0 && index + 1 < hops.len() => {}
                Some(it) => text += &label(heap, it),
                None => {}
            }
        }
        let is_sure = hops.iter().all(|hop| hop.label.is_none() || hop.ownership.is_known_to_own());
        Stage { hops, text: if is_sure { text } else { text + "?" }, is_sure }
    };
    runs.map(stage).collect()
}

/// Such as `Keeper._enclosure -> Enclosure._keeper -> Keeper`, for the first hops of `length`.
pub fn closed_loop(heap: &Heap, hops: &[Hop], length: usize) -> String {
    let stages = stages(heap, hops).into_iter().map(|stage| stage.text);
    let cut = (length > hops.len()).then(|| format!("({} more)", length - hops.len()));
    let first = hops.first().map(|hop| occupant(hop.occupant).into_owned());
    Vec::from_iter(stages.chain(cut).chain(first)).join(" -> ")
}
