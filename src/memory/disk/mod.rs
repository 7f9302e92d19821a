//! The only part of the library that touches the file system. It maps files and searches folders,
//! and the rest takes a [`File`].

mod dump;

use std::path::{Path, PathBuf};
use std::{fs, io};

use memmap2::Mmap;
use walkdir::WalkDir;

pub use dump::DumpOptions;

use super::file_kind::FileKind;
use super::image::container::{images_in, is_worth_opening};
use super::{Bytes, Cause, Error, File, Image};

impl File {
    /// Maps the file at `path`, which becomes its name.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        Ok(Self { bytes: map(path).map_err(|cause| cause.at(&name))?, name })
    }
}

fn map(path: &Path) -> Result<Bytes, Cause> {
    // Asked before opening, because opening a FIFO waits for a writer.
    if !fs::metadata(path)?.is_file() {
        return Err(Cause::Unsupported("not a regular file; save it to one first".into()));
    }
    let file = fs::File::open(path)?;
    // SAFETY: the mapping is read-only, and every value read from it is checked. A file that
    // another program shortens meanwhile ends the process with SIGBUS, as the docs say.
    #[allow(unsafe_code)]
    let map = unsafe { Mmap::map(&file)? };
    Ok(map.into())
}

/// The files under `folder` and the links to files, by name, and whatever could not be entered.
pub fn files_under(folder: &Path) -> impl Iterator<Item = Result<PathBuf, Error>> {
    WalkDir::new(folder).sort_by_file_name().into_iter().filter_map(move |entry| match entry {
        Ok(entry) => entry.path().is_file().then(|| Ok(entry.into_path())),
        Err(error) => {
            let location = error.path().unwrap_or(folder).display().to_string();
            Some(Err(Cause::Io(io::Error::from(error)).at(location)))
        }
    })
}

/// Calls `visit` with each image under `path`, or with the reason that a part cannot be read.
///
/// In a folder or a zip, files of other kinds are passed over.
///
/// ```
/// let mut architectures = Vec::new();
/// objc_isa::memory::find_images("testdata/images/fat".as_ref(), &mut |image| {
///     architectures.push(image.unwrap().header.cpu.name());
/// });
/// assert_eq!(architectures, ["x86_64", "arm64"]);
/// ```
pub fn find_images(path: &Path, visit: &mut dyn FnMut(Result<Image, Error>)) {
    if !path.is_dir() {
        return match File::open(path) {
            Ok(file) => images_in(&file, &beside(path), visit),
            Err(error) => visit(Err(error)),
        };
    }
    // A framework's links lead to files that the walk finds anyway.
    let root = path.canonicalize().unwrap_or_default();
    let is_inner_link = |path: &PathBuf| {
        path.is_symlink() && path.canonicalize().is_ok_and(|it| it.starts_with(&root))
    };
    for path in files_under(path).filter(|path| !path.as_ref().is_ok_and(is_inner_link)) {
        match path.and_then(|path| Ok((File::open(&path)?, path))) {
            // An app's own zips are its data, and their errors would be noise.
            Ok((file, _)) if matches!(FileKind::of(&file.bytes), Ok(FileKind::Zip)) => {}
            Ok((file, path)) if is_worth_opening(&file, &beside(&path)) => {
                images_in(&file, &beside(&path), visit)
            }
            Ok(_) => {}
            Err(error) => visit(Err(error)),
        }
    }
}

/// Whether `path` is a folder, or a kind of file that [`find_images`] reads.
pub fn may_hold_images(path: &Path) -> bool {
    path.is_dir() || File::open(path).is_ok_and(|file| file.may_hold_images())
}

fn beside(path: &Path) -> impl Fn(&str) -> Result<Bytes, Cause> {
    |name| map(&path.with_file_name(name))
}
