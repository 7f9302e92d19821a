//! What one class of an image stores.

use std::io::{self, Write};

use objc_isa::runtime::{Ivar, Ownership};
use serde::Serialize;

use super::fitted;
use crate::report::Output;

#[derive(Serialize)]
pub struct IvarRecord {
    name: Option<String>,
    declared_type: String,
    offset: Option<u32>,
    size: Option<u32>,
    ownership: Option<&'static str>,
}

pub fn records(ivars: Vec<Ivar>) -> Vec<IvarRecord> {
    let record = |ivar: Ivar| IvarRecord {
        name: ivar.name,
        declared_type: ivar.kind.to_string(),
        offset: Some(ivar.offset),
        size: Some(ivar.size),
        ownership: ivar.ownership.map(Ownership::name),
    };
    ivars.into_iter().map(record).collect()
}

pub fn table(out: &mut Output, ivars: Option<Vec<Ivar>>) -> io::Result<()> {
    let ivars = match ivars {
        None => return writeln!(out, "\nIts ivars cannot be read."),
        Some(ivars) if ivars.is_empty() => return writeln!(out, "\nIt declares no ivars."),
        Some(ivars) => ivars,
    };
    let rows = ivars.into_iter().map(|ivar| {
        let ownership = match ivar.ownership {
            None | Some(Ownership::Unknown) => String::new(),
            Some(ownership) => format!(" ({})", ownership.name()),
        };
        let name = ivar.name.unwrap_or("?".into());
        [ivar.offset.to_string(), ivar.size.to_string(), name, format!("{}{ownership}", ivar.kind)]
    });
    writeln!(out)?;
    fitted::write(out, ["offset", "size", "ivar", "type"], &Vec::from_iter(rows))
}
