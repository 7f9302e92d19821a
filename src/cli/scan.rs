//! `isa scan`.

use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use objc_isa::heap::ClassCount;
use objc_isa::runtime::{Class, Module, demangle};
use wildmatch::WildMatch;

use super::Status;
use super::inputs::{complain, for_each_module};
use super::options::{DumpArgs, ImageArgs};
use crate::report::{self, Count, Output};

#[derive(clap::Args)]
pub struct Args {
    /// Mach-O files, archives, bundles, zips, shared caches, cores or fridump folders
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// List each object: a dump's heap objects, or an image's static ones
    #[arg(long)]
    objects: bool,
    /// Only the classes with this name; * and ? match. One class of an image is drawn with its chain
    #[arg(long, value_name = "PATTERN")]
    class: Option<String>,
    /// With --class, also their subclasses
    #[arg(long, requires = "class")]
    subclasses: bool,
    /// Draw an image's class hierarchy
    #[arg(long, conflicts_with = "objects")]
    tree: bool,
    /// How to order a dump's classes
    #[arg(long, value_enum, default_value = "count")]
    sort: Sort,
    /// Show only the first N classes of a dump; 0 is all [default: 25 on a terminal, else all]
    #[arg(long, value_name = "N", conflicts_with = "objects")]
    top: Option<usize>,
    #[command(flatten)]
    images: ImageArgs,
    #[command(flatten)]
    dump: DumpArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Sort {
    Count,
    Bytes,
}

struct Scan<'a, 'w> {
    args: &'a Args,
    pattern: Option<WildMatch>,
    out: &'a mut Output<'w>,
    listed: bool,
}

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    let mut scan = Scan {
        args: &args,
        pattern: args.class.as_deref().map(WildMatch::new),
        out,
        listed: false,
    };
    let mut status = Status::Done;
    for path in &args.paths {
        status =
            status.max(if args.dump.is_dump(path) { scan.dump(path)? } else { scan.images(path)? });
    }
    Ok(status.max(Status::done_if(scan.listed)))
}

impl Scan<'_, '_> {
    fn matches(&self, name: Option<&str>) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| {
            name.is_some_and(|name| pattern.matches(name) || pattern.matches(&demangle(name)))
        })
    }

    /// A class with no name goes by its address.
    fn selects(&self, class: &Class, superclasses: impl FnOnce() -> Vec<Option<String>>) -> bool {
        self.matches(class.name.as_deref())
            || self.matches(class.known_name().as_deref())
            || self.args.class == Some(format!("{:#x}", class.address))
            || (self.args.subclasses
                && superclasses().iter().any(|name| self.matches(name.as_deref())))
    }

    fn nothing_in(&self, path: &Path, what: &str) {
        match &self.args.class {
            Some(pattern) if !pattern.contains('*') => report::warn(format_args!(
                "{}: no {what} fit --class {pattern}; '*{pattern}*' matches part of a name",
                path.display()
            )),
            Some(pattern) => {
                report::warn(format_args!("{}: no {what} fit --class {pattern}", path.display()))
            }
            None => report::warn(format_args!("{}: it holds no {what}", path.display())),
        }
    }

    fn dump(&mut self, path: &Path) -> io::Result<Status> {
        let heap = match self.args.dump.open(path) {
            Ok(heap) => heap,
            Err(error) => return Ok(complain(&error)),
        };
        if self.args.tree || self.args.images.arch.is_some() || self.args.images.image.is_some() {
            report::warn(format_args!(
                "{}: --tree, --arch and --image are for images, and this is a dump",
                path.display()
            ));
        }
        let mut census = heap.census();
        let superclasses =
            |class| heap.lineage(class).into_iter().map(|class| class.name).collect();
        let selected = census
            .classes
            .iter()
            .filter(|count| self.selects(count.class, || superclasses(count.class)));
        let selected: Vec<_> = selected.copied().collect();
        if selected.is_empty() {
            // A missing name may be why nothing fits the pattern.
            report::heap::runtime::missing_names(&heap, &census);
            self.nothing_in(path, "Objective-C objects");
            return Ok(Status::Done);
        }
        census.classes = selected;
        report::heap::runtime::missing_names(&heap, &census);
        self.listed = true;
        let measure: fn(&ClassCount) -> u64 = match self.args.sort {
            Sort::Count => |count| count.live,
            Sort::Bytes => |count| count.bytes().unwrap_or(0),
        };
        census.classes.sort_by_key(|count| Reverse(measure(count)));
        let top = self.args.top.unwrap_or(if self.out.width.is_some() && !self.out.json {
            25
        } else {
            0
        });
        if self.args.objects {
            report::heap::objects::objects(self.out, &heap, &census)?;
        } else {
            report::heap::census::census(
                self.out,
                &heap,
                &census,
                if top == 0 { usize::MAX } else { top },
                measure,
            )?;
        }
        // Freeing every class takes a while, and exiting need not wait for it.
        rayon::spawn(|| drop(heap));
        Ok(Status::Done)
    }

    fn images(&mut self, path: &Path) -> io::Result<Status> {
        let (mut read, mut listed) = (false, false);
        let status = for_each_module(path, &self.args.images, |module| {
            read = true;
            listed |= if self.args.objects {
                self.static_objects(&module)?
            } else {
                self.classes(&module)?
            };
            Ok(())
        })?;
        if read && !listed {
            self.nothing_in(
                path,
                if self.args.objects { "static objects" } else { "Objective-C classes" },
            );
        }
        self.listed |= listed;
        Ok(status)
    }

    fn static_objects(&mut self, module: &Module) -> io::Result<bool> {
        let mut objects = module.static_objects();
        objects.retain(|&object| {
            self.matches(module.static_class(object).and_then(|class| class.name).as_deref())
        });
        if !objects.is_empty() {
            self.heading(module, Count(objects.len() as u64, "static object"))?;
            report::image::statics::list(self.out, module, &objects)?;
        }
        Ok(!objects.is_empty())
    }

    fn classes(&mut self, module: &Module) -> io::Result<bool> {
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
            self.selects(class, || {
                module.chain(class).into_iter().map(|link| link.class.name).collect()
            })
        });
        let statics = if self.pattern.is_none() { module.static_objects() } else { Vec::new() };
        if classes.is_empty() && statics.is_empty() {
            return Ok(false);
        }
        self.heading(module, Count(classes.len() as u64, "class"))?;
        match &classes[..] {
            _ if self.out.json => report::image::classes::records(self.out, module, &classes)?,
            [] => {}
            _ if self.args.tree => report::image::classes::tree(self.out, module, &classes)?,
            _ => report::image::classes::table(self.out, module, &classes)?,
        }
        if let ([class], Some(_), false) = (&classes[..], &self.pattern, self.out.json) {
            report::image::classes::chain(self.out, module, class, self.args.dump.hints.into())?;
        }
        report::image::statics::counts(self.out, module, &statics)?;
        Ok(true)
    }

    fn heading(&mut self, module: &Module, count: Count) -> io::Result<()> {
        if self.out.json {
            return Ok(());
        }
        self.out.section()?;
        self.out.title(&module.image, &count)?;
        if count.0 > 0 { writeln!(self.out) } else { Ok(()) }
    }
}
