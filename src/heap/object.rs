//! What is known of one object of a dump.

use super::Heap;
use super::scan::recognizer::Hit;
use crate::graph::Object;
use crate::runtime::{Schema, State, Value};
use crate::word::RetainCount;

impl Heap {
    pub(crate) fn object(&self, hit: Hit) -> Object<'_> {
        let Hit { address, isa, state, size, class: id } = hit;
        let known = self.classes.get(id);
        let retain_count = match state {
            State::Live => self.process.retain_count(known.counting, address, isa),
            State::Dead => Some(RetainCount::Deallocating),
            State::Uncertain => None,
        };
        let size = (size != 0).then_some(size);
        Object { address, isa: Some(isa), class: &known.class, state, retain_count, size, id }
    }

    /// What a live string, number or collection holds.
    pub fn contents(&self, object: &Object) -> Option<Value> {
        let read = || self.process.contents(self.schema_of(object), object.address);
        (object.state == State::Live).then(read)?
    }

    pub(crate) fn schema_of(&self, object: &Object) -> Schema<'_> {
        self.process.schema(
            self.classes.get(object.id),
            object.address,
            object.isa.unwrap_or(0),
            || None,
        )
    }

    /// The size of the object's ivars, or of a block with its captures.
    pub(crate) fn instance_size(&self, object: &Object) -> Option<u32> {
        self.process.instance_size(
            self.classes.get(object.id),
            object.address,
            object.isa.unwrap_or(0),
        )
    }
}
