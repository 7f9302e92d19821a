//! The superclasses of a Swift class that is in no class list. Such a class only names its own.

use foldhash::HashMap;

use super::Module;
use super::module_set::{MAX_DEPTH, ModuleSet};
use crate::runtime::{Class, SwiftClass};

/// The classes of one image by their display names.
#[derive(Debug)]
pub struct SwiftLineages<'a, 'm> {
    set: &'a ModuleSet<'m>,
    module: &'m Module,
    listed: HashMap<String, Class>,
    /// The superclass of each class that is not listed.
    unlisted: HashMap<String, Option<String>>,
}

impl<'a, 'm> SwiftLineages<'a, 'm> {
    /// For `module`, which is one of `set`.
    pub fn new(set: &'a ModuleSet<'m>, module: &'m Module) -> Self {
        let listed = module.classes().flatten().map(|class| (class.display_name().into(), class));
        let unlisted =
            module.swift_classes().into_iter().map(|class| (class.display_name, class.superclass));
        Self { set, module, listed: listed.collect(), unlisted: unlisted.collect() }
    }

    /// The names of the superclasses of `class`, without generic arguments, as far as they are known.
    pub fn superclasses(&self, class: &SwiftClass) -> Vec<String> {
        let first = class.superclass.as_deref().map(bare_name);
        let named = std::iter::successors(first, |name| {
            self.unlisted.get(*name)?.as_deref().map(bare_name)
        });
        let mut names: Vec<_> = named.take(MAX_DEPTH).map(String::from).collect();
        if let Some(listed) = names.last().and_then(|name| self.listed.get(name)) {
            let above = self.set.chain(self.module, listed).into_iter().skip(1);
            names.extend(above.filter_map(|link| link.class.name));
        }
        names
    }
}

/// Swift puts Objective-C's classes in a module called `__C`.
fn bare_name(name: &str) -> &str {
    let name = name.strip_prefix("__C.").unwrap_or(name);
    name.split_once('<').map_or(name, |(bare, _)| bare)
}
