//! `isa scan` of images.

use std::cell::LazyCell;
use std::io::{self, Write};
use std::path::Path;

use objc_isa::runtime::{Class, Declarations, Module, ModuleSet, SwiftClass, SwiftLineages};
use objc_isa::word::Hints;

use super::class_filter::ClassFilter;
use super::inputs::collect_modules;
use super::options::ImageArgs;
use super::{Status, console};
use objc_isa::report::image::{chain, classes, ivars, statics, swift_classes};
use objc_isa::report::{Count, Output};

pub struct ImageScan<'a> {
    pub filter: &'a ClassFilter,
    pub hints: Hints,
    /// List static objects in place of classes.
    pub objects: bool,
    /// Draw the hierarchy in place of a table.
    pub tree: bool,
}

impl ImageScan<'_> {
    /// Lists what is under `paths`. Returns whether there was anything, beside the status.
    pub fn run(
        &self,
        paths: &[&Path],
        select: &ImageArgs,
        out: &mut Output,
    ) -> io::Result<(Status, bool)> {
        // All are loaded first, because a superclass may be in any of them.
        let (mut status, mut modules, mut spans) = (Status::Done, Vec::new(), Vec::new());
        for path in paths {
            let first = modules.len();
            status = status.max(collect_modules(path, select, &mut modules)?);
            spans.push(first..modules.len());
        }
        let (set, mut any_listed, mut empty) = (ModuleSet::new(&modules), false, Vec::new());
        for (path, span) in paths.iter().zip(spans).filter(|(_, span)| !span.is_empty()) {
            let mut listed = false;
            for module in &modules[span] {
                listed |= if self.objects {
                    self.static_objects(module, out)?
                } else {
                    self.classes(&set, module, out)?
                };
            }
            if !listed {
                empty.push(*path);
            }
            any_listed |= listed;
        }
        // Beside the file with the chosen class, others are given only for its superclasses.
        if self.filter.is_open() || !any_listed {
            let what = if self.objects { "static objects" } else { "Objective-C classes" };
            empty.iter().for_each(|path| self.filter.warn_of_nothing_in(path, what));
        }
        Ok((status, any_listed))
    }

    fn static_objects(&self, module: &Module, out: &mut Output) -> io::Result<bool> {
        let mut objects = module.static_objects();
        objects.retain(|&object| {
            self.filter.matches(module.static_class(object).and_then(|class| class.name).as_deref())
        });
        if !objects.is_empty() {
            heading(out, module, Count(objects.len() as u64, "static object"))?;
            statics::list(out, module, &objects)?;
        }
        Ok(!objects.is_empty())
    }

    fn classes<'m>(
        &self,
        set: &ModuleSet<'m>,
        module: &'m Module,
        out: &mut Output,
    ) -> io::Result<bool> {
        let (listed, unlisted) = self.select(set, module);
        let is_chosen = !self.filter.is_open();
        let objects = if is_chosen { Vec::new() } else { module.static_objects() };
        let count = listed.len() + unlisted.len();
        if count == 0 && objects.is_empty() {
            return Ok(false);
        }
        heading(out, module, Count(count as u64, "class"))?;
        if out.json {
            classes::records(out, set, module, &listed, is_chosen.then_some(self.hints))?;
            let declarations = is_chosen.then(|| Declarations::new(set, module));
            swift_classes::records(out, module, &unlisted, declarations)?;
        } else {
            self.text(set, module, &listed, &unlisted, out)?;
        }
        statics::counts(out, module, &objects)?;
        Ok(true)
    }

    /// The wanted classes of its class list, and the wanted Swift classes that are not in it.
    fn select<'m>(&self, set: &ModuleSet<'m>, module: &'m Module) -> (Vec<Class>, Vec<SwiftClass>) {
        let (mut listed, mut unlisted) = (readable_classes(module), module.swift_classes());
        listed.retain(|class| {
            let chain =
                || set.chain(module, class).into_iter().map(|link| link.class.name).collect();
            self.filter.selects(class, chain)
        });
        let lineages = LazyCell::new(|| SwiftLineages::new(set, module));
        unlisted.retain(|class| {
            let chain = || lineages.superclasses(class).into_iter().map(Some).collect();
            self.filter.matches(Some(&class.display_name)) || self.filter.matches_inherited(chain)
        });
        (listed, unlisted)
    }

    fn text<'m>(
        &self,
        set: &ModuleSet<'m>,
        module: &'m Module,
        listed: &[Class],
        unlisted: &[SwiftClass],
        out: &mut Output,
    ) -> io::Result<()> {
        match listed {
            [] => {}
            _ if self.tree => classes::tree(out, module, listed)?,
            _ => classes::table(out, set, module, listed)?,
        }
        if !unlisted.is_empty() {
            if !listed.is_empty() {
                writeln!(out)?;
            }
            swift_classes::table(out, unlisted)?;
        }
        let mut declarations = Declarations::new(set, module);
        match (listed, unlisted) {
            _ if self.filter.is_open() => Ok(()),
            ([class], []) => {
                ivars::table(out, declarations.of_class(class))?;
                chain::draw(out, set, module, class, self.hints)
            }
            ([], [class]) => ivars::table(out, declarations.of_swift_class(class)),
            _ => Ok(()),
        }
    }
}

/// Warns of the others.
fn readable_classes(module: &Module) -> Vec<Class> {
    let (mut classes, mut unreadable) = (Vec::new(), Vec::new());
    for class in module.classes() {
        class.map_or_else(|why| unreadable.push(why), |class| classes.push(class));
    }
    if let Some(first) = unreadable.first() {
        let count = Count(unreadable.len() as u64, "class");
        console::warn(format_args!("{}: {count} could not be read: {first}", module.image));
    }
    classes
}

fn heading(out: &mut Output, module: &Module, count: Count) -> io::Result<()> {
    if out.json {
        return Ok(());
    }
    out.section()?;
    out.title(&module.image, &count)?;
    if count.0 > 0 { writeln!(out) } else { Ok(()) }
}
