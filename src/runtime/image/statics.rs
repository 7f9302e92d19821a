//! Objects that the compiler laid out in an image.

use std::ops::Range;

use crate::memory::{Header, Memory, Pointer};
use crate::runtime::{ClassRef, MemoryReader, Value, block};

/// An object in an image's data.
#[derive(Clone, Copy, Debug)]
pub struct StaticObject {
    /// Where it is.
    pub address: u64,
    /// What it is.
    pub kind: StaticKind,
}

/// The kinds of literal that the compiler makes objects of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StaticKind {
    /// `@"text"`.
    String,
    /// `@42`.
    Integer,
    /// `@1.5f`.
    Float,
    /// `@1.5`.
    Double,
    /// `@[…]`.
    Array,
    /// `@{…}`.
    Dictionary,
    /// A block that captures nothing.
    Block,
}

impl StaticKind {
    /// Such as `string`.
    pub fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Integer => "integer",
            Self::Float => "float",
            Self::Double => "double",
            Self::Array => "array",
            Self::Dictionary => "dictionary",
            Self::Block => "block",
        }
    }
}

/// The bytes or UTF-16 units of a constant string that are read.
const MAX_LENGTH: u32 = 8192;

impl StaticObject {
    /// A collection gives only its count, and a string is cut at `MAX_LENGTH`.
    pub(in crate::runtime) fn value(self, reader: MemoryReader, header: &Header) -> Option<Value> {
        let (memory, size, at) = (reader.memory, header.pointer_size, self.address);
        let count = |index: u64| memory.u32(at + index * size).map(u64::from);
        Some(match self.kind {
            StaticKind::String => Value::String {
                text: constant_string(reader, at)?,
                is_cut: count(3)? > MAX_LENGTH.into(),
            },
            StaticKind::Integer => {
                let is_unsigned = reader.string_at(at + size)?.starts_with(char::is_uppercase);
                let bits = memory.u64(at + 2 * size)?;
                Value::Integer(if is_unsigned { bits.into() } else { bits.cast_signed().into() })
            }
            StaticKind::Float => Value::from_f32(f32::from_bits(memory.u32(at + size)?)),
            StaticKind::Double => {
                Value::Float(f64::from_bits(memory.u64(at + double_alignment(header))?))
            }
            StaticKind::Array => Value::Elements { count: count(1)?, first: Vec::new() },
            StaticKind::Dictionary => Value::Pairs { count: count(2)?, first: Vec::new() },
            StaticKind::Block => {
                Value::Closure { function: reader.follow(at + size + 8)?, context: 0 }
            }
        })
    }
}

/// Only the older 32-bit CPUs align a double to 4 bytes.
fn double_alignment(header: &Header) -> u64 {
    if header.cpu.is_watch() { 8 } else { header.pointer_size }
}

pub(in crate::runtime) fn find(memory: &Memory, header: &Header) -> Vec<StaticObject> {
    let size = header.pointer_size;
    let mut objects = Vec::new();
    for (name, stride, kind) in [
        ("__cfstring", 4 * size, StaticKind::String),
        ("__objc_intobj", 2 * size + 8, StaticKind::Integer),
        ("__objc_floatobj", 2 * size, StaticKind::Float),
        ("__objc_doubleobj", double_alignment(header) + 8, StaticKind::Double),
        ("__objc_arrayobj", 3 * size, StaticKind::Array),
        ("__objc_dictobj", 5 * size, StaticKind::Dictionary),
    ] {
        for Range { start, end } in header.sections_named(name).map(|section| section.range.clone())
        {
            let addresses = (start..end)
                .step_by(stride as usize)
                .take(memory.rest(start).len() / stride as usize);
            objects.extend(addresses.map(|address| StaticObject { address, kind }));
        }
    }

    // Blocks have no section of their own, so they are found by the import in their isa. A slot in
    // a table of imports binds the same symbol, and is no object.
    for (address, _) in
        memory.imports().filter(|(_, import)| import.symbol == "__NSConcreteGlobalBlock")
    {
        let is_table = header
            .section_at(address)
            .is_some_and(|section| section.name.ends_with("got") || section.name.ends_with("_ptr"));
        if !is_table
            && memory
                .u32(address.wrapping_add(size))
                .is_some_and(|flags| u64::from(flags) & block::IS_GLOBAL != 0)
        {
            objects.push(StaticObject { address, kind: StaticKind::Block });
        }
    }
    objects.sort_by_key(|object| object.address);
    objects
}

/// Two classes are imported under a symbol that is not their name.
pub(crate) fn class_of(reader: MemoryReader, isa: &Pointer) -> Option<ClassRef> {
    let class = reader.reference(isa)?;
    let name = match class.name.as_deref() {
        Some("___CFConstantStringClassReference") => "__NSCFConstantString",
        Some("__NSConcreteGlobalBlock") => "__NSGlobalBlock__",
        _ => return Some(class),
    };
    Some(ClassRef { name: Some(name.into()), ..class })
}

/// The text of the constant string object at `address`, if there is one.
pub(crate) fn constant_string(reader: MemoryReader, address: u64) -> Option<String> {
    let (memory, size) = (reader.memory, reader.memory.pointer_size());
    memory.u32(address)?;
    let (characters, length) = (
        reader.follow(address + 2 * size)?,
        memory.u32(address + 3 * size)?.min(MAX_LENGTH) as usize,
    );
    let bytes =
        |count: usize| Some(memory.bytes(characters, count)).filter(|bytes| bytes.len() == count);
    match memory.u32(address + size)? {
        0x7c8 => Some(String::from_utf8_lossy(&bytes(length)?).into_owned()),
        0x7d0 => Some(String::from_utf16_lossy(&Vec::from_iter(
            bytes(2 * length)?.as_chunks().0.iter().map(|&unit| u16::from_le_bytes(unit)),
        ))),
        _ => None,
    }
}
