//! Where shared caches are kept, and telling the one that a process used.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::dyld::CacheInUse;
use super::loaded::LoadedImage;
use crate::memory::Header;
use crate::memory::image::cache::Cache;

/// Where macOS keeps its own: from 13, and on 11 and 12.
const MACOS: [&str; 2] =
    ["/System/Volumes/Preboot/Cryptexes/OS/System/Library/dyld", "/System/Library/dyld"];
/// Where Xcode builds the simulators', under the home folder or the root.
const SIMULATORS: &str = "Library/Developer/CoreSimulator/Caches/dyld";
/// Where a simulator's runtime may bring its own, under its `RuntimeRoot`.
const IN_RUNTIME: &str = "System/Library/Caches/com.apple.dyld";
/// A process runs on one runtime. The limit is for a dump that names thousands.
const MAX_RUNTIMES: usize = 4;

/// The folders that may hold the cache, if this is the machine that made the dump.
pub fn usual_folders(images: &[LoadedImage]) -> Vec<PathBuf> {
    let paths = images.iter().filter_map(|image| image.path.as_deref().map(Path::new));
    let runtimes: BTreeSet<_> = paths
        .filter(|path| path.is_absolute())
        .filter_map(|path| path.ancestors().find(|folder| folder.ends_with("RuntimeRoot")))
        .collect();
    let in_runtimes = runtimes.into_iter().take(MAX_RUNTIMES).map(|root| root.join(IN_RUNTIME));
    let simulators =
        std::env::home_dir().into_iter().chain(["/".into()]).map(|root| root.join(SIMULATORS));
    in_runtimes.chain(MACOS.map(PathBuf::from)).chain(simulators).collect()
}

/// How far `cache`, whose libraries have `headers`, was slid. `None` if the process used another.
///
/// Without dyld's word for it, this goes by the libraries. One keeps its UUID from cache to cache,
/// so nearly all that both have must agree on the slide, and no other may lie where one of them does.
pub fn slide(
    cache: &Cache,
    headers: &[Header],
    images: &[LoadedImage],
    in_use: Option<CacheInUse>,
) -> Option<u64> {
    if let Some(in_use) = in_use {
        return (in_use.uuid == cache.uuid).then_some(in_use.slide);
    }
    let by_uuid: HashMap<_, _> =
        images.iter().filter_map(|image| Some((image.uuid?, image))).collect();
    // dyld, or a library that was overridden, may have been loaded from disk. It agrees with none.
    let mut slides = Vec::from_iter(headers.iter().filter_map(|header| {
        let image = by_uuid.get(&header.uuid?)?;
        Some(image.is_laid_out_as(header).then(|| image.address.wrapping_sub(header.base())))
    }));
    slides.sort_unstable();
    let commonest = slides.chunk_by(Option::eq).max_by_key(|run| run.len())?;
    let slide = commonest[0].filter(|_| 20 * commonest.len() >= 19 * slides.len())?;

    let by_address: HashMap<_, _> =
        headers.iter().map(|header| (header.base().wrapping_add(slide), header.uuid)).collect();
    (by_uuid.values())
        .all(|image| by_address.get(&image.address).is_none_or(|uuid| *uuid == image.uuid))
        .then_some(slide)
}
