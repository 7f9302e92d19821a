//! Laying a dump over the files and the shared cache that it was loaded from.

use std::fmt::Display;
use std::sync::Arc;

use foldhash::HashMap;

use super::dyld::CacheInUse;
use super::file_search::{FileSearch, Matches};
use super::loaded::LoadedImage;
use crate::memory::image::Source;
use crate::memory::image::cache::Cache;
use crate::memory::{Cause, Cpu, Error, Header, Image, Memory};

/// What has been found for a dump's images.
pub struct Binaries {
    files: Matches,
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

/// Gathers the binaries of a dump's images from the places that it is shown.
pub struct BinarySearch<'a> {
    memory: &'a Memory,
    pub images: &'a [LoadedImage],
    in_use: Option<CacheInUse>,
    pub files: FileSearch<'a>,
    cache: Option<(Arc<Cache>, u64)>,
    was_given_any: bool,
    /// The given places that hold a cache.
    given_caches: Vec<String>,
    warnings: Vec<Error>,
}

type Visit<'a> = &'a mut dyn FnMut(Result<Image, Error>);

impl<'a> BinarySearch<'a> {
    pub fn new(memory: &'a Memory, images: &'a [LoadedImage], in_use: Option<CacheInUse>) -> Self {
        let (files, given_caches, warnings) = (FileSearch::new(images), Vec::new(), Vec::new());
        Self {
            memory,
            images,
            in_use,
            files,
            cache: None,
            was_given_any: false,
            given_caches,
            warnings,
        }
    }

    /// What was found for the dump with the name `dump`.
    pub fn finish(mut self, dump: &str, cpu: Option<Cpu>) -> Binaries {
        if self.cache.is_none() {
            let why = "this shared cache is not the one that the process used, so it was left out";
            let others = self.given_caches.iter();
            self.warnings.extend(others.map(|name| Cause::Unsupported(why.into()).at(name)));
        }
        self.warnings.extend(self.files.other_builds(cpu.map(Cpu::is_intel)));
        if let Some(why) = self.why_nothing_was_used().filter(|_| self.was_given_any) {
            self.warnings
                .push(Cause::Unsupported(format!("the binaries were not used: {why}")).at(dump));
        }
        Binaries { files: self.files.found, cache: self.cache, warnings: self.warnings }
    }

    fn why_nothing_was_used(&self) -> Option<&'static str> {
        let Matches { binaries, dsyms } = &self.files.found;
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
    pub fn wanted(&self) -> impl Iterator<Item = &'a LoadedImage> {
        let lacking = (self.images.iter().enumerate())
            .filter(|(index, _)| !self.files.found.binaries.contains_key(index));
        lacking.map(|(_, image)| image).filter(|image| image.is_partial(self.memory))
    }

    pub fn wants_cache(&self) -> bool {
        self.cache.is_none() && self.wanted().next().is_some()
    }

    /// A place that the user gave must hold something that can be read.
    pub fn look_in_given(
        &mut self,
        name: impl Display,
        find_images: impl FnOnce(Visit),
    ) -> Result<(), Error> {
        self.was_given_any = true;
        let Seen { has_images, has_cache, mut errors } = self.look_in(find_images);
        if !has_images && let Some(error) = errors.pop() {
            return Err(error);
        }
        errors.retain(|error| !matches!(error.cause, Cause::NothingToRead(_)));
        self.warnings.extend(errors);
        self.given_caches.extend(has_cache.then(|| name.to_string()));
        Ok(())
    }

    pub fn look_in(&mut self, find_images: impl FnOnce(Visit)) -> Seen {
        let mut seen = Seen::default();
        let mut caches: Vec<(Arc<Cache>, Vec<Header>)> = Vec::new();
        find_images(&mut |image| {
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
                let slide = slide_of(&cache, &headers, self.images, self.in_use)?;
                Some((cache, slide))
            });
        }
        seen
    }
}

/// What a place turned out to hold.
#[derive(Default)]
pub struct Seen {
    has_images: bool,
    has_cache: bool,
    errors: Vec<Error>,
}

/// How far `cache`, whose libraries have `headers`, was slid. `None` if the process used another.
///
/// Without dyld's word for it, this goes by the libraries. One keeps its UUID from cache to cache,
/// so nearly all that both have must agree on the slide, and no other may lie where one of them does.
fn slide_of(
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
