//! A class's ivars, and which of them own what they point to.

use super::flags::{RO_HAS_WEAK_WITHOUT_ARC, RO_IS_ARC};
use crate::memory::Pointer;
use crate::runtime::{Class, MemoryReader, Ownership, Type};

/// One instance variable, or one capture of a block.
#[derive(Clone, Debug)]
pub(crate) struct Ivar {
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

/// The references that are read from a class's layouts. Each instance costs as many reads.
pub(in crate::runtime) const MAX_SLOTS: usize = 1 << 12;
/// The pointers of a `class_ro_t`, counted in words from its eighth byte.
const STRONG_LAYOUT: u64 = 1;
const IVARS: u64 = 5;
const WEAK_LAYOUT: u64 = 6;

impl MemoryReader<'_> {
    /// The offsets that this class itself adds and retains. `None` if it has no layout to say.
    pub fn strong_offsets(&self, class: &Class) -> Option<Vec<u32>> {
        self.layout(class, RO_IS_ARC, STRONG_LAYOUT)
            .filter(|_| !class.is_swift() || self.is_oldest_plain(class))
    }

    /// Swift marks its classes as ARC and gives them no layout. Up to macOS 10.13, one of the two
    /// Swift bits had another meaning.
    fn is_oldest_plain(&self, class: &Class) -> bool {
        class.has_packed_isa && class.ro.is_some_and(|ro| self.follow(ro.address + 0x10).is_some())
    }

    pub fn weak_offsets(&self, class: &Class) -> Option<Vec<u32>> {
        self.layout(class, RO_IS_ARC | RO_HAS_WEAK_WITHOUT_ARC, WEAK_LAYOUT)
    }

    /// Each byte of a layout gives the words to skip and the words to take. `None` for a huge one.
    fn layout(&self, class: &Class, flags: u32, field: u64) -> Option<Vec<u32>> {
        let ro = class.ro.filter(|ro| ro.flags & flags != 0)?.address;
        let (start, size) = self.instance_range(ro)?;
        let Some(string) = self.ro_pointer(ro, field)?.address() else { return Some(Vec::new()) };
        let word = self.memory.pointer_size() as u32;
        let (mut offsets, mut offset) = (Vec::new(), start.next_multiple_of(word));
        // Part of a layout would make the other ivars look unretained.
        let bytes =
            self.memory.c_bytes(string, MAX_SLOTS + 1).filter(|it| it.len() <= MAX_SLOTS)?;
        for byte in bytes.iter() {
            let first = offset + word * u32::from(byte >> 4);
            offset = first + word * u32::from(byte & 0xf);
            offsets.extend((first..offset.min(size)).step_by(word as usize));
            if offsets.len() > MAX_SLOTS {
                return None;
            }
        }
        Some(offsets)
    }

    /// The offset of the first ivar that this class itself declares.
    pub fn instance_start(&self, class: &Class) -> Option<u32> {
        Some(self.instance_range(class.ro?.address)?.0)
    }

    /// Where the offset of the class's first ivar is kept.
    pub(super) fn first_ivar_offset_slot(&self, class: &Class) -> Option<u64> {
        self.follow(self.follow(class.ro?.address + 0x30)?.checked_add(8)?)
    }

    /// The ivars that this class itself declares, until their text has used up `budget`.
    /// `None` if the dump lacks the list.
    pub fn ivars(&self, class: &Class, budget: &mut usize) -> Option<Vec<Ivar>> {
        let (entries, word) = (self.ivar_entries(class)?, self.memory.pointer_size());
        let (strong, weak) = (self.strong_offsets(class), self.weak_offsets(class));
        let has = |offsets: &Option<Vec<u32>>, offset| {
            offsets.as_ref().map(|offsets| offsets.binary_search(&offset).is_ok())
        };
        let (mut ivars, mut next_bit) = (Vec::new(), 0);
        for entry in entries {
            let size = self.memory.u32(entry + 3 * word + 4)?;
            let [name, encoding] = [word, 2 * word].map(|field| self.string_at(entry + field));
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
                _ if u64::from(size) != word || !(is_object || kind == Type::Unknown) => None,
                (Some(true), _) => Some(Ownership::Strong),
                (_, Some(true)) => Some(Ownership::Weak),
                (Some(false), Some(false)) if is_object => Some(Ownership::Unretained),
                _ => is_object.then_some(Ownership::Unknown),
            };
            ivars.push(Ivar { name, kind, offset, size, first_bit: first_bit as u32, ownership });
        }
        Some(ivars)
    }

    fn ro_pointer(&self, ro: u64, field: u64) -> Option<Pointer> {
        self.pointer(ro + 8 + field * self.memory.pointer_size())
    }

    /// The address of each `ivar_t`: three pointers, an alignment and a size.
    fn ivar_entries(&self, class: &Class) -> Option<impl Iterator<Item = u64> + use<>> {
        let smallest = 3 * self.memory.pointer_size() as u32 + 8;
        let (first, entry_size, count) = match self.ro_pointer(class.ro?.address, IVARS)?.address()
        {
            Some(list) => {
                let entry_size =
                    self.memory.u32(list).filter(|size| (smallest..256).contains(size))?;
                (list + 8, entry_size, self.memory.u32(list + 4)?)
            }
            None => (0, 0, 0),
        };
        Some((0..count).map(move |index| first + u64::from(index) * u64::from(entry_size)))
    }

    /// The strictest alignment among the class's own ivars, which the runtime keeps as it slides them.
    pub fn ivar_alignment(&self, class: &Class) -> Option<u32> {
        const MAX_IVARS: usize = 1 << 12;
        let word = self.memory.pointer_size();
        self.ivar_entries(class)?.take(MAX_IVARS).try_fold(1, |strictest, entry| {
            let alignment = match self.memory.u32(entry + 3 * word)? {
                // An anonymous bitfield has no offset to slide.
                _ if self.follow(entry).is_none() => 1,
                u32::MAX => word as u32,
                power => 1u32.checked_shl(power)?,
            };
            Some(alignment.max(strictest))
        })
    }
}
