//! The classes of a dump. Each distinct pointer is validated once and then has a number.

use std::sync::{Mutex, RwLock, RwLockWriteGuard};

use foldhash::{HashMap, HashSet};

use super::liveness::Kind;
use crate::memory::Dump;
use crate::memory::Ranges;
use crate::runtime::{Class, Reader, name_by_symbol};
use crate::word::is_usual_address;

/// An index into the known classes. It depends on the order of discovery.
pub type ClassId = u32;

pub struct Known {
    pub class: Class,
    pub kind: Kind,
    pub counted_by_runtime: bool,
}

pub struct Classes {
    /// Where compiled classes lie.
    pub image_data: Ranges,
    list: boxcar::Vec<Known>,
    index: RwLock<HashMap<u64, Entry>>,
    /// The addresses that links have been followed from.
    linked: Mutex<HashSet<u64>>,
}

/// What is at an address.
#[derive(Clone, Copy)]
pub struct Entry {
    /// Meaningless for a metaclass.
    pub id: ClassId,
    pub kind: Kind,
}

const METACLASS: Entry = Entry { id: 0, kind: Kind::Metaclass };

impl Classes {
    pub fn new(image_data: Ranges) -> Self {
        Self {
            image_data,
            list: boxcar::Vec::new(),
            index: RwLock::default(),
            linked: Mutex::default(),
        }
    }

    pub fn get(&self, id: ClassId) -> &Known {
        &self.list[id as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = (ClassId, &Known)> {
        self.list.iter().map(|(id, known)| (id as ClassId, known))
    }

    /// The classes that a scan cannot find by itself, and must be told to watch for.
    pub fn watched(&self, packs_isa: bool) -> HashMap<u64, Entry> {
        let index = self.index.read().expect("no thread panics");
        let outside = index.iter().filter(|&(&address, entry)| {
            entry.kind == Kind::Absent || !self.image_data.contains(address)
        });
        let mut claimed = None;
        let needed = outside.filter(|(address, entry)| match entry.kind {
            _ if self.image_data.is_empty() => true,
            // Every KVO class is on the heap. Watching those would let all heap pointers through.
            Kind::Ordinary | Kind::Unnamed => !packs_isa,
            // Its class may be still to be found, by the pointer to it.
            Kind::Metaclass => {
                let of_known_classes = || {
                    self.iter()
                        .filter_map(|(_, known)| known.class.isa.address())
                        .collect::<HashSet<_>>()
                };
                !claimed.get_or_insert_with(of_known_classes).contains(address)
            }
            _ => true,
        });
        needed.map(|(&address, &entry)| (address, entry)).collect()
    }

    pub fn cached(&self, address: u64) -> Option<Entry> {
        self.index.read().expect("no thread panics").get(&address).copied()
    }

    /// The class or metaclass at `address`, if there is one.
    pub fn lookup(&self, dump: &Dump, reader: Reader, address: u64) -> Option<Entry> {
        // Most candidates fail on `bits` alone. None takes the lock, which threads would fight over.
        let bits = dump.memory.u64(address + 0x20)?;
        let known =
            (bits & reader.pointer_mask >= 0x1000).then(|| validate(dump, reader, address))??;
        Some(self.insert(&mut self.index_mut(), known))
    }

    fn index_mut(&self) -> RwLockWriteGuard<'_, HashMap<u64, Entry>> {
        self.index.write().expect("no thread panics")
    }

    fn insert(&self, index: &mut HashMap<u64, Entry>, known: Known) -> Entry {
        let Known { class, kind, .. } = &known;
        let (address, kind) = (class.address, *kind);
        if kind == Kind::Metaclass {
            return *index.entry(address).or_insert(METACLASS);
        }
        index.extend(
            class
                .isa
                .address()
                .filter(|&metaclass| !self.image_data.contains(metaclass))
                .map(|metaclass| (metaclass, METACLASS)),
        );
        *index
            .entry(address)
            .or_insert_with(|| Entry { kind, id: self.list.push(known) as ClassId })
    }

    /// Adds every class that superclass and subclass links lead to from `pending`.
    pub fn follow_links(&self, dump: &Dump, reader: Reader, mut pending: Vec<u64>) {
        let (mut linked, mut reached) = (self.linked.lock().expect("no thread panics"), Vec::new());
        while let Some(address) = pending.pop() {
            if linked.insert(address) {
                pending.extend(reader.links(address).into_iter().flatten());
                reached.push(address);
            }
        }
        let mut index = self.index_mut();
        reached.retain(|address| !index.contains_key(address));
        index.reserve(reached.len());
        for known in reached.into_iter().filter_map(|address| validate(dump, reader, address)) {
            let superclass =
                known.class.superclass.address().filter(|address| {
                    known.kind != Kind::Metaclass && !index.contains_key(address)
                });
            self.insert(&mut index, known);
            if let Some(known) = superclass.and_then(|address| absent(dump, address)) {
                self.insert(&mut index, known);
            }
        }
    }
}

fn validate(dump: &Dump, reader: Reader, address: u64) -> Option<Known> {
    // Only a realized class has instances. A file shows how it was before that.
    let usable = |class: &Class| {
        class.is_realized() || (class.name.is_some() && !dump.memory.top_layer_holds(class.address))
    };
    let mut class =
        reader.read(address).ok().filter(|class| address.is_multiple_of(8) && usable(class))?;
    if class.is_meta() {
        let lacks_root = || {
            class.name.is_some()
                && class.isa.address().is_some_and(|root| dump.memory.rest(root).is_empty())
        };
        let is_sound = reader.has_root_isa(&class) || lacks_root();
        return is_sound.then_some(Known {
            class,
            kind: Kind::Metaclass,
            counted_by_runtime: false,
        });
    }
    let instances = reader.instances(&class, &reader.metaclass(&class).filter(usable)?);
    name_by_symbol(dump, &mut class);
    Some(Known {
        kind: Kind::of(&class, instances),
        counted_by_runtime: instances.counted_by_runtime,
        class,
    })
}

/// Being a superclass proves a class, though the dump lacks its page.
fn absent(dump: &Dump, address: u64) -> Option<Known> {
    (is_usual_address(address) && address.is_multiple_of(8) && dump.memory.rest(address).is_empty())
        .then(|| {
            let mut class = Class::absent(address);
            name_by_symbol(dump, &mut class);
            Known { class, kind: Kind::Absent, counted_by_runtime: true }
        })
}
