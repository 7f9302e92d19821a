//! What Foundation keeps in a tagged pointer's payload.

use std::ops::Range;

use jiff::Timestamp;

use crate::word::{Os, is_usual_address};

/// A true tag: 0 to 6, or an extended one from 8.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tag(pub u16);

impl Tag {
    pub(super) const STRING: Self = Self(2);
    pub(super) const NUMBER: Self = Self(3);
    pub(super) const INDEX_PATH: Self = Self(4);
    pub(super) const DATE: Self = Self(6);
    const CONSTANT_STRING: Self = Self(136);

    /// Whether its payload can be decoded.
    pub fn has_known_format(self) -> bool {
        [Self::STRING, Self::NUMBER, Self::INDEX_PATH, Self::DATE, Self::CONSTANT_STRING]
            .contains(&self)
    }

    pub(super) fn is_assigned_extended(self) -> bool {
        (8..=26).contains(&self.0)
    }

    /// What it stands for, such as `string` or `index-path`.
    pub fn kind(self) -> &'static str {
        match self {
            Self::STRING => "string",
            Self::NUMBER => "number",
            Self::INDEX_PATH => "index-path",
            Self::DATE => "date",
            Self::CONSTANT_STRING => "constant-string",
            Self(0) => "atom",
            Self(5) => "managed-object-id",
            Self(8..=11) => "photos",
            Self(12..=15) => "xpc",
            Self(16) => "ns-color",
            Self(17) => "ui-color",
            Self(18) => "cg-color",
            Self(19) => "index-set",
            Self(20) => "method-signature",
            Self(21) => "type-record",
            Self(22..=25) => "foundation",
            Self(26) => "cg-region",
            Self(_) => "unassigned",
        }
    }
}

/// The C type that a tagged number was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NumberType(pub(super) u8);

impl NumberType {
    const NAMES: [&str; 6] = ["char", "short", "int", "long", "float", "double"];

    /// Such as `int`.
    pub fn name(self) -> &'static str {
        Self::NAMES[usize::from(self.0)]
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().position(|known| *known == name).map(|code| Self(code as u8))
    }

    pub(super) fn holds(self, value: i64) -> bool {
        self.0 > 2 || matches!(value >> ((8 << self.0) - 1), 0 | -1)
    }
}

/// A tagged pointer's value.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Payload {
    /// An `NSTaggedPointerString`.
    String(String),
    /// An `NSNumber`. Floats and doubles are tagged only when they are whole.
    Number(i64, NumberType),
    /// An `NSDate`, in seconds since 2001, and in RFC 3339.
    Date(f64, String),
    /// An `NSIndexPath`.
    IndexPath(Vec<u64>),
    /// A constant string, whose object is at this address.
    ConstantString(u64),
}

/// The characters of 6-bit strings. 5-bit strings use the first half.
pub(super) const ALPHABET: &[u8; 64] =
    b"eilotrm.apdnsIc ufkMShjTRxgC4013bDNvwyUL2O856P-B79AFKEWV_zGJ/HYX";
const DAY: f64 = 86_400.0;
const YEAR: f64 = 365.25 * DAY;

impl Payload {
    /// The tag of the pointers that hold such a value.
    pub fn tag(&self) -> Tag {
        match self {
            Self::String(_) => Tag::STRING,
            Self::Number(..) => Tag::NUMBER,
            Self::Date(..) => Tag::DATE,
            Self::IndexPath(_) => Tag::INDEX_PATH,
            Self::ConstantString(_) => Tag::CONSTANT_STRING,
        }
    }

    /// The values that `payload` can stand for, likeliest first. `modern` rules out old formats.
    pub(super) fn read(tag: Tag, payload: u64, os: Option<Os>, modern: bool) -> Vec<Self> {
        let before = |ios| os.filter(|os| os.version.is_some()).map(|os| os.is_before_ios(ios));
        let formats = |new: Option<Self>, old: Option<Self>, is_old: Option<bool>| match is_old {
            _ if modern => [new, None],
            Some(true) => [old, None],
            Some(false) => [new, None],
            None => [new.clone(), old.filter(|old| new.is_none_or(|new| new != *old))],
        };
        let values = match tag {
            Tag::STRING => [string(payload), None],
            Tag::NUMBER => [number(payload), None],
            Tag::CONSTANT_STRING => [Some(Self::ConstantString(payload << 3)), None],
            // The packing changed at some time around iOS 8.
            Tag::INDEX_PATH => formats(
                index_path(payload, 8, 13),
                index_path(payload, 6, 9),
                before(9).filter(|old| !old),
            ),
            Tag::DATE => {
                let (new, old) =
                    (date(compact_seconds(payload)), date(f64::from_bits(payload << 4)));
                formats(
                    new,
                    old.clone(),
                    before(12).or(Some(old.is_some_and(|old| old.is_plausible()))),
                )
            }
            _ => [None, None],
        };
        values.into_iter().flatten().collect()
    }

    /// Whether random bits would hardly ever give this value.
    pub(super) fn is_plausible(&self) -> bool {
        const RECENT: Range<f64> = 9.0 * YEAR..34.0 * YEAR;
        match self {
            // At these lengths nearly any bits spell a valid string.
            Self::String(text) if matches!(text.len(), 9 | 11) => false,
            // Leading zero bits, as any small number has, spell "ee…" in the packed alphabet.
            Self::String(text) if text.is_empty() || (text.len() > 7 && text.starts_with("ee")) => {
                false
            }
            Self::String(text) => text.bytes().all(|byte| !byte.is_ascii_control()),
            Self::Number(value, _) => value.unsigned_abs() < 1 << 42,
            Self::Date(seconds, _) if seconds.fract() == 0.0 => {
                (DAY..120.0 * YEAR).contains(&seconds.abs())
            }
            Self::Date(seconds, _) => RECENT.contains(seconds),
            Self::IndexPath(indexes) => {
                indexes.len() < 4 || indexes.iter().all(|&index| index < 256)
            }
            Self::ConstantString(address) => is_usual_address(*address),
        }
    }
}

/// The bits for each character of a string of this length.
pub(super) fn character_width(length: usize) -> Option<usize> {
    match length {
        0..=7 => Some(8),
        8 | 9 => Some(6),
        10 | 11 => Some(5),
        _ => None,
    }
}

fn string(payload: u64) -> Option<Payload> {
    let (length, bits) = (payload as usize & 0xf, payload >> 4);
    let width = character_width(length).filter(|width| bits >> (width * length) == 0)?;
    let codes = (0..length).map(|index| (bits >> (index * width)) as u8 & (u8::MAX >> (8 - width)));
    let text: String = match width {
        8 => codes.map(char::from).collect(),
        _ => codes.rev().map(|code| char::from(ALPHABET[usize::from(code)])).collect(),
    };
    text.is_ascii().then_some(Payload::String(text))
}

fn number(payload: u64) -> Option<Payload> {
    let (kind, value) = (NumberType(payload as u8 & 0xf), (payload << 4).cast_signed() >> 8);
    (usize::from(kind.0) < NumberType::NAMES.len() && kind.holds(value))
        .then_some(Payload::Number(value, kind))
}

/// A double whose exponent is cut to 7 bits.
fn compact_seconds(payload: u64) -> f64 {
    let exponent = ((payload << 5).cast_signed() >> 57) + 0x3ef;
    let bits = (payload >> 59) << 63 | exponent.cast_unsigned() << 52 | payload & ((1 << 52) - 1);
    if payload == 0 { 0.0 } else { f64::from_bits(bits) }
}

fn date(seconds: f64) -> Option<Payload> {
    Some(Payload::Date(seconds, rfc3339(seconds)?))
}

/// An `NSDate`'s seconds since 2001 as RFC 3339 text. `None` outside the years 0 to 9999.
pub fn rfc3339(seconds: f64) -> Option<String> {
    const UNIX_TIME_OF_2001: f64 = 978_307_200.0;
    let microseconds = ((seconds + UNIX_TIME_OF_2001) * 1e6).round();
    let time = Timestamp::from_microsecond(microseconds as i64)
        .ok()
        .filter(|_| seconds > -2001.0 * YEAR)?;
    Some(time.to_string())
}

fn index_path(payload: u64, start: u64, width: u64) -> Option<Payload> {
    const MARK: u64 = 6;
    let (count, indexes) = (payload >> 3 & 7, payload >> start);
    let fits = count <= 4
        && payload & ((1 << start) - 1) == count << 3 | MARK
        && indexes >> (count * width) == 0;
    fits.then(|| {
        Payload::IndexPath(
            (0..count).map(|at| indexes >> (at * width) & ((1 << width) - 1)).collect(),
        )
    })
}
