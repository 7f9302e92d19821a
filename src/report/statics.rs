//! An image's static objects.

use std::collections::BTreeMap;
use std::io::{self, Write};

use objc_isa::runtime::{Module, StaticObject, StaticValue};
use serde::Serialize;
use serde_json::Value;

use super::table::Table;
use super::text::paragraph;
use super::{Count, Hex, Output};

#[derive(Serialize)]
#[serde(tag = "type", rename = "static_count")]
struct CountRecord<'a> {
    image: &'a str,
    arch: &'static str,
    kind: &'static str,
    count: u64,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "object")]
struct ObjectRecord<'a> {
    image: &'a str,
    arch: &'static str,
    address: Hex,
    isa: Option<Hex>,
    class: Option<&'a str>,
    class_address: Option<Hex>,
    state: &'static str,
    retain_count: (),
    kind: &'static str,
    value: Value,
}

pub fn counts(out: &mut Output, module: &Module, objects: &[StaticObject]) -> io::Result<()> {
    let mut counts = BTreeMap::new();
    objects.iter().for_each(|object| *counts.entry(object.value.kind()).or_default() += 1);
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

fn value(value: &StaticValue) -> Value {
    match value.clone() {
        StaticValue::String(text) => text.into(),
        StaticValue::Integer(number) => number.and_then(serde_json::Number::from_i128).into(),
        StaticValue::Float(number) => number.into(),
        StaticValue::Array(count) | StaticValue::Dictionary(count) => count.into(),
        StaticValue::Block(code) => code.map(|code| Hex(code).to_string()).into(),
    }
}

pub fn list(out: &mut Output, module: &Module, objects: &[StaticObject]) -> io::Result<()> {
    let mut table = Table::new([">address", "isa", "value"]).styled(1, out.palette.class);
    for object in objects {
        let class = object.class.as_ref().and_then(|class| class.name.as_deref());
        let class_address = object.class.as_ref().and_then(|class| class.address).map(Hex);
        if out.json {
            out.record(&ObjectRecord {
                image: &module.image.path,
                arch: module.image.header.cpu.name(),
                address: Hex(object.address),
                isa: class_address,
                class,
                class_address,
                state: "live",
                retain_count: (),
                kind: object.value.kind(),
                value: value(&object.value),
            })?;
            continue;
        }
        let text = match (&object.value, value(&object.value)) {
            (_, Value::Null) => "?".into(),
            (&StaticValue::Array(Some(count)), _) => format!("@[{}]", Count(count, "element")),
            (&StaticValue::Dictionary(Some(count)), _) => format!("@{{{}}}", Count(count, "pair")),
            (StaticValue::Block(Some(code)), _) => format!("^{{code at {code:#x}}}"),
            (_, value) => format!("@{value}"),
        };
        table.row([&Hex(object.address), &class.unwrap_or("?"), &text]);
    }
    if out.json { Ok(()) } else { table.write(out) }
}
