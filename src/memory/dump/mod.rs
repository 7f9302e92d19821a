//! A process's memory, its threads and the images that it had loaded.

mod binaries;
mod cache_search;
mod contents;
mod core;
mod dyld;
mod file_search;
mod loaded;
mod regions;
mod threads;

use std::ops::Range;
use std::path::{Path, PathBuf};

pub use loaded::{LoadedImage, Symbol};
pub use threads::Thread;

use self::contents::Contents;
use super::file_kind::FileKind;
use super::{Bytes, Cause, Cpu, Error, Memory, Ranges, Region};

/// How to open a dump.
#[derive(Clone, Debug, Default)]
pub struct DumpOptions {
    /// Read the file as raw memory that starts at this address.
    pub base: Option<u64>,
    /// Binaries, folders, bundles or shared caches that supply what the dump lacks.
    pub binaries: Vec<PathBuf>,
}

/// A memory dump of a 64-bit process.
#[derive(Debug)]
pub struct Dump {
    /// Where it was read from.
    pub path: String,
    /// The CPU, unless this is raw memory with no image in it.
    pub cpu: Option<Cpu>,
    /// The dump, over its binaries, over the shared cache.
    pub memory: Memory,
    /// Its threads. Raw memory has none.
    pub threads: Vec<Thread>,
    /// The images that the process had loaded.
    pub images: Vec<LoadedImage>,
    /// What was wrong with it, or with the binaries, without stopping the rest.
    pub warnings: Vec<Error>,
    /// How many bits of a pointer are its address, if a note says so.
    pub(crate) address_bits: Option<u32>,
    /// The pieces that the memory was saved in, sorted. `memory` joins those that adjoin.
    pub(crate) saved: Vec<Range<u64>>,
    /// The writable memory that it declares and has no bytes for.
    pub(crate) unsaved: Ranges,
    /// Its own memory, less the code and the mapped files. The words of those never point into
    /// the heap, though many look as if they did.
    pub(crate) data: Ranges,
    /// The segments of all images, sorted.
    segments: Vec<loaded::Extent>,
    shared_cache: Range<u64>,
}

/// What an address belongs to.
#[derive(Clone, Copy, Debug)]
pub enum Place<'dump> {
    /// A loaded image.
    Image {
        /// The image.
        image: &'dump LoadedImage,
        /// The segment's name.
        segment: &'dump str,
        /// The section's name, if the image's header can be read.
        section: Option<&'dump str>,
    },
    /// The shared cache, outside the loaded images.
    SharedCache,
    /// The stack of the thread with this index.
    Stack(usize),
    /// Any other memory in the dump.
    Heap,
    /// Not in the dump.
    Absent,
}

impl Dump {
    /// Whether `path` is a core or a folder of regions, rather than something that holds images.
    pub fn is_at(path: &Path) -> bool {
        let is_core = |bytes: Bytes| matches!(FileKind::of(&bytes), Ok(FileKind::Core));
        Bytes::map(path).is_ok_and(is_core) || regions::is_folder(path)
    }

    /// Whether `path` could be read as raw memory: it is no folder and no whole binary.
    pub fn may_be_raw(path: &Path) -> bool {
        !path.is_dir() && !Bytes::map(path).is_ok_and(|bytes| regions::is_whole_binary(&bytes))
    }

    /// Opens a core, a fridump folder or, with a base address, a file of raw memory.
    pub fn open(path: &Path, options: &DumpOptions) -> Result<Self, Error> {
        let contents = read(path, options).map_err(|cause| cause.at(path.display()))?;
        let mut saved: Vec<_> = contents.regions.iter().map(Region::range).collect();
        saved.sort_by_key(|range| range.start);
        let mut dump = Self {
            path: path.display().to_string(),
            cpu: contents.cpu,
            memory: Memory::new(contents.regions, Default::default(), 8),
            threads: contents.threads,
            images: contents.images,
            unsaved: Ranges::new(contents.unsaved),
            data: Ranges::new([]),
            warnings: Vec::from_iter(contents.warning.map(|cause| cause.at(path.display()))),
            address_bits: contents.address_bits,
            saved,
            segments: Vec::new(),
            shared_cache: 0..0,
        };
        let mut cache = None;
        if dump.images.is_empty() {
            (dump.images, cache) = dyld::find_images(&dump.memory, &contents.read_only);
        }
        let mut addresses = foldhash::HashSet::default();
        dump.images.retain(|image| addresses.insert(image.address));
        LoadedImage::read_headers(&mut dump.images, &dump.memory);
        let search = binaries::Search::new(&dump.memory, &dump.images, cache);
        let binaries = search.run(&options.binaries, &dump.path, dump.cpu)?;
        dump.warnings.extend(binaries.lay_beneath(&mut dump.memory, &mut dump.images));
        dump.cpu =
            dump.cpu.or(dump.images.iter().find_map(|image| Some(image.header.as_ref()?.cpu)));
        (dump.segments, dump.shared_cache) = loaded::extents(&mut dump.images);
        // An image's data may be made read-only once it has been written.
        let mapped_files =
            Ranges::new(contents.unwritable).without(&Ranges::new(dump.image_data()));
        let code = dump.segments_where(|name| !is_data(name));
        dump.data = dump.held().without(&mapped_files).without(&Ranges::new(code));
        Ok(dump)
    }

    /// Whether it was saved with the pages that the process never wrote, as a full core is. Any
    /// other dump may also lack written pages that the system had compressed.
    pub fn is_full(&self) -> bool {
        // A breakpoint can change the page of a header, but nothing writes to a symbol table.
        let mut symbol_tables = self.segments_where(|name| name == "__LINKEDIT");
        !self.threads.is_empty() && symbol_tables.any(|it| self.memory.top_layer_holds(it.start))
    }

    /// What `address` belongs to.
    pub fn place(&self, address: u64) -> Place<'_> {
        let after = self.segments.partition_point(|(range, ..)| range.start <= address);
        if let Some((_, image, segment)) =
            self.segments[..after].last().filter(|(range, ..)| range.contains(&address))
        {
            let image = &self.images[*image];
            Place::Image {
                image,
                segment: &image.segments[*segment].0,
                section: image.section_at(address),
            }
        } else if self.shared_cache.contains(&address) {
            Place::SharedCache
        } else if let Some(thread) =
            self.threads.iter().position(|thread| thread.stack.contains(&address))
        {
            Place::Stack(thread)
        } else if self.memory.top_layer_holds(address) {
            Place::Heap
        } else {
            Place::Absent
        }
    }

    /// The image that holds `address`.
    pub(crate) fn image_at(&self, address: u64) -> Option<&LoadedImage> {
        match self.place(address) {
            Place::Image { image, .. } => Some(image),
            _ => None,
        }
    }

    /// The nearest symbol at or below `address` in the same section of an image. A stripped image
    /// lacks its local symbols, so the address may belong to a later variable that has none.
    pub fn symbol_at(&self, address: u64) -> Option<Symbol> {
        // Names in source get an underscore; the assembler's own labels do not.
        self.symbols_covering(address).min_by_key(|symbol| !symbol.name.starts_with('_'))
    }

    /// The names of the symbols that start exactly at `address`.
    pub(crate) fn symbols_starting_at(&self, address: u64) -> impl Iterator<Item = String> {
        self.symbols_covering(address).filter(|symbol| symbol.offset == 0).map(|symbol| symbol.name)
    }

    fn symbols_covering(&self, address: u64) -> impl Iterator<Item = Symbol> {
        let image = self.image_at(address);
        image.and_then(|image| image.symbols_covering(&self.memory, address)).into_iter().flatten()
    }

    /// The segments in which images can have classes.
    pub(crate) fn image_data(&self) -> impl Iterator<Item = Range<u64>> {
        self.segments_where(is_data)
    }

    fn segments_where(&self, has_name: fn(&str) -> bool) -> impl Iterator<Item = Range<u64>> {
        let segments = self.images.iter().flat_map(|image| &image.segments);
        segments.filter(move |(name, _)| has_name(name)).map(|(_, range)| range.clone())
    }

    /// The addresses that the dump itself has bytes for.
    pub(crate) fn held(&self) -> Ranges {
        Ranges::new(self.memory.regions().iter().map(Region::range))
    }

    /// Its data outside images and stacks.
    pub(crate) fn heap(&self) -> Ranges {
        let stacks = self.threads.iter().map(|thread| thread.stack.clone());
        let others = self.image_data().chain(stacks).chain([self.shared_cache.clone()]);
        self.data.without(&Ranges::new(others))
    }
}

fn is_data(segment: &str) -> bool {
    !segment.starts_with("__TEXT") && segment != "__LINKEDIT"
}

fn read(path: &Path, options: &DumpOptions) -> Result<Contents, Cause> {
    if path.is_dir() {
        let contents = regions::folder(path)?;
        return if options.base.is_some() { Err(Cause::NeedlessBase) } else { Ok(contents) };
    }
    let bytes = Bytes::map(path)?;
    match (options.base, FileKind::of(&bytes)) {
        (None, Ok(FileKind::Core)) => core::read(&bytes),
        (Some(_), Ok(FileKind::Core)) => Err(Cause::NeedlessBase),
        (Some(base), _) if !bytes.is_empty() && !regions::is_whole_binary(&bytes) => {
            Ok(regions::raw(vec![Region::new(base, bytes)]))
        }
        (_, Ok(_)) => Err(Cause::NotADump),
        (_, Err(cause)) => Err(cause),
    }
}
