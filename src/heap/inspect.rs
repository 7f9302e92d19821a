//! What is at one address.

use super::scanner::Scanner;
use super::shapes::{Members, Shapes};
use super::{Heap, Object, Value};
use crate::memory::Place;
use crate::runtime::{Class, Ivar, class_of, constant_string};
use crate::word::{is_usual_address, tagged};

/// What a word refers to.
pub enum Target<'h> {
    /// Nothing.
    Nil,
    /// An object on the heap, and how far into it the word points.
    Object(Object<'h>, u64),
    /// An object in an image or on a stack, such as a constant string, with its text if it has any.
    Static(Class, Option<String>),
    /// A class or metaclass.
    Class(Class),
    /// The word is itself the packed isa of an instance of this class.
    Isa(Class),
    /// A tagged pointer: its class if the runtime's tables are there, and its value.
    Tagged(Option<Class>, tagged::Interpretation),
    /// No object: only the place that it points to.
    Other(Place<'h>),
}

/// Everything about one address.
pub struct Inspection<'h> {
    /// What is there.
    pub target: Target<'h>,
    /// Where that is.
    pub place: Place<'h>,
    /// The address of the object or class, and its first word.
    pub start: Option<(u64, u64)>,
    /// Its class, or the class itself, and then the superclasses.
    pub lineage: Vec<Class>,
    /// The size of an instance or block.
    pub size: Option<u32>,
    /// An object's ivars, the root class's first, or a block's captures.
    pub members: Vec<Member<'h>>,
    /// The classes whose ivar lists the dump lacks.
    pub unread: Vec<String>,
}

/// One ivar of one object.
pub struct Member<'h> {
    /// The class that declares it.
    pub declared_in: String,
    /// Its name, type and ownership.
    pub ivar: Ivar,
    /// What it holds.
    pub value: Value<'h>,
}

pub(super) struct Inspector<'h> {
    pub heap: &'h Heap,
    scanner: Scanner<'h>,
    shapes: Shapes<'h>,
}

impl Heap {
    /// Says what is at `address`, reading only the memory around it.
    pub fn inspect(&self, address: u64) -> Inspection<'_> {
        // No census has run, so the class may be one on the heap that is not known yet.
        let isa = self.dump.memory.u64(address & self.runtime.pointer_mask);
        self.classes.follow_links(
            &self.dump,
            self.reader(),
            Vec::from_iter(isa.map(|isa| isa & self.runtime.format.class_mask)),
        );
        let mut inspector = Inspector::new(self);
        let target = inspector.target(address);
        let address = address & self.runtime.pointer_mask;
        let (start, class) = match &target {
            Target::Object(object, _) => (Some(object.address), Some(object.class)),
            Target::Static(class, _) | Target::Class(class) => (Some(address), Some(class)),
            Target::Isa(class) | Target::Tagged(Some(class), _) => (None, Some(class)),
            _ => (None, None),
        };
        let (size, Members { ivars, unread }) = match &target {
            Target::Object(object, _) => {
                (inspector.shapes.of(object.hit).size, inspector.shapes.members(object.hit).clone())
            }
            Target::Class(class) => (class.instance_size, Members::default()),
            _ => Default::default(),
        };
        let members = ivars.into_iter().map(|(declared_in, ivar)| Member {
            declared_in,
            value: inspector.ivar(start.unwrap_or(0), &ivar),
            ivar,
        });
        Inspection {
            members: members.collect(),
            place: self.dump.place(address),
            start: start.and_then(|start| Some((start, self.dump.memory.u64(start)?))),
            lineage: class.map(|class| self.lineage(class)).unwrap_or_default(),
            size,
            unread,
            target,
        }
    }

    /// For each thread, what each of its registers refers to.
    pub fn registers(&self) -> Vec<Vec<(&'static str, u64, Target<'_>)>> {
        let mut inspector = Inspector::new(self);
        let threads = self.dump.threads.iter();
        threads
            .map(|thread| {
                thread
                    .registers
                    .iter()
                    .map(|&(name, word)| (name, word, inspector.target(word)))
                    .collect()
            })
            .collect()
    }
}

impl<'h> Inspector<'h> {
    fn new(heap: &'h Heap) -> Self {
        Self { heap, scanner: heap.scanner(), shapes: Shapes::new(heap) }
    }

    /// For a word of unknown type. Any word may have the tag bit, so that needs a value to show.
    pub fn target(&mut self, word: u64) -> Target<'h> {
        let Heap { runtime, .. } = self.heap;
        let layout = runtime.format.layout;
        let is_packed = layout.magic_matches(word);
        if let Some(class) =
            is_packed.then(|| self.class(word & runtime.format.class_mask)).flatten()
        {
            return Target::Isa(class);
        }
        match self.reference(word) {
            Target::Tagged(_, reading) if reading.decoded.is_none() || is_usual_address(word) => {
                self.address(word)
            }
            target => target,
        }
    }

    /// For a word that is declared to be an object.
    pub fn reference(&mut self, word: u64) -> Target<'h> {
        let Heap { runtime, dump, .. } = self.heap;
        match (runtime.address_in(word), tagged::decode(word, &runtime.tagged).into_iter().next()) {
            (Some(address), _) => self.address(address),
            (None, Some(reading)) => match reading.decoded {
                Some(tagged::Payload::ConstantString(address)) => self.address(address),
                _ => Target::Tagged(runtime.tagged_class(&dump.memory, word), reading),
            },
            (None, None) => Target::Nil,
        }
    }

    pub fn address(&mut self, word: u64) -> Target<'h> {
        let (heap, address) = (self.heap, word & self.heap.runtime.pointer_mask);
        let place = heap.dump.place(address);
        if word == 0 {
            Target::Nil
        } else if let Some(class) = self.class(address) {
            Target::Class(class)
        } else if let Place::Heap = place {
            let owner = self.shapes.owner(&self.scanner, address);
            owner.map_or(Target::Other(place), |hit| {
                Target::Object(heap.object(hit), address - hit.address)
            })
        } else {
            self.static_object(address, place).unwrap_or(Target::Other(place))
        }
    }

    fn class(&self, address: u64) -> Option<Class> {
        let Heap { dump, classes, .. } = self.heap;
        let reader = self.heap.reader();
        let is_sound = |class: &Class| {
            classes.lookup(dump, reader, address).is_some()
                || (class.name.is_some() && reader.metaclass(class).is_some())
        };
        let absent = || classes.cached(address).map(|_| Class::absent(address));
        let mut class = reader.read(address).ok().filter(is_sound).or_else(absent)?;
        crate::runtime::name_by_symbol(dump, &mut class);
        Some(class)
    }

    /// Images and stacks are full of class pointers, so only what a compiler puts there counts.
    fn static_object(&self, address: u64, place: Place) -> Option<Target<'h>> {
        let reader = self.heap.reader();
        let isa = reader.memory.pointer(address)?;
        let class = match isa.address() {
            Some(isa) => self
                .class(isa & reader.class_mask)
                .unwrap_or(Class::absent(isa & reader.class_mask)),
            // In a page that comes from a binary, only the bind says what the class is.
            None => {
                let mut class = Class::absent(0);
                class.name = class_of(reader, &isa)?.name;
                class
            }
        };
        if let Some(text) =
            constant_string(reader, address).filter(|_| !matches!(place, Place::Stack(_)))
        {
            return Some(Target::Static(class, Some(text)));
        }
        let is_constant = |name: &str| name.starts_with("NSConstant") || name.ends_with("Block__");
        let is_singleton = |name: &str| {
            ["__NSCFBoolean", "__NSCFNumber", "__NSArray0", "__NSDictionary0", "NSNull"]
                .contains(&name)
        };
        Some(class)
            .filter(|class| {
                class.name.as_deref().is_some_and(|name| is_constant(name) || is_singleton(name))
            })
            .map(|class| Target::Static(class, None))
    }
}
