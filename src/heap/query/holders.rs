//! What holds each word that points at a target, and what the word means there.

use std::sync::LazyLock;

use foldhash::HashSet;

use crate::heap::graph::edges::Walker;
use crate::heap::graph::parts::Parts;
use crate::heap::index::{Cell, Index};
use crate::heap::{Heap, Label, Occupant};
use crate::malloc::Block;
use crate::memory::Place;
use crate::runtime::{Edge, Ownership, State};

/// A word that points at a target.
#[derive(Clone, Debug)]
pub struct Reference<'h> {
    /// The address that it points at.
    pub target: u64,
    /// What holds the word.
    pub holder: Holder<'h>,
    /// What it means for the target.
    pub kind: ReferenceKind,
}

/// What holds a reference.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Holder<'h> {
    /// A block of the heap.
    Heap {
        /// Where it starts.
        address: u64,
        /// What it is.
        occupant: Occupant<'h>,
        /// The address of the word, which may be in a buffer of the holder's.
        slot: u64,
        /// The word's name in it.
        label: Label<'h>,
    },
    /// A word at this address that is in no known block.
    Memory(u64),
    /// A register of the thread with this index.
    Register(usize, &'static str),
}

/// What a reference means for its target, or else where it lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ReferenceKind {
    /// In something live, with what its layout says.
    Held(Ownership),
    /// In a dead object or in free memory.
    Freed,
    /// In an image.
    Global,
    /// On a thread's stack.
    Stack,
    /// In a register.
    Register,
    /// In a block with no layout, or elsewhere on the heap.
    Memory,
}

impl ReferenceKind {
    /// Such as `strong` or `global`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Held(ownership) => ownership.name(),
            Self::Freed => "freed",
            Self::Global => "global",
            Self::Stack => "stack",
            Self::Register => "register",
            Self::Memory => "memory",
        }
    }

    /// Whether it is known to be part of the target's retain count.
    pub fn retains(self) -> bool {
        matches!(self, Self::Held(ownership) if ownership.retains())
    }
}

impl Reference<'_> {
    /// What it shares with the references that can be counted with it.
    pub(super) fn likeness(&self) -> (ReferenceKind, u64, &str) {
        let (identity, name) = match &self.holder {
            Holder::Heap { occupant, label, .. } => match (occupant, label) {
                (Occupant::Part(name), _) => (0, *name),
                (_, Label::Member(name)) => {
                    (occupant.class().map_or(0, |class| class.address), &**name)
                }
                _ => (occupant.class().map_or(0, |class| class.address), ""),
            },
            // Each global has a name of its own.
            Holder::Memory(address) if self.kind == ReferenceKind::Global => (*address, ""),
            Holder::Memory(_) => (0, "word"),
            Holder::Register(thread, name) => (*thread as u64, *name),
        };
        (self.kind, identity, name)
    }

    /// The block that keeps the target alive through it, or may.
    pub fn owner(&self) -> Option<u64> {
        let may_own = match self.kind {
            ReferenceKind::Held(ownership) => ownership.may_keep_alive(),
            kind => kind == ReferenceKind::Memory,
        };
        match self.holder {
            Holder::Heap { address, .. } if may_own && address != self.target => Some(address),
            _ => None,
        }
    }
}

impl Heap {
    /// The references to `targets` among `words`, each of which is a slot and where it points.
    /// They are in address order.
    pub(super) fn explain(
        &self,
        words: &[(u64, u64)],
        targets: &HashSet<u64>,
    ) -> Vec<Reference<'_>> {
        // Finding the parts takes a pass over the heap, and they have no bearing on an object's own ivars.
        let mut index = Index::new(self);
        let is_ivar = |&(slot, _): &(u64, u64)| {
            index.cell_at(slot).and_then(|cell| cell.live_object()).is_some_and(|hit| {
                let mut ivars =
                    self.process.only_ivars(self.classes.get(hit.class)).into_iter().flatten();
                ivars.any(|&(offset, _)| hit.address + u64::from(offset) == slot)
            })
        };
        static NO_PARTS: LazyLock<Parts> = LazyLock::new(Parts::default);
        let parts = if words.iter().all(is_ivar) { &*NO_PARTS } else { self.parts() };
        let references = Vec::with_capacity(words.len() + self.dump().threads.len());
        let mut explainer = Explainer { walker: self.walkers(parts)(), targets, references };
        let mut rest = words;
        while let [(slot, _), ..] = *rest {
            let cell = explainer.cell_at(slot);
            let end = cell.map_or(slot + 1, |cell| cell.block.range().end);
            let (inside, later) =
                rest.split_at(rest.partition_point(|&(slot, _)| slot < end).max(1));
            match cell {
                Some(cell) => explainer.add_in(&cell, inside),
                None => explainer.add_outside(inside[0]),
            }
            rest = later;
        }
        explainer.references
    }
}

struct Explainer<'h, 't> {
    walker: Walker<'h>,
    targets: &'t HashSet<u64>,
    references: Vec<Reference<'h>>,
}

impl Explainer<'_, '_> {
    /// Where malloc says nothing, a part is a cell too.
    fn cell_at(&mut self, slot: u64) -> Option<Cell> {
        self.walker.index.cell_at(slot).or_else(|| {
            let (heap, owned) = (self.walker.index.heap, self.walker.parts.before(slot).first()?);
            let size = heap.process.part_size(owned.part, owned.address)?;
            let block = Block { address: owned.address, size };
            (slot - block.address < size).then_some(Cell { block, object: None, is_free: false })
        })
    }

    fn add_outside(&mut self, (slot, target): (u64, u64)) {
        let kind = match self.walker.index.heap.dump().place(slot) {
            _ if self.walker.parts.weak_slots.contains(&slot) => {
                ReferenceKind::Held(Ownership::Weak)
            }
            Place::Image { .. } | Place::SharedCache => ReferenceKind::Global,
            Place::Stack(_) => ReferenceKind::Stack,
            _ => ReferenceKind::Memory,
        };
        if self.targets.contains(&target) && slot.is_multiple_of(8) {
            self.references.push(Reference { target, holder: Holder::Memory(slot), kind });
        }
    }

    fn add_in(&mut self, cell: &Cell, words: &[(u64, u64)]) {
        // The words of a buffer belong to the collections that share it.
        let owners =
            self.walker.parts.at(cell.block.address).iter().filter(|it| it.part.is_buffer());
        let owners = Vec::from_iter(owners.filter_map(|it| self.walker.index.cell_at(it.owner)));
        let mut explained = HashSet::default();
        for holder in owners.iter().chain([cell]) {
            let layout = self.walker.holder(holder);
            let edges = self.walker.described(holder, layout).iter().copied();
            let inside = edges.filter(|edge| cell.block.range().contains(&edge.slot));
            for edge in Vec::from_iter(inside.filter(|edge| self.targets.contains(&edge.target))) {
                explained.insert(edge.slot);
                self.add(holder, &edge, ReferenceKind::Held(edge.ownership));
            }
        }
        let layout = self.walker.holder(cell);
        let may_be_packed = self.walker.has_no_layout(cell, layout);
        let is_left = |(slot, target): &(u64, u64)| {
            let is_packed = may_be_packed && slot + 8 <= cell.block.range().end;
            self.targets.contains(target)
                && !explained.contains(slot)
                && (slot.is_multiple_of(8) || is_packed)
        };
        let mut others = Vec::from_iter(words.iter().copied().filter(is_left));
        if !others.is_empty() {
            let understood = self.walker.understood();
            others.retain(|&(slot, _)| !understood.contains(slot));
        }
        for (slot, target) in others {
            let kind = match (cell.object, layout) {
                _ if cell.is_free || cell.object.is_some_and(|it| it.state == State::Dead) => {
                    ReferenceKind::Freed
                }
                _ if self.walker.parts.weak_slots.contains(&slot) => {
                    ReferenceKind::Held(Ownership::Weak)
                }
                (None, None) => ReferenceKind::Memory,
                _ => ReferenceKind::Held(Ownership::Unknown),
            };
            self.add(cell, &Edge::plain(slot, target, Ownership::Unknown), kind);
        }
    }

    fn add(&mut self, cell: &Cell, edge: &Edge, kind: ReferenceKind) {
        let (heap, holder) = (self.walker.index.heap, self.walker.holder(cell));
        // A dead object's ivars still have their names.
        let names = holder.or_else(|| Some(heap.holder_of(&heap.object(cell.object?))));
        let (occupant, label) =
            (self.walker.occupant(cell, holder), self.walker.label(cell, names, edge));
        let holder = Holder::Heap { address: cell.block.address, occupant, slot: edge.slot, label };
        self.references.push(Reference { target: edge.target, holder, kind });
    }
}
