//! The table of layouts.

use std::io::{self, Write};

use serde::Serialize;

use super::decode::span;
use crate::report::output::text::paragraph;
use crate::report::{Hex, Output};
use crate::word::{Family, Format, Layout};

#[derive(Serialize)]
#[serde(tag = "type", rename = "layout")]
struct LayoutRecord {
    layout: &'static str,
    os: &'static str,
    users: &'static str,
    retain_count: &'static str,
    isa_mask: Hex,
    isa_magic_mask: Hex,
    isa_magic_value: Hex,
    fields: Vec<BitFieldRecord>,
}

#[derive(Serialize)]
struct BitFieldRecord {
    name: &'static str,
    low: u32,
    width: u32,
}

/// Every layout, with its fields and constants.
pub fn layouts(out: &mut Output) -> io::Result<()> {
    for layout in Layout::ALL {
        let fields = layout.fields.iter();
        let record = LayoutRecord {
            layout: layout.family.name(),
            os: layout.os,
            users: layout.users,
            retain_count: layout.count_rule.formula(),
            isa_mask: Hex(layout.isa_mask),
            isa_magic_mask: Hex(layout.magic_mask),
            isa_magic_value: Hex(layout.magic_value),
            fields: fields
                .map(|field| BitFieldRecord {
                    name: field.name.as_str(),
                    low: field.low(),
                    width: field.width(),
                })
                .collect(),
        };
        if out.json { out.record(&record)? } else { text(out, layout, &record)? }
    }
    if out.json {
        return Ok(());
    }
    paragraph(
        out,
        0,
        "The system's libobjc decides, not the app: a plain arm64 app has arm64e words wherever arm64e \
         is listed. Intel simulators, OS X 10.10 and other 32-bit systems use raw pointers only.",
    )
}

fn text(out: &mut Output, layout: &Layout, record: &LayoutRecord) -> io::Result<()> {
    let (bold, dim) = (out.palette.bold, out.palette.dim);
    writeln!(out, "{bold}{}{bold:#}  {dim}--os {}{dim:#}", record.layout, record.os)?;
    paragraph(out, 2, layout.users)?;
    let without_signature = if layout.family == Family::Arm64e {
        &[
            ("class on a Mac", Format::MACOS_CLASS_MASK),
            ("class on a device", Format::DEVICE_CLASS_MASK),
        ][..]
    } else {
        &[]
    };
    let constants = [
        ("ISA_MASK", layout.isa_mask),
        ("ISA_MAGIC_MASK", layout.magic_mask),
        ("ISA_MAGIC_VALUE", layout.magic_value),
    ];
    let mut left: Vec<_> = constants
        .iter()
        .chain(without_signature)
        .map(|(name, value)| format!("{name:19}{value:#018x}"))
        .collect();
    left.push(format!("{:19}{}", "retain count", record.retain_count));
    left.resize(layout.fields.len(), String::new());
    for (&field, left) in layout.fields.iter().zip(left) {
        let span = span(field, out.palette);
        writeln!(
            out,
            "  {left:42}{:7}{style}{}{style:#}",
            span.range(),
            span.name,
            style = span.style
        )?;
    }
    writeln!(out)
}
