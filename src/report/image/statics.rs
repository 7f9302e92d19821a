//! An image's static objects.

use std::collections::BTreeMap;
use std::io::{self, Write};

use objc_isa::heap::State;
use objc_isa::runtime::{Module, StaticObject, StaticValue};
use serde::Serialize;
use serde_json::Value;

use crate::report::heap::objects::ObjectRecord;
use crate::report::output::table::Table;
use crate::report::output::text::paragraph;
use crate::report::{Count, Hex, Output};

#[derive(Serialize)]
#[serde(tag = "type", rename = "static_count")]
struct CountRecord<'a> {
    image: &'a str,
    arch: &'static str,
    kind: &'static str,
    count: u64,
}

#[derive(Serialize)]
struct StaticRecord<'a> {
    #[serde(flatten)]
    object: ObjectRecord<'a>,
    image: &'a str,
    arch: &'static str,
    kind: &'static str,
    value: Value,
}

pub fn counts(out: &mut Output, module: &Module, objects: &[StaticObject]) -> io::Result<()> {
    let mut counts = BTreeMap::new();
    objects.iter().for_each(|object| *counts.entry(object.kind()).or_default() += 1);
    let (image, arch) = (&*module.image.path, module.image.header.cpu.name());
    if out.json {
        return counts
            .into_iter()
            .try_for_each(|(kind, count)| out.record(&CountRecord { image, arch, kind, count }));
    }
    let counts: Vec<_> =
        counts.into_iter().map(|(kind, count)| Count(count, kind).to_string()).collect();
    if counts.is_empty() {
        return Ok(());
    }
    writeln!(out)?;
    paragraph(out, 0, &format!("static objects: {}", counts.join(", ")))
}

fn json(value: StaticValue) -> Value {
    match value {
        StaticValue::String(text) => text.into(),
        StaticValue::Integer(number) => serde_json::Number::from_i128(number).into(),
        StaticValue::Float(number) => number.into(),
        StaticValue::Array(count) | StaticValue::Dictionary(count) => count.into(),
        StaticValue::Block(code) => Hex(code).to_string().into(),
    }
}

fn text(value: StaticValue) -> String {
    match value {
        StaticValue::Array(count) => format!("@[{}]", Count(count, "element")),
        StaticValue::Dictionary(count) => format!("@{{{}}}", Count(count, "pair")),
        StaticValue::Block(code) => format!("^{{code at {code:#x}}}"),
        value => format!("@{}", json(value)),
    }
}

pub fn list(out: &mut Output, module: &Module, objects: &[StaticObject]) -> io::Result<()> {
    let mut table = Table::new([">address", "isa", "value"]).styled(1, out.palette.class);
    for &object in objects {
        let (class, class_address) = module
            .static_class(object)
            .map(|class| (class.name, class.address.map(Hex)))
            .unwrap_or_default();
        let (address, value) = (Hex(object.address), module.static_value(object));
        if out.json {
            let (class, state) = (class.as_deref(), State::Live.name());
            out.record(&StaticRecord {
                object: ObjectRecord {
                    address,
                    isa: class_address,
                    class,
                    class_address,
                    state,
                    ..Default::default()
                },
                image: &module.image.path,
                arch: module.image.header.cpu.name(),

                kind: object.kind(),
                value: value.map(json).into(),
            })?;
        } else {
            table.row([
                &address,
                &class.as_deref().unwrap_or("?"),
                &value.map_or("?".into(), text),
            ]);
        }
    }
    if out.json { Ok(()) } else { table.write(out) }
}
