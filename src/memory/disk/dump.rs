//! Opening a dump by its path, and looking for its binaries where they were when it was made.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::{find_images, map};
use crate::memory::dump::{BinarySearch, ParsedDump, regions};
use crate::memory::file::region_address;
use crate::memory::image::container::slices_of;
use crate::memory::{Cause, Dump, Error, File, LoadedImage, Region};

/// How to open a dump.
#[derive(Clone, Debug, Default)]
pub struct DumpOptions {
    /// Read the file as raw memory that starts at this address.
    pub base: Option<u64>,
    /// Binaries, folders, bundles or shared caches that supply what the dump lacks.
    pub binaries: Vec<PathBuf>,
}

impl Dump {
    /// Whether `path` is a core or a folder of regions, rather than something that holds images.
    pub fn is_at(path: &Path) -> bool {
        File::open(path).is_ok_and(|file| file.is_core())
            || region_files(path).is_ok_and(|files| !files.is_empty())
    }

    /// Whether `path` could be read as raw memory: it is no folder and no whole binary.
    pub fn may_be_raw(path: &Path) -> bool {
        !path.is_dir() && !map(path).is_ok_and(|bytes| regions::is_whole_binary(&bytes))
    }

    /// Opens a core, a fridump folder or, with a base address, a file of raw memory.
    pub fn open(path: &Path, options: &DumpOptions) -> Result<Self, Error> {
        let parsed = match path.is_dir() {
            true => read_folder(path, options.base),
            false => map(path).and_then(|bytes| ParsedDump::of_file(&bytes, options.base)),
        };
        Self::new(path.display().to_string(), parsed, |search| {
            for path in &options.binaries {
                search.look_in_given(path.display(), |visit| find_images(path, visit))?;
            }
            look_at_recorded_paths(search);
            for folder in usual_folders(search.images) {
                if search.wants_cache() && folder.is_dir() {
                    search.look_in(|visit| find_images(&folder, visit));
                }
            }
            Ok(())
        })
    }
}

/// The files in `folder` that fridump wrote, with their addresses.
fn region_files(folder: &Path) -> Result<Vec<(u64, fs::DirEntry)>, Cause> {
    let entries: Vec<_> = fs::read_dir(folder)?.collect::<Result<_, _>>()?;
    let with_address = |it: fs::DirEntry| Some((region_address(it.file_name().to_str()?)?, it));
    Ok(entries.into_iter().filter_map(with_address).collect())
}

fn read_folder(folder: &Path, base: Option<u64>) -> Result<ParsedDump, Cause> {
    let (mut found, mut warning) = (Vec::new(), None);
    for (address, entry) in region_files(folder)? {
        match map(&entry.path()) {
            Ok(bytes) => found.push(Region::new(address, bytes)),
            Err(cause) => {
                warning = Some(Cause::Damaged(format!("{}: {cause}", entry.file_name().display())))
            }
        }
    }
    Ok(ParsedDump { warning, ..regions::fridump(found, base)? })
}

/// A dump chooses these paths, so each is read only as a Mach-O file, and only once.
fn look_at_recorded_paths(search: &mut BinarySearch) {
    let recorded = search.wanted().filter_map(|image| image.path.as_deref().map(Path::new));
    let mut seen = HashSet::default();
    let paths: Vec<_> = recorded
        .filter(|path| {
            path.is_absolute() && path.canonicalize().is_ok_and(|file| seen.insert(file))
        })
        .collect();
    paths
        .into_iter()
        .flat_map(File::open)
        .flat_map(slices_of)
        .for_each(|it| search.files.offer(it));
}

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
fn usual_folders(images: &[LoadedImage]) -> Vec<PathBuf> {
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
