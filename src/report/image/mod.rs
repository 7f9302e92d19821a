//! Views of an image on disk.

mod chain;
mod classes;
mod json;
mod statics;

use std::fmt::{self, Display};
use std::io::{self, Write};

use crate::query::{ImageClass, ImageListing, UnlistedClass};
use crate::report::{Count, Output, Safe};
use crate::runtime::Module;

pub use statics::static_objects;

/// An image's classes, as a table or `as_tree`, and how many static objects it has.
pub fn listing(out: &mut Output, listing: &ImageListing, as_tree: bool) -> io::Result<()> {
    let ImageListing { module, classes, unlisted, static_objects, .. } = listing;
    if listing.is_empty() {
        return Ok(());
    }
    if out.json {
        classes.iter().try_for_each(|class| out.record(class))?;
        unlisted.iter().try_for_each(|class| out.record(class))?;
    } else {
        heading(out, module, Count((classes.len() + unlisted.len()) as u64, "class"))?;
        classes::text(out, listing, as_tree)?;
    }
    statics::counts(out, module, static_objects)
}

/// The warning for classes that could not be read, if there are any.
pub fn unreadable(ImageListing { module, unreadable, .. }: &ImageListing) -> Option<String> {
    let count = Count(unreadable.len() as u64, "class");
    Some(format!("{}: {count} could not be read: {}", module.image, unreadable.first()?))
}

fn heading(out: &mut Output, module: &Module, count: Count) -> io::Result<()> {
    out.section()?;
    out.title(&module.image, &count)?;
    if count.0 > 0 { writeln!(out) } else { Ok(()) }
}

/// A line for each class. They are sorted and have no address, so the order of linking is lost.
impl Display for ImageListing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut lines = Vec::from_iter(self.classes.iter().map(ToString::to_string));
        lines.extend(self.unlisted.iter().map(ToString::to_string));
        lines.sort();
        lines.extend(self.unreadable.iter().map(|why| format!("unreadable: {why}")));
        f.write_str(&lines.join("\n"))
    }
}

/// Such as `Dog : Animal, 25 bytes`.
impl Display for ImageClass<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, superclass) = (self.class.display_name(), classes::superclass(self));
        write!(f, "{} : {}, {} bytes", Safe(&name), Safe(&superclass), classes::size(self))
    }
}

/// Such as `Zoo.Cage : Zoo.Enclosure`.
impl Display for UnlistedClass<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} : {}",
            Safe(&self.class.display_name),
            Safe(classes::swift_superclass(&self.class))
        )
    }
}
