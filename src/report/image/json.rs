//! The `class` and `swift_class` records.

use std::borrow::Cow;

use serde::{Serialize, Serializer};

use crate::query::{ClassDetails, ImageClass, UnlistedClass};
use crate::report::Hex;
use crate::runtime::Ownership;

#[derive(Serialize)]
#[serde(tag = "type", rename = "class")]
struct ClassRecord<'a> {
    image: &'a str,
    arch: &'static str,
    address: Hex,
    name: Option<&'a str>,
    display_name: Cow<'a, str>,
    superclass: Option<&'a str>,
    superclass_library: Option<&'a str>,
    metaclass: Option<Hex>,
    instance_size: Option<u32>,
    runtime_size: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    new_instance: Option<Option<Hex>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ivars: Option<Option<Vec<DeclarationRecord<'a>>>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "swift_class")]
struct SwiftClassRecord<'a> {
    image: &'a str,
    arch: &'static str,
    descriptor: Hex,
    display_name: &'a str,
    superclass: Option<&'a str>,
    has_superclass: bool,
    is_generic: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    ivars: Option<Option<Vec<DeclarationRecord<'a>>>>,
}

#[derive(Serialize)]
struct DeclarationRecord<'a> {
    name: Option<&'a str>,
    declared_type: &'a str,
    offset: Option<u32>,
    size: Option<u32>,
    ownership: Option<&'static str>,
}

fn ivars(details: &ClassDetails) -> Option<Vec<DeclarationRecord<'_>>> {
    let records = details.ivars.as_ref()?.iter().map(|ivar| DeclarationRecord {
        name: ivar.name.as_deref(),
        declared_type: &ivar.declared_type,
        offset: ivar.offset,
        size: ivar.size,
        ownership: ivar.ownership.map(Ownership::name),
    });
    Some(records.collect())
}

/// The `class` record.
impl Serialize for ImageClass<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { module, class, superclass, runtime_size, details } = self;
        let new_instance = |it: &ClassDetails| it.new_instance.as_ref().map(|new| Hex(new.value));
        let record = ClassRecord {
            image: &module.image.path,
            arch: module.image.header.cpu.name(),
            address: Hex(class.address),
            name: class.name.as_deref(),
            display_name: class.display_name(),
            superclass: superclass.as_ref().and_then(|it| it.name.as_deref()),
            superclass_library: superclass.as_ref().and_then(|it| it.library.as_deref()),
            metaclass: class.isa.address().map(Hex),
            instance_size: class.instance_size,
            runtime_size: *runtime_size,
            new_instance: details.as_ref().map(new_instance),
            ivars: details.as_ref().map(ivars),
        };
        record.serialize(serializer)
    }
}

/// The `swift_class` record.
impl Serialize for UnlistedClass<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { module, class, details } = self;
        let record = SwiftClassRecord {
            image: &module.image.path,
            arch: module.image.header.cpu.name(),
            descriptor: Hex(class.descriptor),
            display_name: &class.display_name,
            superclass: class.superclass.as_deref(),
            has_superclass: class.has_superclass,
            is_generic: class.is_generic,
            ivars: details.as_ref().map(ivars),
        };
        record.serialize(serializer)
    }
}
