//! A value as text or JSON, wherever it came from.

use serde_json::{Value as Json, json};

use super::{Count, Hex, Safe};
use crate::runtime::Value;
use crate::word::tagged::rfc3339;

/// The characters of a string that [`short`] keeps: half of a line.
const SHORT_TEXT: usize = 40;

/// The full form. `describe` spells each `Object`, `Pointer` and `Word`.
pub fn text(value: &Value, describe: &dyn Fn(&Value) -> String) -> String {
    let inner = |value: &Value| text(value, describe);
    match value {
        Value::Nil => "nil".into(),
        Value::Bool(flag) => flag.to_string(),
        Value::Integer(number) => number.to_string(),
        Value::Unsigned(number) => number.to_string(),
        Value::Float(number) => format!("{number:?}"),
        Value::String { text, is_cut } => format!("@{text:?}{}", ellipsis(*is_cut)),
        Value::Url(text) | Value::Description(text) => Safe(text).to_string(),
        Value::Date(seconds) => {
            rfc3339(*seconds).unwrap_or_else(|| format!("{seconds:?} seconds from 2001"))
        }
        Value::Bytes { length, first } if first.is_empty() => Count(*length, "byte").to_string(),
        Value::Bytes { length, first } => {
            format!("<{}{}>", hex::encode(first), ellipsis(*length > first.len() as u64))
        }
        Value::Object(_) | Value::Pointer(_) | Value::Word(_) => describe(value),
        Value::CString(_, Some(text)) => format!("{text:?}"),
        Value::CString(word, None) => describe(&Value::Pointer(*word)),
        Value::Fields(fields) => {
            let fields = fields.iter().map(|(name, it)| format!("{} = {}", Safe(name), inner(it)));
            format!("{{{}}}", list(fields, 0))
        }
        Value::Elements { count, first } => format!("[{}]", list(first.iter().map(inner), *count)),
        Value::Pairs { count, first } => {
            let pairs = first.iter().map(|(key, it)| format!("{}: {}", inner(key), inner(it)));
            format!("{{{}}}", list(pairs, *count))
        }
        Value::Case(name, None) => format!(".{}", Safe(name)),
        Value::Case(name, Some(payload)) => format!(".{}({})", Safe(name), inner(payload)),
        Value::Closure { function, context: 0 } => format!("code at {function:#x}"),
        Value::Closure { function, context } => {
            format!("code at {function:#x}, context {}", describe(&Value::Pointer(*context)))
        }
        Value::Missing => "not in the dump".into(),
        Value::Unrecorded => "-".into(),
    }
}

/// A few words, for a table's cell or the end of a line.
pub fn short(value: &Value) -> String {
    match value {
        Value::String { text: whole, is_cut } => {
            let start = start_of(whole);
            format!("@{start:?}{}", ellipsis(*is_cut || start != whole))
        }
        Value::CString(_, Some(whole)) => {
            let start = start_of(whole);
            format!("{start:?}{}", ellipsis(start != whole))
        }
        Value::Url(whole) | Value::Description(whole) => {
            let start = start_of(whole);
            format!("{}{}", Safe(start), ellipsis(start != whole))
        }
        Value::Bytes { length, .. } => Count(*length, "byte").to_string(),
        Value::Fields(fields) => Count(fields.len() as u64, "field").to_string(),
        Value::Elements { count, .. } => Count(*count, "element").to_string(),
        Value::Pairs { count, .. } => Count(*count, "pair").to_string(),
        Value::Case(name, Some(payload)) => format!(".{}({})", Safe(name), short(payload)),
        Value::Object(word) | Value::Pointer(word) | Value::Word(word) => Hex(*word).to_string(),
        Value::Nil
        | Value::Bool(_)
        | Value::Integer(_)
        | Value::Unsigned(_)
        | Value::Float(_)
        | Value::Date(_)
        | Value::CString(_, None)
        | Value::Case(_, None)
        | Value::Closure { .. }
        | Value::Missing
        | Value::Unrecorded => text(value, &short),
    }
}

/// Words and addresses are hex strings. An integer wider than 64 bits is a decimal string.
pub fn json(value: &Value) -> Json {
    match value {
        Value::Bool(flag) => json!(flag),
        Value::Integer(number) => serde_json::Number::from_i128(*number)
            .map_or_else(|| json!(number.to_string()), Json::Number),
        Value::Unsigned(number) => json!(number.to_string()),
        Value::Float(number) => json!(number),
        Value::String { text, .. }
        | Value::Url(text)
        | Value::Description(text)
        | Value::CString(_, Some(text)) => {
            json!(text)
        }
        Value::Date(seconds) => json!(rfc3339(*seconds)),
        Value::Bytes { first, .. } => json!(hex::encode(first)),
        Value::Object(word)
        | Value::Pointer(word)
        | Value::Word(word)
        | Value::CString(word, None)
        | Value::Closure { function: word, .. } => json!(Hex(*word)),
        Value::Fields(fields) => fields.iter().map(|(name, it)| (name.clone(), json(it))).collect(),
        Value::Elements { first, .. } => first.iter().map(json).collect(),
        Value::Pairs { first, .. } => {
            first.iter().map(|(key, it)| json!([json(key), json(it)])).collect()
        }
        Value::Case(name, None) => json!(name),
        Value::Case(name, Some(payload)) => json!({"case": name, "payload": json(payload)}),
        Value::Nil | Value::Missing | Value::Unrecorded => Json::Null,
    }
}

/// The `contents` key: [`json`], under a name for its kind and with what that leaves out. `None`
/// for a number or an address, which the `value` key says all of.
pub fn contents(value: &Value) -> Option<Json> {
    let plain = json(value);
    Some(match value {
        Value::String { is_cut: false, .. } => json!({"string": plain}),
        Value::String { .. } => json!({"string": plain, "cut": true}),
        Value::Url(_) => json!({"url": plain}),
        Value::Description(_) => json!({"description": plain}),
        Value::Date(seconds) => json!({"date": plain, "seconds": seconds}),
        Value::Bytes { length, .. } => json!({"length": length, "bytes": plain}),
        Value::Elements { count, .. } => json!({"count": count, "elements": plain}),
        Value::Pairs { count, .. } => json!({"count": count, "pairs": plain}),
        Value::Case(_, None) => json!({"case": plain}),
        Value::Case(_, Some(_)) => plain,
        Value::Fields(_) => json!({"fields": plain}),
        Value::Nil
        | Value::Bool(_)
        | Value::Integer(_)
        | Value::Unsigned(_)
        | Value::Float(_)
        | Value::Object(_)
        | Value::Pointer(_)
        | Value::Word(_)
        | Value::CString(..)
        | Value::Closure { .. }
        | Value::Missing
        | Value::Unrecorded => return None,
    })
}

/// The same for an object, which may be a number.
pub fn object_contents(value: &Value) -> Json {
    contents(value).unwrap_or_else(|| json!({"number": scalar(value)}))
}

/// As [`json`], but a boolean is 0 or 1, as `BOOL` is.
pub fn scalar(value: &Value) -> Json {
    if let Value::Bool(flag) = value { u8::from(*flag).into() } else { json(value) }
}

/// Items with commas between them, and a mark if they are fewer than `count`.
fn list(items: impl Iterator<Item = String>, count: u64) -> String {
    let mut items: Vec<_> = items.collect();
    if count > items.len() as u64 {
        items.push("…".into());
    }
    items.join(", ")
}

fn start_of(text: &str) -> &str {
    text.char_indices().nth(SHORT_TEXT).map_or(text, |(end, _)| &text[..end])
}

fn ellipsis(is_cut: bool) -> &'static str {
    if is_cut { "…" } else { "" }
}
