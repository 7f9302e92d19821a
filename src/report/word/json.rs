//! A decoded word, as JSON.

use serde::{Serialize, Serializer};

use super::decode;
use crate::report::Hex;
use crate::word::{Certainty, FieldName, Layout, Reading, RetainCount, Word};

#[derive(Serialize)]
#[serde(tag = "type", rename = "word")]
pub struct WordRecord<'a, Extra: Serialize> {
    value: Hex,
    #[serde(serialize_with = "readings")]
    readings: &'a [Reading],
    look_alike: Option<String>,
    /// The keys that only one command has.
    #[serde(flatten)]
    extra: Extra,
}

impl<'a, Extra: Serialize> WordRecord<'a, Extra> {
    pub fn new(word: &'a Word, extra: Extra) -> Self {
        let look_alike = word.look_alike.map(|look_alike| look_alike.to_string());
        Self { value: Hex(word.value), readings: &word.readings, look_alike, extra }
    }
}

#[derive(Serialize)]
struct IsaRecord<'a> {
    layout: &'static str,
    certainty: &'static str,
    class_pointer: Option<Hex>,
    magic_ok: Option<bool>,
    retain_count: Option<u64>,
    retain_count_other_rule: Option<u64>,
    #[serde(serialize_with = "fields")]
    fields: &'a Reading,
}

fn readings<S: Serializer>(readings: &[Reading], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(readings.iter().map(|reading| {
        let layout = reading.format.layout;
        let count = |layout: &Layout| {
            exact_count(reading.retain_count().map(|_| layout.retain_count(reading.value)))
        };
        IsaRecord {
            layout: decode::kind(reading),
            certainty: match reading.certainty {
                Certainty::Likely => "likely",
                Certainty::Possible => "possible",
                Certainty::Forced => "forced",
            },
            class_pointer: reading.class_pointer().map(Hex),
            magic_ok: reading.magic_ok(),
            retain_count: count(layout),
            retain_count_other_rule: reading.other_rule.and_then(count),
            fields: reading,
        }
    }))
}

/// A lower bound is no count.
pub fn exact_count(count: Option<RetainCount>) -> Option<u64> {
    match count? {
        RetainCount::Exactly(count) => Some(count),
        RetainCount::Deallocating => Some(0),
        RetainCount::AtLeast(_) => None,
    }
}

/// No field is wider than 52 bits, so a double holds each exactly.
fn fields<S: Serializer>(reading: &Reading, serializer: S) -> Result<S::Ok, S::Error> {
    let fields = reading.format.layout.fields.iter();
    let shown = fields.filter(|field| !reading.is_raw() || field.name == FieldName::Nonpointer);
    serializer.collect_map(shown.map(|field| (field.name.as_str(), field.get(reading.value))))
}
