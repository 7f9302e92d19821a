//! The classes of a dump. Each distinct pointer is validated once and then has a number.

use std::sync::RwLock;

use foldhash::{HashMap, HashSet};

use super::liveness::Kind;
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

#[derive(Default)]
pub struct Classes {
    list: boxcar::Vec<Known>,
    index: RwLock<HashMap<u64, Entry>>,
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
    pub fn get(&self, id: ClassId) -> &Known {
        &self.list[id as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = (ClassId, &Known)> {
        self.list.iter().map(|(id, known)| (id as ClassId, known))
    }

    /// A copy that threads can share with no lock.
    pub fn snapshot(&self) -> HashMap<u64, Entry> {
        self.index.read().expect("no thread panics").clone()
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
        Some(self.insert(known, Some(metaclass.address)))
    }

    fn insert(&self, known: Known, metaclass: Option<u64>) -> Entry {
        let mut index = self.index.write().expect("no thread panics");
        index.extend(metaclass.map(|address| (address, METACLASS)));
        *index
            .entry(known.class.address)
            .or_insert_with(|| Entry { kind: known.kind, id: self.list.push(known) as ClassId })
    }

    /// Adds every class that superclass and subclass links lead to from `seeds`.
    pub fn add_connected(
        &self,
        dump: &Dump,
        reader: ClassReader,
        seeds: impl Iterator<Item = u64>,
    ) {
        let mut pending: Vec<_> = seeds.collect();
        let mut seen = HashSet::default();
        while let Some(address) = pending.pop() {
            let entry = seen.insert(address).then(|| self.lookup(dump, reader, address)).flatten();
            let Some(Entry { id, .. }) = entry.filter(|entry| entry.kind != Kind::Metaclass) else {
                continue;
            };
            let class = &self.get(id).class;
            pending.extend(reader.links(class));
            match class.superclass.address() {
                Some(address) if seen.contains(&address) && self.cached(address).is_some() => {}
                Some(address) if dump.memory.rest(address).is_empty() => {
                    self.add_absent(dump, address)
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
