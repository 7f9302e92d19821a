//! A small process, with its own idea of where Swift keeps things.

use std::ops::Range;

use crate::memory::{Dump, DumpOptions};
use crate::runtime::swift::descriptor::Records;
use crate::runtime::swift::{Instance, SwiftPart, Types};
use crate::runtime::{Member, MemoryReader, Ownership, RawEdges};
use crate::word::tagged::Scheme;

const BASE: u64 = 0x1_0000_0000;
const POINTER_MASK: u64 = 0x7fff_ffff_ffff;
/// Where arm64e keeps a signature.
pub const SIGNED: u64 = 0x2b5d << 48;
pub const LIVE: u64 = 3;
pub const STRUCT: u32 = 17;
pub const ENUM: u32 = 18;

/// A mangled type, where each `@` refers to the next descriptor.
pub type Mangled<'a> = (&'a str, &'a [u64]);

#[derive(Default)]
pub struct Process {
    bytes: Vec<u8>,
    pub is_intel_mac: bool,
    /// The addresses that the dump lacks.
    pub hole: Option<Range<u64>>,
}

/// What was read of one block. Slots and ranges count from its start.
pub struct Reading {
    pub members: Vec<Member>,
    pub edges: Vec<(u64, u64, Ownership)>,
    pub understood: Vec<Range<u64>>,
}

impl Process {
    /// Where the next thing will be put.
    pub fn next(&self) -> u64 {
        BASE + self.bytes.len() as u64
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> u64 {
        let address = self.next();
        self.bytes.extend(bytes);
        self.bytes.resize((self.bytes.len() + 1).next_multiple_of(16), 0);
        address
    }

    pub fn words(&mut self, words: &[u64]) -> u64 {
        self.bytes(&Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes())))
    }

    /// 32-bit fields. Those that are addresses become relative.
    pub fn record(&mut self, fields: &[u64]) -> u64 {
        let slots = fields.iter().zip((self.next()..).step_by(4));
        let fields =
            slots.map(|(&field, slot)| if field < BASE { field } else { field.wrapping_sub(slot) });
        self.bytes(&Vec::from_iter(fields.flat_map(|field| (field as u32).to_le_bytes())))
    }

    pub fn mangled(&mut self, (text, descriptors): Mangled) -> u64 {
        let (mut bytes, mut descriptors) = (Vec::new(), descriptors.iter());
        for byte in text.bytes() {
            if byte == b'@' {
                let slot = self.next() + bytes.len() as u64 + 1;
                bytes.push(1);
                bytes.extend((descriptors.next().unwrap().wrapping_sub(slot) as u32).to_le_bytes());
            } else {
                bytes.push(byte);
            }
        }
        self.bytes(&bytes)
    }

    /// A type's descriptor in the module `App`, whose fields `describe` can add later.
    pub fn declare(&mut self, flags: u32, name: &str, rest: &[u64]) -> u64 {
        let (module_name, name) = (self.bytes(b"App"), self.bytes(name.as_bytes()));
        let module = self.record(&[0, 0, module_name]);
        self.record(&[&[flags.into(), module, name, 0, 0], rest].concat())
    }

    pub fn describe(&mut self, descriptor: u64, fields: &[(&str, Mangled)]) {
        let mut list = vec![0, 0, 12 << 16, fields.len() as u64];
        for (name, mangled) in fields {
            list.extend([0, self.mangled(*mangled), self.bytes(name.as_bytes())]);
        }
        let distance = (self.record(&list) - (descriptor + 16)) as u32;
        self.bytes[(descriptor + 16 - BASE) as usize..][..4]
            .copy_from_slice(&distance.to_le_bytes());
    }

    /// The metadata of a struct, with its value witnesses and the offsets of its fields.
    pub fn metadata(&mut self, descriptor: u64, size: u64, offsets: u64) -> u64 {
        let flags = 7 | u64::from(size > 24) << 17;
        let witnesses =
            self.words(&[0, 0, 0, 0, 0, 0, 0, 0, size, size.next_multiple_of(8), flags]);
        self.words(&[witnesses | SIGNED, 0x200, descriptor | SIGNED, offsets]) + 8
    }

    pub fn with<T>(&self, read: impl FnOnce(&Types, MemoryReader) -> T) -> T {
        let folder = tempfile::tempdir().unwrap();
        let hole = self.hole.clone().unwrap_or(self.next()..self.next());
        for range in [BASE..hole.start, hole.end..self.next()].iter().filter(|it| !it.is_empty()) {
            let bytes = &self.bytes[(range.start - BASE) as usize..(range.end - BASE) as usize];
            std::fs::write(folder.path().join(format!("{:#x}_dump.data", range.start)), bytes)
                .unwrap();
        }
        let dump = Dump::open(folder.path(), &DumpOptions::default()).unwrap();
        let mut types = Types::new(&dump);
        types.catalog.is_intel_mac = self.is_intel_mac;
        let reader = MemoryReader {
            class_mask: POINTER_MASK & !7,
            pointer_mask: POINTER_MASK,
            ..MemoryReader::for_file(&dump.memory)
        };
        read(&types, reader)
    }

    pub fn read(
        &self,
        address: u64,
        part: impl FnOnce(&Types, MemoryReader) -> SwiftPart,
    ) -> Reading {
        self.with(|types, reader| {
            let instance = Instance::Part(part(types, reader));
            let mut found = RawEdges::new(Scheme::Split, POINTER_MASK);
            types.references(reader, instance, address, &mut found);
            Reading {
                members: types.members(reader, instance, address),
                edges: found
                    .edges
                    .iter()
                    .map(|it| (it.slot - address, it.target, it.ownership))
                    .collect(),
                understood: found
                    .understood
                    .iter()
                    .map(|it| it.start - address..it.end - address)
                    .collect(),
            }
        })
    }

    /// Reads `words` as a value of this type, in a box. So its offsets start at 16.
    pub fn boxed(&mut self, declared: Mangled, words: &[u64]) -> Reading {
        let text = self.mangled(declared);
        let (slot, address) = (self.record(&[text]), self.words(&[&[0, LIVE], words].concat()));
        self.read(address, |types, reader| {
            SwiftPart::Box(types.catalog.number(&Records::new(reader).type_at(slot, 0)))
        })
    }
}
