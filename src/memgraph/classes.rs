//! What Apple's scanner took each block for: an object of some class, or a named kind of memory.

use std::borrow::Cow;
use std::ops::Range;
use std::ptr;

use foldhash::HashMap;
use plist::Dictionary;

use super::container::{Inflater, number};
use super::stream::Stream;
use crate::graph::{ClassId, NO_CLASS};
use crate::memory::{Cause, LoadedImage, is_system_path};
use crate::runtime::{Class, ScannerKind};

/// The bits of `ClassInfo::flags`.
const OBJC: u32 = 1;
const CF: u32 = 4;
const SWIFT: u32 = 8;
/// Both this bit of those and this bit of a field's flags mark the storage of a Swift collection.
const SWIFT_STORAGE: (u32, u32) = (32, 4);
/// Chains of superclasses and of nested structs are cut here, in case they loop.
const DEEPEST: usize = 64;
/// Many numbers can name one field. So only this many ivars of a class and its superclasses are
/// read, this many members of a struct, and this many bytes of a member's path.
const MAX_IVARS: usize = 4096;
const MAX_MEMBERS: usize = 256;
const MAX_PATH: usize = 256;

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
    /// Whether it is the program's own, and not the system's.
    pub is_own: bool,
    /// The number of its first record.
    info: u32,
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

impl Field {
    /// Its bytes in what holds it.
    pub fn range(&self) -> Range<u64> {
        self.offset.into()..u64::from(self.offset) + u64::from(self.size)
    }
}

impl ClassMap {
    pub fn read(inflater: &Inflater, objects: &Dictionary) -> Result<Self, Cause> {
        Stream::read(inflater, objects, "archivedClassInfos", |stream, archive| {
            let (fields, infos, version) = (stream.u32()?, stream.u32()?, stream.u32()?);
            let map_version = number(archive, "classMapVersion");
            if (map_version, version) != (Some(3), 4) {
                return None;
            }
            let mut map = Self { fields: stream.several(fields, read_field)?, ..Self::default() };
            let mut ids = HashMap::default();
            for number in 1..=infos {
                map.infos.push(read_info(stream, number, &mut map.classes, &mut ids)?);
            }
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

    /// The first record of `class`, if that is one of these classes itself and no copy.
    pub fn info_of(&self, class: &Class) -> Option<&ClassInfo> {
        let id = self.classes.binary_search_by_key(&ptr::from_ref(class), |it| &raw const it.class);
        self.get(self.classes[id.ok()?].info)
    }

    /// The ivars of `info` and its superclasses, each with the class that declares it.
    pub fn ivars<'a>(
        &'a self,
        info: &'a ClassInfo,
    ) -> impl Iterator<Item = (&'a ClassInfo, &'a Field)> {
        let numbers =
            self.lineage(info).flat_map(|owner| owner.fields.iter().map(move |&it| (owner, it)));
        let fields =
            numbers.take(MAX_IVARS).filter_map(|(owner, it)| Some((owner, self.field(it)?)));
        fields.filter(|(_, field)| field.is_ivar)
    }

    fn field(&self, number: u32) -> Option<&Field> {
        self.fields.get(number.checked_sub(1)? as usize)
    }

    /// The name of the ivar at `offset`, with that of its member if it is a struct: `keys.items`.
    pub fn name_at<'a>(&'a self, info: &'a ClassInfo, mut offset: u64) -> Option<Cow<'a, str>> {
        let (owner, mut field) = self.ivars(info).find(|(_, it)| it.range().contains(&offset))?;
        // The inside of Swift's own types, an array's `_buffer` or an optional's `some`, means nothing to users.
        let is_shown = |inner: &&Field| {
            !(owner.is_swift && (inner.name.starts_with('_') || inner.name == "some"))
        };
        let mut path = Cow::from(&field.name);
        for _ in 0..DEEPEST {
            offset -= u64::from(field.offset);
            let mut members =
                field.subfields.iter().take(MAX_MEMBERS).filter_map(|&it| self.field(it));
            let inner = members.find(|it| it.range().contains(&offset)).filter(is_shown);
            let Some(inner) = inner.filter(|it| path.len() + it.name.len() < MAX_PATH) else {
                break;
            };
            field = inner;
            path = match (&*path, &*inner.name) {
                (_, "") => path,
                ("", name) => name.into(),
                (outer, name) => format!("{outer}.{name}").into(),
            };
        }
        (!path.is_empty()).then_some(path)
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
    number: u32,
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
                is_own: path.starts_with('/') && !is_system_path(path),
                is_cf_type: flags & (OBJC | CF) == CF,
                info: number,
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
