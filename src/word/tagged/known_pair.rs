//! A tagged pointer whose value is known, from which its process's key follows.

use std::str::FromStr;

use super::payload::{ALPHABET, NumberType, Tag, character_width};
use crate::word::{Hints, parse_value};

/// A tagged pointer whose value is known. Parses from `0xba5c96e1d2b46a19=int 42` or `0x…="abc"`.
#[derive(Clone, Copy, Debug)]
pub struct KnownPair {
    pub(super) pointer: u64,
    pub(super) tag: Tag,
    pub(super) payload: u64,
}

impl FromStr for KnownPair {
    type Err = String;

    /// Also takes what lldb prints after a pointer: `0x… (int)42` and `0x… @"abc"`.
    fn from_str(text: &str) -> Result<Self, String> {
        const EXPECTED: &str = "expected POINTER=TYPE NUMBER, with char, short, int, long, float or double, \
            or POINTER=@\"TEXT\" with text that fits a tagged pointer";
        let (pointer, value) = text.trim().split_once(['=', ' ']).ok_or(EXPECTED)?;
        let pointer = parse_value(pointer, Hints::default())
            .map_err(|error| format!("the pointer: {error}"))?
            .value;
        let value = value.trim_start_matches(['=', ' ', '@']);
        let (tag, payload) = match value.strip_prefix(['"', '“']) {
            Some(text) => (Tag::STRING, string_payload(text.trim_end_matches(['"', '”']))),
            None => (Tag::NUMBER, number_payload(value)),
        };
        Ok(Self { pointer, tag, payload: payload.ok_or(EXPECTED)? })
    }
}

fn string_payload(text: &str) -> Option<u64> {
    let width = character_width(text.len()).filter(|_| text.is_ascii())?;
    let codes: Vec<usize> = match width {
        8 => text.bytes().rev().map(usize::from).collect(),
        _ => text
            .bytes()
            .map(|byte| memchr::memchr(byte, &ALPHABET[..1 << width]))
            .collect::<Option<_>>()?,
    };
    Some(
        codes.into_iter().fold(0, |bits, code| bits << width | code as u64) << 4
            | text.len() as u64,
    )
}

fn number_payload(text: &str) -> Option<u64> {
    let (name, digits) = text.trim_start_matches('(').split_once([' ', ')'])?;
    let kind = NumberType::named(name)?;
    let value: i64 = digits.trim().parse().ok().filter(|&value| kind.holds(value))?;
    Some(value.cast_unsigned() << 4 | u64::from(kind.0))
}
