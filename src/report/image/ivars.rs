//! What one class of an image stores.

use std::io::{self, Write};

use crate::runtime::{Declaration, Ownership};
use serde::Serialize;

use super::fitted;
use crate::report::Output;

/// The key that a chosen class's record gains.
#[derive(Serialize)]
pub struct Ivars {
    ivars: Option<Vec<IvarRecord>>,
}

#[derive(Serialize)]
struct IvarRecord {
    name: Option<String>,
    declared_type: String,
    offset: Option<u32>,
    size: Option<u32>,
    ownership: Option<&'static str>,
}

pub fn records(ivars: Option<Vec<Declaration>>) -> Ivars {
    let record = |Declaration { name, declared_type, offset, size, ownership, .. }| IvarRecord {
        name,
        declared_type,
        offset,
        size,
        ownership: ownership.map(Ownership::name),
    };
    Ivars { ivars: ivars.map(|ivars| ivars.into_iter().map(record).collect()) }
}

pub fn table(out: &mut Output, ivars: Option<Vec<Declaration>>) -> io::Result<()> {
    let ivars = match ivars {
        None => return writeln!(out, "\nIts ivars cannot be read."),
        Some(ivars) if ivars.is_empty() => {
            return writeln!(out, "\nThe image lists no ivars for it.");
        }
        Some(ivars) => ivars,
    };
    let number = |number: Option<u32>| number.map_or("?".into(), |number| number.to_string());
    let rows = ivars.into_iter().map(|ivar| {
        let declared = match ivar.ownership {
            None | Some(Ownership::Unknown) => ivar.declared_type,
            Some(ownership) => format!("{} ({})", ivar.declared_type, ownership.name()),
        };
        [number(ivar.offset), number(ivar.size), ivar.name.unwrap_or("?".into()), declared]
    });
    writeln!(out)?;
    fitted::write(out, ["offset", "size", "ivar", "type"], &Vec::from_iter(rows))
}
