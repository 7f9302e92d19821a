//! Matching a live class pointer with the classes in binaries.

use std::fmt;

use foldhash::HashMap;

use crate::runtime::{Class, Module};
use crate::word::{Family, Hints, Reading, Word, decode_with_classes};

/// Where an image was loaded.
#[derive(Clone, Copy, Debug)]
pub enum Placement {
    /// This far above its own addresses.
    Slide(u64),
    /// With its header here.
    LoadAddress(u64),
    /// Somewhere, by a whole number of pages.
    Unknown,
}

/// A class that a pointer may lead to.
pub struct Candidate<'a> {
    /// Its image.
    pub module: &'a Module,
    /// The class or metaclass, at the address that its file gives it.
    pub class: &'a Class,
    /// The slide that it takes.
    pub slide: u64,
    /// Whether that slide was given. Otherwise only the offset in the page agrees.
    pub exact: bool,
}

impl Candidate<'_> {
    /// Its address in the process.
    pub fn pointer(&self) -> u64 {
        self.class.address.wrapping_add(self.slide)
    }

    /// Whether the whole address agrees, and not only its offset in the page.
    fn is_convincing(&self) -> bool {
        self.exact || self.slide == 0
    }
}

impl fmt::Debug for Candidate<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { class, slide, exact, .. } = self;
        let mut fields = f.debug_struct("Candidate");
        fields.field("class", class).field("slide", slide).field("exact", exact);
        fields.finish_non_exhaustive()
    }
}

/// The classes and metaclasses of some images, ready to be looked up.
pub struct Locator {
    modules: Vec<Module>,
    placement: Placement,
    /// Each with its module's index.
    classes: Vec<(usize, Class)>,
    /// Indexes into `classes`, by what no slide changes.
    by_page_offset: HashMap<u64, Vec<usize>>,
}

impl fmt::Debug for Locator {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Locator").field("placement", &self.placement).finish_non_exhaustive()
    }
}

const SMALLEST_PAGE: u64 = 0x1000;

impl Locator {
    /// Reads the classes of the 64-bit images among `modules`.
    pub fn new(modules: Vec<Module>, placement: Placement) -> Self {
        let (mut classes, mut by_page_offset) = (Vec::new(), HashMap::<_, Vec<_>>::default());
        for (index, module) in
            modules.iter().enumerate().filter(|(_, module)| module.image.header.pointer_size == 8)
        {
            for class in module.classes().flatten() {
                let metaclass = module.reader().metaclass(&class);
                for class in [Some(class), metaclass].into_iter().flatten() {
                    by_page_offset
                        .entry(class.address % SMALLEST_PAGE)
                        .or_default()
                        .push(classes.len());
                    classes.push((index, class));
                }
            }
        }
        Self { modules, placement, classes, by_page_offset }
    }

    /// The images that it looks in.
    pub fn modules(&self) -> &[Module] {
        &self.modules
    }

    /// Decodes `value`, leading with a reading that points to one of these classes.
    pub fn decode(&self, value: u64, hints: Hints) -> Word {
        decode_with_classes(value, hints, |reading| self.class_of(reading).is_some())
    }

    /// The class that `reading` points to, if no slide but 0 has to be assumed.
    pub fn class_of(&self, reading: &Reading) -> Option<Candidate<'_>> {
        self.at(reading).into_iter().find(Candidate::is_convincing)
    }

    /// The classes and metaclasses that `reading` can point to.
    pub fn at(&self, reading: &Reading) -> Vec<Candidate<'_>> {
        let indexes = reading
            .class_pointer()
            .and_then(|pointer| self.by_page_offset.get(&(pointer % SMALLEST_PAGE)));
        let candidates = indexes
            .into_iter()
            .flatten()
            .filter_map(|&index| self.candidate(&self.classes[index], reading));
        candidates
            .filter(|candidate| Some(candidate.pointer()) == reading.class_pointer())
            .collect()
    }

    /// The class of that name, with the slide that comes closest to `reading`. Of several, the one
    /// that `reading` points to.
    pub fn named(&self, name: &str, reading: &Reading) -> Option<Candidate<'_>> {
        let has_name = |class: &Class| {
            !class.is_meta()
                && (class.name.as_deref() == Some(name) || class.display_name() == name)
        };
        self.classes
            .iter()
            .filter(|(_, class)| has_name(class))
            .filter_map(|entry| self.candidate(entry, reading))
            .min_by_key(|candidate| Some(candidate.pointer()) != reading.class_pointer())
    }

    /// `None` if the class is for another CPU than the word.
    fn candidate<'a>(
        &'a self,
        (module, class): &'a (usize, Class),
        reading: &Reading,
    ) -> Option<Candidate<'a>> {
        let module = &self.modules[*module];
        let header = &module.image.header;
        let page = if header.cpu.is_intel() { SMALLEST_PAGE } else { 4 * SMALLEST_PAGE };
        let slide = match self.placement {
            Placement::Slide(slide) => slide,
            Placement::LoadAddress(address) => address.wrapping_sub(header.base()),
            Placement::Unknown => {
                reading.class_pointer()?.saturating_sub(class.address) / page * page
            }
        };
        let fits = reading.is_raw()
            || header.cpu.is_intel() == (reading.format.layout.family == Family::X86_64);
        fits.then_some(Candidate {
            module,
            class,
            slide,
            exact: !matches!(self.placement, Placement::Unknown),
        })
    }
}
