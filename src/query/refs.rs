//! Who points at this address?

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::graph::{Label, Occupant, Root, Source};
use crate::runtime::Ownership;

/// Up to this depth, reading the dump once a level is quicker than building its graph.
const LEVELS_WITHOUT_GRAPH: usize = 8;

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
    /// A root of a memory graph that is no word in memory.
    Root(Root),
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
    fn likeness(&self) -> (ReferenceKind, u64, &str) {
        let (identity, name) = match &self.holder {
            Holder::Heap { occupant, label, .. } => match (occupant, label) {
                (Occupant::Part(name), _) => (0, *name),
                (_, Label::Member(name)) => (occupant.class_number(), &**name),
                _ => (occupant.class_number(), ""),
            },
            // Each global has a name of its own.
            Holder::Memory(address) if self.kind == ReferenceKind::Global => (*address, ""),
            Holder::Memory(_) => (0, "word"),
            Holder::Register(thread, name) => (*thread as u64, *name),
            Holder::Root(root) => (0, root.name()),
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

/// The references to a target, and to its owners up to some depth.
#[derive(Clone, Debug)]
pub struct References<'h> {
    /// The target.
    pub target: u64,
    /// How many levels were asked for.
    pub depth: usize,
    /// Those to each address lie together, in the order of their holders.
    all: Vec<Reference<'h>>,
    /// The addresses that were searched for, with their distance from the target.
    levels: HashMap<u64, usize>,
}

/// References of one kind, through the same member of the same class.
#[derive(Clone, Copy, Debug)]
pub struct LikeReferences<'r> {
    /// The first of them.
    pub first: &'r Reference<'r>,
    /// How many there are.
    pub count: u64,
}

impl<'h> References<'h> {
    /// All of them, each once.
    pub fn all(&self) -> &[Reference<'h>] {
        &self.all
    }

    /// Those that point at `address`.
    pub fn to(&self, address: u64) -> &[Reference<'h>] {
        let later = &self.all[self.all.partition_point(|it| it.target < address)..];
        &later[..later.partition_point(|it| it.target == address)]
    }

    /// The same, with each set of more than three like ones as its first.
    pub fn grouped(&self, address: u64) -> Vec<LikeReferences<'_>> {
        const MOST_APART: u64 = 3;
        let mut counts = HashMap::<_, u64>::default();
        self.to(address).iter().for_each(|it| *counts.entry(it.likeness()).or_default() += 1);
        let groups =
            self.to(address).iter().filter_map(|first| match counts.get(&first.likeness())? {
                ..=MOST_APART => Some(LikeReferences { first, count: 1 }),
                _ => Some(LikeReferences { first, count: counts.remove(&first.likeness())? }),
            });
        groups.collect()
    }

    /// How many references lie between `address` and the target. `None` if it was too far to search.
    pub fn level_of(&self, address: u64) -> Option<usize> {
        self.levels.get(&address).copied()
    }
}

impl<'h> References<'h> {
    /// `search` gives the references to some addresses.
    pub(super) fn new(
        source: &dyn Source,
        target: u64,
        depth: usize,
        search: impl Fn(&[u64]) -> Vec<Reference<'h>>,
    ) -> Self {
        let mut found = References { target, depth, all: Vec::new(), levels: HashMap::default() };
        let (mut level, mut searched) = (vec![target], HashSet::default());
        for distance in 0..depth {
            found.levels.extend(level.iter().map(|&address| (address, distance)));
            let mut wanted =
                Vec::from_iter(level.iter().copied().filter(|it| !searched.contains(it)));
            if distance == LEVELS_WITHOUT_GRAPH {
                wanted.extend(ancestors(source, &level, depth - distance - 1));
            }
            wanted.retain(|&address| searched.insert(address));
            if !wanted.is_empty() {
                let more = search(&wanted);
                found.all = if found.all.is_empty() { more } else { [found.all, more].concat() };
                found.all.par_sort_by_key(|reference| reference.target);
            }
            let owners = level.iter().flat_map(|&it| found.to(it)).filter_map(Reference::owner);
            level = owners
                .filter(|it| distance + 1 < depth && !found.levels.contains_key(it))
                .collect();
            level.sort_unstable();
            level.dedup();
            if level.is_empty() {
                break;
            }
        }
        found.all.retain(|reference| found.levels.contains_key(&reference.target));
        found
    }
}

/// The blocks from which at most `depth` references lead to one of `addresses`.
fn ancestors(source: &dyn Source, addresses: &[u64], depth: usize) -> Vec<u64> {
    let holders = source.graph().links.reversed();
    let mut is_seen = FixedBitSet::with_capacity(holders.len());
    let mut level = Vec::from_iter(addresses.iter().filter_map(|&it| source.node_at(it)));
    for _ in 0..depth {
        let sources = level.iter().flat_map(|&node| holders.from(node)).map(|link| link.target());
        level = sources.filter(|&node| !is_seen.put(node as usize)).collect();
    }
    is_seen.ones().map(|node| source.address(node as u32)).collect()
}
