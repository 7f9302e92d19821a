//! What the commands ask of an image.

use std::path::Path;

use objc_isa::memory::find_images;
use objc_isa::runtime::{Declarations, Module, ModuleSet, SwiftLineages, verify_modules};

/// Reads all that there is to read of the images in a file.
pub fn read_images(path: &Path) {
    let mut modules = Vec::new();
    find_images(path, &mut |image| modules.extend(image.and_then(Module::load)));
    let set = ModuleSet::new(&modules);
    for module in &modules {
        let mut declarations = Declarations::new(&set, module);
        for class in module.classes().flatten() {
            set.chain(module, &class);
            set.new_instance(module, &class, Default::default());
            declarations.of_class(&class);
        }
        let lineages = SwiftLineages::new(&set, module);
        for class in module.swift_classes() {
            lineages.superclasses(&class);
            declarations.of_swift_class(&class);
        }
        for object in module.static_objects() {
            module.static_class(object);
            module.static_value(object);
        }
    }
    set.duplicates();
    verify_modules(&modules, Default::default());
}
