//! Objects that the compiler laid out in an image.

use std::ops::Range;

use crate::memory::{Header, Memory, Pointer};
use crate::runtime::{ClassRef, Reader, block};

/// An object in an image's data.
#[derive(Clone, Copy, Debug)]
pub struct StaticObject {
    /// Where it is.
    pub address: u64,
    form: Form,
}

#[derive(Clone, Copy, Debug)]
enum Form {
    String,
    Integer,
    Float,
    Double,
    Array,
    Dictionary,
    Block,
}

/// What a static object holds.
#[derive(Clone, Debug, PartialEq)]
pub enum StaticValue {
    /// `@"text"`, cut at 8 KiB.
    String(String),
    /// `@42`.
    Integer(i128),
    /// `@1.5`.
    Float(f64),
    /// `@[…]`, with its count.
    Array(u64),
    /// `@{…}`, with its count.
    Dictionary(u64),
    /// A block that captures nothing, with the address of its code.
    Block(u64),
}

impl StaticObject {
    /// Such as `string`.
    pub fn kind(self) -> &'static str {
        ["string", "integer", "float", "double", "array", "dictionary", "block"][self.form as usize]
    }

    pub(in crate::runtime) fn value(self, reader: Reader, header: &Header) -> Option<StaticValue> {
        let (memory, size, at) = (reader.memory, header.pointer_size, self.address);
        let count = |index: u64| memory.u32(at + index * size).map(u64::from);
        Some(match self.form {
            Form::String => StaticValue::String(constant_string(reader, at)?),
            Form::Integer => {
                let (is_unsigned, bits) = (
                    reader.string_at(at + size)?.starts_with(char::is_uppercase),
                    memory.u64(at + 2 * size)?,
                );
                StaticValue::Integer(if is_unsigned {
                    bits.into()
                } else {
                    bits.cast_signed().into()
                })
            }
            Form::Float => StaticValue::Float(f32::from_bits(memory.u32(at + size)?).into()),
            Form::Double => {
                StaticValue::Float(f64::from_bits(memory.u64(at + double_alignment(header))?))
            }
            Form::Array => StaticValue::Array(count(1)?),
            Form::Dictionary => StaticValue::Dictionary(count(2)?),
            Form::Block => StaticValue::Block(reader.follow(at + size + 8)?),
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
    for (name, stride, form) in [
        ("__cfstring", 4 * size, Form::String),
        ("__objc_intobj", 2 * size + 8, Form::Integer),
        ("__objc_floatobj", 2 * size, Form::Float),
        ("__objc_doubleobj", double_alignment(header) + 8, Form::Double),
        ("__objc_arrayobj", 3 * size, Form::Array),
        ("__objc_dictobj", 5 * size, Form::Dictionary),
    ] {
        for Range { start, end } in header.sections_named(name).map(|section| section.range.clone())
        {
            let addresses = (start..end)
                .step_by(stride as usize)
                .take(memory.rest(start).len() / stride as usize);
            objects.extend(addresses.map(|address| StaticObject { address, form }));
        }
    }

    // Blocks have no section. A slot in the GOT has the same bind, and no flags after it.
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
            objects.push(StaticObject { address, form: Form::Block });
        }
    }
    objects.sort_by_key(|object| object.address);
    objects
}

/// Two classes are imported under a symbol that is not their name.
pub(crate) fn class_of(reader: Reader, isa: &Pointer) -> Option<ClassRef> {
    let class = reader.reference(isa)?;
    let name = match class.name.as_deref() {
        Some("___CFConstantStringClassReference") => "__NSCFConstantString",
        Some("__NSConcreteGlobalBlock") => "__NSGlobalBlock__",
        _ => return Some(class),
    };
    Some(ClassRef { name: Some(name.into()), ..class })
}

/// The text of the constant string object at `address`, if there is one.
pub(crate) fn constant_string(reader: Reader, address: u64) -> Option<String> {
    const MAX_LENGTH: u32 = 8192;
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
