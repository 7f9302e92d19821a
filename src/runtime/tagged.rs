//! A tagged pointer's payload as a value like any other.

use super::Value;
use crate::word::tagged::Payload;

impl From<&Payload> for Value {
    fn from(payload: &Payload) -> Self {
        match payload {
            Payload::String(text) => Self::String { text: text.clone(), is_cut: false },
            Payload::Number(number, _) => Self::Integer((*number).into()),
            Payload::Date(seconds, _) => Self::Date(*seconds),
            Payload::IndexPath(indexes) => Self::Elements {
                count: indexes.len() as u64,
                first: indexes.iter().map(|&index| Self::Integer(index.into())).collect(),
            },
            Payload::ConstantString(address) => Self::Object(*address),
        }
    }
}
