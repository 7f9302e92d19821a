//! A process's memory, its threads and the images that it had loaded.

mod binaries;
mod core;
mod dyld;
mod file_search;
mod loaded;
pub(super) mod regions;
mod threads;

use std::ops::Range;

pub(super) use binaries::BinarySearch;
pub(crate) use loaded::is_system_path;
pub use loaded::{LoadedImage, Symbol};
pub use threads::Thread;

use super::file::{common_name, region_address};
use super::file_kind::FileKind;
use super::{Bytes, Cause, Cpu, Error, File, Memory, Ranges, Region, find_images_in, search};

/// A memory dump of a 64-bit process.
#[derive(Debug)]
pub struct Dump {
    /// Its path, or the name of its buffer.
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
    /// Reads a core, the regions that fridump wrote or, with a `base` address, one file of raw
    /// memory. Only `binaries` supply what it lacks: the file system is never looked at.
    ///
    /// ```
    /// use objc_isa::memory::{Dump, File};
    ///
    /// let core = File::new("after.core", std::fs::read("testdata/gallery/after.core")?);
    /// let dump = Dump::from_files(&[core], None, &[])?;
    /// assert_eq!(dump.images[0].name(), "Gallery");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn from_files(files: &[File], base: Option<u64>, binaries: &[File]) -> Result<Self, Error> {
        let region =
            |it: &File| Some(Region::new(region_address(it.own_name())?, it.bytes.clone()));
        let regions: Vec<_> = files.iter().filter_map(region).collect();
        let parsed = match files {
            [file] if regions.is_empty() || base.is_some() => {
                ParsedDump::of_file(&file.bytes, base)
            }
            _ => regions::fridump(regions, base),
        };
        Self::new(common_name(files).into(), parsed, |search| match binaries {
            [] => Ok(()),
            _ => {
                search.look_in_given(common_name(binaries), |visit| find_images_in(binaries, visit))
            }
        })
    }

    pub(super) fn new(
        path: String,
        parsed: Result<ParsedDump, Cause>,
        find_binaries: impl FnOnce(&mut BinarySearch) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let parsed = parsed.map_err(|cause| cause.at(&path))?;
        let mut saved: Vec<_> = parsed.regions.iter().map(Region::range).collect();
        saved.sort_by_key(|range| range.start);
        let mut dump = Self {
            cpu: parsed.cpu,
            memory: Memory::new(parsed.regions, Default::default(), 8),
            threads: parsed.threads,
            images: parsed.images,
            unsaved: Ranges::new(parsed.unsaved),
            data: Ranges::new([]),
            warnings: Vec::from_iter(parsed.warning.map(|cause| cause.at(&path))),
            address_bits: parsed.address_bits,
            path,
            saved,
            segments: Vec::new(),
            shared_cache: 0..0,
        };
        let mut cache = None;
        if dump.images.is_empty() {
            (dump.images, cache) = dyld::find_images(&dump.memory, &parsed.read_only);
        }
        let mut addresses = foldhash::HashSet::default();
        dump.images.retain(|image| addresses.insert(image.address));
        LoadedImage::read_headers(&mut dump.images, &dump.memory);
        let mut search = BinarySearch::new(&dump.memory, &dump.images, cache);
        find_binaries(&mut search)?;
        let binaries = search.finish(&dump.path, dump.cpu);
        dump.warnings.extend(binaries.lay_beneath(&mut dump.memory, &mut dump.images));
        dump.cpu =
            dump.cpu.or(dump.images.iter().find_map(|image| Some(image.header.as_ref()?.cpu)));
        (dump.segments, dump.shared_cache) = loaded::extents(&mut dump.images);
        // An image's data may be made read-only once it has been written.
        let mapped_files = Ranges::new(parsed.unwritable).without(&Ranges::new(dump.image_data()));
        let code = dump.segments_where(|name| !is_data(name));
        dump.data = dump.held().without(&mapped_files).without(&Ranges::new(code));
        Ok(dump)
    }

    /// Whether it was saved with the pages that the process never wrote, as a full core is. Any
    /// other dump may also lack written pages that the system had compressed.
    pub(crate) fn is_full(&self) -> bool {
        // A breakpoint can change the page of a header, but nothing writes to a symbol table.
        let mut symbol_tables = self.segments_where(|name| name == "__LINKEDIT");
        !self.threads.is_empty() && symbol_tables.any(|it| self.memory.top_layer_holds(it.start))
    }

    /// What `address` belongs to.
    pub fn place(&self, address: u64) -> Place<'_> {
        if let Ok(index) = search(&self.segments, address, |(range, ..)| range.clone()) {
            let (_, image, segment) = &self.segments[index];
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
    pub fn nearest_symbol(&self, address: u64) -> Option<Symbol> {
        // Names in source get an underscore; the assembler's own labels do not.
        self.symbols_covering(address).min_by_key(|symbol| !symbol.name.starts_with('_'))
    }

    /// Where the function, block or closure with its code at `address` is written, such as
    /// `Player.m:12`. It takes a dSYM, or a binary with DWARF in it, among the binaries.
    pub fn source_line(&self, address: u64) -> Option<String> {
        let image = self.image_at(address)?;
        let mut names = Vec::from_iter(self.symbols_covering(address).map(|symbol| symbol.name));
        names.retain(|name| name.starts_with(['_', '-', '+']));
        names.dedup();
        // A linker folds equal functions into one, and then any of their lines may be meant.
        if names.len() > 1 {
            return None;
        }
        let of_closure = |closure| {
            let symbols = image.symbols(&self.memory, closure);
            image.source_line(symbols.iter().find(|(rest, _)| rest.is_empty())?.1)
        };
        let forwarded = names.first().and_then(|name| forwarded_by(name));
        forwarded.and_then(of_closure).or_else(|| image.source_line(address))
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

/// Swift stores a closure as a forwarder, which has no line and is named after the closure with
/// `TA` added. `Tu` marks an async one, and a number tells several apart.
fn forwarded_by(symbol: &str) -> Option<&str> {
    let symbol = symbol.split('.').next().filter(|symbol| symbol.starts_with("_$s"))?;
    symbol.trim_end_matches("Tu").strip_suffix("TA")
}

fn is_data(segment: &str) -> bool {
    !segment.starts_with("__TEXT") && segment != "__LINKEDIT"
}

/// What a core or a set of raw regions gives, before anything is worked out.
#[derive(Default)]
pub struct ParsedDump {
    pub cpu: Option<Cpu>,
    pub regions: Vec<Region>,
    /// The regions that may hold Mach-O headers.
    pub read_only: Vec<Region>,
    /// The segments that the process could not write, if the dump tells them from the others.
    pub unwritable: Vec<Range<u64>>,
    /// The writable memory that the dump declares and has no bytes for.
    pub unsaved: Vec<Range<u64>>,
    pub threads: Vec<Thread>,
    pub images: Vec<LoadedImage>,
    pub address_bits: Option<u32>,
    pub warning: Option<Cause>,
}

impl ParsedDump {
    /// Reads a core or, with a `base` address, raw memory.
    pub fn of_file(bytes: &Bytes, base: Option<u64>) -> Result<Self, Cause> {
        match (base, FileKind::of(bytes)) {
            (None, Ok(FileKind::Core)) => core::read(bytes),
            (Some(_), Ok(FileKind::Core)) => Err(Cause::NeedlessBase),
            (Some(base), _) if !bytes.is_empty() && !regions::is_whole_binary(bytes) => {
                Ok(regions::raw(vec![Region::new(base, bytes.clone())]))
            }
            (_, Ok(_)) => Err(Cause::NotADump),
            (_, Err(cause)) => Err(cause),
        }
    }
}
