//! Laying a dump over the files and the shared cache that it was loaded from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashSet;

use super::cache_search;
use super::dyld::CacheInUse;
use super::file_search::{FileSearch, Files};
use super::loaded::LoadedImage;
use crate::memory::image::Source;
use crate::memory::image::cache::Cache;
use crate::memory::image::container::{find_images, slices_of};
use crate::memory::{Cause, Cpu, Error, Header, Memory};

/// What has been found for a dump's images.
pub struct Binaries {
    files: Files,
    /// With its slide.
    cache: Option<(Arc<Cache>, u64)>,
    warnings: Vec<Error>,
}

impl Binaries {
    /// Puts them beneath `memory`, and returns what could not be used.
    pub fn lay_beneath(self, memory: &mut Memory, images: &mut [LoadedImage]) -> Vec<Error> {
        let Self { files, cache, mut warnings } = self;
        let cache = cache.map(|(cache, slide)| cache.memory(slide));
        let mut beneath = Vec::new();
        for (index, file) in files.binaries {
            let image = &mut images[index];
            // A simulator's libraries are files as well, but the process had the cache's copies.
            let is_cached =
                cache.as_ref().is_some_and(|cache| cache.top_layer_holds(image.address));
            if is_cached && !file.header.in_cache {
                continue;
            }
            if file.header.encrypted {
                let why = "its __TEXT, which holds the class names, is encrypted";
                warnings.push(Cause::NothingToRead(why).at(&file));
            }
            image.adopt_header(&file.header);
            match file.load_at(image.slide()) {
                Ok(loaded) => beneath.push(loaded),
                Err(cause) => warnings.push(cause.at(&file)),
            }
            image.file = Some(file);
        }
        for (index, dsym) in files.dsyms {
            images[index].adopt_header(&dsym.header);
            images[index].dsym = Some(dsym);
        }
        memory.lay_over(beneath);
        if let Some(cache) = cache {
            memory.lay_over(vec![cache]);
            LoadedImage::read_headers(images, memory);
        }
        warnings
    }
}

pub struct Search<'a> {
    memory: &'a Memory,
    images: &'a [LoadedImage],
    in_use: Option<CacheInUse>,
    files: FileSearch<'a>,
    cache: Option<(Arc<Cache>, u64)>,
    /// The given paths that hold a cache.
    given_caches: Vec<&'a Path>,
    warnings: Vec<Error>,
}

impl<'a> Search<'a> {
    pub fn new(memory: &'a Memory, images: &'a [LoadedImage], in_use: Option<CacheInUse>) -> Self {
        let (files, given_caches, warnings) = (FileSearch::new(images), Vec::new(), Vec::new());
        Self { memory, images, in_use, files, cache: None, given_caches, warnings }
    }

    /// Looks in the `given` paths, and then where the files were when the dump at `dump` was made.
    pub fn run(
        mut self,
        given: &'a [PathBuf],
        dump: &str,
        cpu: Option<Cpu>,
    ) -> Result<Binaries, Error> {
        given.iter().try_for_each(|path| self.look_in_given(path))?;
        self.look_at_recorded_paths();
        for folder in cache_search::usual_folders(self.images) {
            if self.cache.is_none() && folder.is_dir() && self.wanted().next().is_some() {
                self.look_in(&folder);
            }
        }

        if self.cache.is_none() {
            let why = "this shared cache is not the one that the process used, so it was left out";
            let others = self.given_caches.iter();
            self.warnings
                .extend(others.map(|path| Cause::Unsupported(why.into()).at(path.display())));
        }
        self.warnings.extend(self.files.other_builds(cpu.map(Cpu::is_intel)));
        if let Some(why) = self.why_nothing_was_used().filter(|_| !given.is_empty()) {
            self.warnings
                .push(Cause::Unsupported(format!("the binaries were not used: {why}")).at(dump));
        }
        Ok(Binaries { files: self.files.found, cache: self.cache, warnings: self.warnings })
    }

    fn why_nothing_was_used(&self) -> Option<&'static str> {
        let Files { binaries, dsyms } = &self.files.found;
        let has_any = !binaries.is_empty() || !dsyms.is_empty() || self.cache.is_some();
        if has_any || !self.warnings.is_empty() {
            None
        } else if self.images.is_empty() {
            Some("the dump does not say where its images were loaded")
        } else if self.files.recognised.is_empty() {
            Some("the dump has no image with their UUIDs")
        } else {
            Some("the process had the shared cache's copies of them; give that cache")
        }
    }

    /// The images that the dump has only a part of, and that have no file yet.
    fn wanted(&self) -> impl Iterator<Item = &'a LoadedImage> {
        let lacking = (self.images.iter().enumerate())
            .filter(|(index, _)| !self.files.found.binaries.contains_key(index));
        lacking.map(|(_, image)| image).filter(|image| image.is_partial(self.memory))
    }

    /// A path that the user gave must hold something that can be read.
    fn look_in_given(&mut self, path: &'a Path) -> Result<(), Error> {
        let Seen { has_images, has_cache, mut errors } = self.look_in(path);
        if !has_images && let Some(error) = errors.pop() {
            return Err(error);
        }
        errors.retain(|error| !matches!(error.cause, Cause::NothingToRead(_)));
        self.warnings.extend(errors);
        self.given_caches.extend(has_cache.then_some(path));
        Ok(())
    }

    /// A dump chooses these paths, so each is read only as a Mach-O file, and only once.
    fn look_at_recorded_paths(&mut self) {
        let recorded = self.wanted().filter_map(|image| image.path.as_deref().map(Path::new));
        let mut seen = HashSet::default();
        let paths: Vec<_> = recorded
            .filter(|path| {
                path.is_absolute() && path.canonicalize().is_ok_and(|file| seen.insert(file))
            })
            .collect();
        paths.into_iter().flat_map(slices_of).for_each(|file| self.files.offer(file));
    }

    fn look_in(&mut self, path: &Path) -> Seen {
        let mut seen = Seen::default();
        let mut caches: Vec<(Arc<Cache>, Vec<Header>)> = Vec::new();
        find_images(path, &mut |image| {
            let image = match image {
                Ok(image) => image,
                Err(error) => return seen.errors.push(error),
            };
            seen.has_images = true;
            match (&image.source, caches.last_mut()) {
                (Source::File(_), _) => self.files.offer(image),
                (Source::Cache(cache), Some((last, headers))) if Arc::ptr_eq(cache, last) => {
                    headers.push(image.header)
                }
                (Source::Cache(cache), _) => caches.push((cache.clone(), vec![image.header])),
            }
        });
        seen.has_cache = !caches.is_empty();
        if self.cache.is_none() {
            self.cache = caches.into_iter().find_map(|(cache, headers)| {
                let slide = cache_search::slide(&cache, &headers, self.images, self.in_use)?;
                Some((cache, slide))
            });
        }
        seen
    }
}

/// What a path turned out to hold.
#[derive(Default)]
struct Seen {
    has_images: bool,
    has_cache: bool,
    errors: Vec<Error>,
}
