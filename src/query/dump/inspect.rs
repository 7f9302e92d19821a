//! What is at this address?

use foldhash::HashMap;

use crate::heap::index::Index;
use crate::heap::{Heap, Target};
use crate::memory::Place;
use crate::runtime::{Class, Member, Schema, State, Value};

/// Everything about one address.
#[derive(Clone, Debug)]
pub struct Inspection<'h> {
    /// What is there.
    pub target: Target<'h>,
    /// Where that is.
    pub place: Place<'h>,
    /// Whether it is among malloc's own records.
    pub is_mallocs: bool,
    /// The first word of the object or class.
    pub isa: Option<u64>,
    /// Its class, or the class itself, and then the superclasses.
    pub lineage: Vec<Class>,
    /// The size of an instance's ivars, or of a block with its captures.
    pub instance_size: Option<u32>,
    /// The address of a block's code.
    pub code: Option<u64>,
    /// An object's ivars and properties, the root class's first, or a closure's captures. A block
    /// with no layout has its first words.
    pub members: Vec<Member>,
    /// The classes whose ivar lists the dump lacks.
    pub unread: Vec<String>,
    /// By the word, and whether it is declared to be an object.
    targets: HashMap<(u64, bool), Target<'h>>,
}

impl<'h> Inspection<'h> {
    /// What a pointer in the members or the contents refers to.
    pub fn target_of(&self, value: &Value) -> Option<&Target<'h>> {
        self.targets.get(&key_of(value)?)
    }
}

fn key_of(value: &Value) -> Option<(u64, bool)> {
    match *value {
        Value::Object(word) => Some((word, true)),
        Value::Pointer(word) | Value::Word(word) | Value::Closure { context: word, .. } => {
            Some((word, false))
        }
        _ => None,
    }
}

/// One register of one thread.
#[derive(Clone, Debug)]
pub struct Register<'h> {
    /// The index of the thread.
    pub thread: usize,
    /// Such as `x0`.
    pub name: &'static str,
    /// What it holds.
    pub value: u64,
    /// What that refers to.
    pub target: Target<'h>,
}

impl Heap {
    /// Says what is at `word`, reading only the memory around it.
    pub fn inspect(&self, word: u64) -> Inspection<'_> {
        let (mut index, address) = (Index::new(self), word & self.runtime().pointer_mask);
        let target = index.target_of_word(word);
        let (start, class, instance_size) = match &target {
            Target::Object { object, .. } => {
                (Some(object.address), Some(object.class), self.instance_size(object))
            }
            Target::Class(class) => (Some(address), Some(class), class.instance_size),
            Target::Static(class, _) => (Some(address), Some(class), None),
            Target::Isa(class) | Target::Tagged(Some(class), _) => (None, Some(class), None),
            _ => (None, None, None),
        };
        let mut inspection = Inspection {
            place: self.dump().place(address),
            is_mallocs: matches!(target, Target::Other(_)) && self.malloc.owns(address),
            isa: start.and_then(|start| self.dump().memory.u64(start)),
            lineage: class.map(|class| self.lineage(class)).unwrap_or_default(),
            instance_size,
            code: None,
            members: Vec::new(),
            unread: Vec::new(),
            targets: HashMap::default(),
            target,
        };
        self.add_members(&mut inspection);

        let Inspection { target, members, targets, .. } = &mut inspection;
        for value in members.iter().map(|member| &member.value).chain(&target.contents()) {
            value.walk(&mut |value| {
                let Some(key @ (word, _)) = key_of(value) else { return };
                targets.entry(key).or_insert_with(|| match value {
                    Value::Object(_) => index.target_of_object(word),
                    Value::Word(_) => index.target_of_word(word),
                    _ => index.target_of_pointer(word),
                });
            });
        }
        inspection
    }

    fn add_members(&self, inspection: &mut Inspection) {
        let (schema, address) = match inspection.target {
            Target::Object { object, .. } => (Some(self.schema_of(&object)), object.address),
            Target::Block { block, is_free: false, .. } => {
                (self.process.recognize(block.address), block.address)
            }
            _ => return,
        };
        if let Some(schema) = schema {
            inspection.members = self.process.members(schema, address);
            inspection.code = self.process.code(schema, address);
        }
        match (schema, &inspection.target) {
            (Some(Schema::Object(anatomy)), Target::Object { object, contents: None, .. })
                if object.state == State::Live =>
            {
                inspection.unread.clone_from(&anatomy.unread)
            }
            (None, Target::Block { block, .. }) => {
                inspection.members = self.process.words(address, block.size)
            }
            _ => {}
        }
    }

    /// What each register of each thread refers to.
    pub fn registers(&self) -> Vec<Register<'_>> {
        let (mut index, mut registers) = (Index::new(self), Vec::new());
        for (thread, state) in self.dump().threads.iter().enumerate() {
            for &(name, value) in &state.registers {
                registers.push(Register {
                    thread,
                    name,
                    value,
                    target: index.target_of_word(value),
                });
            }
        }
        registers
    }
}
