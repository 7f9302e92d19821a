//! An ivar's bytes, read as its type says.

use super::Target;
use super::inspect::Inspector;
use crate::runtime::{Ivar, Type};

/// What an ivar or a field holds.
pub enum Value<'h> {
    /// An integer, a `BOOL` or a bitfield.
    Integer(i128),
    /// A `float` or `double`.
    Float(f64),
    /// A pointer: the stored word, and what it refers to.
    Pointer(u64, Box<Target<'h>>),
    /// A selector or C string: the stored word, and the start of its text.
    Text(u64, Option<String>),
    /// A struct's fields or an array's first elements, with their names or indexes.
    Fields(Vec<(String, Value<'h>)>),
    /// The first bytes of something whose type does not say more.
    Bytes(Vec<u8>),
    /// The dump lacks that memory.
    Missing,
}

const MAX_ELEMENTS: u32 = 16;
const MAX_BYTES: u32 = 32;
const MAX_TEXT: usize = 256;
/// Arrays of arrays multiply.
const MAX_VALUES: u32 = 1024;

impl<'h> Inspector<'h> {
    pub(super) fn ivar(&mut self, object: u64, ivar: &Ivar) -> Value<'h> {
        let address = object + u64::from(ivar.offset);
        let fits = matches!(ivar.kind, Type::Bitfield(_))
            || ivar.kind.size_and_alignment().is_some_and(|(size, _)| size == ivar.size);
        let value = match &ivar.kind {
            _ if ivar.ownership.is_some() && ivar.kind == Type::Unknown => {
                self.value(address, 0, &Type::Object(None), &mut 1)
            }
            // A Swift property, or any ivar when the dump lacks the type's text.
            Type::Unknown if ivar.size == 8 => self
                .heap
                .dump
                .memory
                .u64(address)
                .map(|word| Value::Pointer(word, self.target(word).into())),
            kind if fits => self.value(address, ivar.first_bit, kind, &mut { MAX_VALUES }),
            _ => self.bytes(address, ivar.size),
        };
        value.unwrap_or(Value::Missing)
    }

    fn bytes(&self, address: u64, size: u32) -> Option<Value<'h>> {
        let bytes = self.heap.dump.memory.bytes(address, size.min(MAX_BYTES) as usize);
        (size == 0 || !bytes.is_empty()).then(|| Value::Bytes(bytes.into()))
    }

    fn value(
        &mut self,
        address: u64,
        first_bit: u32,
        kind: &Type,
        budget: &mut u32,
    ) -> Option<Value<'h>> {
        let memory = &self.heap.dump.memory;
        let bits = |first: u32, width: u32| {
            let size = (first + width).div_ceil(8) as usize;
            let bytes = Some(memory.bytes(address, size)).filter(|bytes| bytes.len() == size)?;
            let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte));
            Some(word >> first & u128::MAX.checked_shr(128 - width).unwrap_or(0))
        };
        *budget = budget.saturating_sub(1);
        Some(match kind {
            &Type::Integer { signed: true, size } => Value::Integer(
                (bits(0, 8 * size)? << (128 - 8 * size)).cast_signed() >> (128 - 8 * size),
            ),
            &Type::Integer { size, .. } => Value::Integer(bits(0, 8 * size)?.cast_signed()),
            Type::Bool => Value::Integer(bits(0, 8)?.cast_signed()),
            &Type::Bitfield(width) => Value::Integer(bits(first_bit, width)?.cast_signed()),
            // Through its shortest text, so that 0.1f does not become 0.10000000149.
            Type::Float(4) => {
                Value::Float(f32::from_bits(memory.u32(address)?).to_string().parse().ok()?)
            }
            Type::Float(_) => Value::Float(f64::from_bits(memory.u64(address)?)),
            Type::Object(_) | Type::Block => {
                memory.u64(address).map(|word| Value::Pointer(word, self.reference(word).into()))?
            }
            Type::Class | Type::Pointer(_) => {
                memory.u64(address).map(|word| Value::Pointer(word, self.address(word).into()))?
            }
            Type::Text(_) => {
                let text = self
                    .heap
                    .reader()
                    .string_at(address)
                    .map(|text| text.chars().take(MAX_TEXT).collect());
                Value::Text(memory.u64(address)?, text)
            }
            Type::Array(count, element) if matches!(**element, Type::Integer { size: 1, .. }) => {
                self.bytes(address, *count)?
            }
            Type::Array(count, element) => {
                let size = element.size_and_alignment()?.0;
                let elements = (0..MAX_ELEMENTS.min(*count))
                    .map(|index| (index.to_string(), 8 * u64::from(index * size), &**element));
                self.fields(address, elements, budget)
            }
            Type::Record { fields, .. } => {
                let placed = fields.iter().zip(kind.layout()?.0).enumerate();
                let named = placed.map(|(index, ((name, kind), bit))| {
                    (name.clone().unwrap_or(index.to_string()), bit.into(), kind)
                });
                self.fields(address, named, budget)
            }
            Type::Unknown => return None,
        })
    }

    /// Each part is a name, an offset in bits and a type.
    fn fields<'t>(
        &mut self,
        address: u64,
        parts: impl Iterator<Item = (String, u64, &'t Type)>,
        budget: &mut u32,
    ) -> Value<'h> {
        let values = parts.map_while(|(name, bit, kind)| {
            (*budget > 0).then(|| {
                (
                    name,
                    self.value(address + bit / 8, bit as u32 % 8, kind, budget)
                        .unwrap_or(Value::Missing),
                )
            })
        });
        Value::Fields(values.collect())
    }
}
