//! What a debugger or a log says of a tagged pointer, and what that adds to its bits.

use super::payload::{NumberType, Payload, Tag};
use super::read::{Interpretation, Knowledge, agreed, decode};
use super::scheme::Scheme;
use crate::word::number::parse_by;
use crate::word::{self, Hints, Number, NumberError};

/// The class or value that was printed beside a pointer.
#[derive(Clone, Debug, PartialEq)]
pub struct Caption {
    /// The tag of its class.
    pub tag: Tag,
    /// Its value, if that was printed.
    pub value: Option<Payload>,
}

const CLASSES: [(&str, Tag); 4] = [
    ("NSTaggedPointerString", Tag::STRING),
    ("__NSCFNumber", Tag::NUMBER),
    ("NSIndexPath", Tag::INDEX_PATH),
    ("__NSTaggedDate", Tag::DATE),
];

impl Caption {
    /// From the text on each side of a pointer, as in `(__NSCFNumber *) $5 = ` and ` (int)7`.
    pub(crate) fn around(before: &str, after: &str) -> Option<Self> {
        // Xcode's variables view has the value in the column before the pointer.
        let column_before = before.strip_suffix('\t').and_then(|row| row.rsplit('\t').next());
        let value = Payload::printed(after).or_else(|| Payload::printed(column_before?));
        // A log may put the class last. It is not this pointer's if another pointer follows, or if
        // it is part of a method's name.
        let last = if after.contains("0x") || after.contains('[') { "" } else { after };
        let is_named = |name| before.contains(name) || last.contains(name);
        let class = || CLASSES.iter().find(|(name, _)| is_named(*name)).map(|&(_, tag)| tag);
        Some(Self { tag: value.as_ref().map(Payload::tag).or_else(class)?, value })
    }

    fn is_borne_out_by(&self, reading: &Interpretation) -> bool {
        match (&self.value, &reading.decoded) {
            // Debuggers and Foundation do not always agree on a number's type.
            (Some(Payload::Number(printed, _)), Some(Payload::Number(read, _))) => printed == read,
            (Some(printed), Some(read)) => printed == read,
            (None, Some(read)) => read.tag() == self.tag,
            (_, None) => false,
        }
    }
}

impl Payload {
    /// The value that `text` starts with: `@"cat"`, `(int)7` or `> {length = 2, path = 1 - 2}`.
    fn printed(text: &str) -> Option<Self> {
        let text = text.trim_start_matches([' ', '\t', '>']);
        if let Some(quoted) = text.strip_prefix("@\"") {
            let is_end = |&(at, _): &(usize, &str)| !quoted[..at].ends_with('\\');
            let (end, _) = quoted.match_indices('"').find(is_end)?;
            Some(Self::String(quoted[..end].replace("\\\"", "\"")))
        } else if let Some(fields) = text.strip_prefix("{length = ") {
            let (path, _) = fields.split_once("path = ")?.1.split_once('}')?;
            let indexes = path.split_terminator('-').map(|index| index.trim().parse().ok());
            indexes.collect::<Option<_>>().map(Self::IndexPath)
        } else {
            let (name, rest) = text.strip_prefix('(')?.split_once(')')?;
            let digits = rest.split_whitespace().next()?;
            let whole = match digits.split_once('.') {
                Some((whole, fraction)) if fraction.bytes().all(|digit| digit == b'0') => whole,
                _ => digits,
            };
            Some(Self::Number(whole.parse().ok()?, NumberType::named(name)?))
        }
    }
}

/// What is known of one pointer.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// From its bits: every way to read them. Empty when it is no tagged pointer.
    Read(Vec<Interpretation>),
    /// From its caption alone, because its bits are obfuscated.
    Printed(Caption),
}

impl Answer {
    /// Whether it can be a tagged pointer at all.
    pub fn is_tagged(&self) -> bool {
        !matches!(self, Self::Read(readings) if readings.is_empty())
    }

    /// The readings that show a payload, other than the one to believe.
    pub fn alternatives(&self) -> impl Iterator<Item = &Interpretation> {
        let readings = if let Self::Read(readings) = self { &readings[..] } else { &[] };
        let believed = usize::from(agreed(readings).is_some());
        readings.iter().skip(believed).filter(|other| other.plain.is_some())
    }

    /// Its value, unless that is unknown or in dispute.
    pub fn value(&self) -> Option<&Payload> {
        match self {
            Self::Read(readings) => agreed(readings)?.decoded.as_ref(),
            Self::Printed(caption) => caption.value.as_ref(),
        }
    }
}

/// Reads `value` as [`decode`] does, and believes only what agrees with `caption`.
pub fn answer(value: u64, knowledge: &Knowledge, caption: Option<&Caption>) -> Answer {
    let mut readings = decode(value, knowledge);
    let Some(caption) = caption else { return Answer::Read(readings) };
    // Bits that give the printed value as they stand prove that obfuscation is off.
    if caption.value.is_some() && knowledge.obfuscator.is_none() && knowledge.pair.is_none() {
        let schemes = Scheme::ALL.into_iter().filter(|&scheme| knowledge.allows(scheme));
        let as_it_stands = |scheme| {
            decode(value, &Knowledge { scheme: Some(scheme), obfuscator: Some(0), ..*knowledge })
        };
        readings = schemes.flat_map(as_it_stands).collect();
    }
    readings.retain(|reading| caption.is_borne_out_by(reading));
    if readings.is_empty() { Answer::Printed(caption.clone()) } else { Answer::Read(readings) }
}

/// A word, read as a tagged pointer.
#[derive(Clone, Debug, PartialEq)]
pub struct TaggedPointer {
    /// The 64 bits.
    pub value: u64,
    /// What they hold.
    pub answer: Answer,
    /// Whether a known pair was given for the key.
    pub has_known_pair: bool,
}

impl Knowledge {
    /// Reads `value` as a tagged pointer.
    pub fn read(&self, value: u64) -> TaggedPointer {
        self.read_with(value, None)
    }

    /// The same for a word of pasted text, unless it is more likely something else.
    pub fn read_pasted(&self, value: u64, caption: Option<&Caption>) -> Option<TaggedPointer> {
        let pointer = self.read_with(value, caption);
        // An Intel Mac's isas have the tag bit too.
        let is_isa = || word::decode(value, Hints { layout: None, os: self.os }).likely().is_some();
        (pointer.answer.is_tagged() && (caption.is_some() || !is_isa())).then_some(pointer)
    }

    fn read_with(&self, value: u64, caption: Option<&Caption>) -> TaggedPointer {
        let has_known_pair = self.pair.is_some();
        TaggedPointer { value, answer: answer(value, self, caption), has_known_pair }
    }

    /// Parses a pointer. Of digits that fit two bases, it prefers the base that gives a value.
    pub fn parse(&self, text: &str) -> Result<Number, NumberError> {
        parse_by(text, |value| decode(value, self).iter().any(|reading| reading.decoded.is_some()))
    }
}
