//! The type that a piece of the runtime's metadata stands for.

use bitfield_struct::bitfield;

use super::descriptor::Records;
use super::model::{Convention, Function, Kind, Level, Named, Sort, Type};
use super::old_mangling::demangle;
use super::symbols::Imports;
use crate::runtime::MemoryReader;
use crate::runtime::objc::flags::FAST_IS_SWIFT;

/// The first word of metadata. That of a class is its isa, which is larger than any of these.
pub(super) mod kind {
    pub const STRUCT: u64 = 0x200;
    pub const ENUM: u64 = 0x201;
    pub const OPTIONAL: u64 = 0x202;
    pub const FOREIGN_CLASS: u64 = 0x203;
    pub const TUPLE: u64 = 0x301;
    pub const FUNCTION: u64 = 0x302;
    pub const EXISTENTIAL: u64 = 0x303;
    pub const METATYPE: u64 = 0x304;
    pub const OBJC_CLASS_WRAPPER: u64 = 0x305;
    pub const EXISTENTIAL_METATYPE: u64 = 0x306;
    pub const HEAP_LOCAL_VARIABLE: u64 = 0x400;
    pub const HEAP_GENERIC_LOCAL_VARIABLE: u64 = 0x500;
    pub const LAST: u64 = 0x7ff;
}

/// The elements of a tuple, the parameters of a function or the protocols of an existential.
const MAX_ITEMS: u64 = 1 << 12;

#[bitfield(u32)]
struct FunctionFlags {
    parameters: u16,
    convention: u8,
    throws: bool,
    has_parameter_flags: bool,
    #[bits(3)]
    __: u8,
    is_async: bool,
    is_sendable: bool,
    __: bool,
}

#[bitfield(u32)]
struct ExistentialFlags {
    #[bits(30)]
    __: u32,
    has_superclass: bool,
    allows_values: bool,
}

/// Reads metadata for one question.
#[derive(Clone, Copy)]
pub(super) struct Metadata<'a> {
    pub records: &'a Records<'a>,
    pub imports: &'a Imports,
}

/// The descriptor of a Swift class. A subclass that key-value observing made has none.
pub(super) fn class_descriptor(reader: MemoryReader, class: u64) -> Option<u64> {
    reader.follow(class.checked_add(5 * reader.memory.pointer_size() + 24)?)
}

impl Metadata<'_> {
    pub fn type_of(self, metadata: u64) -> Type {
        let imported = || {
            // The symbol of a tuple or an existential is at the word before the metadata.
            let whole = || self.imports.type_at(metadata.checked_sub(8)?, "N");
            (self.imports.type_at(metadata, "N"))
                .or_else(|| whole().filter(|it| it.named().is_none()))
        };
        self.records.nested(|| self.read(metadata)).or_else(imported).unwrap_or_else(Type::unknown)
    }

    fn word(self, base: u64, index: u64) -> Option<u64> {
        self.records.reader.memory.u64(base.checked_add(8 * index)?)
    }

    fn pointer(self, base: u64, index: u64) -> Option<u64> {
        self.records.reader.follow(base.checked_add(8 * index)?)
    }

    fn type_in(self, base: u64, index: u64) -> Type {
        self.pointer(base, index).map_or_else(Type::unknown, |metadata| self.type_of(metadata))
    }

    fn read(self, metadata: u64) -> Option<Type> {
        Some(match self.word(metadata, 0)? {
            kind::STRUCT | kind::ENUM | kind::OPTIONAL | kind::FOREIGN_CLASS => {
                let named = self.bound(self.pointer(metadata, 1)?, Some(metadata + 16))?;
                Named { metadata: Some(metadata), ..named }.into()
            }
            kind::TUPLE => self.tuple(metadata)?,
            kind::FUNCTION => self.function(metadata)?.into(),
            kind::EXISTENTIAL => self.existential(metadata)?,
            kind::METATYPE | kind::EXISTENTIAL_METATYPE => {
                Type::new(Kind::Metatype(self.type_in(metadata, 1)))
            }
            kind::OBJC_CLASS_WRAPPER => self.any_class(self.pointer(metadata, 1)?),
            0..=kind::LAST => return None,
            _ => self.any_class(metadata),
        })
    }

    /// A class of either language. One with no name in sight is still known to be a class.
    fn any_class(self, class: u64) -> Type {
        let reader = self.records.reader;

        let by_runtime_name = || {
            let name = reader.read_objc(class).ok()?.name?;
            self.records.spend(name.len()).map(|()| path_of_runtime_name(&name))
        };
        let named = self.is_swift(class).then(|| self.class(class)).flatten();
        named
            .unwrap_or_else(|| Named::new(Sort::Class, by_runtime_name().unwrap_or_default()))
            .into()
    }

    /// A Swift class, with its generic arguments.
    pub fn class(self, class: u64) -> Option<Named> {
        let descriptor = class_descriptor(self.records.reader, class)?;
        let own_members = self.own_members(descriptor).or_else(|| self.inherited_size(class));
        let arguments = own_members.and_then(|offset| class.checked_add(offset));
        self.bound(descriptor, arguments).filter(|named| named.sort == Sort::Class)
    }

    /// Where the part of a class's metadata starts that the class itself adds.
    fn own_members(self, descriptor: u64) -> Option<u64> {
        let records = self.records;
        if records.flags(descriptor)?.has_resilient_superclass() {
            let offset = records.u32(records.relative(descriptor, 24)?, 0)?;
            (offset != 0).then_some(offset.into())
        } else {
            let words = records.u32(descriptor, 28)?.checked_sub(records.u32(descriptor, 32)?)?;
            Some(8 * u64::from(words))
        }
    }

    /// The same without the descriptor: where the metadata of its Swift superclass ends.
    fn inherited_size(self, class: u64) -> Option<u64> {
        let superclass = self.pointer(class, 1).filter(|&superclass| self.is_swift(superclass))?;
        let (size, address_point) =
            (self.records.u32(superclass, 0x38)?, self.records.u32(superclass, 0x3c)?);
        size.checked_sub(address_point).map(u64::from)
    }

    fn is_swift(self, class: u64) -> bool {
        self.word(class, 4).is_some_and(|bits| bits & FAST_IS_SWIFT != 0)
    }

    /// The offset in an instance of each stored property that a class itself declares.
    pub fn property_offsets(self, class: u64, descriptor: u64, count: usize) -> Option<Vec<u64>> {
        let is_resilient = self.records.flags(descriptor)?.has_resilient_superclass();
        let start =
            if is_resilient { class.checked_add(self.own_members(descriptor)?)? } else { class };
        let first = u64::from(self.records.u32(descriptor, 40)?);
        (first..).take(count).map(|index| self.word(start, index)).collect()
    }

    /// The offset of each field of a struct.
    pub fn field_offsets(self, named: &Named, count: usize) -> Option<Vec<u64>> {
        let (metadata, first) = (named.metadata?, self.records.u32(named.descriptor?, 24)?);
        let offsets = (8 * u64::from(first)..).step_by(4).take(count);
        offsets.map(|offset| self.records.u32(metadata, offset).map(u64::from)).collect()
    }

    /// The type of `descriptor`, with the generic arguments that are listed at `arguments`.
    fn bound(self, descriptor: u64, arguments: Option<u64>) -> Option<Named> {
        let Some(mut named) = self.records.named(descriptor) else {
            return self.imported(descriptor, arguments);
        };
        if named.arguments().next().is_some() {
            let mut indexes = 0..;
            let listed = self.records.parameters(descriptor).unwrap_or_default();
            named.bind(listed.into_iter().map(|is_listed| {
                let index = if is_listed { indexes.next() } else { None };
                arguments
                    .zip(index)
                    .map_or_else(Type::unknown, |(list, index)| self.type_in(list, index))
            }));
        }
        Some(named)
    }

    /// A symbol does not say how many arguments its type takes, so only familiar ones get any.
    fn imported(self, descriptor: u64, arguments: Option<u64>) -> Option<Named> {
        let mut named = self.imports.type_at(descriptor, "Mn")?.named()?.clone();
        let count = match named.bare_name().strip_prefix("Swift.") {
            Some("Optional" | "Array" | "ContiguousArray" | "Set" | "Unmanaged") => 1,
            Some("_ContiguousArrayStorage" | "_SetStorage") => 1,
            Some("Dictionary" | "_DictionaryStorage" | "Result") => 2,
            _ => return Some(named),
        };
        let list = arguments?;
        named.bind_levels(vec![(0..count).map(|index| self.type_in(list, index)).collect()]);
        Some(named)
    }

    fn tuple(self, metadata: u64) -> Option<Type> {
        let count = self.word(metadata, 1).filter(|&count| count <= MAX_ITEMS)?;
        self.records.spend(8 * count as usize)?;
        let labels = self.pointer(metadata, 2).and_then(|labels| self.records.string(labels));
        let mut labels = labels.iter().flat_map(|labels| labels.split(' '));
        let elements = (0..count).map(|index| {
            let label = labels.next().filter(|label| !label.is_empty()).map(String::from);
            (label, self.type_in(metadata, 3 + 2 * index))
        });
        Some(Type::new(Kind::Tuple(elements.collect())))
    }

    fn function(self, metadata: u64) -> Option<Function> {
        let flags = FunctionFlags::from_bits(self.records.u32(metadata, 8)?);
        let count = Some(u64::from(flags.parameters())).filter(|&count| count <= MAX_ITEMS)?;
        self.records.spend(8 * count as usize)?;
        let parameter = |index: u64| {
            let declared = self.type_in(metadata, 3 + index);
            let own_flags = self.records.u32(metadata, 8 * (3 + count) + 4 * index);
            match own_flags.filter(|_| flags.has_parameter_flags()).map(|flags| flags & 0x7f) {
                Some(1) => Type::new(Kind::Modified("inout", declared)),
                Some(2) => Type::new(Kind::Modified("__shared", declared)),
                Some(3) => Type::new(Kind::Modified("__owned", declared)),
                _ => declared,
            }
        };
        let conventions = [Convention::Swift, Convention::Block, Convention::Thin, Convention::C];
        Some(Function {
            convention: *conventions.get(usize::from(flags.convention()))?,
            parameters: Type::tuple((0..count).map(parameter)),
            result: self.type_in(metadata, 2),
            is_sendable: flags.is_sendable(),
            is_async: flags.is_async(),
            throws: flags.throws(),
        })
    }

    fn existential(self, metadata: u64) -> Option<Type> {
        let flags = ExistentialFlags::from_bits(self.records.u32(metadata, 8)?);
        let count = u64::from(self.records.u32(metadata, 12)?);
        let mut members = Vec::from_iter(flags.has_superclass().then(|| self.type_in(metadata, 2)));
        let first = 2 + members.len() as u64;
        for index in first..first + Some(count).filter(|&count| count <= MAX_ITEMS)? {
            members.push(self.protocol(self.pointer(metadata, index)?)?);
        }
        let implies_a_class = |member| self.is_class_bound(member) != Some(false);
        if !flags.allows_values() && !members.iter().any(implies_a_class) {
            members.push(Type::any_object());
        }
        Some(Type::new(Kind::Existential(members)))
    }

    /// The low bit marks a protocol of Objective-C.
    fn protocol(self, reference: u64) -> Option<Type> {
        if reference & 1 == 0 {
            let described = self.records.named(reference).map(Type::from);
            return described.or_else(|| self.imports.type_at(reference, "Mp"));
        }
        let name = self.pointer(reference - 1, 1).and_then(|name| self.records.string(name))?;
        Some(Named::new(Sort::ObjcProtocol, path_of_runtime_name(&name)).into())
    }

    /// Whether only classes satisfy this member of an existential. `None` if nothing says.
    pub fn is_class_bound(self, member: &Type) -> Option<bool> {
        let named = member.named()?;
        match (named.sort, named.descriptor) {
            (Sort::Class | Sort::ObjcProtocol, _) => Some(true),
            (Sort::Protocol, Some(descriptor)) => {
                Some(self.records.flags(descriptor)?.initialization() & 1 == 0)
            }
            (Sort::Protocol, None) if named.module() == "Swift" => {
                let name = named.bare_name();
                Some(name.ends_with("Actor") || name.ends_with("Executor"))
            }
            _ => None,
        }
    }
}

fn path_of_runtime_name(name: &str) -> Vec<Level> {
    match demangle(name) {
        same if same == name => vec![Level::new("__C"), Level::new(same)],
        demangled => vec![Level::new(demangled)],
    }
}

#[bitfield(u32)]
struct ValueWitnessFlags {
    alignment_mask: u8,
    #[bits(9)]
    __: u16,
    is_non_inline: bool,
    #[bits(14)]
    __: u16,
}

/// The value witness table before a type's metadata: what the runtime itself worked out.
#[derive(Clone, Copy)]
pub(super) struct Witnesses {
    pub size: u64,
    pub alignment: u64,
    /// Whether an existential holds such a value itself, rather than in a box.
    pub is_inline: bool,
}

impl Witnesses {
    pub fn of(reader: MemoryReader, metadata: u64) -> Option<Self> {
        let table = reader.follow(metadata.checked_sub(8)?)?;
        let size = reader.memory.u64(table.checked_add(64)?)?;
        let stride = reader.memory.u64(table + 72)?;
        let flags = ValueWitnessFlags::from_bits(reader.memory.u32(table + 80)?);
        let alignment = u64::from(flags.alignment_mask()) + 1;
        let is_sound = alignment.is_power_of_two()
            && size.checked_next_multiple_of(alignment).map(|size| size.max(1)) == Some(stride);
        is_sound.then_some(Self { size, alignment, is_inline: !flags.is_non_inline() })
    }
}
