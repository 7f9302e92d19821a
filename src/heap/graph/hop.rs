//! A block and one of its references, named as a person would name them.

use std::borrow::Cow;
use std::hash::BuildHasher;

use foldhash::quality::FixedState;

use super::build::{Graph, link_of};
use super::edges::Walker;
use super::nodes::Node;
use crate::heap::index::Cell;
use crate::runtime::{Class, Edge, Holder, Ownership, Value, Via};

/// What a block of the heap is.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Occupant<'h> {
    /// A live object.
    Object(&'h Class),
    /// A live block, with the address of its code.
    Block(&'h Class, Option<u64>),
    /// An object that is dead, or that may be none.
    Remains(&'h Class),
    /// Something with a layout and no class, such as a `closure context`.
    Part(&'static str),
    /// A malloc block of this size, with no layout.
    Bytes(u64),
    /// Free memory.
    Free,
}

impl<'h> Occupant<'h> {
    /// Its class, if it is or was an object.
    pub fn class(self) -> Option<&'h Class> {
        match self {
            Self::Object(class) | Self::Block(class, _) | Self::Remains(class) => Some(class),
            _ => None,
        }
    }
}

/// The name of a reference within its holder.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Label<'h> {
    /// An ivar, a property or a capture.
    Member(Cow<'h, str>),
    /// A word with no name, at this offset.
    Offset(u64),
    /// An array's element.
    Index(u64),
    /// An element of Swift's storage, such as `["key"]`.
    Subscript(Box<str>),
    /// A set's element.
    Element,
    /// A dictionary's key.
    Key,
    /// A dictionary's value, with its key.
    ValueFor(Box<Value>),
    /// An associated object, with the address that is its key.
    Association(u64),
}

/// One block on a path.
#[derive(Clone, Debug)]
pub struct Hop<'h> {
    /// Where it starts.
    pub address: u64,
    /// What it is.
    pub occupant: Occupant<'h>,
    /// Whether people think of it as the inside of what holds it, as they do a collection.
    pub is_storage: bool,
    /// The reference that leads on. The last hop of a path from a root has none.
    pub label: Option<Label<'h>>,
    /// What that reference means for its target.
    pub ownership: Ownership,
    /// If that reference is a Swift closure, the address of its code.
    pub closure: Option<u64>,
}

/// A hop before it is named, which costs more.
#[derive(Clone, Copy)]
pub struct Step<'h> {
    pub cell: Cell,
    pub holder: Option<Holder<'h>>,
    pub edge: Option<Edge>,
}

impl Step<'_> {
    pub fn is_storage(&self) -> bool {
        self.holder.is_some_and(Holder::is_storage)
    }

    /// Whether it leads on as a collection does, or may: to one of any number of objects.
    pub fn holds_elements(&self) -> bool {
        self.is_storage()
            || self.edge.is_some_and(|edge| edge.via != Via::Offset || !edge.ownership.retains())
    }

    pub fn is_closure(&self) -> bool {
        self.holder.is_some_and(Holder::is_closure)
    }
}

impl<'h> Walker<'h> {
    pub fn occupant(&self, cell: &Cell, holder: Option<Holder>) -> Occupant<'h> {
        let heap = self.index.heap;
        let class = cell.object.map(|hit| &heap.classes.get(hit.class).class);
        match (class, holder) {
            (Some(class), Some(holder @ Holder::Block)) => {
                Occupant::Block(class, heap.process.code(holder, cell.block.address))
            }
            (Some(class), _) if cell.live_object().is_some() => Occupant::Object(class),
            (Some(class), None) => Occupant::Remains(class),
            _ if cell.is_free => Occupant::Free,
            _ => holder
                .and_then(Holder::name)
                .map_or(Occupant::Bytes(cell.block.size), Occupant::Part),
        }
    }

    pub fn label(&mut self, cell: &Cell, holder: Option<Holder<'h>>, edge: &Edge) -> Label<'h> {
        let (process, address) = (&self.index.heap.process, cell.block.address);
        match edge.via {
            Via::Index(index) => Label::Index(index),
            Via::Member => Label::Element,
            Via::Key => Label::Key,
            Via::ValueFor(key) => Label::ValueFor(
                self.index.target_of_object(key).contents().unwrap_or(Value::Object(key)).into(),
            ),
            Via::Association(key) => Label::Association(key),
            Via::Offset if edge.slot == address && cell.object.is_some() => {
                Label::Member("isa".into())
            }
            Via::Offset => {
                match holder.and_then(|holder| process.slot_name(holder, address, edge.slot)) {
                    Some(name) if name.starts_with('[') => Label::Subscript(name.into()),
                    Some(name) => Label::Member(name),
                    None => Label::Offset(edge.slot.wrapping_sub(address)),
                }
            }
        }
    }

    pub fn hop(&mut self, step @ Step { cell, holder, edge }: &Step<'h>) -> Hop<'h> {
        Hop {
            address: cell.block.address,
            occupant: self.occupant(cell, *holder),
            is_storage: step.is_storage(),
            label: edge.map(|edge| self.label(cell, *holder, &edge)),
            ownership: edge.map_or(Ownership::Unknown, |edge| edge.ownership),
            closure: edge.and_then(|edge| self.index.heap.process.closure_code(&edge)),
        }
    }

    /// A number that is equal for steps through the same member of the same kind of holder.
    pub fn shape(&self, step @ Step { cell, holder, edge }: &Step) -> u64 {
        let (name, address) = match self.occupant(cell, *holder) {
            // Which class of array or dictionary it is makes no difference to a path through it.
            _ if step.is_storage() && edge.is_some() => ("storage", 0),
            Occupant::Block(_, code) => ("block", code.unwrap_or(0)),
            Occupant::Object(class) | Occupant::Remains(class) => ("object", class.address),
            Occupant::Part(name) => (name, 0),
            // Sizes tell leaked blocks apart, but not the blocks that a path runs through.
            Occupant::Bytes(size) => ("bytes", if edge.is_none() { size } else { 0 }),
            Occupant::Free => ("free", 0),
        };
        let has_members = cell.object.is_some() && !step.is_storage() || step.is_closure();
        let member = edge.map(|edge| match edge.via {
            Via::Offset if has_members => edge.slot.wrapping_sub(cell.block.address),
            Via::Association(key) => key,
            _ => 0,
        });
        let closure = edge.and_then(|edge| self.index.heap.process.closure_code(&edge));
        hash((name, address, member, closure))
    }
}

pub fn hash(value: impl std::hash::Hash) -> u64 {
    FixedState::default().hash_one(value)
}

impl<'h> Graph<'h> {
    /// `node`, with its best reference to `next`.
    pub fn step(&self, walker: &mut Walker<'h>, node: Node, next: Option<Node>) -> Step<'h> {
        let cell = self.nodes.cell(node, &mut walker.index);
        let (holder, mut best) = (walker.holder(&cell), None::<Edge>);
        if let Some(next) = next.map(|next| self.nodes.block(next).range()) {
            walker.all(&cell, holder, |edge| {
                let leads_there =
                    next.contains(&edge.target) && link_of(self.heap, &self.nodes, edge).is_some();
                if leads_there && best.is_none_or(|best| edge.ownership < best.ownership) {
                    best = Some(*edge);
                }
            });
        }
        Step { cell, holder, edge: best }
    }
}
