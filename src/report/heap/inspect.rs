//! What is at an address, and what the registers hold.

use std::io::{self, Write};

use objc_isa::heap::{Heap, Inspection, Member, Target, Value};
use objc_isa::memory::Place;
use objc_isa::word::{Certainty, Reading};
use serde::Serialize;
use serde_json::{Number, Value as Json};

use super::objects::ObjectRecord;
use super::target::{self, kind_and_class};
use crate::report::output::table::Table;
use crate::report::output::text::paragraph;
use crate::report::word::decode;
use crate::report::word::tagged::ReadingRecord;
use crate::report::{Count, Hex, Output, Safe};

#[derive(Serialize)]
struct InspectedObject<'a> {
    #[serde(flatten)]
    object: ObjectRecord<'a>,
    offset: u64,
    place: String,
    superclasses: Vec<Option<&'a str>>,
    ivars: Vec<IvarRecord<'a>>,
}

/// For an address that is in no object on the heap.
#[derive(Serialize)]
#[serde(tag = "type", rename = "address")]
struct AddressRecord<'a> {
    address: Hex,
    place: String,
    #[serde(flatten)]
    target: TargetRecord<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "register")]
struct RegisterRecord<'a> {
    thread: usize,
    name: &'static str,
    value: Hex,
    #[serde(flatten)]
    target: TargetRecord<'a>,
}

#[derive(Serialize)]
struct IvarRecord<'a> {
    #[serde(flatten)]
    field: FieldRecord<'a>,
    declared_in: &'a str,
    offset: u32,
    size: u32,
    declared_type: String,
    ownership: Option<&'static str>,
}

#[derive(Default, Serialize)]
struct FieldRecord<'a> {
    name: Option<&'a str>,
    value: Json,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<TargetRecord<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    text: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    fields: Vec<FieldRecord<'a>>,
}

#[derive(Serialize)]
struct TargetRecord<'a> {
    kind: &'static str,
    class: Option<&'a str>,
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tagged: Option<ReadingRecord>,
}

impl<'a> TargetRecord<'a> {
    fn new(target: &'a Target) -> Self {
        let (kind, class) = kind_and_class(target);
        let tagged =
            if let Target::Tagged(_, reading) = target { Some(reading.into()) } else { None };
        Self {
            kind,
            class: class.and_then(|class| class.name.as_deref()),
            description: target::target(target),
            tagged,
        }
    }
}

impl<'a> FieldRecord<'a> {
    fn new(name: Option<&'a str>, value: &'a Value) -> Self {
        let (blank, word) =
            (Self { name, ..Self::default() }, |word: &u64| Hex(*word).to_string().into());
        match value {
            Value::Integer(number) => Self { value: Number::from_i128(*number).into(), ..blank },
            Value::Float(number) => Self { value: (*number).into(), ..blank },
            Value::Pointer(stored, target) => {
                Self { value: word(stored), target: Some(TargetRecord::new(target)), ..blank }
            }
            Value::Text(stored, text) => {
                Self { value: word(stored), text: text.as_deref(), ..blank }
            }
            Value::Fields(fields) => Self {
                fields: fields.iter().map(|(name, value)| Self::new(Some(name), value)).collect(),
                ..blank
            },
            Value::Bytes(bytes) => Self { bytes: Some(hex::encode(bytes)), ..blank },
            Value::Missing => blank,
        }
    }
}

fn json(out: &mut Output, address: u64, inspection: &Inspection) -> io::Result<()> {
    let place = target::place(inspection.place);
    let Target::Object(object, offset) = &inspection.target else {
        return out.record(&AddressRecord {
            address: Hex(address),
            place,
            target: TargetRecord::new(&inspection.target),
        });
    };
    let ivars = inspection.members.iter().map(|Member { declared_in, ivar, value }| IvarRecord {
        field: FieldRecord::new(ivar.name.as_deref(), value),
        declared_in,
        offset: ivar.offset,
        size: ivar.size,
        declared_type: ivar.kind.to_string(),
        ownership: ivar.ownership.map(|ownership| ownership.name()),
    });
    let superclasses =
        inspection.lineage.iter().skip(1).map(|class| class.name.as_deref()).collect();
    out.record(&InspectedObject {
        object: object.into(),
        offset: *offset,
        place,
        superclasses,
        ivars: ivars.collect(),
    })
}

pub fn inspection(
    out: &mut Output,
    heap: &Heap,
    address: u64,
    inspection: &Inspection,
) -> io::Result<()> {
    if out.json {
        return json(out, address, inspection);
    }
    let Inspection { target, place, start, lineage, size, members, unread } = inspection;
    let answer = match target {
        Target::Other(Place::Absent) => "not in the dump".into(),
        Target::Other(place) => format!("no object, in {}", target::place(*place)),
        Target::Object(..) | Target::Static(..) | Target::Class(_) => {
            format!("{}, in {}", target::target(target), target::place(*place))
        }
        _ => target::target(target),
    };
    out.title(Hex(address), answer)?;

    let mut facts = Vec::new();
    if let Some(&(_, isa)) = start.as_ref() {
        let reading = Reading {
            value: isa,
            format: heap.runtime().format,
            certainty: Certainty::Likely,
            other_rule: None,
        };
        let flags = reading
            .format
            .layout
            .fields
            .iter()
            .skip(1)
            .filter(|field| field.width() == 1 && isa & field.mask != 0 && !reading.is_raw());
        let flags: String = flags.map(|field| format!(", {}", field.name.as_str())).collect();
        facts.push((
            "isa",
            format!("{isa:#018x}  {}, {}{flags}", decode::kind(&reading), decode::class(&reading)),
        ));
    }
    if let Target::Object(object, _) = target {
        facts.extend(object.retain_count.map(|count| {
            ("count", decode::short_count(count).trim_start_matches("count ").into())
        }));
    }
    if !lineage.is_empty() {
        facts.push((
            "class",
            Vec::from_iter(lineage.iter().map(|class| class.display_name())).join(" : "),
        ));
        facts.extend(size.map(|size| ("size", Count(size.into(), "byte").to_string())));
    }
    let dim = out.palette.dim;
    facts
        .iter()
        .try_for_each(|(name, text)| writeln!(out, "{dim}{name:7}{dim:#}{}", Safe(text)))?;

    if !members.is_empty() {
        let mut table = Table::new([">offset", "ivar", "type", "ownership", "value"])
            .styled(1, out.palette.class);
        for Member { ivar, value, .. } in members {
            let ownership = ivar.ownership.map(|ownership| ownership.name()).unwrap_or_default();
            let more = if matches!(value, Value::Bytes(bytes) if bytes.len() < ivar.size as usize) {
                "…"
            } else {
                ""
            };
            table.row([
                &ivar.offset,
                &ivar.name.clone().unwrap_or("?".into()),
                &ivar.kind,
                &ownership,
                &(text(value) + more),
            ]);
        }
        writeln!(out)?;
        table.write(out)?;
    }
    if !unread.is_empty() {
        writeln!(out)?;
        paragraph(
            out,
            0,
            &format!(
                "The dump lacks any ivars of {}; --binaries can supply them.",
                unread.join(", ")
            ),
        )?;
    }
    Ok(())
}

fn text(value: &Value) -> String {
    match value {
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => format!("{number:?}"),
        Value::Pointer(0, _) | Value::Text(0, _) => "nil".into(),
        Value::Pointer(word, target) if matches!(**target, Target::Other(Place::Absent)) => {
            format!("{word:#x}")
        }
        Value::Text(word, None) => {
            format!("{word:#x}")
        }
        Value::Pointer(word, target) => format!("{word:#x} {}", target::target(target)),
        Value::Text(word, Some(text)) => format!("{word:#x} {text:?}"),
        Value::Fields(fields) => format!(
            "{{{}}}",
            Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}: {}", text(value))))
                .join(", ")
        ),
        Value::Bytes(bytes) => format!("bytes {}", hex::encode(bytes)),
        Value::Missing => "not in the dump".into(),
    }
}

pub fn registers(out: &mut Output, threads: &[Vec<(&'static str, u64, Target)>]) -> io::Result<()> {
    for (thread, registers) in threads.iter().enumerate() {
        if out.json {
            for &(name, value, ref target) in registers {
                let target = TargetRecord::new(target);
                out.record(&RegisterRecord { thread, name, value: Hex(value), target })?;
            }
            continue;
        }
        let mut table = Table::new([&format!("thread {thread}"), "value", "holds"])
            .styled(2, out.palette.class);
        for (name, value, target) in registers {
            let holds = match target {
                Target::Nil | Target::Other(Place::Absent) => String::new(),
                _ => target::target(target),
            };
            table.row([&name, &format!("{value:#018x}"), &holds]);
        }
        out.section()?;
        table.write(out)?;
    }
    Ok(())
}
