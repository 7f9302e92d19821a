//! From a class pointer to its name and size, on disk and live, in every runtime.

use std::borrow::Cow;

use super::swift;
use crate::memory::{Memory, Pointer, u32_at, u64_at};

/// A class or metaclass.
#[derive(Clone, Debug)]
pub struct Class {
    /// Where it is.
    pub address: u64,
    /// Its metaclass.
    pub isa: Pointer,
    /// Its superclass.
    pub superclass: Pointer,
    /// Its name as the runtime has it. `None` if that memory is missing, or it has none yet.
    pub name: Option<String>,
    /// The size of an instance's ivars. Allocations are often larger.
    pub instance_size: Option<u32>,
    /// A Swift class's name from its type descriptor, when the runtime has not named it.
    swift_name: Option<String>,
    /// Only before macOS 10.15 and iOS 13.
    pub(super) has_packed_isa: bool,
    bits: u64,
    pub(super) rw: Option<Data>,
    pub(super) ro: Option<Data>,
}

/// A `class_rw_t` or `class_ro_t`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Data {
    pub address: u64,
    pub flags: u32,
}

const RW_REALIZED: u32 = 1 << 31;
const RW_FUTURE: u32 = 1 << 30;
const RW_REALIZING: u32 = 1 << 19;
const RW_NEVER_SET: u32 = 0xff8;
const RW_REQUIRES_RAW_ISA: u32 = 1 << 15;
/// The links in a `class_rw_t`, and where they were before macOS 10.15.2.
const FIRST_SUBCLASS: u64 = 0x10;
const NEXT_SIBLING: u64 = 0x18;
const OLD_FIRST_SUBCLASS: u64 = 0x28;
const OLD_NEXT_SIBLING: u64 = 0x30;
const META: u32 = 1;
const RO_ROOT: u32 = 1 << 1;
const FAST_IS_SWIFT: u64 = 3;
const FAST_HAS_DEFAULT_RR: u64 = 1 << 2;
const FAST_IS_RW_POINTER: u64 = 1 << 63;
const FAST_CACHE_REQUIRES_RAW_ISA: u16 = 1 << 13;
const SWIFT_USES_SWIFT_REFCOUNTING: u32 = 1 << 1;

impl Class {
    /// A class that is known only as another's superclass.
    pub(crate) fn absent(address: u64) -> Self {
        Self {
            address,
            isa: Pointer::Null,
            superclass: Pointer::Null,
            name: None,
            instance_size: None,
            swift_name: None,
            has_packed_isa: false,
            bits: FAST_HAS_DEFAULT_RR,
            rw: None,
            ro: None,
        }
    }

    /// The name to show: demangled, or the address if it has none.
    pub fn display_name(&self) -> Cow<'_, str> {
        self.known_name().unwrap_or_else(|| format!("class {:#x}", self.address).into())
    }

    /// The demangled name, if anything gives it.
    pub fn known_name(&self) -> Option<Cow<'_, str>> {
        self.name.as_deref().map(swift::demangle).or(self.swift_name.as_deref().map(Cow::from))
    }

    /// Whether this is a metaclass.
    pub fn is_meta(&self) -> bool {
        self.ro.or(self.rw).is_some_and(|data| data.flags & META != 0)
    }

    pub(crate) fn is_realized(&self) -> bool {
        self.rw.is_some_and(|rw| rw.flags & RW_REALIZED != 0)
    }

    pub(super) fn is_swift(&self) -> bool {
        self.bits & FAST_IS_SWIFT != 0
    }

    /// Whether the compiler gave it a superclass.
    pub(super) fn expects_superclass(&self) -> bool {
        self.ro.is_some_and(|ro| ro.flags & RO_ROOT == 0)
    }
}

/// A class in the same image, or one that is imported.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClassRef {
    /// Its runtime name, if that can be read.
    pub name: Option<String>,
    /// Its address, unless it is imported.
    pub address: Option<u64>,
    /// The library that it is imported from.
    pub library: Option<String>,
}

/// Why there is no class at an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// Nothing is there.
    #[error("unmapped memory")]
    Unmapped,
    /// Something else is there.
    #[error("not a class")]
    NotAClass,
}

/// A class-list entry that leads to no class.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("the class list points to {address:#x}, which is {fault}")]
pub struct Unreadable {
    /// Where the entry points.
    pub address: u64,
    /// What is there.
    pub fault: Fault,
}

/// What a class's instances are like.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Instances {
    pub need_raw_isa: bool,
    /// Whether the runtime keeps their retain count, and not the class itself.
    pub counted_by_runtime: bool,
    pub counted_by_swift: bool,
}

/// Reads classes through one process's masks.
#[derive(Clone, Copy)]
pub(crate) struct ClassReader<'m> {
    pub memory: &'m Memory,
    /// Takes the class out of a packed isa. 0 in a file, where no isa is packed.
    pub class_mask: u64,
    /// Takes the signature off any other pointer.
    pub pointer_mask: u64,
}

impl<'m> ClassReader<'m> {
    pub fn for_file(memory: &'m Memory) -> Self {
        Self { memory, class_mask: 0, pointer_mask: u64::MAX }
    }

    pub fn pointer(&self, slot: u64) -> Option<Pointer> {
        Some(self.memory.pointer(slot)?.masked(self.pointer_mask))
    }

    /// Where the pointer in `slot` leads, unless it is null, imported or missing.
    pub fn follow(&self, slot: u64) -> Option<u64> {
        self.pointer(slot)?.address()
    }

    pub fn string_at(&self, slot: u64) -> Option<String> {
        self.memory.string(self.follow(slot)?)
    }

    pub fn read(&self, address: u64) -> Result<Class, Fault> {
        let size = self.memory.pointer_size();
        let isa = self.memory.pointer(address).ok_or(Fault::Unmapped)?;
        let field = |index: u64| self.memory.pointer(address + index * size).ok_or(Fault::Unmapped);
        let bits = field(4)?.address().ok_or(Fault::NotAClass)?;
        let has_packed_isa =
            self.class_mask != 0 && isa.address().is_some_and(|word| word & 1 != 0);
        let mut class = Class {
            isa: isa.masked(if has_packed_isa { self.class_mask } else { self.pointer_mask }),
            superclass: field(1)?.masked(self.pointer_mask),
            has_packed_isa,
            bits,
            ..Class::absent(address)
        };

        let mut data = self.data(bits & self.pointer_mask & !(size - 1)).ok_or(Fault::NotAClass)?;
        if data.flags & (RW_REALIZED | RW_FUTURE) != 0 {
            class.rw = Some(data);
            let ro = self.ro_of(data.address).ok_or(Fault::NotAClass)?;
            let Some(ro) = self.data(ro) else {
                // A dump of changed pages may lack it, which leaves only the flags to judge by.
                return (data.flags & RW_NEVER_SET == 0).then_some(class).ok_or(Fault::NotAClass);
            };
            data = ro;
        }
        let (start, instance_size) = self.instance_range(data.address).ok_or(Fault::NotAClass)?;
        if start > instance_size || instance_size >= 1 << 28 {
            return Err(Fault::NotAClass);
        }
        (class.ro, class.instance_size) = (Some(data), Some(instance_size));
        class.name = self.string_at(data.address + 8 + 2 * size);
        if class.name.is_none() && class.is_swift() && size == 8 {
            class.swift_name = self
                .follow(address + 0x40)
                .and_then(|descriptor| swift::descriptor_name(self, descriptor));
        }
        Ok(class)
    }

    fn data(&self, address: u64) -> Option<Data> {
        Some(Data { address, flags: self.memory.u32(address)? })
    }

    /// Through the `class_rw_ext_t`, if there is one.
    fn ro_of(&self, rw: u64) -> Option<u64> {
        let word = self.follow(rw + 8)?;
        let ro = if word & 1 == 0 { word } else { self.follow(word & !1)? };
        (ro.is_multiple_of(8) && ro >= 0x1000).then_some(ro)
    }

    /// `instanceStart` and `instanceSize`.
    pub(super) fn instance_range(&self, ro: u64) -> Option<(u32, u32)> {
        self.memory.u64(ro + 4).map(|both| (both as u32, (both >> 32) as u32))
    }

    /// Whether the pointer to `class` at `slot` is a link in another class's `class_rw_t`.
    /// `may_lack` says whether the dump could have left out a `class_ro_t` at some address.
    pub fn is_link(&self, class: &Class, slot: u64, may_lack: impl Fn(u64) -> bool) -> bool {
        let looks_like_rw = |offset: u64| {
            let rw = slot.wrapping_sub(offset);
            let ro = self
                .memory
                .u32(rw)
                .filter(|&flags| Self::are_rw_flags(flags))
                .and_then(|_| self.ro_of(rw));
            ro.is_some_and(|ro| match self.memory.u64(ro).and(self.instance_range(ro)) {
                Some((start, size)) => {
                    start <= size
                        && (8..1 << 28).contains(&size)
                        && self.follow(ro + 0x18).is_some()
                }
                None => may_lack(ro),
            })
        };
        let is_first_subclass = match class.superclass.address().map(|address| self.read(address)) {
            Some(Ok(superclass)) => {
                superclass.rw.is_some_and(|rw| rw.address + FIRST_SUBCLASS == slot)
            }
            _ => looks_like_rw(FIRST_SUBCLASS),
        };
        is_first_subclass
            || (class.bits & FAST_IS_RW_POINTER == 0 && looks_like_rw(OLD_NEXT_SIBLING))
    }

    /// A quick test for `is_link`, given the 32 bits at each distance before the slot.
    #[inline]
    pub fn may_be_link(before: impl Fn(u64) -> Option<u32>) -> bool {
        [FIRST_SUBCLASS, OLD_NEXT_SIBLING]
            .into_iter()
            .any(|offset| before(offset).is_some_and(Self::are_rw_flags))
    }

    fn are_rw_flags(flags: u32) -> bool {
        flags & (RW_REALIZED | RW_REALIZING | RW_FUTURE | RW_NEVER_SET)
            == RW_REALIZED | RW_REALIZING
    }

    /// Where the superclass and subclass links of the realized class at `address` may lead. This
    /// reads much less than `read`, and so may take something else for a class.
    pub fn links(&self, address: u64) -> Option<impl Iterator<Item = u64> + use<>> {
        let bits = self.memory.u64(address.checked_add(0x20)?)?;
        let rw = self.memory.rest(bits & self.pointer_mask & !7);
        u32_at(rw, 0).filter(|flags| flags & (RW_REALIZED | META) == RW_REALIZED)?;
        // Only old runtimes use the far offsets.
        let count = if bits & FAST_IS_RW_POINTER == 0 { 4 } else { 2 };
        let offsets = [FIRST_SUBCLASS, NEXT_SIBLING, OLD_FIRST_SUBCLASS, OLD_NEXT_SIBLING];
        let links = offsets.map(|offset| u64_at(rw, offset).unwrap_or(0) & self.pointer_mask);
        Some(
            links.into_iter().take(count).filter(|&link| link != 0).chain(self.follow(address + 8)),
        )
    }

    /// The offset of the cache flags, which moved in macOS 13 and did not exist before 10.15.
    /// A metaclass shows it, because its flags always ask for a raw isa.
    pub(super) fn cache_flags_offset(&self, metaclass: &Class) -> Option<u64> {
        let asks_raw =
            |offset: &u64| self.cache_flags(metaclass, *offset) & FAST_CACHE_REQUIRES_RAW_ISA != 0;
        [0x1e, 0x1c].into_iter().filter(|_| metaclass.is_realized()).find(asks_raw)
    }

    fn cache_flags(&self, class: &Class, offset: u64) -> u16 {
        self.memory.array(class.address + offset).map_or(0, u16::from_le_bytes)
    }

    /// Whether the class was realized by a runtime from macOS 12.3 or iOS 15.4 on.
    pub(super) fn is_recent(&self, class: &Class, metaclass: &Class) -> bool {
        let marked = class.bits & FAST_IS_RW_POINTER != 0 && class.bits >> 56 & 0x70 == 0;
        marked || self.cache_flags_offset(metaclass) == Some(0x1e)
    }

    pub fn instances(&self, class: &Class, metaclass: &Class) -> Instances {
        let offset = self.cache_flags_offset(metaclass);
        // Up to macOS 10.13, bit 1 of `bits` said default retain/release and bit 2 said raw isa.
        // A root class is never Swift, so there bit 1 can mean nothing else.
        let oldest =
            offset.is_none() && self.root_of(metaclass).as_ref().unwrap_or(class).bits & 2 != 0;
        let is_swift = if oldest { class.bits & 1 != 0 } else { class.is_swift() };
        Instances {
            need_raw_isa: match offset {
                Some(offset) => self.cache_flags(class, offset) & FAST_CACHE_REQUIRES_RAW_ISA != 0,
                None if oldest => class.bits & 4 != 0,
                None => {
                    class.rw.is_some_and(|rw| rw.flags & RW_REQUIRES_RAW_ISA != 0)
                        && class.has_packed_isa
                }
            },
            counted_by_runtime: class.bits & if oldest { 2 } else { FAST_HAS_DEFAULT_RR } != 0,
            counted_by_swift: is_swift && self.is_counted_by_swift(class),
        }
    }

    pub(super) fn is_counted_by_swift(&self, class: &Class) -> bool {
        let flags = || self.memory.u32(class.address + 5 * self.memory.pointer_size());
        class.is_swift() && flags().is_some_and(|flags| flags & SWIFT_USES_SWIFT_REFCOUNTING != 0)
    }

    fn root_of(&self, metaclass: &Class) -> Option<Class> {
        let root_metaclass = self.read(metaclass.isa.address()?).ok()?;
        self.read(root_metaclass.superclass.address()?).ok()
    }

    /// The metaclass of `class`, if it is there and is one.
    pub fn metaclass(&self, class: &Class) -> Option<Class> {
        let metaclass = self.read(class.isa.address()?).ok()?;
        // An old `class_rw_t` does not say which it is. But only a metaclass has the root metaclass
        // as its isa, unless it is the root class.
        let by_position = || {
            self.has_root_isa(&metaclass)
                && (class.superclass == Pointer::Null || class.isa != metaclass.isa)
        };
        (metaclass.is_meta() || (metaclass.ro.is_none() && by_position())).then_some(metaclass)
    }

    /// Whether its isa is a class that is its own isa.
    pub fn has_root_isa(&self, class: &Class) -> bool {
        class
            .isa
            .address()
            .is_some_and(|address| self.read(address).is_ok_and(|root| root.isa == class.isa))
    }

    /// What a superclass or isa field refers to.
    pub fn reference(&self, pointer: &Pointer) -> Option<ClassRef> {
        Some(match pointer {
            Pointer::Null => return None,
            Pointer::Address(address) => ClassRef {
                name: self.read(*address).ok().and_then(|class| class.name),
                address: Some(*address),
                library: None,
            },
            Pointer::Import(import) => ClassRef {
                name: Some(imported_class(&import.symbol).0.into_owned()),
                address: None,
                library: import.library.as_deref().map(String::from),
            },
        })
    }

    /// `class` and its superclasses, as far as they can be read and up to where they would loop.
    pub fn lineage(&self, class: &Class) -> Vec<Class> {
        const MAX_DEPTH: usize = 256;
        let mut chain = vec![class.clone()];
        while let Some(address) = chain.last().and_then(|class| class.superclass.address())
            && chain.len() < MAX_DEPTH
            && chain.iter().all(|class| class.address != address)
        {
            chain.push(self.read(address).unwrap_or_else(|_| Class::absent(address)));
        }
        chain
    }
}

/// The class that a symbol stands for, and whether it is the metaclass.
pub(super) fn imported_class(symbol: &str) -> (Cow<'_, str>, bool) {
    match (symbol.strip_prefix("_OBJC_CLASS_$_"), symbol.strip_prefix("_OBJC_METACLASS_$_")) {
        (Some(name), _) => (name.into(), false),
        (_, Some(name)) => (name.into(), true),
        _ => swift::class_of_symbol(symbol)
            .map_or((symbol.into(), false), |(name, meta)| (name.into(), meta)),
    }
}
