//! A URL's text, which is in a string of any kind.

use super::{Process, Value, constant_string, foundation, swift};
use crate::word::tagged::{self, Payload};

impl Process {
    /// The URL whose string is `word`. If that cannot be read, the word is all there is to show.
    pub(super) fn url(&self, word: u64) -> Value {
        match self.string(word) {
            Some(Value::String { text, .. }) => Value::Url(text),
            _ => Value::Fields(vec![("string".into(), Value::Object(word))]),
        }
    }

    fn string(&self, word: u64) -> Option<Value> {
        if let Some(address) = self.runtime.address_in(word) {
            return self.string_at(address);
        }
        match tagged::decode(word, &self.runtime.tagged).into_iter().next()?.decoded? {
            Payload::ConstantString(address) => self.string_at(address),
            payload => Some(Value::from(&payload)),
        }
    }

    fn string_at(&self, address: u64) -> Option<Value> {
        let reader = self.reader();
        let by_class = || {
            let class =
                self.class(reader.memory.pointer(address)?.address()? & reader.class_mask)?;
            let lineage = self.lineage(&class);
            if let Some(layout) = foundation::Layout::of(reader, &lineage, self.core_foundation) {
                return layout.value(reader, address);
            }
            let storage = self.swift.storage_of_class(reader, class.address)?;
            self.swift.value(reader, swift::Instance::Part(storage), address)
        };
        // A constant's class may be out of sight.
        let constant = || constant_string(reader, address);
        by_class().or_else(|| constant().map(|text| Value::String { text, is_cut: false }))
    }
}
