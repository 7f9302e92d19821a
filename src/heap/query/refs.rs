//! Who points at this address?

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::holders::{Holder, Reference, ReferenceKind};
use crate::heap::Heap;
use crate::heap::graph::build::{Following, Graph};
use crate::heap::index::Index;
use crate::heap::scan::pointers::Alignment;
use crate::memory::Ranges;

/// Up to this depth, reading the dump once a level is quicker than building its graph.
const LEVELS_WITHOUT_GRAPH: usize = 8;
/// Swift keeps the case of an enum in the low bits of a reference.
const FLAG_BITS: u64 = 7;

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

impl Heap {
    /// The references to `target`, then those to their owners, for `depth` levels.
    pub fn references(&self, target: u64, depth: usize) -> References<'_> {
        let target = target & self.runtime().pointer_mask;
        let mut found = References { target, depth, all: Vec::new(), levels: HashMap::default() };
        let (mut level, mut searched) = (vec![target], HashSet::default());
        for distance in 0..depth {
            found.levels.extend(level.iter().map(|&address| (address, distance)));
            let mut wanted =
                Vec::from_iter(level.iter().copied().filter(|it| !searched.contains(it)));
            if distance == LEVELS_WITHOUT_GRAPH {
                wanted.extend(self.ancestors(&level, depth - distance - 1));
            }
            wanted.retain(|&address| searched.insert(address));
            if !wanted.is_empty() {
                let more = self.references_to(&wanted);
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

    /// The blocks from which at most `depth` references lead to one of `addresses`.
    fn ancestors(&self, addresses: &[u64], depth: usize) -> Vec<u64> {
        let graph = Graph::new(self, Following::Anything);
        let (holders, mut is_seen) =
            (graph.links.reversed(), FixedBitSet::with_capacity(graph.nodes.len()));
        let mut level =
            Vec::from_iter(addresses.iter().filter_map(|&it| Some(graph.nodes.at(it)?.0)));
        for _ in 0..depth {
            let sources =
                level.iter().flat_map(|&node| holders.from(node)).map(|link| link.target());
            level = sources.filter(|&node| !is_seen.put(node as usize)).collect();
        }
        is_seen.ones().map(|node| graph.nodes.block(node as u32).address).collect()
    }

    /// Each word that points at one of `addresses`: its slot, and where it points.
    fn pointers_to(&self, addresses: impl Iterator<Item = u64>) -> Vec<(u64, u64)> {
        let sought = HashSet::from_iter(addresses.map(|it| it & !FLAG_BITS));
        let near = Ranges::new(sought.iter().map(|&address| address..address + 8));
        self.pointers_into(Alignment::Four, &near, &self.dump().data, |slot, address| {
            sought.contains(&(address & !FLAG_BITS)).then_some((slot, address))
        })
    }

    fn references_to(&self, targets: &[u64]) -> Vec<Reference<'_>> {
        let (mut index, mask) = (Index::new(self), self.runtime().pointer_mask);
        // A weak reference to a Swift object points at its side table.
        let side_tables = targets.iter().filter_map(|&target| {
            let hit = index.cell_at(target)?.live_object().filter(|hit| hit.address == target)?;
            self.process.side_table(self.classes.get(hit.class), target)
        });
        let mut words = self.pointers_to(side_tables.chain(targets.iter().copied()));
        // An unowned reference to an Objective-C object points at a cell that points at the object.
        let cells = Vec::from_iter(words.iter().map(|&(slot, _)| slot).filter(|&slot| {
            index.cell_at(slot).is_none_or(|it| it.object.is_none() && it.block.address == slot)
                && self.parts().at(slot).iter().any(|it| it.part.is_unowned_cell())
        }));
        if !cells.is_empty() {
            words.extend(self.pointers_to(cells.into_iter()));
            words.sort_unstable();
            words.dedup();
        }

        let targets = HashSet::from_iter(targets.iter().copied());
        let mut references = self.explain(&words, &targets);
        for (thread, state) in self.dump().threads.iter().enumerate() {
            let holding =
                state.registers.iter().filter(|(_, word)| targets.contains(&(word & mask)));
            references.extend(holding.map(|&(name, word)| Reference {
                target: word & mask,
                holder: Holder::Register(thread, name),
                kind: ReferenceKind::Register,
            }));
        }
        references
    }
}
