//! A dump's objects, one line each.

use std::borrow::Cow;
use std::io::{self, Write};

use objc_isa::heap::{Census, Heap, Object, State};
use objc_isa::word::{FieldName, Layout, RetainCount};
use serde::Serialize;

use super::runtime;
use crate::report::output::write_record;
use crate::report::word::json::exact_count;
use crate::report::{Hex, Output, Palette, Safe};

#[derive(Default, Serialize)]
#[serde(tag = "type", rename = "object")]
pub struct ObjectRecord<'a> {
    pub address: Hex,
    pub isa: Option<Hex>,
    pub class: Option<&'a str>,
    /// Only where it differs from `class`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub display_name: Option<Cow<'a, str>>,
    pub class_address: Option<Hex>,
    pub state: &'static str,
    pub retain_count: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retain_count_at_least: Option<u64>,
}

impl<'a> From<&Object<'a>> for ObjectRecord<'a> {
    fn from(object: &Object<'a>) -> Self {
        let class = object.class.name.as_deref();
        Self {
            address: Hex(object.address),
            isa: Some(Hex(object.isa)),
            class,
            display_name: object.class.known_name().filter(|name| Some(&**name) != class),
            class_address: Some(Hex(object.class.address)),
            state: object.state.name(),
            retain_count: exact_count(object.retain_count),
            retain_count_at_least: match object.retain_count {
                Some(RetainCount::AtLeast(count)) => Some(count),
                _ => None,
            },
        }
    }
}

pub fn objects(out: &mut Output, heap: &Heap, census: &Census) -> io::Result<()> {
    let (json, palette, layout) = (out.json, out.palette, heap.runtime().format.layout);
    out.section()?;
    runtime::runtime(out, heap)?;
    if !json {
        let dim = palette.dim;
        writeln!(
            out,
            "\n{dim}{:14}  {:18}  {:9}  {:>5}  class{dim:#}",
            "address", "isa", "state", "count"
        )?;
    }
    let render = |objects: &[Object]| {
        let mut buffer = Vec::with_capacity(objects.len() * if json { 192 } else { 96 });
        for object in objects {
            if json {
                write_record(&mut buffer, &ObjectRecord::from(object))?
            } else {
                line(&mut buffer, object, layout, palette)?
            }
        }
        io::Result::Ok(buffer)
    };
    heap.objects(census, render, |buffer| out.write_all(&buffer?))
}

fn line(
    out: &mut impl Write,
    object: &Object,
    layout: &Layout,
    palette: Palette,
) -> io::Result<()> {
    let style = if object.state == State::Live { palette.class } else { palette.dim };
    write!(out, "{:14}  {:#018x}  {:9}  ", Hex(object.address), object.isa, object.state.name())?;
    match object.retain_count {
        Some(RetainCount::Exactly(count)) => write!(out, "{count:5}")?,
        Some(RetainCount::AtLeast(count)) => write!(out, "{count:4}+")?,
        Some(RetainCount::Deallocating) => out.write_all(b"    0")?,
        None => out.write_all(b"    ?")?,
    }
    write!(out, "  {style}{}{style:#}", Safe(&object.class.display_name()))?;
    if object.isa & 1 == 0 {
        return out.write_all(b"  raw\n");
    }
    for field in layout.fields.iter().filter(|field| object.isa & field.mask != 0) {
        if matches!(
            field.name,
            FieldName::HasAssoc | FieldName::WeaklyReferenced | FieldName::HasSidetableRc
        ) {
            write!(out, "  {}", field.name.as_str())?;
        }
    }
    out.write_all(b"\n")
}
