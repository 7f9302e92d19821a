//! `--class` and `--subclasses`, for images and dumps alike.

use std::path::Path;

use super::console;
use objc_isa::heap::Heap;
use objc_isa::query::{Census, ClassCount};
use objc_isa::runtime::{Class, demangle};
use wildmatch::WildMatch;

/// Which classes the user asked for.
pub struct ClassFilter {
    pattern: Option<(String, WildMatch)>,
    subclasses: bool,
}

impl ClassFilter {
    pub fn new(pattern: Option<&str>, subclasses: bool) -> Self {
        Self { pattern: pattern.map(|text| (text.into(), WildMatch::new(text))), subclasses }
    }

    /// Whether it lets everything through.
    pub fn is_open(&self) -> bool {
        self.pattern.is_none()
    }

    /// Whether a name fits, as it is or demangled.
    pub fn matches(&self, name: Option<&str>) -> bool {
        self.pattern.as_ref().is_none_or(|(_, pattern)| {
            name.is_some_and(|name| pattern.matches(name) || pattern.matches(&demangle(name)))
        })
    }

    /// Whether a class is wanted for the sake of one of its superclasses.
    pub fn matches_inherited(&self, superclasses: impl FnOnce() -> Vec<Option<String>>) -> bool {
        self.subclasses && superclasses().iter().any(|name| self.matches(name.as_deref()))
    }

    /// A class with no name goes by its address.
    pub fn selects(
        &self,
        class: &Class,
        superclasses: impl FnOnce() -> Vec<Option<String>>,
    ) -> bool {
        self.matches(class.name.as_deref())
            || self.matches(class.known_name().as_deref())
            || self
                .pattern
                .as_ref()
                .is_some_and(|(text, _)| *text == format!("{:#x}", class.address))
            || self.matches_inherited(superclasses)
    }

    /// Whether a class of `heap` is wanted.
    pub fn selects_in(&self, heap: &Heap, class: &Class) -> bool {
        self.selects(class, || heap.lineage(class).into_iter().map(|class| class.name).collect())
    }

    /// The wanted classes that have objects. Warns of what they lack, or that there is none.
    pub fn census_of<'h>(&self, heap: &'h Heap, path: &Path) -> Option<Census<'h>> {
        let mut census = heap.census();
        console::warn_of(heap, census.gaps().warning());
        let is_wanted = |count: &ClassCount| self.selects_in(heap, count.class);
        if !census.classes.iter().any(is_wanted) {
            // A missing name may be why nothing fits the pattern.
            console::warn_of(heap, census.missing_names());
            self.warn_of_nothing_in(path, "objects");
            return None;
        }
        census.classes.retain(is_wanted);
        console::warn_of(heap, census.missing_names());
        Some(census)
    }

    /// Says that `path` has none of `what` to list.
    pub fn warn_of_nothing_in(&self, path: &Path, what: &str) {
        let path = path.display();
        match &self.pattern {
            Some((text, _)) if !text.contains('*') => console::warn(format_args!(
                "{path}: no {what} fit {text}; '*{text}*' matches part of a name"
            )),
            Some((text, _)) => console::warn(format_args!("{path}: no {what} fit {text}")),
            None => console::warn(format_args!("{path}: it holds no {what}")),
        }
    }
}
