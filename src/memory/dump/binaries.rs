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
    let lacking = dump.images.iter().enumerate().filter(|(_, image)| image.header.is_none());
    for (index, image) in lacking {
        if let Some(path) =
            image.path.as_deref().map(Path::new).filter(|path| path.is_absolute() && path.is_file())
            && !search.files.contains_key(&index)
        {
            search.look_in(path, false)?;
        }
    }
    let still_lacking = |(index, image): (usize, &LoadedImage)| {
        image.header.is_none() && !search.files.contains_key(&index)
    };
    if dump.images.iter().enumerate().any(still_lacking) && search.cache.is_none() {
        for folder in SYSTEM_CACHES.iter().map(Path::new).filter(|folder| folder.is_dir()) {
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
        image.set_header(file.header.clone());
        // A dSYM or an encrypted file has only its symbols to offer.
        if matches!(file.source, Source::File(_)) && is_readable(&file) {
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
        dump.images.iter_mut().for_each(|image| image.read_header(&dump.memory));
    }
    dump.warnings.extend(warnings);
    Ok(())
}

fn is_readable(file: &Image) -> bool {
    file.header.file_type != macho::MH_DSYM && !file.header.encrypted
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
        let mut refused = Vec::new();
        for (cache, images) in caches {
            match self.cache_slide(&cache, &images) {
                Some(slide) => self.cache = Some((cache, slide)),
                None => refused.push(cache.uuid),
            }
        }
        if !refused.is_empty() && self.cache.is_none() {
            let cause = Cause::Unsupported(
                "this shared cache is not the one that the process used, so it was left out".into(),
            );
            self.warnings.push(cause.at(path.display()));
        }
        match (given, any, errors.pop()) {
            (true, false, Some(error)) => return Err(error),
            (true, _, last) => self.warnings.extend(errors.into_iter().chain(last)),
            _ => {}
        }
        Ok(())
    }

    fn offer_file(&mut self, file: Image) {
        if let Some(&index) = file.header.uuid.and_then(|uuid| self.by_uuid.get(&uuid)) {
            if !self.files.get(&index).is_some_and(is_readable) {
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

    /// One slide covers a whole cache, and a library keeps its UUID from one cache to the next.
    /// So every library that both have must agree, in UUID and in slide.
    fn cache_slide(&self, cache: &Cache, images: &[Image]) -> Option<u64> {
        if let Some(in_use) = self.in_use {
            return (in_use.uuid == cache.uuid).then_some(in_use.slide);
        }
        let by_path: HashMap<_, _> = images
            .iter()
            .filter_map(|image| Some((image.header.install_name.as_ref()?, &image.header)))
            .collect();
        let mut slides = self.dump.images.iter().filter_map(|loaded| {
            let header = by_path.get(loaded.path.as_ref()?)?;
            Some((header.uuid == loaded.uuid).then(|| loaded.address.wrapping_sub(header.base())))
        });
        let first = slides.next()?;
        first.filter(|_| slides.all(|slide| slide == first))
    }
}
