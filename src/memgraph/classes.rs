//! What Apple's scanner took each block for: an object of some class, or a named kind of memory.

use foldhash::HashMap;
use plist::{Dictionary, Value};

use super::container::Inflater;
use super::stream::Stream;
use crate::graph::{ClassId, NO_CLASS};
use crate::memory::{Cause, LoadedImage};
use crate::runtime::{Class, ScannerKind};

/// The bits of `ClassInfo::flags`.
const OBJC: u32 = 1;
const CF: u32 = 4;
const SWIFT: u32 = 8;
/// Both this bit of those and this bit of a field's flags mark the storage of a Swift collection.
const SWIFT_STORAGE: (u32, u32) = (32, 4);
/// Chains of superclasses and of nested structs are cut here, in case they loop.
const DEEPEST: usize = 64;

/// The classes and their fields. The file numbers both from 1.
#[derive(Debug, Default)]
pub struct ClassMap {
    infos: Vec<ClassInfo>,
    fields: Vec<Field>,
    /// The file has several records for one class, such as one for each layout of a block.
    pub classes: Vec<Named>,
}

#[derive(Debug)]
pub struct Named {
    pub class: Class,
    pub image: Option<LoadedImage>,
    /// Whether it is a type of Core Foundation's that has no class of its own in the runtime.
    pub is_cf_type: bool,
}

#[derive(Debug)]
pub struct ClassInfo {
    pub name: String,
    pub kind: ScannerKind,
    /// `NO_CLASS` unless its blocks are objects.
    pub class: ClassId,
    is_swift: bool,
    superclass: u32,
    fields: Vec<u32>,
}

#[derive(Debug)]
pub struct Field {
    pub name: String,
    pub encoding: String,
    pub offset: u32,
    pub size: u32,
    pub scan_type: u32,
    is_ivar: bool,
    /// Their offsets count from this field's.
    subfields: Vec<u32>,
}

impl ClassMap {
    pub fn read(inflater: &Inflater, objects: &Dictionary) -> Result<Self, Cause> {
        Stream::read(inflater, objects, "archivedClassInfos", |stream, archive| {
            let (fields, infos, version) = (stream.u32()?, stream.u32()?, stream.u32()?);
            let map_version = archive.get("classMapVersion").and_then(Value::as_unsigned_integer);
            if (map_version, version) != (Some(3), 4) {
                return None;
            }
            let mut map = Self { fields: stream.several(fields, read_field)?, ..Self::default() };
            let mut ids = HashMap::default();
            map.infos =
                stream.several(infos, |stream| read_info(stream, &mut map.classes, &mut ids))?;
            stream.ends_with(map)
        })
    }

    pub fn len(&self) -> usize {
        self.infos.len()
    }

    pub fn get(&self, number: u32) -> Option<&ClassInfo> {
        self.infos.get(number.checked_sub(1)? as usize)
    }

    /// `info` and its superclasses, nearest first.
    pub fn lineage<'a>(&'a self, info: &'a ClassInfo) -> impl Iterator<Item = &'a ClassInfo> {
        std::iter::successors(Some(info), |info| self.get(info.superclass)).take(DEEPEST)
    }

    /// The first record of a class.
    pub fn info_of(&self, class: ClassId) -> Option<&ClassInfo> {
        self.infos.iter().find(|info| info.class == class)
    }

    /// The ivars that `info` itself declares.
    pub fn ivars<'a>(&'a self, info: &'a ClassInfo) -> impl Iterator<Item = &'a Field> {
        self.fields_of(&info.fields).filter(|field| field.is_ivar)
    }

    fn fields_of<'a>(&'a self, numbers: &'a [u32]) -> impl Iterator<Item = &'a Field> {
        numbers.iter().filter_map(|&number| self.fields.get(number.checked_sub(1)? as usize))
    }

    /// The name of the ivar at `offset`, with that of its member if it is a struct: `keys.items`.
    pub fn name_at(&self, info: &ClassInfo, offset: u64) -> Option<String> {
        let holds = |field: &&Field, offset: u64| {
            offset.wrapping_sub(field.offset.into()) < field.size.into()
        };
        let (owner, mut field) = self.lineage(info).find_map(|owner| {
            Some((owner, self.ivars(owner).find(|field| holds(field, offset))?))
        })?;
        let (mut names, mut offset) = (vec![&*field.name], offset);
        while names.len() < DEEPEST {
            offset -= u64::from(field.offset);
            // The inside of Swift's own types, an array's `_buffer` or an optional's `some`, means nothing to users.
            let is_shown = |inner: &&Field| {
                !(owner.is_swift && (inner.name.starts_with('_') || inner.name == "some"))
            };
            let inner = self.fields_of(&field.subfields).find(|it| holds(it, offset));
            let Some(inner) = inner.filter(is_shown) else { break };
            field = inner;
            names.push(&field.name);
        }
        names.retain(|name| !name.is_empty());
        (!names.is_empty()).then(|| names.join("."))
    }
}

fn read_field(stream: &mut Stream) -> Option<Field> {
    let [offset, size, scan_type, flags, _scannable_size, _stride, _target] = stream.u32s()?;
    let (name, encoding, subfields) =
        (stream.string()?, stream.string()?, stream.list(Stream::u32)?);
    let is_ivar = flags & SWIFT_STORAGE.1 == 0;
    Some(Field { name, encoding, offset, size, scan_type, is_ivar, subfields })
}

fn read_info(
    stream: &mut Stream,
    classes: &mut Vec<Named>,
    ids: &mut HashMap<[String; 3], ClassId>,
) -> Option<ClassInfo> {
    let address = stream.u64()?;
    let [_pointer_size, ivars, _superclass_offset, instance_size, _ro_flags, _rw_flags, flags] =
        stream.u32s()?;
    let fields = stream.several(ivars, Stream::u32)?;
    let key @ [name, display_name, path] = &[stream.string()?, stream.string()?, stream.string()?];
    let kind = match flags & SWIFT_STORAGE.0 {
        0 => ScannerKind::of(name),
        _ => ScannerKind::SwiftStorage,
    };
    let mut class = NO_CLASS;
    if flags & (OBJC | CF | SWIFT | SWIFT_STORAGE.0) != 0 {
        class = *ids.entry(key.clone()).or_insert_with(|| {
            classes.push(Named {
                class: Class::named(name, display_name, instance_size),
                image: (!path.is_empty()).then(|| LoadedImage::new(0, Some(path.clone()), None)),
                is_cf_type: flags & (OBJC | CF) == CF,
            });
            classes.len() as ClassId - 1
        });
        // Only one of a class's records has its address.
        let shared = &mut classes[class as usize].class;
        if shared.address == 0 && address != 0 {
            (shared.address, shared.instance_size) = (address, Some(instance_size));
        }
    }
    let (is_swift, superclass) = (flags & SWIFT != 0, stream.u32()?);
    Some(ClassInfo { name: name.clone(), kind, class, is_swift, superclass, fields })
}
