//! A class's ivars, and which of them own what they point to.

use super::flags::{RO_HAS_WEAK_WITHOUT_ARC, RO_IS_ARC};
use crate::runtime::{Class, Ownership, Reader, Type};

/// One instance variable, or one capture of a block.
#[derive(Clone, Debug)]
pub struct Ivar {
    /// Its name, unless the dump lacks it.
    pub name: Option<String>,
    /// Its type.
    pub kind: Type,
    /// Its offset in the object, as the process had it.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// Where a bitfield starts in the byte at `offset`.
    pub first_bit: u32,
    /// `None` unless it holds a reference.
    pub ownership: Option<Ownership>,
}

const MAX_LAYOUT: usize = 1 << 14;

impl Reader<'_> {
    /// The offsets that this class itself adds and retains. `None` if it has no layout to say.
    pub fn strong_offsets(&self, class: &Class) -> Option<Vec<u32>> {
        self.layout(class, RO_IS_ARC, 0x10)
            .filter(|_| !class.is_swift() || self.is_oldest_plain(class))
    }

    /// Swift marks its classes as ARC and gives them no layout. Up to macOS 10.13, one of the two
    /// Swift bits had another meaning.
    fn is_oldest_plain(&self, class: &Class) -> bool {
        class.has_packed_isa && class.ro.is_some_and(|ro| self.follow(ro.address + 0x10).is_some())
    }

    fn weak_offsets(&self, class: &Class) -> Option<Vec<u32>> {
        self.layout(class, RO_IS_ARC | RO_HAS_WEAK_WITHOUT_ARC, 0x38)
    }

    /// Each byte of a layout gives the words to skip and the words to take.
    fn layout(&self, class: &Class, flags: u32, field: u64) -> Option<Vec<u32>> {
        let ro = class.ro.filter(|ro| ro.flags & flags != 0)?.address;
        let (start, size) = self.instance_range(ro)?;
        let Some(string) = self.pointer(ro + field)?.address() else { return Some(Vec::new()) };
        let (mut offsets, mut offset) = (Vec::new(), start.next_multiple_of(8));
        for byte in self.memory.c_bytes(string, MAX_LAYOUT)?.iter() {
            let first = offset + 8 * u32::from(byte >> 4);
            offset = first + 8 * u32::from(byte & 0xf);
            offsets.extend((first..offset.min(size)).step_by(8));
        }
        Some(offsets)
    }

    /// The offset of the first ivar that this class itself declares.
    pub fn instance_start(&self, class: &Class) -> Option<u32> {
        Some(self.instance_range(class.ro?.address)?.0)
    }

    /// The ivars that this class itself declares, until their text has used up `budget`.
    /// `None` if the dump lacks the list.
    pub fn ivars(&self, class: &Class, budget: &mut usize) -> Option<Vec<Ivar>> {
        let Some(list) = self.pointer(class.ro?.address + 0x30)?.address() else {
            return Some(Vec::new());
        };
        let entry_size = self.memory.u32(list).filter(|size| (32..256).contains(size))?;
        let (strong, weak) = (self.strong_offsets(class), self.weak_offsets(class));
        let has = |offsets: &Option<Vec<u32>>, offset| {
            offsets.as_ref().map(|offsets| offsets.binary_search(&offset).is_ok())
        };
        let (mut ivars, mut next_bit) = (Vec::new(), 0);
        for index in 0..self.memory.u32(list + 4)? {
            let entry = list + 8 + u64::from(index * entry_size);
            let size = self.memory.u32(entry + 28)?;
            let [name, encoding] = [8, 16].map(|field| self.string_at(entry + field));
            let Some(left) = budget.checked_sub(
                32 + [&name, &encoding].into_iter().flatten().map(String::len).sum::<usize>(),
            ) else {
                break;
            };
            *budget = left;
            let kind = encoding.map_or(Type::Unknown, |encoding| Type::parse(&encoding));
            let width = if let Type::Bitfield(width) = kind { u64::from(width) } else { 0 };
            // An anonymous bitfield has no offset.
            let Some(offset) = self.follow(entry).and_then(|slot| self.memory.u32(slot)) else {
                next_bit += width;
                continue;
            };
            let first_bit =
                if width != 0 && next_bit / 8 == u64::from(offset) { next_bit % 8 } else { 0 };
            next_bit = 8 * u64::from(offset) + first_bit + width;
            let is_object = matches!(kind, Type::Object(_) | Type::Block);
            let ownership = match (has(&strong, offset), has(&weak, offset)) {
                _ if size != 8 || !(is_object || kind == Type::Unknown) => None,
                (Some(true), _) => Some(Ownership::Strong),
                (_, Some(true)) => Some(Ownership::Weak),
                (Some(false), Some(false)) if is_object => Some(Ownership::Unretained),
                _ => is_object.then_some(Ownership::Unknown),
            };
            ivars.push(Ivar { name, kind, offset, size, first_bit: first_bit as u32, ownership });
        }
        Some(ivars)
    }
}
