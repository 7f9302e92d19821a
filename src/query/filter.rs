//! Choosing classes by name, in images and dumps alike.

use wildmatch::WildMatch;

use super::AnyHeap;
use crate::runtime::{Class, demangle};

/// Which classes the user asked for. The default is all of them.
#[derive(Debug, Default)]
pub struct ClassFilter {
    pattern: Option<(String, WildMatch)>,
    subclasses: bool,
}

impl ClassFilter {
    /// `*` and `?` match in `pattern`. With `subclasses`, those of a match are wanted too.
    pub fn new(pattern: Option<&str>, subclasses: bool) -> Self {
        Self { pattern: pattern.map(|text| (text.into(), WildMatch::new(text))), subclasses }
    }

    /// Whether it lets everything through.
    pub fn is_open(&self) -> bool {
        self.pattern.is_none()
    }

    /// Whether a name fits, as it is or demangled.
    pub(super) fn matches(&self, name: Option<&str>) -> bool {
        self.pattern.as_ref().is_none_or(|(_, pattern)| {
            name.is_some_and(|name| pattern.matches(name) || pattern.matches(&demangle(name)))
        })
    }

    /// Whether a class is wanted for the sake of one of its superclasses.
    pub(super) fn matches_inherited(
        &self,
        superclasses: impl FnOnce() -> Vec<Option<String>>,
    ) -> bool {
        self.subclasses && superclasses().iter().any(|name| self.matches(name.as_deref()))
    }

    /// A class with no name goes by its address.
    pub(super) fn selects(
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
    pub fn selects_in(&self, heap: &AnyHeap, class: &Class) -> bool {
        self.selects(class, || heap.lineage(class).into_iter().map(|class| class.name).collect())
    }

    /// The pattern, as it was given.
    pub fn pattern(&self) -> Option<&str> {
        self.pattern.as_ref().map(|(text, _)| &**text)
    }
}
