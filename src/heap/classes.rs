//! The classes of a dump. Whether an address is a class never depends on what was asked before.

use std::sync::RwLock;

use foldhash::{HashMap, HashMapExt, HashSet};

use crate::memory::Ranges;
use crate::runtime::{KnownClass, Process};
use crate::word::is_usual_address;

/// An index into the classes that have been read. It depends on the order of reading.
pub type ClassId = u32;

pub struct Classes {
    /// Where compiled classes lie.
    pub image_data: Ranges,
    /// Where the runtime's links between classes lead. In a sound process that is every class.
    pub linked: HashSet<u64>,
    /// Those of them that the dump lacks. Being a superclass proves a class.
    absent: HashSet<u64>,
    list: boxcar::Vec<KnownClass>,
    ids: RwLock<HashMap<u64, ClassId>>,
}

impl Classes {
    /// Follows the links from the classes at `seeds`.
    pub fn new(process: &Process, seeds: Vec<u64>) -> Self {
        let (reader, mut linked) = (process.reader(), HashSet::default());
        let mut absent = HashSet::default();
        for class in follow_links(process, seeds, &mut linked) {
            let is_missing = |&address: &u64| {
                !linked.contains(&address)
                    && is_usual_address(address)
                    && address.is_multiple_of(8)
                    && reader.memory.rest(address).is_empty()
            };
            let superclass = reader.superclass_of(class).filter(is_missing);
            if superclass
                .is_some_and(|it| !absent.contains(&it) && process.known_class(class).is_some())
            {
                absent.extend(superclass);
            }
        }
        linked.extend(&absent);
        let image_data = Ranges::new(process.dump.image_data());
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
        let known = match self.absent.contains(&address) {
            true => process.known_absent_class(address),
            false => process.known_class(address)?,
        };
        let mut ids = self.ids.write().expect("no thread panics");
        Some(*ids.entry(address).or_insert_with(|| self.list.push(known) as ClassId))
    }
}

/// The realized classes that links lead to from `pending`, and that were not yet in `reached`.
pub fn follow_links(
    process: &Process,
    mut pending: Vec<u64>,
    reached: &mut HashSet<u64>,
) -> Vec<u64> {
    let (reader, mut added) = (process.reader(), Vec::new());
    reached.reserve(pending.len());
    while let Some(address) = pending.pop() {
        if !reached.contains(&address)
            && let Some(links) = reader.links(address)
        {
            reached.insert(address);
            added.push(address);
            pending.extend(links.chain(reader.superclass_of(address)));
        }
    }
    added
}
