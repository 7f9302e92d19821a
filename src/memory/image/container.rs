//! Finding the images in files, fat files, archives, zips, folders and shared caches.

use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use object::macho::{FatArch32, FatArch64};
use object::read::archive::ArchiveFile;
use object::read::macho::{FatArch, MachOFatFile};
use walkdir::WalkDir;
use zip::ZipArchive;

use super::{Image, Source, cache};
use crate::memory::bytes::text;
use crate::memory::file_kind::FileKind;
use crate::memory::{Bytes, Cause, Cpu, Error, Header};

/// The largest Mach-O file that is unpacked from a zip, into memory.
const MAX_UNZIPPED: u64 = 2 << 30;
/// Deflate gives machine code 3 to 10, and at the very most about 1,000.
const MAX_UNZIP_RATIO: u64 = 200;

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
    let mut finder = Finder { visit, opens_archives: true };
    if !path.is_dir() {
        return finder.attempt(&path.display().to_string(), |finder, name| {
            finder.file(path, name, &Bytes::map(path)?)
        });
    }
    let root = path.canonicalize().unwrap_or_default();
    for entry in WalkDir::new(path).sort_by_file_name() {
        let name =
            entry.as_ref().map_or_else(|error| error.path().unwrap_or(path), |entry| entry.path());
        finder.attempt(&name.display().to_string(), |finder, name| {
            let entry = entry.map_err(std::io::Error::from)?;
            // A framework's links lead to files that the walk finds anyway.
            let leads_outside = || {
                entry
                    .path()
                    .canonicalize()
                    .is_ok_and(|target| target.is_file() && !target.starts_with(&root))
            };
            if !(entry.file_type().is_file() || entry.path_is_symlink() && leads_outside()) {
                return Ok(());
            }
            let bytes = Bytes::map(entry.path())?;
            match FileKind::of(&bytes) {
                // An app's own zips are its data, and their errors would be noise.
                Err(_) | Ok(FileKind::Zip) => Ok(()),
                Ok(FileKind::Cache) if cache::is_subcache(entry.path()) => Ok(()),
                Ok(_) => finder.file(entry.path(), name, &bytes),
            }
        });
    }
}

/// Whether `path` is a folder, or a kind of file that [`find_images`] reads.
pub fn may_hold_images(path: &Path) -> bool {
    let is_binary = |bytes: Bytes| FileKind::of(&bytes).is_ok_and(|kind| kind != FileKind::Core);
    path.is_dir() || Bytes::map(path).is_ok_and(is_binary)
}

/// The slices of the thin or fat Mach-O file at `path`. Nothing else is unpacked or read.
pub fn slices_of(path: &Path) -> Vec<Image> {
    let mut slices = Vec::new();
    let mut finder = Finder { visit: &mut |image| slices.extend(image), opens_archives: false };
    finder.attempt(&path.display().to_string(), |finder, name| {
        finder.binary(name, &Bytes::map(path)?)
    });
    slices
}

struct Finder<'a> {
    opens_archives: bool,
    visit: &'a mut dyn FnMut(Result<Image, Error>),
}

impl Finder<'_> {
    /// Reports a failure in one part, so that the others still come out.
    fn attempt(&mut self, name: &str, read: impl FnOnce(&mut Self, &str) -> Result<(), Cause>) {
        if let Err(cause) = read(self, name) {
            (self.visit)(Err(cause.at(name)));
        }
    }

    fn file(&mut self, path: &Path, name: &str, bytes: &Bytes) -> Result<(), Cause> {
        match FileKind::of(bytes)? {
            FileKind::Zip => self.zip(name, bytes),
            FileKind::Cache => self.cache(path, name, bytes),
            _ => self.binary(name, bytes),
        }
    }

    fn cache(&mut self, path: &Path, name: &str, bytes: &Bytes) -> Result<(), Cause> {
        let cache = Arc::new(cache::open(path, bytes)?);
        for (library, address) in &cache.libraries {
            self.attempt(&format!("{name}({library})"), |finder, name| {
                let header = Header::parse(cache.unslid.rest(*address))?;
                let source = Source::Cache(cache.clone());
                (finder.visit)(Ok(Image { path: name.into(), header, source }));
                Ok(())
            });
        }
        Ok(())
    }

    fn zip(&mut self, name: &str, bytes: &Bytes) -> Result<(), Cause> {
        let mut zip = ZipArchive::new(Cursor::new(&**bytes)).map_err(Cause::damaged)?;
        // For all members together, since they may share their bytes and all be kept.
        let mut budget = (bytes.len() as u64 * MAX_UNZIP_RATIO).max(16 << 20);
        for index in 0..zip.len() {
            let member = zip.name_for_index(index).and_then(Result::ok).unwrap_or_default();
            self.attempt(&format!("{name}({member})"), |finder, name| {
                let mut member = zip.by_index(index).map_err(Cause::damaged)?;
                let mut data = Vec::new();
                member.by_ref().take(FileKind::PREFIX).read_to_end(&mut data)?;
                if !matches!(
                    FileKind::of(&data),
                    Ok(FileKind::Image | FileKind::Fat32 | FileKind::Fat64 | FileKind::Archive)
                ) {
                    return Ok(());
                }
                let size = member.size();
                if size > MAX_UNZIPPED.min(budget) {
                    return Err(Cause::Unsupported(format!(
                        "{size} bytes is too much to unpack in memory; unzip it first"
                    )));
                }
                budget -= size;
                data.try_reserve_exact(size as usize).map_err(std::io::Error::from)?;
                member.take(size).read_to_end(&mut data)?;
                finder.binary(name, &data.into())
            });
        }
        Ok(())
    }

    fn binary(&mut self, name: &str, bytes: &Bytes) -> Result<(), Cause> {
        match FileKind::of(bytes)? {
            FileKind::Fat32 => self.fat::<FatArch32>(name, bytes),
            FileKind::Fat64 => self.fat::<FatArch64>(name, bytes),
            _ => self.slice(name, bytes),
        }
    }

    fn fat<Arch: FatArch>(&mut self, name: &str, bytes: &Bytes) -> Result<(), Cause> {
        const MAX_SLICES: usize = 44;
        let arches = MachOFatFile::<Arch>::parse(&**bytes)?.arches();
        if !(1..=MAX_SLICES).contains(&arches.len()) {
            return Err(Cause::Damaged(format!("a fat header with {} slices", arches.len())));
        }
        for arch in arches {
            let ((offset, size), cpu) =
                (arch.file_range(), Cpu::new(arch.cputype(), arch.cpusubtype()));
            self.attempt(&format!("{name} ({})", cpu.name()), |finder, _| {
                match bytes.slice(offset, size) {
                    slice if slice.is_empty() => {
                        Err(Cause::damaged("the file ends before this slice"))
                    }
                    slice => finder.slice(name, &slice),
                }
            });
        }
        Ok(())
    }

    fn slice(&mut self, name: &str, bytes: &Bytes) -> Result<(), Cause> {
        if FileKind::of(bytes)? != FileKind::Archive || !self.opens_archives {
            return self.image(name, bytes);
        }
        for member in ArchiveFile::parse(&**bytes)?.members() {
            let member = member?;
            let (offset, size) = member.file_range();
            let name = format!("{name}({})", text(member.name()));
            self.attempt(&name, |finder, name| finder.image(name, &bytes.slice(offset, size)));
        }
        Ok(())
    }

    fn image(&mut self, name: &str, bytes: &Bytes) -> Result<(), Cause> {
        match FileKind::of(bytes)? {
            FileKind::Image => {}
            FileKind::Core => {
                return Err(Cause::NothingToRead(
                    "a core is read only when it is named itself, as the dump",
                ));
            }
            _ => {
                return Err(Cause::Unsupported(
                    "containers are not nested this way in Apple's files".into(),
                ));
            }
        }
        let image = Image {
            path: name.into(),
            header: Header::parse(bytes)?,
            source: Source::File(bytes.clone()),
        };
        (self.visit)(Ok(image));
        Ok(())
    }
}
