//! An image's Swift classes that are in no class list.

use std::io::{self, Write};

use crate::runtime::{Declarations, Module, SwiftClass};
use serde::Serialize;

use super::fitted;
use super::ivars::{self, Ivars};
use crate::report::{Hex, Output};

#[derive(Serialize)]
#[serde(tag = "type", rename = "swift_class")]
struct SwiftClassRecord<'a> {
    image: &'a str,
    arch: &'static str,
    descriptor: Hex,
    display_name: &'a str,
    superclass: Option<&'a str>,
    has_superclass: bool,
    is_generic: bool,
    #[serde(flatten)]
    ivars: Option<Ivars>,
}

/// With `declarations`, each record also has its class's properties.
pub fn records(
    out: &mut Output,
    module: &Module,
    classes: &[SwiftClass],
    mut declarations: Option<Declarations>,
) -> io::Result<()> {
    classes.iter().try_for_each(|class| {
        out.record(&SwiftClassRecord {
            image: &module.image.path,
            arch: module.image.header.cpu.name(),
            descriptor: Hex(class.descriptor),
            display_name: &class.display_name,
            superclass: class.superclass.as_deref(),
            has_superclass: class.has_superclass,
            is_generic: class.is_generic,
            ivars: declarations.as_mut().map(|all| ivars::records(all.of_swift_class(class))),
        })
    })
}

pub fn table(out: &mut Output, classes: &[SwiftClass]) -> io::Result<()> {
    let rows = classes.iter().map(|class| {
        [
            Hex(class.descriptor).to_string(),
            if class.is_generic { "yes" } else { "no" }.into(),
            class.display_name.clone(),
            class
                .superclass
                .as_deref()
                .unwrap_or(if class.has_superclass { "?" } else { "-" })
                .into(),
        ]
    });
    writeln!(out, "Swift builds these at run time, so they have no address or size yet:")?;
    fitted::write(out, ["descriptor", "generic", "class", "superclass"], &Vec::from_iter(rows))
}
