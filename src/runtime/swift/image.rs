//! The Swift classes of an image on disk, and their stored properties.

use foldhash::HashSet;

use super::descriptor::{ContextFlags, Records};
use super::metadata::class_descriptor;
use super::model::{Kind, Sort};
use crate::memory::Header;
use crate::runtime::objc::read::class_list;
use crate::runtime::{Class, MemoryReader, Ownership};

/// Several times what the names of a class and its superclass usually take.
const BUDGET_PER_TYPE: usize = 1 << 12;

/// A Swift class that is in no class list, because the runtime builds it on first use: it is
/// generic, or one of its ancestors is generic or may change in size.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SwiftClass {
    /// The address of its type descriptor.
    pub descriptor: u64,
    /// Its name, without generic parameters.
    pub display_name: String,
    /// Its superclass as Swift spells it, if it has one that can be named.
    pub superclass: Option<String>,
    /// Whether it has a superclass, named or not.
    pub has_superclass: bool,
    /// Whether it, or a type around it, has generic parameters.
    pub is_generic: bool,
}

/// A stored property, as its class declares it.
pub(in crate::runtime) struct Property {
    /// Its name, unless that was stripped.
    pub name: Option<String>,
    /// Its type, with `A`, `B` and so on for generic parameters. `?` if that is unknown.
    pub declared_type: String,
    /// Only for a property that is `weak`, `unowned` or `unowned(unsafe)`.
    pub ownership: Option<Ownership>,
}

/// The classes of `__swift5_types` that are in no class list, in that section's order.
pub(in crate::runtime) fn image_classes(reader: MemoryReader, header: &Header) -> Vec<SwiftClass> {
    if header.sections_named("__swift5_types").next().is_none() {
        return Vec::new();
    }
    let listed = class_list(reader, header, 0)
        .filter_map(|class| descriptor_of(reader, &reader.read_objc(class).ok()?));
    let mut seen: HashSet<u64> = listed.collect();
    let records = Records::new(reader);
    let entries = header.sections_named("__swift5_types").flat_map(|section| {
        section.range.clone().step_by(4).take_while(|&entry| reader.memory.u32(entry).is_some())
    });
    entries
        .filter_map(|entry| match records.relative(entry, 0)? {
            descriptor if descriptor & 3 == 0 => Some(descriptor),
            slot if slot & 3 == 1 => reader.follow(slot - 1),
            _ => None,
        })
        .filter(|&descriptor| seen.insert(descriptor))
        .filter_map(|descriptor| {
            records.allow(BUDGET_PER_TYPE);
            declared_class(&records, descriptor)
        })
        .collect()
}

fn declared_class(records: &Records, descriptor: u64) -> Option<SwiftClass> {
    let flags = records.flags(descriptor).filter(|flags| flags.sort() == Some(Sort::Class))?;
    if flags.initialization() == ContextFlags::FOREIGN {
        return None;
    }
    let superclass = records.type_at(descriptor, 20);
    Some(SwiftClass {
        descriptor,
        display_name: records.named(descriptor)?.bare_name(),
        superclass: superclass.named().map(|_| superclass.to_string()),
        has_superclass: records.relative(descriptor, 20).is_some(),
        is_generic: flags.is_generic(),
    })
}

/// The type descriptor of a class, if it is a Swift class.
pub(in crate::runtime) fn descriptor_of(reader: MemoryReader, class: &Class) -> Option<u64> {
    let descriptor = class_descriptor(reader, class.address).filter(|_| class.is_swift())?;
    (Records::new(reader).flags(descriptor)?.sort() == Some(Sort::Class)).then_some(descriptor)
}

/// The stored properties that a class itself declares. Empty if it has no reflection records.
pub(in crate::runtime) fn properties(reader: MemoryReader, descriptor: u64) -> Vec<Property> {
    let fields = Records::new(reader).fields(descriptor).unwrap_or_default();
    let properties = fields.into_iter().map(|field| Property {
        name: field.name,
        declared_type: field.declared.to_string(),
        ownership: match field.declared.kind() {
            Kind::Reference(ownership, _) => Some(*ownership),
            _ => None,
        },
    });
    properties.collect()
}
