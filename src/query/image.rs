//! Which classes and static objects does this image have?

use std::cell::LazyCell;
use std::path::Path;

use super::ClassFilter;
use crate::memory::{Error, find_images};
use crate::runtime::{
    ChainLink, Class, ClassRef, Declaration, Declarations, Module, ModuleSet, StaticObject,
    SwiftClass, SwiftLineages, Unreadable,
};
use crate::word::{Encoding, Hints};

/// The wanted classes of one image.
#[derive(Debug)]
pub struct ImageListing<'m> {
    /// The image.
    pub module: &'m Module,
    /// Those in its class list, in that order.
    pub classes: Vec<ImageClass<'m>>,
    /// Those that Swift builds at run time.
    pub unlisted: Vec<UnlistedClass<'m>>,
    /// The entries of its class list that cannot be read.
    pub unreadable: Vec<Unreadable>,
    /// Its static objects, unless classes were chosen.
    pub static_objects: Vec<StaticObject>,
    /// If one listed class alone was chosen: it, and its superclasses.
    pub chain: Vec<ChainLink>,
}

/// A class in an image's class list.
#[derive(Debug)]
pub struct ImageClass<'m> {
    /// Its image.
    pub module: &'m Module,
    /// The class.
    pub class: Class,
    /// Its superclass.
    pub superclass: Option<ClassRef>,
    /// The size of an instance once its ivars have slid, if the images show that.
    pub runtime_size: Option<u32>,
    /// More, if it was chosen by a pattern.
    pub details: Option<ClassDetails>,
}

/// A Swift class that is in no class list.
#[derive(Debug)]
pub struct UnlistedClass<'m> {
    /// Its image.
    pub module: &'m Module,
    /// The class.
    pub class: SwiftClass,
    /// More, if it was chosen by a pattern.
    pub details: Option<ClassDetails>,
}

/// What is found out only about a class that was chosen.
#[derive(Debug)]
pub struct ClassDetails {
    /// Its ivars, if they can be read.
    pub ivars: Option<Vec<Declaration>>,
    /// The isa of a new instance, if that is packed and the image shows it.
    pub new_instance: Option<Encoding>,
}

impl<'m> ImageListing<'m> {
    /// Lists `module`, whose superclasses may be anywhere in `set`.
    pub fn new(
        set: &ModuleSet<'m>,
        module: &'m Module,
        filter: &ClassFilter,
        hints: Hints,
    ) -> Self {
        let (is_chosen, mut declarations) = (!filter.is_open(), Declarations::new(set, module));
        let (mut classes, mut unreadable) = (Vec::new(), Vec::new());
        let names =
            |class: &Class| set.chain(module, class).into_iter().map(|it| it.class.name).collect();
        for class in module.classes() {
            match class {
                Ok(class) if filter.fits(&class) || filter.matches_inherited(|| names(&class)) => {
                    classes.push(ImageClass {
                        module,
                        superclass: module.reference(&class.superclass),
                        runtime_size: set.runtime_size(module, &class),
                        details: is_chosen.then(|| ClassDetails {
                            ivars: declarations.of_class(&class),
                            new_instance: set.new_instance(module, &class, hints),
                        }),
                        class,
                    })
                }
                Ok(_) => {}
                Err(why) => unreadable.push(why),
            }
        }
        let lineages = LazyCell::new(|| SwiftLineages::new(set, module));
        let wanted = module.swift_classes().into_iter().filter(|class| {
            let names = || lineages.superclasses(class).into_iter().map(Some).collect();
            filter.matches(Some(&class.display_name)) || filter.matches_inherited(names)
        });
        let unlisted = Vec::from_iter(wanted.map(|class| {
            let details =
                || ClassDetails { ivars: declarations.of_swift_class(&class), new_instance: None };
            UnlistedClass { module, details: is_chosen.then(details), class }
        }));
        let chain = match (&classes[..], &unlisted[..]) {
            ([only], []) if is_chosen => set.chain(module, &only.class),
            _ => Vec::new(),
        };
        let static_objects = if is_chosen { Vec::new() } else { module.static_objects() };
        Self { module, classes, unlisted, unreadable, static_objects, chain }
    }

    /// Whether it has no class and no static object.
    pub fn is_empty(&self) -> bool {
        self.classes.is_empty() && self.unlisted.is_empty() && self.static_objects.is_empty()
    }
}

impl Module {
    /// Every image in a file, a bundle or a folder, or the first error.
    pub fn open_all(path: impl AsRef<Path>) -> Result<Vec<Self>, Error> {
        let mut modules = Vec::new();
        find_images(path.as_ref(), &mut |image| modules.push(image.and_then(Self::load)));
        modules.into_iter().collect()
    }

    /// All of its classes, as far as this image alone shows them.
    pub fn listing(&self) -> ImageListing<'_> {
        let set = ModuleSet::new(std::slice::from_ref(self));
        ImageListing::new(&set, self, &ClassFilter::default(), Hints::default())
    }

    /// Its static objects whose class is wanted.
    pub fn static_objects_of(&self, filter: &ClassFilter) -> Vec<StaticObject> {
        let name = |object| self.static_class(object).and_then(|class| class.name);
        let objects = self.static_objects().into_iter();
        objects.filter(|&object| filter.matches(name(object).as_deref())).collect()
    }
}
