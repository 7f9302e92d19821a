//! One class with its superclasses and their metaclasses.

use std::borrow::Cow;
use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use crate::report::Output;
use crate::report::output::table::Table;
use crate::report::output::text::{file_name, paragraph};
use crate::runtime::{ChainLink, ClassRef, demangle};
use crate::word::Encoding;

pub fn plain_name(class: &ClassRef) -> Cow<'_, str> {
    class.name.as_deref().map_or("?".into(), demangle)
}

/// A name, and where it is imported from.
pub fn with_library(class: &ClassRef) -> String {
    let name = plain_name(class);
    match (&class.library, class.address) {
        (Some(library), _) => format!("{name} ({})", file_name(library)),
        (None, None) => format!("{name} (imported)"),
        (None, Some(_)) => name.into(),
    }
}

/// Instance, class, metaclass and root metaclass across; superclasses down.
pub fn draw(
    out: &mut Output,
    new_instance: Option<&Encoding>,
    links: &[ChainLink],
) -> io::Result<()> {
    match new_instance {
        Some(new) => writeln!(
            out,
            "\nnew instance: {:#018x} ({}, before the slide)",
            new.value,
            new.format.layout.family.name()
        )?,
        None => {
            writeln!(out, "\nnew instance: a raw pointer to the class, or on a watch its index")?
        }
    }
    writeln!(out, "  │ isa\n  ▼")?;
    let is_too_wide = |link: &ChainLink| {
        let width =
            with_address(&link.class).width() + "  ─isa─▶  ".width() + metaclass(link).width();
        out.width.is_some_and(|columns| width > columns)
    };
    let shows_addresses = !links.iter().any(is_too_wide);
    let mut table = Table::new(["", "", ""]).styled(0, out.palette.class);
    for (index, link) in links.iter().enumerate() {
        if index > 0 {
            table.row([&"  │ superclass", &"", &"  │ superclass"]);
            table.row([&"  ▼", &"", &"  ▼"]);
        }
        match shows_addresses {
            true => table.row([&with_address(&link.class), &"─isa─▶", &metaclass(link)]),
            false => table.row([&plain_name(&link.class), &"─isa─▶", &"metaclass"]),
        }
    }
    table.write(out)?;
    let root = links.first().and_then(|link| link.root_metaclass.as_ref());
    let root = root.map_or("?".into(), with_address);
    writeln!(out)?;
    paragraph(out, 0, &format!("each metaclass ─isa─▶ root metaclass of {root}"))
}

fn with_address(class: &ClassRef) -> String {
    let name = with_library(class);
    class.address.map(|address| format!("{name} {address:#x}")).unwrap_or(name)
}

fn metaclass(link: &ChainLink) -> String {
    let address = link.metaclass.as_ref().and_then(|metaclass| metaclass.address);
    address.map_or("metaclass".into(), |address| format!("metaclass {address:#x}"))
}
