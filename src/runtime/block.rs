//! A block on the heap, and what it captures.

use super::{Ivar, Ownership, Reader, Type};

const HEADER_SIZE: u32 = 32;
const DEALLOCATING: u64 = 1;
const REFCOUNT_MASK: u64 = 0xfffe;
const SMALL_DESCRIPTOR: u64 = 1 << 22;
const NEEDS_FREE: u64 = 1 << 24;
const HAS_COPY_DISPOSE: u64 = 1 << 25;
pub(super) const IS_GLOBAL: u64 = 1 << 28;
const HAS_SIGNATURE: u64 = 1 << 30;
const HAS_EXTENDED_LAYOUT: u64 = 1 << 31;
const MAX_SIZE: u32 = 1 << 16;

pub(crate) struct Block {
    pub size: u32,
    /// `None` when the descriptor does not say what the captures are.
    pub captures: Option<Vec<Ivar>>,
}

impl Block {
    /// The retain count in the word after a heap block's isa; 0 once it is being freed.
    /// `None` if the word is not a heap block's.
    #[inline]
    pub fn retain_count(word: u64) -> Option<u64> {
        let is_heap_block = word >> 32 == 0 && word & (NEEDS_FREE | IS_GLOBAL) == NEEDS_FREE;
        is_heap_block.then_some(if word & DEALLOCATING == 0 {
            (word & REFCOUNT_MASK) >> 1
        } else {
            0
        })
    }

    pub fn read(reader: Reader, address: u64) -> Option<Self> {
        let (memory, descriptor) = (reader.memory, reader.follow(address + 24)?);
        let flags = memory.u64(address + 8)?;
        let (size, layout) = if flags & SMALL_DESCRIPTOR != 0 {
            (memory.u32(descriptor)?, None)
        } else {
            let described = flags & HAS_SIGNATURE != 0 && flags & HAS_EXTENDED_LAYOUT != 0;
            let slot = descriptor + if flags & HAS_COPY_DISPOSE == 0 { 24 } else { 40 };
            (memory.u32(descriptor + 8)?, described.then_some(slot))
        };
        let size = Some(size).filter(|size| (HEADER_SIZE..MAX_SIZE).contains(size))?;
        // With no helpers there is nothing to retain.
        let runs = layout
            .and_then(|slot| runs(reader, slot))
            .or((flags & HAS_COPY_DISPOSE == 0).then(Vec::new));
        Some(Self { size, captures: runs.map(|runs| captures(runs, size)) })
    }
}

/// Each run's kind and length, from a layout that is either three nibbles or a string.
fn runs(reader: Reader, slot: u64) -> Option<Vec<(u8, u32)>> {
    match reader.memory.u64(slot)? {
        inline @ ..0x1000 => Some(
            [(3, 8), (4, 4), (5, 0)]
                .map(|(kind, shift)| (kind, inline as u32 >> shift & 0xf))
                .into(),
        ),
        _ => {
            let string = reader.memory.c_bytes(reader.follow(slot)?, MAX_SIZE as usize / 8)?;
            Some(string.iter().map(|byte| (byte >> 4, u32::from(byte & 0xf) + 1)).collect())
        }
    }
}

fn captures(runs: Vec<(u8, u32)>, size: u32) -> Vec<Ivar> {
    let (mut captures, mut offset) = (Vec::new(), HEADER_SIZE);
    for (kind, count) in runs {
        let ownership = match kind {
            3 => Some(Ownership::Strong),
            4 => Some(Ownership::ByRef),
            5 => Some(Ownership::Weak),
            6 => Some(Ownership::Unretained),
            _ => None,
        };
        let end = offset + if kind == 1 { count } else { 8 * count };
        for offset in (offset..end.min(size - 7)).step_by(8).filter(|_| ownership.is_some()) {
            let kind = if kind == 4 {
                Type::Pointer("__block variable".into())
            } else {
                Type::Object(None)
            };
            let name = Some(format!("capture{}", captures.len()));
            captures.push(Ivar { name, kind, offset, size: 8, first_bit: 0, ownership });
        }
        offset = end;
    }
    captures
}
