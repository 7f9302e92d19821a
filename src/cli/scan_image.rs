//! `isa scan` of images.

use std::io::{self, Write};
use std::path::Path;

use objc_isa::runtime::{Class, Module, ModuleSet};
use objc_isa::word::Hints;

use super::Status;
use super::class_filter::ClassFilter;
use super::inputs::collect_modules;
use super::options::ImageArgs;
use crate::report::image::{chain, classes, ivars, statics};
use crate::report::{self, Count, Output};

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
        let (set, mut any_listed) = (ModuleSet::new(&modules), false);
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
                let what = if self.objects { "static objects" } else { "Objective-C classes" };
                self.filter.warn_of_nothing_in(path, what);
            }
            any_listed |= listed;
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
        let mut listed = readable_classes(module);
        listed.retain(|class| {
            let chain =
                || set.chain(module, class).into_iter().map(|link| link.class.name).collect();
            self.filter.selects(class, chain)
        });
        let is_chosen = !self.filter.is_open();
        let objects = if is_chosen { Vec::new() } else { module.static_objects() };
        if listed.is_empty() && objects.is_empty() {
            return Ok(false);
        }
        heading(out, module, Count(listed.len() as u64, "class"))?;
        match &listed[..] {
            _ if out.json => {
                classes::records(out, set, module, &listed, is_chosen.then_some(self.hints))?
            }
            [] => {}
            _ if self.tree => classes::tree(out, module, &listed)?,
            _ => classes::table(out, set, module, &listed)?,
        }
        if let [class] = &listed[..]
            && is_chosen
            && !out.json
        {
            ivars::table(out, set.ivars(module, class))?;
            chain::draw(out, set, module, class, self.hints)?;
        }
        statics::counts(out, module, &objects)?;
        Ok(true)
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
        report::warn(format_args!("{}: {count} could not be read: {first}", module.image));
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
