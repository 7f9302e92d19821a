//! Matching a live class pointer with the classes in binaries.

use super::{Class, Module};
use crate::word::{Family, Reading};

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
    pub class: Class,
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
}

/// The classes and metaclasses that `reading` can point to.
pub fn locate<'a>(
    modules: &'a [Module],
    reading: &Reading,
    placement: Placement,
) -> Vec<Candidate<'a>> {
    let Some(pointer) = reading.class_pointer() else { return Vec::new() };
    let mut found = candidates(modules, reading, placement);
    found.retain(|candidate| candidate.pointer() == pointer);
    found
}

/// The classes of that name, each with the slide that comes closest to `reading`.
pub fn locate_by_name<'a>(
    modules: &'a [Module],
    name: &str,
    reading: &Reading,
    placement: Placement,
) -> Vec<Candidate<'a>> {
    let mut found = candidates(modules, reading, placement);
    found.retain(|Candidate { class, .. }| {
        !class.is_meta() && (class.name.as_deref() == Some(name) || class.display_name() == name)
    });
    found
}

fn candidates<'a>(
    modules: &'a [Module],
    reading: &Reading,
    placement: Placement,
) -> Vec<Candidate<'a>> {
    let (pointer, family) = (reading.class_pointer().unwrap_or(0), reading.format.layout.family);
    let mut found = Vec::new();
    for module in modules {
        let header = &module.image.header;
        let is_intel = header.cpu.is_intel();
        if header.pointer_size != 8 || (!reading.is_raw() && is_intel != (family == Family::X86_64))
        {
            continue;
        }
        let page = if is_intel { 0x1000 } else { 0x4000 };
        for class in module.classes().flatten() {
            let metaclass =
                class.isa.address().and_then(|address| module.reader().read(address).ok());
            found.extend([Some(class), metaclass].into_iter().flatten().map(|class| {
                let slide = match placement {
                    Placement::Slide(slide) => slide,
                    Placement::LoadAddress(address) => address.wrapping_sub(header.base()),
                    Placement::Unknown => pointer.saturating_sub(class.address) / page * page,
                };
                Candidate { module, class, slide, exact: !matches!(placement, Placement::Unknown) }
            }));
        }
    }
    found
}
