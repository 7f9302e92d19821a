//! The dyld shared cache and its subcaches.

use object::macho::{DyldCacheHeader, DyldCacheMappingAndSlideInfo};
use object::read::macho::{
    DyldCache, DyldCacheMappingSlice, DyldCacheSlideInfo, DyldSubCacheSlice,
};
use object::{LittleEndian as LE, U64};

use crate::memory::bytes::text;
use crate::memory::slide_info::{PointerFormat, SlideInfo};
use crate::memory::{Bytes, Cause, File, Memory, Region};

#[derive(Debug)]
pub struct Cache {
    pub uuid: [u8; 16],
    pub unslid: Memory,
    /// The path and unslid address of each library.
    pub libraries: Vec<(String, u64)>,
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

/// Gives the file with this name in the same folder.
pub type Beside<'a> = &'a dyn Fn(&str) -> Result<Bytes, Cause>;

/// Whether a cache beside `file` names it as one of its parts. Some parts list images too.
pub fn is_subcache(file: &File, beside: Beside) -> bool {
    let name = file.own_name();
    name.match_indices('.').any(|(dot, _)| {
        let main = beside(&name[..dot]).ok();
        let suffixes = main.and_then(|main| DyldCache::<LE>::subcache_suffixes(&*main).ok());
        suffixes.is_some_and(|suffixes| suffixes.iter().any(|suffix| *suffix == name[dot..]))
    })
}

/// The cache whose main file is `file`.
pub fn open(file: &File, beside: Beside) -> Result<Cache, Cause> {
    let main = &file.bytes;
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
    if listed.is_empty() || is_subcache(file, beside) {
        return Err(Cause::NothingToRead(
            "this is only a part of a shared cache; give the file with no suffix",
        ));
    }
    let mut regions = mappings(main)?;
    for subcache in subcaches(file.own_name(), main, beside)? {
        regions.extend(mappings(&subcache)?);
    }
    // A library is listed once for each of its names.
    let mut seen = foldhash::HashSet::default();
    let libraries = (listed.iter())
        .filter(|info| seen.insert(info.address.get(LE)))
        .map(|info| (text(info.path(LE, &**main).unwrap_or_default()), info.address.get(LE)))
        .collect();
    Ok(Cache { uuid: header.uuid, unslid: Memory::new(regions, Vec::new(), 8), libraries })
}

fn subcaches(name: &str, main: &Bytes, beside: Beside) -> Result<Vec<Bytes>, Cause> {
    let mut files = Vec::new();
    // The file of local symbols is seldom copied along, and is not needed.
    for suffix in
        DyldCache::<LE>::subcache_suffixes(&**main)?.iter().filter(|suffix| *suffix != ".symbols")
    {
        let missing = |cause| {
            Cause::Unsupported(format!("its subcache {suffix} must lie beside it: {cause}"))
        };
        files.push(beside(&format!("{name}{suffix}")).map_err(missing)?);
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
