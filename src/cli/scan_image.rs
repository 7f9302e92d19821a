//! `isa scan` of images.

use std::io::{self, Write};
use std::path::Path;

use objc_isa::runtime::Module;
use objc_isa::word::Hints;

use super::Status;
use super::class_filter::ClassFilter;
use super::inputs::for_each_module;
use super::options::ImageArgs;
use crate::report::{self, Count, Output};

pub struct ImageScan<'a> {
    /// Every input that is no dump.
    paths: &'a [&'a Path],
    select: &'a ImageArgs,
    filter: &'a ClassFilter,
    hints: Hints,
    /// List static objects in place of classes.
    pub objects: bool,
    /// Draw the hierarchy in place of a table.
    pub tree: bool,
    /// Whether anything has been listed so far.
    pub listed: bool,
}

impl<'a> ImageScan<'a> {
    pub fn new(
        paths: &'a [&'a Path],
        select: &'a ImageArgs,
        filter: &'a ClassFilter,
        hints: Hints,
    ) -> Self {
        Self { paths, select, filter, hints, objects: false, tree: false, listed: false }
    }

    /// Lists what is under `path`.
    pub fn run(&mut self, path: &Path, out: &mut Output) -> io::Result<Status> {
        let (mut read, mut listed) = (false, false);
        let status = for_each_module(path, self.select, |module| {
            read = true;
            listed |= if self.objects {
                self.static_objects(&module, out)?
            } else {
                self.classes(&module, out)?
            };
            Ok(())
        })?;
        if read && !listed {
            self.filter.warn_of_nothing_in(
                path,
                if self.objects { "static objects" } else { "Objective-C classes" },
            );
        }
        self.listed |= listed;
        Ok(status)
    }

    fn static_objects(&self, module: &Module, out: &mut Output) -> io::Result<bool> {
        let mut objects = module.static_objects();
        objects.retain(|&object| {
            self.filter.matches(module.static_class(object).and_then(|class| class.name).as_deref())
        });
        if !objects.is_empty() {
            Self::heading(out, module, Count(objects.len() as u64, "static object"))?;
            report::image::statics::list(out, module, &objects)?;
        }
        Ok(!objects.is_empty())
    }

    fn classes(&self, module: &Module, out: &mut Output) -> io::Result<bool> {
        let (mut classes, mut unreadable) = (Vec::new(), Vec::new());
        module.classes().for_each(|class| {
            class.map_or_else(|why| unreadable.push(why), |class| classes.push(class))
        });
        if let Some(first) = unreadable.first() {
            report::warn(format_args!(
                "{}: {} could not be read: {first}",
                module.image,
                Count(unreadable.len() as u64, "class")
            ));
        }
        classes.retain(|class| {
            self.filter.selects(class, || {
                module.chain(class).into_iter().map(|link| link.class.name).collect()
            })
        });
        let statics = if self.filter.is_open() { module.static_objects() } else { Vec::new() };
        if classes.is_empty() && statics.is_empty() {
            return Ok(false);
        }
        Self::heading(out, module, Count(classes.len() as u64, "class"))?;
        match &classes[..] {
            _ if out.json => report::image::classes::records(out, module, &classes)?,
            [] => {}
            _ if self.tree => report::image::classes::tree(out, module, &classes)?,
            _ => report::image::classes::table(out, module, &classes)?,
        }
        if let ([class], false, false) = (&classes[..], self.filter.is_open(), out.json) {
            report::image::classes::chain(out, module, class, self.hints)?;
        }
        report::image::statics::counts(out, module, &statics)?;
        Ok(true)
    }

    fn heading(out: &mut Output, module: &Module, count: Count) -> io::Result<()> {
        if out.json {
            return Ok(());
        }
        out.section()?;
        out.title(&module.image, &count)?;
        if count.0 > 0 { writeln!(out) } else { Ok(()) }
    }
}
