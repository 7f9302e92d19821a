//! The classes of a dump. Whether an address is a class never depends on what was asked before.

use std::sync::RwLock;

use foldhash::{HashMap, HashMapExt, HashSet};
use rayon::prelude::*;

use super::scan::chunk::Cursor;
use crate::malloc::Malloc;
use crate::memory::Ranges;
use crate::runtime::{KnownClass, Process};
use crate::word::{RetainCount, is_nonpointer, is_usual_address};

/// An index into the classes that have been read. It depends on the order of reading.
pub type ClassId = u32;

/// What proves a class that the dump lacks.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Witness {
    Subclass,
    Instance,
}

pub struct Classes {
    /// Where compiled classes lie.
    pub image_data: Ranges,
    /// Where the runtime's links between classes lead. In a sound process that is every class.
    pub linked: HashSet<u64>,
    /// Those of them that the dump lacks.
    absent: HashMap<u64, Witness>,
    list: boxcar::Vec<KnownClass>,
    ids: RwLock<HashMap<u64, ClassId>>,
}

impl Classes {
    /// Follows the links from the classes at `seeds`.
    pub fn new(process: &Process, malloc: &Malloc, seeds: Vec<u64>) -> Self {
        let (reader, mut linked) = (process.reader(), HashSet::default());
        let image_data = Ranges::new(process.dump.image_data());
        let is_absent_data = |at| reader.memory.rest(at).is_empty() && image_data.contains(at);
        let (mut absent, mut has_broken_link) = (HashMap::new(), false);
        let note_dead_end = |address| has_broken_link |= is_absent_data(address);
        for class in follow_links(process, seeds, &mut linked, note_dead_end) {
            let is_missing = |&address: &u64| {
                !linked.contains(&address)
                    && is_usual_address(address)
                    && address.is_multiple_of(8)
                    && reader.memory.rest(address).is_empty()
            };
            let superclass = reader.superclass_of(class).filter(is_missing);
            if superclass
                .is_some_and(|it| !absent.contains_key(&it) && process.known_class(class).is_some())
            {
                absent.extend(superclass.map(|it| (it, Witness::Subclass)));
            }
        }
        // Where one class is missing, more are, and only their instances lead to those.
        if has_broken_link {
            for class in
                classes_of_blocks(process, malloc).into_iter().filter(|&it| is_absent_data(it))
            {
                absent.entry(class).or_insert(Witness::Instance);
            }
        }
        linked.extend(absent.keys());
        let ids = RwLock::new(HashMap::with_capacity(linked.len()));
        Self { image_data, absent, list: boxcar::Vec::with_capacity(linked.len()), linked, ids }
    }

    #[inline]
    pub fn get(&self, id: ClassId) -> &KnownClass {
        &self.list[id as usize]
    }

    /// One more than the highest id so far.
    pub fn len(&self) -> usize {
        self.list.count()
    }

    /// Whether a class is expected at `address`, so that it is worth a look for any word.
    #[inline]
    pub fn is_expected_at(&self, address: u64) -> bool {
        self.image_data.contains(address) || self.linked.contains(&address)
    }

    /// The class at `address`, if there is one that can have instances.
    pub fn lookup(&self, process: &Process, address: u64) -> Option<ClassId> {
        // Other addresses are seldom classes, and threads would fight over the lock for them.
        if self.linked.contains(&address)
            && let Some(&id) = self.ids.read().expect("no thread panics").get(&address)
        {
            return Some(id);
        }
        let known = match self.absent.get(&address) {
            Some(&witness) => process.known_absent_class(address, witness == Witness::Subclass),
            None => process.known_class(address)?,
        };
        let mut ids = self.ids.write().expect("no thread panics");
        Some(*ids.entry(address).or_insert_with(|| self.list.push(known) as ClassId))
    }
}

/// Where the packed isas that start blocks in use lead.
fn classes_of_blocks(process: &Process, malloc: &Malloc) -> HashSet<u64> {
    let (memory, format) = (&process.dump.memory, process.runtime.format);
    let is_live = |&isa: &u64| {
        is_nonpointer(isa)
            && format.layout.magic_matches(isa)
            && format.layout.retain_count(isa) != RetainCount::Deallocating
    };
    let of_spans = malloc.blocks.spans.par_iter().flat_map_iter(|span| {
        let mut cursor = Cursor::new(memory);
        let isas = span.in_use().map(|block| cursor.word(block.address)).filter(is_live);
        HashSet::from_iter(isas.map(|isa| isa & format.class_mask))
    });
    of_spans.collect()
}

/// The realized classes that links lead to from `pending`, and that were not yet in `reached`.
pub fn follow_links(
    process: &Process,
    mut pending: Vec<u64>,
    reached: &mut HashSet<u64>,
    mut on_dead_end: impl FnMut(u64),
) -> Vec<u64> {
    let (reader, mut added) = (process.reader(), Vec::new());
    reached.reserve(pending.len());
    while let Some(address) = pending.pop() {
        if reached.contains(&address) {
            continue;
        }
        let Some(links) = reader.links(address) else {
            on_dead_end(address);
            continue;
        };
        reached.insert(address);
        added.push(address);
        pending.extend(links.chain(reader.superclass_of(address)));
    }
    added
}
