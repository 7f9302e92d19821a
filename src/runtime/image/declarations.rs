//! The ivars and stored properties that an image's classes declare.

use foldhash::HashMap;

use super::Module;
use super::module_set::ModuleSet;
use crate::runtime::swift::{self, SwiftClass};
use crate::runtime::{Class, Ivar, Ownership};

/// An ivar or a stored property.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Declaration {
    /// Its name, unless that was stripped.
    pub name: Option<String>,
    /// Its type, as its language spells it. `?` if that is unknown.
    pub declared_type: String,
    /// As in a running process if the class's [size there](ModuleSet::runtime_size) is known, and
    /// else the compiler's. `None` where Swift works it out at run time.
    pub offset: Option<u32>,
    /// Its size in bytes. `None` with the offset.
    pub size: Option<u32>,
    /// How it holds an object. Swift says so only when that is not strongly.
    pub ownership: Option<Ownership>,
}

/// The bytes of names and types that are read from one image. The largest apps have a few MiB.
const MAX_TEXT: usize = 64 << 20;
/// What a declaration costs beside its text.
const OVERHEAD: usize = 32;

/// Reads the declarations of one image's classes, up to 64 MiB of them in all.
#[derive(Debug)]
pub struct Declarations<'a, 'm> {
    set: &'a ModuleSet<'m>,
    module: &'m Module,
    budget: usize,
}

impl<'a, 'm> Declarations<'a, 'm> {
    /// For `module`, which is one of `set`.
    pub fn new(set: &'a ModuleSet<'m>, module: &'m Module) -> Self {
        Self { set, module, budget: MAX_TEXT }
    }

    /// What `class` itself declares. `None` if that cannot be read.
    pub fn of_class(&mut self, class: &Class) -> Option<Vec<Declaration>> {
        let reader = self.module.reader();
        let sizes = self.set.runtime_size(self.module, class).zip(class.instance_size);
        let slide = sizes.map_or(0, |(slid, compiled)| slid - compiled);
        let is_placed = !class.has_swift_initializer();
        let declare = |ivar: Ivar| Declaration {
            name: ivar.name,
            declared_type: ivar.kind.to_string(),
            offset: ivar.offset.checked_add(slide).filter(|_| is_placed),
            size: is_placed.then_some(ivar.size),
            ownership: ivar.ownership,
        };
        let ivars = Vec::from_iter(reader.ivars(class, &mut self.budget)?.into_iter().map(declare));

        // A Swift class's ivars have offsets and no types, and its properties the reverse.
        let descriptor = swift::descriptor_of(reader, class);
        let mut properties = descriptor.map_or(Some(Vec::new()), |at| self.properties(at))?;
        if properties.is_empty() {
            return Some(ivars);
        }
        let by_name: HashMap<_, _> =
            ivars.iter().filter_map(|ivar| Some((ivar.name.as_ref()?, ivar))).collect();
        for property in &mut properties {
            if let Some(ivar) = property.name.as_ref().and_then(|name| by_name.get(name)) {
                (property.offset, property.size) = (ivar.offset, ivar.size);
            }
        }
        Some(properties)
    }

    /// The same for a class that is in no class list.
    pub fn of_swift_class(&mut self, class: &SwiftClass) -> Option<Vec<Declaration>> {
        self.properties(class.descriptor)
    }

    fn properties(&mut self, descriptor: u64) -> Option<Vec<Declaration>> {
        if self.budget == 0 {
            return None;
        }
        let properties = swift::properties(self.module.reader(), descriptor).into_iter();
        let declarations = properties.map(|swift::Property { name, declared_type, ownership }| {
            let cost = OVERHEAD + name.as_ref().map_or(0, String::len) + declared_type.len();
            self.budget = self.budget.saturating_sub(cost);
            Declaration { name, declared_type, offset: None, size: None, ownership }
        });
        Some(declarations.collect())
    }
}
