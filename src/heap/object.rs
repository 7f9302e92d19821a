//! One object, as users see it.

use super::Heap;
use super::classes::ClassId;
use super::scan::recognizer::Hit;
use crate::runtime::{Class, Holder, State, Value};
use crate::word::RetainCount;

/// An object in a dump.
#[derive(Clone, Copy, Debug)]
pub struct Object<'h> {
    /// Where it starts.
    pub address: u64,
    /// Its first word.
    pub isa: u64,
    /// Its class.
    pub class: &'h Class,
    /// Whether it is alive.
    pub state: State,
    /// `None` when its class counts in an unknown way.
    pub retain_count: Option<RetainCount>,
    /// The size of its malloc block, if that is known and in use.
    pub size: Option<u64>,
    id: ClassId,
}

impl Heap {
    pub(super) fn object(&self, hit: Hit) -> Object<'_> {
        let Hit { address, isa, state, size, class: id } = hit;
        let known = self.classes.get(id);
        let retain_count = match state {
            State::Live => self.process.retain_count(known.counting, address, isa),
            State::Dead => Some(RetainCount::Deallocating),
            State::Uncertain => None,
        };
        let size = (size != 0).then_some(size);
        Object { address, isa, class: &known.class, state, retain_count, size, id }
    }

    /// What a live string, number or collection holds.
    pub fn contents(&self, object: &Object) -> Option<Value> {
        let read = || self.process.contents(self.holder_of(object), object.address);
        (object.state == State::Live).then(read)?
    }

    pub(super) fn holder_of(&self, object: &Object) -> Holder<'_> {
        self.process.holder(self.classes.get(object.id), object.address, object.isa, || None)
    }

    /// The size of the object's ivars, or of a block with its captures.
    pub fn instance_size(&self, object: &Object) -> Option<u32> {
        self.process.instance_size(self.classes.get(object.id), object.address, object.isa)
    }
}
