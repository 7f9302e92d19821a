//! The words of pasted text, one line each.

use std::io::{self, Write};

use objc_isa::paste::Pasted;
use objc_isa::runtime::Candidate;
use objc_isa::word::{Certainty, Hints, Word, decode};
use serde::Serialize;

use super::decode;
use crate::report::output::text::paragraph;
use crate::report::output::write_record;
use crate::report::{Hex, Output, Palette, Safe};

pub fn line(
    out: &mut impl Write,
    palette: Palette,
    pasted: &Pasted,
    word: &Word,
    classes: &[Candidate],
) -> io::Result<()> {
    let place = pasted
        .address
        .map(|address| Hex(address).to_string())
        .or(pasted.label.clone())
        .unwrap_or_default();
    let (place, value, Palette { bold, dim, .. }) = (Safe(&place), word.value, palette);
    let named = classes
        .first()
        .filter(|candidate| candidate.exact)
        .map(|candidate| candidate.class.display_name());
    match word.readings.first() {
        Some(reading) if reading.certainty == Certainty::Likely || named.is_some() => {
            let (kind, class) = (
                decode::kind(reading),
                named.map_or_else(|| decode::class(reading), |name| Safe(&name).to_string()),
            );
            let count = reading
                .retain_count()
                .map(|count| format!(", {}", decode::short_count(count)))
                .unwrap_or_default();
            writeln!(out, "{place:14} {bold}{value:#018x}  {kind} isa, {class}{count}{bold:#}")
        }
        Some(reading) if reading.is_bare_address() => writeln!(
            out,
            "{dim}{place:14} {value:#018x}  an odd address, or a dying object's isa{dim:#}"
        ),
        Some(reading) if reading.is_raw() => {
            writeln!(out, "{dim}{place:14} {value:#018x}  a pointer, or a raw isa{dim:#}")
        }
        Some(reading) => writeln!(
            out,
            "{place:14} {value:#018x}  possibly {}, {}",
            decode::kind(reading),
            decode::class(reading)
        ),
        None => writeln!(out, "{dim}{place:14} {value:#018x}  {}{dim:#}", decode::answer(word)),
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "wrong_mask")]
struct WrongMask {
    value: Hex,
    mask: Hex,
    right_mask: Hex,
    class_pointer: Hex,
}

pub fn wrong_mask(
    out: &mut impl Write,
    json: bool,
    value: u64,
    mask: u64,
    hints: Hints,
) -> io::Result<()> {
    let Some(&reading) = decode(value, hints).readings.first() else { return Ok(()) };
    let (right, family) = (reading.format.class_mask, decode::kind(&reading));
    if json {
        return write_record(
            out,
            &WrongMask {
                value: Hex(value),
                mask: Hex(mask),
                right_mask: Hex(right),
                class_pointer: Hex(value & right),
            },
        );
    }
    let result = if value & mask == value & right {
        "It gives the same class only by luck".into()
    } else {
        format!("It gives {:#x}, not the class {:#x}", value & mask, value & right)
    };
    paragraph(
        out,
        0,
        &format!(
            "Wrong mask: {value:#x} reads as {family}, whose mask is {right:#x}, not {mask:#x}. {result}."
        ),
    )
}

/// Says once what the lines leave out.
pub fn footer(out: &mut Output, older_rule: Option<&str>) -> io::Result<()> {
    older_rule.map_or(Ok(()), |change| {
        writeln!(
            out,
            "\nCounts depend on whether the system is older than {change}; --os settles it."
        )
    })
}
