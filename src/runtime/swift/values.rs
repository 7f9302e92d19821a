//! The values that one block of Swift's heap holds.

use super::count::object_of_table;
use super::extra_inhabitants::number;
use super::model::MAX_DEPTH;
use super::part::{Collection, SwiftPart};
use super::record::Stored;
use super::shape::{Form, Knowledge, Shape, Struct};
use super::storage::{BridgeObject, Column, Storage, Text};
use super::types::{Held, Instance, Interior, Types, unowned_cell};
use crate::runtime::{Member, MemoryReader, Ownership, SlotName, Value};

/// How many values are read inside one property, and inside one object. Nested collections
/// multiply, and more than this would be no use on a screen.
const MAX_PER_PROPERTY: usize = 1 << 11;
const MAX_PER_OBJECT: usize = 1 << 15;
/// So many bytes of text count as one value.
const TEXT_PER_VALUE: usize = 32;

impl Types {
    /// Its stored properties or captures.
    pub fn members(&self, reader: MemoryReader, instance: Instance, address: u64) -> Vec<Member> {
        let Some(Interior::Record(record)) = self.interior(reader, instance, address) else {
            return Vec::new();
        };
        let mut left = MAX_PER_OBJECT;
        let member = |entry: &Stored| {
            let budget = left.min(MAX_PER_PROPERTY);
            let mut values = Values { budget, ..Values::new(self, reader) };
            let value = values.entry(entry, address);
            left -= budget - values.budget;
            let may_be_a_reference = matches!(entry.shape.form, Form::Unknown) && entry.size == 8;
            let unknown = may_be_a_reference.then_some(Ownership::Unknown);
            Member {
                name: entry.name.clone(),
                declared_in: entry.declared_in.to_string(),
                declared_type: entry.declared.to_string(),
                offset: entry.offset as u32,
                size: entry.size as u32,
                ownership: entry.shape.ownership().or(unknown),
                value,
            }
        };
        record.entries.iter().map(member).collect()
    }

    /// What a collection's or a string's storage holds.
    pub fn value(&self, reader: MemoryReader, instance: Instance, address: u64) -> Option<Value> {
        match self.interior(reader, instance, address)? {
            Interior::Elements(collection, storage) => {
                Some(Values::new(self, reader).elements(collection, &storage))
            }
            Interior::Text(_) => Some(Text::in_storage(reader, address)?.value(reader)),
            Interior::Record(_) | Interior::Bookkeeping(_) => None,
        }
    }

    /// The top-level property, capture or element that `slot` lies in.
    pub fn slot_name(
        &self,
        reader: MemoryReader,
        instance: Instance,
        address: u64,
        slot: u64,
    ) -> Option<SlotName<'static>> {
        match self.interior(reader, instance, address)? {
            Interior::Record(record) => {
                let offset = slot.checked_sub(address)?;
                let before = &record.entries
                    [..record.entries.partition_point(|entry| entry.offset <= offset)];
                let entry = before.iter().rfind(|entry| entry.size != 0)?;
                let name = entry.name.clone().filter(|_| offset < entry.offset + entry.size)?;
                Some(SlotName::Member(name.into()))
            }
            Interior::Elements(collection, storage) => {
                let (column, index) = storage.locate(slot)?;
                let key = || Values::new(self, reader).element(&storage.columns[0], index);
                Some(
                    collection
                        .via(column, index)
                        .map_or_else(|| SlotName::ValueFor(key()), SlotName::Element),
                )
            }
            Interior::Text(_) | Interior::Bookkeeping(_) => None,
        }
    }
}

struct Values<'a> {
    types: &'a Types,
    reader: MemoryReader<'a>,
    /// How many more values may be read. Past it, collections are cut short and structs are bytes.
    budget: usize,
    depth: usize,
}

impl<'a> Values<'a> {
    fn new(types: &'a Types, reader: MemoryReader<'a>) -> Self {
        Self { types, reader, budget: MAX_PER_PROPERTY, depth: 0 }
    }

    fn entry(&mut self, entry: &Stored, block: u64) -> Value {
        let bytes = self.reader.memory.bytes(block + entry.offset, entry.size as usize);
        if bytes.len() as u64 == entry.size {
            self.value(&entry.shape, &bytes)
        } else {
            Value::Missing
        }
    }

    /// `bytes` go on past the shape if that is only the start of the value.
    fn value(&mut self, shape: &Shape, bytes: &[u8]) -> Value {
        let size =
            if shape.knowledge == Knowledge::Start { bytes.len() } else { shape.size as usize };
        let Some(bytes) = bytes.get(..size) else { return Value::Missing };
        self.budget = self.budget.saturating_sub(1);
        self.depth += 1;
        let value = if self.depth <= MAX_DEPTH { self.try_value(shape, bytes) } else { None };
        self.depth -= 1;
        value.unwrap_or_else(|| untyped(bytes))
    }

    fn try_value(&mut self, shape: &Shape, bytes: &[u8]) -> Option<Value> {
        let (reader, word) = (self.reader, || number(bytes, 0, 8));
        Some(match &shape.form {
            Form::Unknown => return None,
            Form::Bytes => raw(bytes),
            Form::Integer { is_signed } => integer(bytes, *is_signed)?,
            Form::Bool => Value::Bool(bytes.first()? & 1 != 0),
            Form::Float if shape.size == 4 => {
                Value::from_f32(f32::from_le_bytes(bytes.try_into().ok()?))
            }
            Form::Float => Value::Float(f64::from_bits(word()?)),
            Form::Date => Value::Date(f64::from_bits(word()?)),
            Form::Address | Form::Pointer => Value::Pointer(word()?),
            Form::Reference(ownership) => self.reference(*ownership, word()?),
            Form::Error | Form::Box(None) => Value::Object(word()?),
            Form::Box(Some(id)) => self.boxed(SwiftPart::Box(*id), word()?)?,
            Form::Closure => Value::Closure {
                function: word()? & reader.pointer_mask,
                context: number(bytes, 8, 8)? & reader.pointer_mask,
            },
            Form::String => {
                let value = Text::of(reader, bytes)?.value(reader);
                if let Value::String { text, .. } = &value {
                    self.budget = self.budget.saturating_sub(text.len() / TEXT_PER_VALUE);
                }
                value
            }
            Form::Collection(collection) => self.collection(*collection, word()?.into()),
            Form::Existential => match self.types.held(reader, bytes)? {
                Held::Inline(inner) => self.value(inner, bytes),
                Held::Boxed(id) => self.boxed(SwiftPart::Box(id), word()?)?,
            },
            Form::Struct(inner) => self.fields(shape, inner, bytes)?,
            Form::Enum(inner) => {
                let case = inner.case(bytes)?;
                let payload = case
                    .payload
                    .as_ref()
                    .map(|payload| self.value(payload, &inner.tagging.payload(bytes)));
                match payload {
                    _ if inner.is_optional => payload.unwrap_or(Value::Nil),
                    _ => Value::Case(case.name.clone(), payload.map(Box::new)),
                }
            }
        })
    }

    fn fields(&mut self, shape: &Shape, inner: &Struct, bytes: &[u8]) -> Option<Value> {
        if inner.fields.len() > self.budget || shape.size == 0 && !bytes.is_empty() {
            return None;
        }
        let ends =
            inner.fields.iter().skip(1).map(|next| next.offset as usize).chain([bytes.len()]);
        let fields = inner.fields.iter().zip(ends).map(|(field, end)| {
            self.budget = self.budget.saturating_sub(field.name.len() / TEXT_PER_VALUE);
            let bytes = bytes.get(field.offset as usize..end).unwrap_or_default();
            (field.name.clone(), self.value(&field.shape, bytes))
        });
        let mut fields = Vec::from_iter(fields);
        // The fields from the first of unknown type on.
        let is_last_open =
            inner.fields.last().is_some_and(|last| last.shape.knowledge == Knowledge::Start);
        if let Some(rest @ [_, ..]) = bytes.get(shape.size as usize..).filter(|_| !is_last_open) {
            fields.push(("…".into(), untyped(rest)));
        }
        Some(Value::Fields(fields))
    }

    fn reference(&self, ownership: Ownership, word: u64) -> Value {
        let reader = self.reader;
        let object = match ownership {
            Ownership::Weak => (self.types.catalog.side_table_in(word))
                .map(|table| object_of_table(reader, table & reader.pointer_mask)),
            Ownership::Unowned => unowned_cell(reader, word).map(|cell| reader.memory.u64(cell)),
            _ => None,
        };
        object.unwrap_or(Some(word)).filter(|&word| word != 0).map_or(Value::Nil, Value::Object)
    }

    /// The value in a box, or the box itself if that cannot be shown.
    fn boxed(&mut self, part: SwiftPart, word: u64) -> Option<Value> {
        let address = word & self.reader.pointer_mask;
        let Interior::Record(record) =
            self.types.interior(self.reader, Instance::Part(part), address)?
        else {
            return None;
        };
        let entry = record
            .entries
            .first()
            .filter(|entry| self.budget > 0 && entry.shape.stride().is_some());
        Some(entry.map_or(Value::Object(address), |entry| self.entry(entry, address)))
    }

    fn collection(&mut self, mut collection: Collection, word: BridgeObject) -> Value {
        let (types, reader, address) = (self.types, self.reader, word.target(self.reader));
        if word.is_bridged() {
            return Value::Object(address);
        }
        // The class of the storage may know the size of an element when its declaration does not.
        if !types.is_described(reader, collection)
            && let Some(class) = reader.follow(address)
            && let Some(SwiftPart::Collection(actual)) = types.storage_of_class(reader, class)
        {
            collection = actual;
        }
        match types.interior(reader, Instance::Part(SwiftPart::Collection(collection)), address) {
            Some(Interior::Elements(_, storage)) => self.elements(collection, &storage),
            _ if !types.catalog.imports(reader).is_empty_collection(address) => Value::Missing,
            _ if matches!(collection, Collection::Dictionary(..)) => {
                Value::Pairs { count: 0, first: Vec::new() }
            }
            _ => Value::Elements { count: 0, first: Vec::new() },
        }
    }

    fn elements(&mut self, collection: Collection, storage: &Storage) -> Value {
        let (count, slots) = (storage.count, storage.used().take(Value::MAX_ELEMENTS));
        let mut read = |column: usize, slot| {
            let column = storage.columns.get(column).filter(|_| self.budget > 0)?;
            Some(self.element(column, slot))
        };
        if let Collection::Dictionary(..) = collection {
            let first = slots.map_while(|slot| read(0, slot).zip(read(1, slot))).collect();
            Value::Pairs { count, first }
        } else {
            Value::Elements { count, first: slots.map_while(|slot| read(0, slot)).collect() }
        }
    }

    fn element(&mut self, column: &Column, slot: u64) -> Value {
        let bytes = self.reader.memory.bytes(column.address(slot), column.shape.size as usize);
        self.value(column.shape, &bytes)
    }
}

fn integer(bytes: &[u8], is_signed: bool) -> Option<Value> {
    let is_negative = is_signed && bytes.last()? >> 7 != 0;
    let mut wide = [if is_negative { 0xff } else { 0 }; 16];
    wide.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(if is_signed {
        Value::Integer(i128::from_le_bytes(wide))
    } else {
        Value::from_u128(u128::from_le_bytes(wide))
    })
}

fn untyped(bytes: &[u8]) -> Value {
    bytes.try_into().map_or_else(|_| raw(bytes), |word| Value::Word(u64::from_le_bytes(word)))
}

fn raw(bytes: &[u8]) -> Value {
    let first = bytes.iter().copied().take(Value::MAX_BYTES).collect();
    Value::Bytes { length: bytes.len() as u64, first }
}
