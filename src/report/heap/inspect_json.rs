//! The records of `inspect`.

use std::io;

use crate::heap::Target;
use crate::query::{Inspection, Register};
use crate::runtime::{Member, Value};
use serde::Serialize;
use serde_json::Value as Json;

use super::backtrace::{self, FrameRecord};
use super::holder::DetailsRecord;
use super::objects::ObjectRecord;
use super::target::{self, kind_and_class};
use crate::report::value::{contents, object_contents, scalar};
use crate::report::word::tagged::ReadingRecord;
use crate::report::{Hex, Output};

#[derive(Serialize)]
struct InspectedObject<'a> {
    #[serde(flatten)]
    object: ObjectRecord<'a>,
    offset: u64,
    place: String,
    superclasses: Vec<Option<&'a str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    contents: Option<Json>,
    ivars: Vec<IvarRecord<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holder_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    details: Option<DetailsRecord<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    holds: Vec<FieldRecord<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    allocated_in: Vec<FrameRecord<'a>>,
}

/// For an address that is in no object on the heap.
#[derive(Serialize)]
#[serde(tag = "type", rename = "address")]
struct AddressRecord<'a> {
    address: Hex,
    place: String,
    #[serde(flatten)]
    target: TargetRecord<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ivars: Vec<IvarRecord<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    allocated_in: Vec<FrameRecord<'a>>,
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
    declared_type: &'a str,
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
    #[serde(skip_serializing_if = "Option::is_none")]
    contents: Option<Json>,
}

#[derive(Serialize)]
struct TargetRecord<'a> {
    kind: &'static str,
    class: Option<&'a str>,
    description: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tagged: Option<ReadingRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    block: Option<BlockRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    contents: Option<Json>,
}

#[derive(Serialize)]
struct BlockRecord {
    address: Hex,
    size: u64,
    offset: u64,
    free: bool,
}

impl<'a> TargetRecord<'a> {
    fn new(target: &'a Target) -> Self {
        let (kind, class) = kind_and_class(target);
        Self {
            kind,
            class: class.and_then(|class| class.any_name()),
            description: target::target(target),
            tagged: if let Target::Tagged(_, reading) = target {
                Some(reading.into())
            } else {
                None
            },
            block: match *target {
                Target::Block { block, offset, is_free: free, .. } => Some(BlockRecord {
                    address: Hex(block.address),
                    size: block.size,
                    offset,
                    free,
                }),
                _ => None,
            },
            contents: target.contents().as_ref().map(object_contents),
        }
    }
}

impl<'a> FieldRecord<'a> {
    fn new(inspection: &'a Inspection, name: Option<&'a str>, value: &'a Value) -> Self {
        let blank = Self { name, ..Self::default() };
        if let Some(mut target) = inspection.target_of(value).map(TargetRecord::new) {
            return Self {
                value: scalar(value),
                contents: target.contents.take(),
                target: Some(target),
                ..blank
            };
        }
        match value {
            Value::CString(word, text) => {
                Self { value: Hex(*word).to_string().into(), text: text.as_deref(), ..blank }
            }
            Value::Fields(fields) => {
                let fields =
                    fields.iter().map(|(name, value)| Self::new(inspection, Some(name), value));
                Self { fields: fields.collect(), ..blank }
            }
            Value::Bytes { first, .. } => Self { bytes: Some(hex::encode(first)), ..blank },
            _ => match contents(value) {
                None => Self { value: scalar(value), ..blank },
                contents => Self { contents, ..blank },
            },
        }
    }
}

fn ivar<'a>(inspection: &'a Inspection, member: &'a Member) -> IvarRecord<'a> {
    IvarRecord {
        field: FieldRecord::new(inspection, member.name.as_deref(), &member.value),
        declared_in: &member.declared_in,
        offset: member.offset,
        size: member.size,
        declared_type: &member.declared_type,
        ownership: member.ownership.map(|ownership| ownership.name()),
    }
}

pub fn inspection(out: &mut Output, address: u64, inspection: &Inspection) -> io::Result<()> {
    let place = target::area(&inspection.location.area);
    let ivars = inspection.members.iter().map(|member| ivar(inspection, member)).collect();
    let allocated_in = backtrace::records(&inspection.allocated_in);
    let Target::Object { object, offset, contents } = &inspection.target else {
        let target = TargetRecord::new(&inspection.target);
        return out.record(&AddressRecord {
            address: Hex(address),
            place,
            target,
            ivars,
            allocated_in,
        });
    };
    out.record(&InspectedObject {
        object: object.into(),
        offset: *offset,
        place,
        superclasses: inspection.lineage.iter().skip(1).map(|it| it.any_name()).collect(),
        contents: contents.as_ref().map(object_contents),
        ivars,
        holder_type: inspection.kind,
        details: (!inspection.details.is_empty()).then(|| inspection.details[..].into()),
        holds: inspection
            .holds
            .iter()
            .map(|(name, it)| FieldRecord::new(inspection, Some(name), it))
            .collect(),
        allocated_in,
    })
}

pub fn register(out: &mut Output, register: &Register) -> io::Result<()> {
    let &Register { thread, name, value, ref target } = register;
    out.record(&RegisterRecord {
        thread,
        name,
        value: Hex(value),
        target: TargetRecord::new(target),
    })
}
