//! What a word refers to.

use super::Heap;
use super::index::Index;
use crate::graph::{Area, Object};
use crate::malloc::Block;
use crate::memory::Place;
use crate::runtime::{Class, Value};
use crate::word::{is_usual_address, tagged};

/// What a word refers to.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Target<'h> {
    /// Nothing.
    Nil,
    /// An object on the heap.
    Object {
        /// The object.
        object: Object<'h>,
        /// How far into it the word points.
        offset: u64,
        /// What it holds, if it is a string, a number or a collection.
        contents: Option<Value>,
    },
    /// A malloc block that is no object.
    Block {
        /// The block.
        block: Block,
        /// How far into it the word points.
        offset: u64,
        /// Whether it is free.
        is_free: bool,
        /// Such as `closure context`, if its first words show that.
        name: Option<&'h str>,
    },
    /// An object in an image or on a stack, such as a constant string, with what it holds.
    Static(Class, Option<Value>),
    /// A class or metaclass.
    Class(Class),
    /// The word is itself the packed isa of an instance of this class.
    Isa(Class),
    /// A tagged pointer: its class if the runtime's tables are there, and its value.
    Tagged(Option<Class>, tagged::Interpretation),
    /// No object: only the place that it points to.
    Other(Area),
}

impl Target<'_> {
    /// The string, number or collection that it stands for.
    pub fn contents(&self) -> Option<Value> {
        match self {
            Self::Object { offset: 0, contents, .. } | Self::Static(_, contents) => {
                contents.clone()
            }
            Self::Tagged(_, reading) => reading.decoded.as_ref().map(Value::from),
            _ => None,
        }
    }
}

impl<'h> Index<'h> {
    /// For a word of unknown type. Any word may have the tag bit, so that needs a value to show.
    pub fn target_of_word(&mut self, word: u64) -> Target<'h> {
        let format = self.heap.runtime().format;
        let is_packed = format.layout.magic_matches(word);
        if let Some(class) = is_packed.then(|| self.class(word & format.class_mask)).flatten() {
            return Target::Isa(class);
        }
        match self.target_of_object(word) {
            Target::Tagged(_, reading) if reading.decoded.is_none() || is_usual_address(word) => {
                self.target_of_pointer(word)
            }
            target => target,
        }
    }

    /// For a word that is declared to be an object.
    pub fn target_of_object(&mut self, word: u64) -> Target<'h> {
        let (runtime, memory) = (self.heap.runtime(), &self.heap.dump().memory);
        if runtime.address_in(word).is_some() {
            return self.target_of_pointer(word);
        }
        let Some(reading) = tagged::decode(word, &runtime.tagged).into_iter().next() else {
            return self.target_of_pointer(word);
        };
        match reading.decoded {
            Some(tagged::Payload::ConstantString(address)) => self.target_of_pointer(address),
            _ => Target::Tagged(runtime.tagged_class(memory, word), reading),
        }
    }

    pub fn target_of_pointer(&mut self, word: u64) -> Target<'h> {
        let (heap, address) = (self.heap, word & self.heap.runtime().pointer_mask);
        if word == 0 {
            return Target::Nil;
        }
        if let Some(class) = self.class(address) {
            return Target::Class(class);
        }
        let place = heap.dump().place(address);
        let Some(cell) = self.cell_at(address) else {
            let found =
                (!matches!(place, Place::Heap)).then(|| heap.process.static_object(address));
            return found
                .flatten()
                .map_or(Target::Other(place.into()), |(class, it)| Target::Static(class, it));
        };
        if let Some(object) = cell.object.map(|hit| heap.object(hit)) {
            let (offset, contents) = (address - object.address, heap.contents(&object));
            return Target::Object { object, offset, contents };
        }
        let (block, is_free) = (cell.block, cell.is_free);
        let name =
            heap.process.recognize(block.address).filter(|_| !is_free).and_then(|it| it.name());
        Target::Block { block, offset: address - block.address, is_free, name }
    }

    fn class(&self, address: u64) -> Option<Class> {
        let Heap { process, classes, .. } = self.heap;
        if let Some(id) = classes.lookup(process, address) {
            return Some(classes.get(id).class.clone());
        }
        // A metaclass, or a class that has not been used yet.
        let is_sound = |class: &Class| {
            process.is_metaclass(address)
                || (class.name.is_some() && process.reader().metaclass(class).is_some())
        };
        process.class(address).filter(is_sound)
    }
}
