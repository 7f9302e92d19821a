//! The one test of whether a word starts an object.

use foldhash::HashMap;

use super::chunk::Cursor;
use super::filter::{Bits, Packed};
use crate::heap::classes::{ClassId, Classes};
use crate::malloc::Block;
use crate::runtime::{Process, Setting, State};
use crate::word::is_nonpointer;

/// An object, before its class is looked up.
#[derive(Clone, Copy, Debug)]
pub struct Hit {
    pub address: u64,
    pub isa: u64,
    /// The size of its malloc block, or 0 if that is unknown.
    pub size: u64,
    pub class: ClassId,
    pub state: State,
}

/// What a pointer leads to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pointee {
    Class(ClassId),
    Metaclass,
    Other,
}

/// How many pointers one thread remembers. Any number can lead to no class.
const MAX_REMEMBERED: usize = 100_000;

/// Holds what one thread has learnt. That saves time, and changes no answer.
pub struct Recognizer<'h> {
    pub process: &'h Process,
    pub classes: &'h Classes,
    pub cursor: Cursor<'h>,
    magic: Bits,
    dead: Bits,
    /// The bits of an isa that are the same in all instances of a class.
    key_mask: u64,
    /// By those bits, the classes whose packed isa says everything, with their instance sizes.
    plain: HashMap<u64, (ClassId, u32)>,
    pointees: HashMap<u64, Pointee>,
}

impl<'h> Recognizer<'h> {
    pub fn new(process: &'h Process, classes: &'h Classes) -> Self {
        let layout = process.runtime.format.layout;
        Self::with_magic(
            process,
            classes,
            Bits { mask: layout.magic_mask, value: layout.magic_value },
        )
    }

    /// Takes a word for a packed isa if it has `magic`, whatever the layout's is.
    pub fn with_magic(process: &'h Process, classes: &'h Classes, magic: Bits) -> Self {
        let runtime = &process.runtime;
        let (mask, value) = runtime.format.layout.deallocating_bits();
        Self {
            process,
            classes,
            cursor: Cursor::new(&process.dump.memory),
            magic,
            dead: Bits { mask, value },
            key_mask: runtime.format.class_mask | magic.mask | runtime.unsigned_bits,
            plain: HashMap::default(),
            pointees: HashMap::default(),
        }
    }

    /// The words for which a class is looked for anywhere. With no magic, a dead isa looks like
    /// any odd pointer.
    pub fn packed(&self) -> Packed {
        let has_magic = self.process.runtime.format.layout.has_magic();
        Packed {
            magic: self.magic,
            dead: if has_magic && self.magic.mask != 1 { Bits::NEVER } else { self.dead },
        }
    }

    /// The commonest case: a live object of a class that has been met, and that packs its count.
    #[inline]
    fn plain(&self, isa: u64) -> Option<(ClassId, u32)> {
        self.plain.get(&(isa & self.key_mask)).copied().filter(|_| !self.dead.are_in(isa))
    }

    /// The same for a word in no known block.
    #[inline]
    pub fn plain_hit(&self, address: u64, isa: u64) -> Option<Hit> {
        self.plain(isa).map(|(class, _)| Hit { address, isa, size: 0, class, state: State::Live })
    }

    /// The object that starts `block`, which is in use.
    #[inline]
    pub fn in_block(&mut self, block: Block) -> Option<Hit> {
        let (address, size, isa) = (block.address, block.size, self.cursor.word(block.address));
        match self.plain(isa) {
            Some((class, least)) => (u64::from(least) <= size).then_some(Hit {
                address,
                isa,
                size,
                class,
                state: State::Live,
            }),
            None if isa >> 12 == 0 => None,
            None => self.in_block_slowly(block, isa),
        }
    }

    #[inline(never)]
    fn in_block_slowly(&mut self, Block { address, size }: Block, isa: u64) -> Option<Hit> {
        // Many blocks start with a pointer to another, and following them all would be slow.
        let pointer = self.class_pointer(isa)?;
        let is_worth_a_look = self.packed().includes(isa)
            || self.classes.is_expected_at(pointer)
            || self.process.has_swift_count(address, self.cursor.word(address + 8));
        let hit = is_worth_a_look.then(|| self.examine(address, isa, Setting::BlockInUse))??;
        let least = self.classes.get(hit.class).class.instance_size;
        least.is_none_or(|least| u64::from(least) <= size).then_some(Hit { size, ..hit })
    }

    /// What was an object at `address`, in memory that is now free.
    #[inline]
    pub fn in_free_memory(&mut self, address: u64, isa: u64) -> Option<Hit> {
        let pointer = self.class_pointer(isa).filter(|&pointer| pointer >> 12 != 0)?;
        let hit = self
            .classes
            .is_expected_at(pointer)
            .then(|| self.examine(address, isa, Setting::Unknown))??;
        (hit.state != State::Uncertain).then_some(Hit { state: State::Dead, ..hit })
    }

    /// Where `isa` leads, if it has the form of a packed or a raw isa.
    #[inline]
    pub fn class_pointer(&self, isa: u64) -> Option<u64> {
        let format = &self.process.runtime.format;
        (self.magic.are_in(isa) || isa & !format.layout.isa_mask == 0)
            .then_some(isa & format.class_mask)
    }

    /// The object at `address`, judged by its first two words alone.
    pub fn examine(&mut self, address: u64, isa: u64, setting: Setting) -> Option<Hit> {
        let Pointee::Class(class) = self.pointee(self.class_pointer(isa)?) else { return None };
        let known = self.classes.get(class);
        let words = [isa, self.cursor.word(address + 8)];
        let mut state = self.process.state(known.counting, address, words, setting)?;
        // A runtime can be built to sign only Swift classes.
        let is_oddly_signed =
            isa & self.process.runtime.unsigned_bits != 0 && !known.class.is_swift();
        if is_nonpointer(isa) && is_oddly_signed && state == State::Live {
            state = State::Uncertain;
        } else if is_nonpointer(isa) && state == State::Live && known.counting.goes_by_isa() {
            self.plain.insert(isa & self.key_mask, (class, known.class.instance_size.unwrap_or(0)));
        }
        Some(Hit { address, isa, size: 0, class, state })
    }

    #[inline]
    pub fn pointee(&mut self, pointer: u64) -> Pointee {
        self.pointees.get(&pointer).copied().unwrap_or_else(|| self.read_pointee(pointer))
    }

    #[cold]
    fn read_pointee(&mut self, pointer: u64) -> Pointee {
        let pointee = match self.classes.lookup(self.process, pointer) {
            Some(class) => Pointee::Class(class),
            None if self.process.is_metaclass(pointer) => Pointee::Metaclass,
            None => Pointee::Other,
        };
        if self.pointees.len() >= MAX_REMEMBERED {
            self.pointees.clear();
        }
        self.pointees.insert(pointer, pointee);
        pointee
    }
}
