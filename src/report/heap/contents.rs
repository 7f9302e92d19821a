//! The `contents` key: what a string, a number, a collection or an enum holds.

use crate::runtime::Value;
use serde_json::{Value as Json, json};

use crate::report::value;

/// `None` for a value that the `value` key says all of.
pub fn contents(of: &Value) -> Option<Json> {
    let plain = value::json(of);
    Some(match of {
        Value::String { is_cut: false, .. } => json!({"string": plain}),
        Value::String { .. } => json!({"string": plain, "cut": true}),
        Value::Url(_) => json!({"url": plain}),
        Value::Date(seconds) => json!({"date": plain, "seconds": seconds}),
        Value::Bytes { length, .. } => json!({"length": length, "bytes": plain}),
        Value::Elements { count, .. } => json!({"count": count, "elements": plain}),
        Value::Pairs { count, .. } => json!({"count": count, "pairs": plain}),
        Value::Case(name, None) => json!({"case": name}),
        Value::Case(name, Some(payload)) => json!({"case": name, "payload": value::json(payload)}),
        Value::Fields(_) => json!({"fields": plain}),
        _ => return None,
    })
}

/// The same for an object, which may be a number.
pub fn of_object(value: &Value) -> Json {
    contents(value).unwrap_or_else(|| json!({"number": scalar(value)}))
}

/// A boolean is 0 or 1, as `BOOL` is.
pub fn scalar(of: &Value) -> Json {
    match of {
        Value::Bool(flag) => u8::from(*flag).into(),
        other => value::json(other),
    }
}
