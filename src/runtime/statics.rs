//! Objects that the compiler laid out in an image.

use super::{ClassReader, ClassRef};
use crate::memory::{Header, Pointer};

/// An object in an image's data.
#[derive(Clone, Debug)]
pub struct StaticObject {
    /// Where it is.
    pub address: u64,
    /// What its isa is bound to.
    pub class: Option<ClassRef>,
    /// What it holds.
    pub value: StaticValue,
}

/// What a static object holds. `None` where that cannot be read.
#[derive(Clone, Debug, PartialEq)]
pub enum StaticValue {
    /// `@"text"`, cut at 8 KiB.
    String(Option<String>),
    /// `@42`.
    Integer(Option<i128>),
    /// `@1.5`.
    Float(Option<f64>),
    /// `@[…]`, with its count.
    Array(Option<u64>),
    /// `@{…}`, with its count.
    Dictionary(Option<u64>),
    /// A block that captures nothing, with the address of its code.
    Block(Option<u64>),
}

impl StaticValue {
    /// Such as `string`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::String(_) => "string",
            Self::Integer(_) => "integer",
            Self::Float(_) => "float",
            Self::Array(_) => "array",
            Self::Dictionary(_) => "dictionary",
            Self::Block(_) => "block",
        }
    }
}

pub(super) fn find(reader: ClassReader, header: &Header) -> Vec<StaticObject> {
    let (memory, size) = (reader.memory, header.pointer_size);
    let word =
        |address| memory.u64(address).filter(|_| size == 8).or(memory.u32(address).map(u64::from));
    let integer = |at: u64| {
        let (unsigned, bits) = (
            reader.string_at(at + size)?.starts_with(char::is_uppercase),
            memory.u64(at + 2 * size)?,
        );
        Some(if unsigned { bits.into() } else { bits.cast_signed().into() })
    };
    // Only the older 32-bit CPUs align a double to 4 bytes.
    let double_at = if matches!(header.cpu.name(), "armv7k" | "arm64_32") { 8 } else { size };
    let kinds: [(&str, u64, &dyn Fn(u64) -> StaticValue); 6] = [
        ("__cfstring", 4 * size, &|at| StaticValue::String(constant_string(reader, at))),
        ("__objc_intobj", 2 * size + 8, &|at| StaticValue::Integer(integer(at))),
        ("__objc_floatobj", 2 * size, &|at| {
            StaticValue::Float(memory.u32(at + size).map(|bits| f32::from_bits(bits).into()))
        }),
        ("__objc_doubleobj", double_at + 8, &|at| {
            StaticValue::Float(memory.u64(at + double_at).map(f64::from_bits))
        }),
        ("__objc_arrayobj", 3 * size, &|at| StaticValue::Array(word(at + size))),
        ("__objc_dictobj", 5 * size, &|at| StaticValue::Dictionary(word(at + 2 * size))),
    ];
    let mut objects = Vec::new();
    for (name, stride, value) in kinds {
        for section in header.sections_named(name).take(4) {
            objects.extend(section.range.clone().step_by(stride as usize).map_while(|address| {
                Some(StaticObject {
                    address,
                    class: class_of(reader, &reader.pointer(address)?),
                    value: value(address),
                })
            }));
        }
    }

    // Blocks have no section. A slot in the GOT has the same bind, and no flags after it.
    const BLOCK_IS_GLOBAL: u32 = 1 << 28;
    for (address, _) in
        memory.imports().filter(|(_, import)| import.symbol == "__NSConcreteGlobalBlock")
    {
        let is_table = header
            .section_at(address)
            .is_some_and(|section| section.name.ends_with("got") || section.name.ends_with("_ptr"));
        if !is_table && memory.u32(address + size).is_some_and(|flags| flags & BLOCK_IS_GLOBAL != 0)
        {
            let class = reader.pointer(address).and_then(|isa| class_of(reader, &isa));
            objects.push(StaticObject {
                address,
                class,
                value: StaticValue::Block(reader.follow(address + size + 8)),
            });
        }
    }
    objects.sort_by_key(|object| object.address);
    objects
}

/// Two classes are imported under a symbol that is not their name.
pub(crate) fn class_of(reader: ClassReader, isa: &Pointer) -> Option<ClassRef> {
    let class = reader.reference(isa)?;
    let name = match class.name.as_deref() {
        Some("___CFConstantStringClassReference") => "__NSCFConstantString",
        Some("__NSConcreteGlobalBlock") => "__NSGlobalBlock__",
        _ => return Some(class),
    };
    Some(ClassRef { name: Some(name.into()), ..class })
}

/// The text of the constant string object at `address`, if there is one.
pub(crate) fn constant_string(reader: ClassReader, address: u64) -> Option<String> {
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
