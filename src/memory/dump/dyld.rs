//! Finding the images of a dump that has no note about them.

use std::collections::BTreeMap;

use object::macho;
use rayon::prelude::*;

use super::loaded::LoadedImage;
use crate::memory::bytes::{u32_at, u64_at};
use crate::memory::{Memory, Region};

/// The shared cache that dyld says the process used.
#[derive(Clone, Copy)]
pub struct CacheInUse {
    pub uuid: [u8; 16],
    pub slide: u64,
}

/// Where `dyld_all_image_infos` keeps its own address.
const SELF_POINTER: u64 = 104;

/// dyld's own list is the better source, because a header may be a file merely mapped as data.
pub fn find_images(
    memory: &Memory,
    read_only: &[Region],
) -> (Vec<LoadedImage>, Option<CacheInUse>) {
    let headers = headers(memory, read_only);
    let places: Vec<u64> = if headers.is_empty() {
        addresses_where(memory.regions(), 8, |address, bytes| {
            u64_at(bytes, SELF_POINTER) == Some(address)
        })
    } else {
        let sections = headers.iter().filter_map(|image| {
            let section = image.header.as_ref()?.sections_named("__all_image_info").next()?;
            Some(section.range.start.wrapping_add(image.slide()))
        });
        sections.collect()
    };
    // There can be two dylds, of which one has an empty list. More are damage, and each list is long.
    let is_filled =
        |&address: &u64| version(memory, address).is_some() && memory.u32(address + 4) != Some(0);
    let lists = places
        .into_iter()
        .filter(is_filled)
        .take(8)
        .filter_map(|address| all_image_infos(memory, address));
    lists.max_by_key(|(images, _)| images.len()).unwrap_or((headers, None))
}

fn headers(memory: &Memory, regions: &[Region]) -> Vec<LoadedImage> {
    let loadable = [macho::MH_EXECUTE, macho::MH_DYLIB, macho::MH_DYLINKER, macho::MH_BUNDLE];
    let addresses = addresses_where(regions, 4096, |_, bytes| {
        u32_at(bytes, 0) == Some(macho::MH_MAGIC_64)
            && loadable.iter().any(|kind| u32_at(bytes, 12) == Some(kind.0))
    });
    let addresses = addresses.into_iter().take(LoadedImage::MAX_COUNT as usize);
    let mut images: Vec<_> =
        addresses.map(|address| LoadedImage::new(address, None, None)).collect();
    LoadedImage::read_headers(&mut images, memory);
    images.retain(|image| image.header.is_some());
    images
}

/// The multiples of `step` at which `test` accepts the address and the bytes from there on.
fn addresses_where(
    regions: &[Region],
    step: usize,
    test: impl Fn(u64, &[u8]) -> bool + Sync,
) -> Vec<u64> {
    const PIECE: usize = 4 << 20;
    let pieces = regions.par_iter().flat_map(|region| {
        let first = (region.address.wrapping_neg() % step as u64) as usize;
        (first..region.bytes.len()).into_par_iter().step_by(PIECE).map(move |start| (region, start))
    });
    let found = pieces.flat_map_iter(|(region, start)| {
        let (bytes, test) = (&*region.bytes, &test);
        let offsets = (start..bytes.len().min(start + PIECE)).step_by(step);
        offsets
            .filter(move |&offset| test(region.address + offset as u64, &bytes[offset..]))
            .map(|offset| region.address + offset as u64)
    });
    found.collect()
}

fn version(memory: &Memory, at: u64) -> Option<u32> {
    memory.u32(at).filter(|version| (9..100).contains(version))
}

fn all_image_infos(memory: &Memory, at: u64) -> Option<(Vec<LoadedImage>, Option<CacheInUse>)> {
    let version = version(memory, at)?;
    let word = |offset| memory.u64(at + offset);
    // An array of 24-byte entries that each start with an image's address.
    let entries = |count: u64, array: u64| {
        let entries = (0..count.min(LoadedImage::MAX_COUNT.into()))
            .map(move |index| array.wrapping_add(index * 24));
        entries.map_while(|entry| Some((memory.u64(entry)?, entry + 8)))
    };
    let uuids: BTreeMap<_, _> = entries(word(88)?, word(96)?)
        .map(|(address, uuid)| (address, memory.array(uuid)))
        .collect();
    let image =
        |address, path| LoadedImage::new(address, path, uuids.get(&address).copied().flatten());
    let mut images: Vec<_> = entries(memory.u32(at + 4)?.into(), word(8)?)
        .map(|(address, path)| {
            image(address, memory.u64(path).and_then(|path| memory.string(path)))
        })
        .collect();
    if images.is_empty() {
        return None;
    }
    let dyld = word(32)?;
    if dyld != 0 && images.iter().all(|image| image.address != dyld) {
        images.push(image(dyld, Some("/usr/lib/dyld".into())));
    }
    let cache =
        memory.array(at + 160).zip(word(152)).filter(|(uuid, _)| version >= 13 && *uuid != [0; 16]);
    Some((images, cache.map(|(uuid, slide)| CacheInUse { uuid, slide })))
}
