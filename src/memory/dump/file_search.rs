//! Matching files to a dump's images. Only an equal UUID is a match.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use object::macho;

use super::loaded::LoadedImage;
use crate::memory::{Cause, Error, Image};

/// The files that have been found so far, by the index of their image.
#[derive(Default)]
pub struct Matches {
    pub binaries: BTreeMap<usize, Image>,
    pub dsyms: BTreeMap<usize, Image>,
}

pub struct FileSearch<'a> {
    images: &'a [LoadedImage],
    by_uuid: HashMap<[u8; 16], usize>,
    by_name: HashMap<String, usize>,
    pub found: Matches,
    /// The images whose UUID some file has, even one that is laid out differently.
    pub recognised: HashSet<usize>,
    /// Files that have an image's name and another UUID.
    namesakes: BTreeMap<usize, Vec<Image>>,
}

impl<'a> FileSearch<'a> {
    pub fn new(images: &'a [LoadedImage]) -> Self {
        let identified =
            || images.iter().enumerate().filter_map(|(index, image)| Some((image.uuid?, index)));
        Self {
            images,
            by_uuid: identified().collect(),
            by_name: identified().map(|(_, index)| (images[index].name(), index)).collect(),
            found: Matches::default(),
            recognised: HashSet::default(),
            namesakes: BTreeMap::new(),
        }
    }

    pub fn offer(&mut self, file: Image) {
        if let Some(&index) = file.header.uuid.and_then(|uuid| self.by_uuid.get(&uuid)) {
            self.recognised.insert(index);
            let is_dsym = file.header.file_type == macho::MH_DSYM;
            let files = if is_dsym { &mut self.found.dsyms } else { &mut self.found.binaries };
            let is_better = files.get(&index).is_none_or(|other| other.header.encrypted);
            if is_better && self.images[index].is_laid_out_as(&file.header) {
                files.insert(index, file);
            }
        } else if let Some(&index) = self.by_name.get(file.name()) {
            let namesakes = self.namesakes.entry(index).or_default();
            if namesakes.iter().all(|other| other.header.cpu != file.header.cpu) {
                namesakes.push(file);
            }
        }
    }

    /// A warning for each image of which only another build was seen. Of a fat file, it names the
    /// slice for the process's kind of CPU.
    pub fn other_builds(&self, is_intel: Option<bool>) -> impl Iterator<Item = Error> {
        let unmatched = self.namesakes.iter().filter(|(index, _)| !self.recognised.contains(index));
        unmatched.filter_map(move |(&index, files)| {
            let file =
                files.iter().min_by_key(|file| Some(file.header.cpu.is_intel()) != is_intel)?;
            let [found, wanted] = [file.header.uuid, self.images[index].uuid]
                .map(|uuid| hex::encode_upper(uuid.unwrap_or_default()));
            let why = format!("not used: its UUID is {found}, and the process loaded {wanted}");
            Some(Cause::Unsupported(why).at(file))
        })
    }
}
