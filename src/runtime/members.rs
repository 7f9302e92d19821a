//! An Objective-C ivar's bytes, read as its type says.

use super::{Ivar, Member, Process, Type, Value};

/// The characters of a C string that are read.
const MAX_C_STRING: usize = 256;
/// The values in one ivar. Arrays of arrays multiply.
const MAX_VALUES: u32 = 1024;

impl Process {
    pub(super) fn member(&self, object: u64, declared_in: &str, ivar: &Ivar) -> Member {
        Member {
            name: ivar.name.clone(),
            declared_in: declared_in.into(),
            declared_type: ivar.kind.to_string(),
            offset: ivar.offset,
            size: ivar.size,
            ownership: ivar.ownership,
            value: self.ivar(object + u64::from(ivar.offset), ivar).unwrap_or(Value::Missing),
        }
    }

    /// The first words of a block with no layout, as members with no names.
    pub fn words(&self, address: u64, size: u64) -> Vec<Member> {
        let offsets = (0..size.min(8 * Value::MAX_ELEMENTS as u64) as u32).step_by(8);
        let word = |offset| Ivar {
            name: None,
            kind: Type::Unknown,
            offset,
            size: 8,
            first_bit: 0,
            ownership: None,
        };
        offsets.map(|offset| self.member(address, "", &word(offset))).collect()
    }

    fn ivar(&self, address: u64, ivar: &Ivar) -> Option<Value> {
        let fits = matches!(ivar.kind, Type::Bitfield(_))
            || ivar.kind.size_and_alignment().is_some_and(|(size, _)| size == ivar.size);
        let word = self.dump.memory.u64(address);
        match &ivar.kind {
            // The dump lacks the type's text.
            Type::Unknown if ivar.ownership.is_some() => word.map(Value::Object),
            Type::Unknown if ivar.size == 8 => word.map(Value::Word),
            kind if fits => self.value(address, ivar.first_bit, kind, &mut { MAX_VALUES }),
            _ => self.bytes(address, ivar.size),
        }
    }

    fn bytes(&self, address: u64, size: u32) -> Option<Value> {
        let first = self.dump.memory.bytes(address, Value::MAX_BYTES.min(size as usize));
        (size == 0 || !first.is_empty())
            .then(|| Value::Bytes { length: size.into(), first: first.into() })
    }

    fn value(&self, address: u64, first_bit: u32, kind: &Type, budget: &mut u32) -> Option<Value> {
        let memory = &self.dump.memory;
        let bits = |first: u32, width: u32| {
            let size = (first + width).div_ceil(8) as usize;
            let bytes = Some(memory.bytes(address, size)).filter(|bytes| bytes.len() == size)?;
            let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte));
            Some(word >> first & u128::MAX.checked_shr(128 - width).unwrap_or(0))
        };
        *budget = budget.saturating_sub(1);
        Some(match kind {
            &Type::Integer { signed: true, size } => {
                let unused = 128 - 8 * size;
                Value::Integer((bits(0, 8 * size)? << unused).cast_signed() >> unused)
            }
            &Type::Integer { size, .. } => Value::from_u128(bits(0, 8 * size)?),
            Type::Bool => Value::from_u128(bits(0, 8)?),
            &Type::Bitfield(width) => Value::from_u128(bits(first_bit, width)?),
            Type::Float(4) => Value::from_f32(f32::from_bits(memory.u32(address)?)),
            Type::Float(_) => Value::Float(f64::from_bits(memory.u64(address)?)),
            Type::Object(_) | Type::Block => Value::Object(memory.u64(address)?),
            Type::Class | Type::Pointer(_) => Value::Pointer(memory.u64(address)?),
            Type::Text(_) => {
                let text = self.reader().string_at(address);
                let start = text.map(|text| text.chars().take(MAX_C_STRING).collect());
                Value::CString(memory.u64(address)?, start)
            }
            Type::Array(count, element) if matches!(**element, Type::Integer { size: 1, .. }) => {
                self.bytes(address, *count)?
            }
            Type::Array(count, element) => {
                let size = u64::from(element.size_and_alignment()?.0);
                let indexes = (0..u64::from(*count)).take(Value::MAX_ELEMENTS);
                let elements =
                    indexes.map(|index| (index.to_string(), 8 * index * size, &**element));
                self.fields(address, elements, budget)
            }
            Type::Record { fields, .. } => {
                let placed = fields.iter().zip(kind.layout()?.0).enumerate();
                let named = placed.map(|(index, ((name, kind), bit))| {
                    let name = name.clone().filter(|name| !name.is_empty());
                    (name.unwrap_or(index.to_string()), bit.into(), kind)
                });
                self.fields(address, named, budget)
            }
            Type::Unknown => return None,
        })
    }

    /// Each part is a name, an offset in bits and a type.
    fn fields<'t>(
        &self,
        address: u64,
        parts: impl Iterator<Item = (String, u64, &'t Type)>,
        budget: &mut u32,
    ) -> Value {
        let mut fields = Vec::new();
        for (name, bit, kind) in parts {
            if *budget == 0 {
                break;
            }
            let value = self.value(address + bit / 8, bit as u32 % 8, kind, budget);
            fields.push((name, value.unwrap_or(Value::Missing)));
        }
        Value::Fields(fields)
    }
}
