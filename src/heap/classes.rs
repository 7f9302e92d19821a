//! The classes of a dump. Each distinct pointer is validated once and then has a number.

use std::sync::{Mutex, RwLock};

use foldhash::{HashMap, HashSet};

use super::liveness::Kind;
use super::ranges::Ranges;
use crate::memory::{Dump, Pointer};
use crate::runtime::{Class, ClassReader};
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
    /// The realized classes that links have led to.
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

    /// The addresses of the classes that objects or links lead to.
    pub fn addresses(&self) -> Vec<u64> {
        let linked = self.linked.lock().expect("no thread panics");
        let known = self
            .iter()
            .filter(|(_, known)| known.kind != Kind::Absent)
            .map(|(_, known)| known.class.address);
        known.chain(linked.iter().copied()).collect()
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
    pub fn lookup(&self, dump: &Dump, reader: ClassReader, address: u64) -> Option<Entry> {
        // Most candidates fail on `bits` alone, before any lock is taken.
        match dump.memory.pointer(address + 0x20) {
            Some(Pointer::Address(bits))
                if address.is_multiple_of(8) && bits & reader.pointer_mask >= 0x1000 =>
            {
                self.cached(address).or_else(|| self.validate(dump, reader, address))
            }
            _ => None,
        }
    }

    fn validate(&self, dump: &Dump, reader: ClassReader, address: u64) -> Option<Entry> {
        // Only a realized class has instances. A file shows how it was before that.
        let usable = |class: &Class| {
            class.is_realized()
                || (class.name.is_some() && !dump.memory.top_layer_holds(class.address))
        };
        let mut class = reader.read(address).ok().filter(usable)?;
        if class.is_meta() {
            let is_sound = class.isa.address().is_some_and(is_usual_address)
                && class.instance_size == Some(40);
            return is_sound.then(|| {
                *self.index.write().expect("no thread panics").entry(address).or_insert(METACLASS)
            });
        }
        let metaclass = reader.metaclass(&class).filter(usable)?;
        name_by_symbol(dump, &mut class);
        let instances = reader.instances(&class, &metaclass);
        let known = Known {
            kind: Kind::of(&class, instances),
            counted_by_runtime: instances.counted_by_runtime,
            class,
        };
        Some(self.insert(
            known,
            Some(metaclass.address).filter(|&address| !self.image_data.contains(address)),
        ))
    }

    fn insert(&self, known: Known, metaclass: Option<u64>) -> Entry {
        let mut index = self.index.write().expect("no thread panics");
        index.extend(metaclass.map(|address| (address, METACLASS)));
        *index
            .entry(known.class.address)
            .or_insert_with(|| Entry { kind: known.kind, id: self.list.push(known) as ClassId })
    }

    /// Follows superclass and subclass links from `pending`, to add the classes outside images.
    /// Those inside can wait until a scan meets them.
    pub fn follow_links(&self, dump: &Dump, reader: ClassReader, mut pending: Vec<u64>) {
        let mut linked = self.linked.lock().expect("no thread panics");
        while let Some(address) = pending.pop() {
            let Some((superclass, links)) =
                (!linked.contains(&address)).then(|| reader.links(address)).flatten()
            else {
                continue;
            };
            let is_class = || {
                self.lookup(dump, reader, address)
                    .is_some_and(|entry| entry.kind != Kind::Metaclass)
            };
            if !self.image_data.contains(address) && !is_class() {
                continue;
            }
            linked.insert(address);
            pending.extend(links);
            match superclass.filter(|superclass| !linked.contains(superclass)) {
                Some(superclass) if dump.memory.rest(superclass).is_empty() && is_class() => {
                    self.add_absent(dump, superclass)
                }
                superclass => pending.extend(superclass),
            }
        }
    }

    /// Being a superclass proves a class, though the dump lacks its page.
    fn add_absent(&self, dump: &Dump, address: u64) {
        if is_usual_address(address) && address.is_multiple_of(8) {
            let mut class = Class::absent(address);
            name_by_symbol(dump, &mut class);
            self.insert(Known { class, kind: Kind::Absent, counted_by_runtime: true }, None);
        }
    }
}

/// Xcode's copies of system libraries have nothing to go by but their symbols.
pub fn name_by_symbol(dump: &Dump, class: &mut Class) {
    if class.name.is_none() {
        class.name = dump
            .image_at(class.address)
            .and_then(|image| image.class_symbol(&dump.memory, class.address))
            .cloned();
    }
}
