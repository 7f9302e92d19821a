//! The dyld shared cache and its subcaches.

use std::path::Path;
use std::sync::Arc;

use object::macho::{
    DyldCacheHeader, DyldCacheMappingAndSlideInfo, DyldCacheSlidePointer3, DyldCacheSlidePointer5,
};
use object::read::macho::{
    DyldCache, DyldCacheMappingSlice, DyldCacheSlideInfo, DyldSubCacheSlice,
};
use object::{LittleEndian as LE, U64};

use super::bytes::text;
use super::image::Source;
use super::{Bytes, Cause, Error, Header, Image, Memory, Region};

pub struct Cache {
    pub uuid: [u8; 16],
    pub unslid: Memory,
}

/// How a mapping stores pointers. They are decoded when read: a cache has millions.
#[derive(Clone, Copy, PartialEq)]
pub struct SlideInfo {
    format: PointerFormat,
    slide: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum PointerFormat {
    V2 { delta_mask: u64, value_add: u64 },
    V3 { auth_value_add: u64 },
    V5 { value_add: u64 },
}

impl SlideInfo {
    pub fn target(self, word: u64) -> u64 {
        let (v3, v5) = (DyldCacheSlidePointer3(word), DyldCacheSlidePointer5(word));
        let (stored, base) = match self.format {
            PointerFormat::V2 { delta_mask, value_add } => (word & !delta_mask, value_add),
            PointerFormat::V3 { auth_value_add } if v3.is_auth() => {
                (v3.runtime_offset(), auth_value_add)
            }
            PointerFormat::V3 { .. } => (v3.target(), 0),
            PointerFormat::V5 { value_add } => (v5.runtime_offset(), value_add),
        };
        if stored == 0 { 0 } else { stored.wrapping_add(base).wrapping_add(self.slide) }
    }
}

impl Cache {
    pub fn memory(&self, slide: u64) -> Memory {
        let regions = self.unslid.regions().iter().map(|region| Region {
            slide_info: region.slide_info.map(|info| SlideInfo { slide, ..info }),
            ..Region::new(region.address.wrapping_add(slide), region.bytes.clone())
        });
        Memory::new(regions.collect(), Default::default(), 8)
    }
}

/// Whether the cache beside `path` names it as one of its parts. Some parts list images too.
pub fn is_subcache(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.match_indices('.').any(|(dot, _)| {
        let suffixes = Bytes::map(&path.with_file_name(&name[..dot]))
            .ok()
            .and_then(|main| DyldCache::<LE>::subcache_suffixes(&*main).ok());
        suffixes.is_some_and(|suffixes| suffixes.iter().any(|suffix| *suffix == name[dot..]))
    })
}

/// The images of the cache whose main file is `main`.
pub fn images(path: &Path, main: &Bytes) -> Result<Vec<Result<Image, Error>>, Cause> {
    let header = DyldCacheHeader::<LE>::parse(&**main)?;
    let is_64_bit = header
        .parse_magic()
        .ok()
        .and_then(|(architecture, _)| architecture.address_size())
        .is_some_and(|size| size.bytes() == 8);
    if !is_64_bit {
        return Err(Cause::Unsupported("only 64-bit shared caches can be read".into()));
    }
    let listed = header.images(LE, &**main)?;
    if listed.is_empty() || is_subcache(path) {
        return Err(Cause::NothingToRead(
            "this is only a part of a shared cache; give the file with no suffix",
        ));
    }
    let mut regions = mappings(main)?;
    for subcache in subcaches(path, main)? {
        regions.extend(mappings(&subcache)?);
    }
    let cache =
        Arc::new(Cache { uuid: header.uuid, unslid: Memory::new(regions, Default::default(), 8) });

    // A library is listed once for each of its names.
    let mut seen = foldhash::HashSet::default();
    let images = listed.iter().filter(|info| seen.insert(info.address.get(LE))).map(|info| {
        let path =
            format!("{}({})", path.display(), text(info.path(LE, &**main).unwrap_or_default()));
        let header = Header::parse(cache.unslid.rest(info.address.get(LE)))
            .map_err(|cause| cause.at(&path))?;
        Ok(Image { path, header, source: Source::Cache(cache.clone()) })
    });
    Ok(images.collect())
}

fn subcaches(path: &Path, main: &Bytes) -> Result<Vec<Bytes>, Cause> {
    let mut files = Vec::new();
    // The file of local symbols is seldom copied along, and is not needed.
    for suffix in
        DyldCache::<LE>::subcache_suffixes(&**main)?.iter().filter(|suffix| *suffix != ".symbols")
    {
        let mut path = path.as_os_str().to_owned();
        path.push(suffix);
        let missing = |cause| {
            Cause::Unsupported(format!("its subcache {suffix} must lie beside it: {cause}"))
        };
        files.push(Bytes::map(path.as_ref()).map_err(missing)?);
    }
    let uuids: Vec<_> = match DyldCacheHeader::<LE>::parse(&**main)?.subcaches(LE, &**main)? {
        Some(DyldSubCacheSlice::V1(entries)) => entries.iter().map(|entry| entry.uuid).collect(),
        Some(DyldSubCacheSlice::V2(entries)) => entries.iter().map(|entry| entry.uuid).collect(),
        _ => Vec::new(),
    };
    for (file, uuid) in files.iter().zip(uuids) {
        if DyldCacheHeader::<LE>::parse(&**file)?.uuid != uuid {
            return Err(Cause::damaged("a subcache belongs to another cache"));
        }
    }
    Ok(files)
}

fn mappings(file: &Bytes) -> Result<Vec<Region>, Cause> {
    let header = DyldCacheHeader::<LE>::parse(&**file)?;
    let mappings = match header.mappings(LE, &**file)? {
        DyldCacheMappingSlice::V2(mappings) => mappings.to_vec(),
        // Before iOS 14 the header held the slide info, which was for the second mapping.
        DyldCacheMappingSlice::V1(mappings) => {
            Vec::from_iter(mappings.iter().enumerate().map(|(index, mapping)| {
                DyldCacheMappingAndSlideInfo {
                    address: mapping.address,
                    size: mapping.size,
                    file_offset: mapping.file_offset,
                    slide_info_file_offset: header.slide_info_offset_unused,
                    slide_info_file_size: if index == 1 {
                        header.slide_info_size_unused
                    } else {
                        U64::default()
                    },
                    flags: U64::default(),
                    max_prot: mapping.max_prot,
                    init_prot: mapping.init_prot,
                }
            }))
        }
        _ => return Err(Cause::Unsupported("this shared cache's format is too new".into())),
    };
    let region = |mapping: &DyldCacheMappingAndSlideInfo<LE>| {
        let format = match mapping.slide(LE, &**file)? {
            DyldCacheSlideInfo::V2 { slide, .. } => Some(PointerFormat::V2 {
                delta_mask: slide.delta_mask.get(LE),
                value_add: slide.value_add.get(LE),
            }),
            DyldCacheSlideInfo::V3 { slide, .. } => {
                Some(PointerFormat::V3 { auth_value_add: slide.auth_value_add.get(LE) })
            }
            DyldCacheSlideInfo::V5 { slide, .. } => {
                Some(PointerFormat::V5 { value_add: slide.value_add.get(LE) })
            }
            _ => None,
        };
        let bytes = file.slice(mapping.file_offset.get(LE), mapping.size.get(LE));
        let slide_info = format.map(|format| SlideInfo { format, slide: 0 });
        Ok(Region { slide_info, ..Region::new(mapping.address.get(LE), bytes) })
    };
    mappings.iter().map(region).collect()
}
