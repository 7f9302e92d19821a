//! What the compiler records about a type: its descriptor, its fields and their mangled types.

use std::cell::Cell;

use bitfield_struct::bitfield;

use super::mangling::{self, SYMBOLIC};
use super::model::{Kind, Level, MAX_DEPTH, Named, Sort, Type};
use super::symbols::type_of_symbol;
use crate::runtime::MemoryReader;

/// Far more fields, bytes of a name and generic parameters than a type has, so that a damaged
/// count takes little work.
const MAX_FIELDS: u32 = 1 << 14;
const MAX_MANGLED: usize = 1 << 13;
const MAX_PARAMETERS: usize = 256;
/// The work that one question may take, in about the bytes of names that it reads.
const BUDGET: usize = 1 << 22;
/// What any step costs, beside its bytes.
const STEP: usize = 32;

/// The first word of a descriptor.
#[bitfield(u32)]
pub(super) struct ContextFlags {
    #[bits(5)]
    pub kind: u8,
    #[bits(2)]
    __: u8,
    pub is_generic: bool,
    __: u8,
    /// How a type's metadata is completed. In a protocol, the low bit says that structs may adopt it.
    #[bits(2)]
    pub initialization: u8,
    #[bits(11)]
    __: u16,
    pub has_resilient_superclass: bool,
    #[bits(2)]
    __: u8,
}

impl ContextFlags {
    const MODULE: u8 = 0;
    const EXTENSION: u8 = 1;
    const ANONYMOUS: u8 = 2;
    pub const AT_RUN_TIME: u8 = 1;
    pub const FOREIGN: u8 = 2;

    pub fn sort(self) -> Option<Sort> {
        match self.kind() {
            3 => Some(Sort::Protocol),
            16 => Some(Sort::Class),
            17 => Some(Sort::Struct),
            18 => Some(Sort::Enum),
            _ => None,
        }
    }
}

/// A stored property, or a case of an enum.
pub(super) struct FieldRecord {
    pub name: Option<String>,
    /// It may mention the generic parameters of its owner.
    pub declared: Type,
    pub is_indirect: bool,
}

/// Reads records for one question. They may be wrong or form loops, so its work is limited.
pub(super) struct Records<'m> {
    pub reader: MemoryReader<'m>,
    budget: Cell<usize>,
    depth: Cell<usize>,
}

impl<'m> Records<'m> {
    pub fn new(reader: MemoryReader<'m>) -> Self {
        Self::with_budget(reader, BUDGET)
    }

    pub fn with_budget(reader: MemoryReader<'m>, budget: usize) -> Self {
        Self { reader, budget: budget.into(), depth: 0.into() }
    }

    /// Adds to the budget, for a question whose size depends on its input.
    pub fn allow(&self, work: usize) {
        self.budget.update(|budget| budget.saturating_add(work));
    }

    /// `None` once the budget is used up.
    pub fn spend(&self, work: usize) -> Option<()> {
        let left = self.budget.get().checked_sub(STEP + work);
        self.budget.set(left.unwrap_or(0));
        left.map(|_| ())
    }

    /// Runs `read` one level deeper, if the limits allow.
    pub fn nested<T>(&self, read: impl FnOnce() -> Option<T>) -> Option<T> {
        self.spend(0).filter(|()| self.depth.get() < MAX_DEPTH)?;
        self.depth.update(|depth| depth + 1);
        let result = read();
        self.depth.update(|depth| depth - 1);
        result
    }

    pub fn u32(&self, base: u64, offset: u64) -> Option<u32> {
        self.reader.memory.u32(base.checked_add(offset)?)
    }

    /// Where the signed offset at `base + offset` leads.
    pub fn relative(&self, base: u64, offset: u64) -> Option<u64> {
        let distance = self.u32(base, offset).filter(|&distance| distance != 0)?;
        (base + offset).checked_add_signed(distance.cast_signed().into())
    }

    pub fn string(&self, address: u64) -> Option<String> {
        let text = self.reader.memory.string(address)?;
        self.spend(text.len()).map(|()| text)
    }

    pub fn flags(&self, descriptor: u64) -> Option<ContextFlags> {
        self.u32(descriptor, 0).map(ContextFlags::from_bits)
    }

    /// The type that `descriptor` describes, with its generic parameters as its arguments.
    pub fn named(&self, descriptor: u64) -> Option<Named> {
        let sort = self.flags(descriptor)?.sort()?;
        Some(Named { descriptor: Some(descriptor), ..Named::new(sort, self.path(descriptor)?) })
    }

    /// The same for a pointer to a descriptor. If its image is absent, the symbol still names it.
    fn named_through(&self, slot: u64) -> Option<Named> {
        self.reader.follow(slot).and_then(|descriptor| self.named(descriptor)).or_else(|| {
            let symbol = &self.reader.memory.import_at(slot)?.symbol;
            self.spend(symbol.len())?;
            let parsed = ["Mn", "Mp"].iter().find_map(|end| type_of_symbol(symbol, end));
            parsed?.named().cloned()
        })
    }

    fn path(&self, context: u64) -> Option<Vec<Level>> {
        self.nested(|| {
            let flags = self.flags(context)?;
            let name = || self.string(self.relative(context, 8)?).filter(|name| !name.is_empty());
            match flags.kind() {
                ContextFlags::MODULE => Some(vec![Level::new(name()?)]),
                ContextFlags::EXTENSION => match self.type_at(context, 8).named() {
                    Some(extended) => Some(extended.path.clone()),
                    None => self.parent_path(context),
                },
                // What makes a type private or local.
                ContextFlags::ANONYMOUS => self.parent_path(context),
                _ => {
                    flags.sort()?;
                    let mut path = self.parent_path(context)?;
                    let arguments = self.own_parameters(context, &path);
                    path.push(Level { name: name()?, arguments });
                    Some(path)
                }
            }
        })
    }

    fn parent_path(&self, context: u64) -> Option<Vec<Level>> {
        // The low bit says that the offset leads to a pointer.
        match self.relative(context, 4)? {
            parent if parent & 1 == 0 => self.path(parent),
            slot => (self.reader.follow(slot - 1).and_then(|parent| self.path(parent)))
                .or_else(|| Some(self.named_through(slot - 1)?.path)),
        }
    }

    fn own_parameters(&self, descriptor: u64, outer: &[Level]) -> Vec<Type> {
        if !self.flags(descriptor).is_some_and(|flags| flags.is_generic()) {
            return Vec::new();
        }
        let Some(all) = self.parameters(descriptor).filter(|all| !all.is_empty()) else {
            return vec![Type::unknown()];
        };
        let depth = outer.iter().filter(|level| !level.arguments.is_empty()).count();
        let inherited = outer.iter().map(|level| level.arguments.len()).sum();
        let own = 0..all.len().saturating_sub(inherited);
        own.map(|index| Type::new(Kind::Parameter { depth, index })).collect()
    }

    /// For each generic parameter, those of enclosing types too, whether metadata lists its argument.
    pub fn parameters(&self, descriptor: u64) -> Option<Vec<bool>> {
        const A_TYPE_WITH_AN_ARGUMENT: u8 = 0x80;
        const A_TYPE_WITHOUT: u8 = 0;
        let header = if self.flags(descriptor)?.sort()? == Sort::Class { 52 } else { 36 };
        let count = usize::from(self.u32(descriptor, header)? as u16);
        self.spend(STEP * count).filter(|()| count <= MAX_PARAMETERS)?;
        let kinds = self.reader.memory.bytes(descriptor + header + 8, count);
        // Packs and integers change how the arguments are stored.
        let is_usual =
            kinds.iter().all(|&kind| matches!(kind, A_TYPE_WITH_AN_ARGUMENT | A_TYPE_WITHOUT));
        Some(kinds.iter().map(|&kind| is_usual && kind == A_TYPE_WITH_AN_ARGUMENT).collect())
    }

    /// `None` if the type was compiled without reflection, or the records are out of sight.
    pub fn fields(&self, descriptor: u64) -> Option<Vec<FieldRecord>> {
        const RECORD_SIZE: u64 = 12;
        let list = self.relative(descriptor, 16)?;
        let record_size = self.u32(list, 8)? >> 16;
        let count = self.u32(list, 12).filter(|&count| count <= MAX_FIELDS)?;
        let field = |record: u64| {
            self.spend(0)?;
            Some(FieldRecord {
                is_indirect: self.u32(record, 0)? & 1 != 0,
                declared: self.type_at(record, 4),
                name: self.relative(record, 8).and_then(|name| self.string(name)),
            })
        };
        (u64::from(record_size) == RECORD_SIZE).then_some(())?;
        (0..count).map(|index| field(list + 16 + RECORD_SIZE * u64::from(index))).collect()
    }

    /// The mangled type that the signed offset at `base + offset` leads to.
    pub fn type_at(&self, base: u64, offset: u64) -> Type {
        let parsed = self.nested(|| {
            let start = self.relative(base, offset)?;
            let resolve = |kind, position| self.symbolic(kind, start, position as u64);
            let parsed = mangling::parse_type(self.mangled_text(start)?, &resolve)?;
            self.spend(parsed.length()).map(|()| parsed)
        });
        parsed.unwrap_or_else(Type::unknown)
    }

    /// A NUL ends it, unless that is part of a symbolic reference.
    fn mangled_text(&self, start: u64) -> Option<&'m [u8]> {
        let (rest, mut length) = (self.reader.memory.rest(start), 0);
        while let byte @ 1.. = *rest.get(length)?
            && length <= MAX_MANGLED
        {
            length += if SYMBOLIC.contains(&byte) { 5 } else { 1 };
        }
        self.spend(length).filter(|()| length <= MAX_MANGLED).map(|()| &rest[..length])
    }

    fn symbolic(&self, kind: u8, start: u64, position: u64) -> Option<Type> {
        const DESCRIPTOR: u8 = 1;
        const POINTER_TO_DESCRIPTOR: u8 = 2;
        const OBJC_PROTOCOL: u8 = 0xc;
        let target = self.relative(start, position)?;
        match kind {
            DESCRIPTOR => self.named(target).map(Type::from),
            POINTER_TO_DESCRIPTOR => self.named_through(target).map(Type::from),
            OBJC_PROTOCOL => match self.type_at(target, 4).kind() {
                Kind::Existential(protocols) => protocols.first().cloned(),
                other => Some(Type::new(other.clone())),
            },
            // The others lead to code that would have to run.
            _ => None,
        }
    }
}
