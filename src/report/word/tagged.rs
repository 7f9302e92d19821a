//! A tagged pointer.

use std::io::{self, Write};

use objc_isa::word::tagged::{self, Basis, Interpretation, Knowledge, Payload, Scheme, SchemeBits};
use objc_isa::word::{Hints, Number, Word};
use serde::Serialize;
use serde_json::Value;

use super::decode;
use super::diagram::{self, Span};
use crate::report::output::text::paragraph;
use crate::report::{Hex, Output};

#[derive(Serialize)]
#[serde(tag = "type", rename = "tagged")]
struct TaggedRecord {
    value: Hex,
    #[serde(flatten)]
    likeliest: ReadingRecord,
    alternatives: Vec<ReadingRecord>,
}

#[derive(Default, Serialize)]
pub struct ReadingRecord {
    kind: Option<&'static str>,
    decoded: Value,
    scheme: Option<&'static str>,
    basis: Option<&'static str>,
    tag: Option<u16>,
    payload: Option<Hex>,
    obfuscator: Option<Hex>,
}

impl From<&Interpretation> for ReadingRecord {
    fn from(reading: &Interpretation) -> Self {
        Self {
            kind: reading.tag().map(|tag| tag.kind()),
            decoded: match reading.decoded.clone() {
                Some(Payload::String(text) | Payload::Date(_, text)) => text.into(),
                Some(Payload::Number(number, _)) => number.into(),
                Some(Payload::IndexPath(indexes)) => indexes.into(),
                Some(Payload::ConstantString(address)) => Hex(address).to_string().into(),
                None => Value::Null,
            },
            scheme: Some(reading.scheme.name()),
            basis: Some(match reading.basis {
                Basis::Key => "key",
                Basis::TagInferred => "tag-inferred",
                Basis::IfNotObfuscated => "if-not-obfuscated",
                Basis::Obfuscated => "obfuscated",
            }),
            tag: reading.tag().map(|tag| tag.0),
            payload: reading.payload().map(Hex),
            obfuscator: reading.obfuscator.map(Hex),
        }
    }
}

/// Such as `tagged number (int)42`.
pub fn summary(reading: &Interpretation) -> String {
    let value = match (&reading.decoded, reading.tag().zip(reading.payload())) {
        (Some(Payload::String(text)), _) => format!("string @{text:?}"),
        (Some(Payload::Number(number, kind)), _) => format!("number ({}){number}", kind.name()),
        (Some(Payload::Date(_, time)), _) => format!("date {time}"),
        (Some(Payload::IndexPath(indexes)), _) => format!("index path {indexes:?}"),
        (Some(Payload::ConstantString(address)), _) => format!("constant string at {address:#x}"),
        (None, Some((tag, payload))) => {
            format!("{} (tag {}), payload {payload:#x}", tag.kind(), tag.0)
        }
        (None, None) => "pointer, obfuscated".into(),
    };
    let doubt =
        if reading.basis == Basis::IfNotObfuscated { ", if obfuscation is off" } else { "" };
    format!("tagged {value}{doubt}")
}

/// For `decode`. A small odd word is far more often a number than an Intel Mac's tagged pointer.
pub fn as_it_stands(value: u64) -> Option<String> {
    let readings =
        Some(tagged::decode(value, &Knowledge::default())).filter(|_| value >> 47 != 0)?;
    let sensible = tagged::agreed(&readings).filter(|reading| reading.decoded.is_some());
    sensible
        .map(summary)
        .or((value >> 63 != 0).then(|| "not an isa; perhaps a tagged pointer".into()))
}

/// For `decode`, when a word that is no isa has a tag bit.
pub fn pointer_to_command(word: &Word, hints: Hints) -> Option<String> {
    let knowledge = Knowledge { os: hints.os, ..Knowledge::default() };
    let may_be = word.readings.is_empty()
        && word.look_alike.is_none()
        && word.value >> 8 != 0
        && !tagged::decode(word.value, &knowledge).is_empty();
    may_be.then(|| format!("To read it as a tagged pointer: isa tagged {:#x}", word.value))
}

pub fn tagged(
    out: &mut Output,
    number: Number,
    readings: &[Interpretation],
    knowledge: &Knowledge,
) -> io::Result<()> {
    let value = number.value;
    let agreed = tagged::agreed(readings);
    let others =
        readings.iter().skip(usize::from(agreed.is_some())).filter(|other| other.plain.is_some());
    if out.json {
        let likeliest = agreed.map(ReadingRecord::from).unwrap_or_default();
        return out.record(&TaggedRecord {
            value: Hex(value),
            likeliest,
            alternatives: others.map(Into::into).collect(),
        });
    }
    out.section()?;
    let Some(reading) = readings.first() else {
        let why = if knowledge.pair.is_some() {
            "it lacks the tag bit, or the known pair fits no scheme"
        } else {
            "it lacks the tag bit"
        };
        return decode::headline(out, value, &format!("not a tagged pointer: {why}"));
    };
    decode::headline(
        out,
        value,
        &agreed.map_or("a tagged pointer that can be read in several ways".into(), summary),
    )?;
    decode::base_note(out, number)?;
    if agreed.is_some() && (reading.plain.is_some() || readings.len() == 1) {
        let scheme = reading.scheme.name();
        match reading.plain.filter(|&plain| plain != value) {
            Some(plain) => {
                writeln!(out, "\n{scheme} scheme; without obfuscation it is {plain:#018x}")?
            }
            None => writeln!(out, "\n{scheme} scheme")?,
        }
        draw(out, reading.plain.unwrap_or(value), reading)?;
    }
    let mut notes = Vec::from_iter(others.map(|other| {
        format!("With --scheme {} it can be: {}.", other.scheme.name(), summary(other))
    }));
    notes.extend(
        self::notes(reading, knowledge)
            .into_iter()
            .filter(|_| agreed.is_some() || reading.basis != Basis::Key),
    );
    if !notes.is_empty() {
        writeln!(out)?;
    }
    notes.iter().try_for_each(|note| paragraph(out, 0, note))?;
    if reading.basis == Basis::Obfuscated {
        writeln!(out, "  (lldb) p/x (uintptr_t)objc_debug_taggedpointer_obfuscator")?;
        if reading.scheme == Scheme::Split {
            writeln!(out, "  (lldb) x/8ub &objc_debug_tag60_permutations")?;
        }
    }
    Ok(())
}

fn notes(reading: &Interpretation, knowledge: &Knowledge) -> Vec<String> {
    let recovered =
        reading.obfuscator.filter(|_| knowledge.obfuscator.is_none() && knowledge.pair.is_some());
    let mut notes = Vec::from_iter(
        recovered.map(|key| format!("The known pair gives the obfuscator {key:#x}.")),
    );
    let has_format = reading.tag().is_some_and(|tag| tag.has_known_format());
    notes.extend(match reading.basis {
        Basis::Obfuscated => Some(
            "Each process scrambles its tagged pointers with a key of its own. Give it with --obfuscator and \
             --permutation, --dump, or --known; --obfuscator 0 says that there is none. To print the key:",
        ),
        Basis::TagInferred => Some("The tag is inferred from the payload; --permutation settles it."),
        Basis::Key if reading.decoded.is_none() && has_format => Some("That payload is not valid for its tag, so the key or the scheme may be wrong."),
        _ => None,
    }.map(String::from));
    notes
}

fn draw(out: &mut Output, word: u64, reading: &Interpretation) -> io::Result<()> {
    let SchemeBits { marker, tag, payload, extended_tag } = reading.scheme.bits();
    let (palette, extended) =
        (out.palette, if reading.tag().is_some_and(|tag| tag.0 >= 8) { extended_tag } else { 0 });
    let fields = [
        ("marker", marker, palette.flag),
        ("tag", tag, palette.magic),
        ("ext tag", extended, palette.magic),
        ("payload", payload & !extended, palette.class),
    ];
    let spans = fields.into_iter().filter(|(_, mask, _)| *mask != 0);
    let mut spans = Vec::from_iter(spans.map(|(name, mask, style)| Span {
        name,
        low: mask.trailing_zeros(),
        width: mask.count_ones(),
        style,
    }));
    spans.sort_by_key(|span| span.low);
    diagram::bits(out, word, &spans)
}
