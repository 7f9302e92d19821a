//! Laying a dump over the files that it was loaded from. Only an equal UUID is a match.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;
use object::macho;

use super::dyld::CacheInUse;
use super::{Dump, LoadedImage};
use crate::memory::cache::Cache;
use crate::memory::image::Source;
use crate::memory::{Cause, Error, Image, find_images};

/// Where macOS keeps its shared cache: from 13, and on 11 and 12.
const SYSTEM_CACHES: [&str; 2] =
    ["/System/Volumes/Preboot/Cryptexes/OS/System/Library/dyld", "/System/Library/dyld"];

pub fn supply(dump: &mut Dump, in_use: Option<CacheInUse>, given: &[PathBuf]) -> Result<(), Error> {
    let mut search = Search::new(dump, in_use);
    for path in given {
        search.look_in(path, true)?;
    }
    // On the machine that made the dump, the files are where they were.
    for (index, image) in dump.images.iter().enumerate() {
        let recorded = image.path.as_deref().map(Path::new).filter(|path| path.is_absolute());
        if let Some(path) = recorded.filter(|path| search.wants(index) && path.is_file()) {
            search.look_in(path, false)?;
        }
    }
    for folder in SYSTEM_CACHES.iter().map(Path::new) {
        if search.cache.is_none()
            && folder.is_dir()
            && (0..dump.images.len()).any(|index| search.wants(index))
        {
            search.look_in(folder, false)?;
        }
    }

    let Search { files, cache, mut warnings, mismatches, .. } = search;
    warnings.extend(
        mismatches
            .into_iter()
            .filter(|(index, _)| !files.contains_key(index))
            .map(|(_, error)| error),
    );
    if warnings.is_empty() && files.is_empty() && cache.is_none() && !given.is_empty() {
        let why = if dump.images.is_empty() {
            "does not say where its images were loaded"
        } else {
            "has no image with their UUIDs"
        };
        warnings.push(
            Cause::Unsupported(format!("the binaries were not used: the dump {why}"))
                .at(&dump.path),
        );
    }
    let mut files: Vec<_> = files.into_iter().collect();
    files.sort_by_key(|(index, _)| *index);
    let mut beneath = Vec::new();
    for (index, file) in files {
        let image = &mut dump.images[index];
        if image.header.is_none() {
            image.set_header(file.header.clone());
        }
        if file.header.encrypted {
            warnings.push(
                Cause::NothingToRead("its __TEXT, which holds the class names, is encrypted")
                    .at(&file),
            );
        }
        if !is_dsym(&file) {
            match file.load_at(image.slide()) {
                Ok(memory) => beneath.push(memory),
                Err(cause) => warnings.push(cause.at(&file)),
            }
        }
        image.file = Some(file);
    }
    dump.memory.lay_over(beneath);
    if let Some((cache, slide)) = cache {
        dump.memory.lay_over(vec![cache.memory(slide)]);
        LoadedImage::read_headers(&mut dump.images, &dump.memory);
    }
    dump.warnings.extend(warnings);
    Ok(())
}

/// A dSYM has only its symbols to offer.
fn is_dsym(file: &Image) -> bool {
    file.header.file_type == macho::MH_DSYM
}

struct Search<'dump> {
    dump: &'dump Dump,
    in_use: Option<CacheInUse>,
    by_uuid: HashMap<[u8; 16], usize>,
    by_name: HashMap<String, usize>,
    /// By the index of the image.
    files: HashMap<usize, Image>,
    cache: Option<(Arc<Cache>, u64)>,
    mismatches: Vec<(usize, Error)>,
    warnings: Vec<Error>,
}

impl<'dump> Search<'dump> {
    fn new(dump: &'dump Dump, in_use: Option<CacheInUse>) -> Self {
        let identified = || {
            dump.images.iter().enumerate().filter_map(|(index, image)| Some((image.uuid?, index)))
        };
        Self {
            dump,
            in_use,
            by_uuid: identified().collect(),
            by_name: identified().map(|(_, index)| (dump.images[index].name(), index)).collect(),
            files: HashMap::default(),
            cache: None,
            mismatches: Vec::new(),
            warnings: Vec::new(),
        }
    }

    fn wants(&self, index: usize) -> bool {
        !self.files.contains_key(&index) && self.dump.images[index].is_partial(&self.dump.memory)
    }

    /// A path that the user gave must be readable; one that is only tried need not be.
    fn look_in(&mut self, path: &Path, given: bool) -> Result<(), Error> {
        let (mut errors, mut any) = (Vec::new(), false);
        let mut caches: Vec<(Arc<Cache>, Vec<Image>)> = Vec::new();
        find_images(path, &mut |image| match image {
            Err(error) => errors.push(error),
            Ok(image) => {
                any = true;
                match (&image.source, caches.last_mut()) {
                    (Source::File(_), _) => self.offer_file(image),
                    (Source::Cache(cache), Some((last, images))) if Arc::ptr_eq(cache, last) => {
                        images.push(image)
                    }
                    (Source::Cache(cache), _) => caches.push((cache.clone(), vec![image])),
                }
            }
        });
        for (cache, images) in &caches {
            if self.cache.is_none() {
                self.cache = self.cache_slide(cache, images).map(|slide| (cache.clone(), slide));
            }
        }
        if !caches.is_empty() && self.cache.is_none() {
            let cause = Cause::Unsupported(
                "this shared cache is not the one that the process used, so it was left out".into(),
            );
            self.warnings.push(cause.at(path.display()));
        }
        match (given, any, errors.pop()) {
            (true, false, Some(error)) => return Err(error),
            (true, _, last) => {
                let errors = errors.into_iter().chain(last);
                self.warnings
                    .extend(errors.filter(|error| !matches!(error.cause, Cause::NothingToRead(_))));
            }
            _ => {}
        }
        Ok(())
    }

    fn offer_file(&mut self, file: Image) {
        if let Some(&index) = file.header.uuid.and_then(|uuid| self.by_uuid.get(&uuid)) {
            let has_better = self.files.get(&index).is_some_and(|other| {
                !is_dsym(other) && (is_dsym(&file) || !other.header.encrypted)
            });
            if !has_better && self.dump.images[index].is_laid_out_as(&file.header) {
                self.files.insert(index, file);
            }
        } else if let Some(&index) = self.by_name.get(file.name())
            && self.mismatches.iter().all(|(other, _)| *other != index)
        {
            let [found, wanted] = [file.header.uuid, self.dump.images[index].uuid]
                .map(|uuid| hex::encode_upper(uuid.unwrap_or_default()));
            let cause = Cause::Unsupported(format!(
                "not used: its UUID is {found}, and the process loaded {wanted}"
            ));
            self.mismatches.push((index, cause.at(file)));
        }
    }

    /// One slide covers a whole cache, but a library keeps its UUID from one cache to the next. So
    /// nearly all that both have must agree on the slide, and no other may lie where one of them does.
    fn cache_slide(&self, cache: &Cache, images: &[Image]) -> Option<u64> {
        if let Some(in_use) = self.in_use {
            return (in_use.uuid == cache.uuid).then_some(in_use.slide);
        }
        let headers = || images.iter().map(|image| &image.header);
        let matched = headers().filter_map(|header| {
            Some(
                self.dump.images[*self.by_uuid.get(&header.uuid?)?]
                    .address
                    .wrapping_sub(header.base()),
            )
        });
        let mut slides: Vec<_> = matched.collect();
        slides.sort_unstable();
        // dyld, or a library that was overridden, may have been loaded from disk.
        let slide = slides
            .chunk_by(u64::eq)
            .max_by_key(|run| run.len())
            .filter(|run| 20 * run.len() >= 19 * slides.len())?[0];
        let by_address: HashMap<_, _> =
            headers().map(|header| (header.base().wrapping_add(slide), header.uuid)).collect();
        let mut identified = self.dump.images.iter().filter(|loaded| loaded.uuid.is_some());
        identified
            .all(|loaded| by_address.get(&loaded.address).is_none_or(|uuid| *uuid == loaded.uuid))
            .then_some(slide)
    }
}
