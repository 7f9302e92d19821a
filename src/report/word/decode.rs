//! A decoded word, as text.

use std::io::{self, Write};

use objc_isa::runtime::Candidate;
use objc_isa::word::{
    Certainty, CountRule, Family, Field, FieldName, Format, Hints, Layout, LookAlike, Number,
    Reading, RetainCount, Word, decode,
};

use super::diagram::{self, Span};
use super::tagged;
use crate::report::output::text::{file_name, paragraph};
use crate::report::{Hex, Output, Palette, Safe};

/// The answer in a few words, such as `arm64 nonpointer isa, class 0x100d88e38`.
pub fn answer(word: &Word) -> String {
    match (word.readings.first(), word.look_alike) {
        (Some(reading), _) => summary(reading),
        (None, Some(look_alike)) => format!("looks like {look_alike}"),
        (None, None) if word.value == 0 => "nil".into(),
        (None, None) => tagged::as_it_stands(word.value).unwrap_or("not an isa".into()),
    }
}

pub fn kind(reading: &Reading) -> &'static str {
    if reading.is_raw() { "raw" } else { reading.format.layout.family.name() }
}

pub fn class(reading: &Reading) -> String {
    match reading.class_pointer() {
        Some(pointer) => format!("class {}", Hex(pointer)),
        None => format!("class index {}", reading.format.layout.class_field().get(reading.value)),
    }
}

fn summary(reading: &Reading) -> String {
    let (family, class) = (reading.format.layout.family.name(), class(reading));
    match reading.certainty {
        Certainty::Forced if reading.magic_ok() == Some(false) => {
            format!("wrong magic for {family}; {class}")
        }
        Certainty::Forced => format!("unlike an isa; as {family}, {class}"),
        _ if reading.is_raw() => format!("a pointer; as a raw isa, {class}"),
        _ if reading.is_bare_address() => {
            format!("an odd address; as a dying {family} isa, {class}")
        }
        Certainty::Possible => format!("possibly an {family} nonpointer isa, {class}"),
        Certainty::Likely => format!("{family} nonpointer isa, {class}"),
    }
}

pub fn headline(out: &mut Output, value: u64, answer: &str) -> io::Result<()> {
    let bold = out.palette.bold;
    writeln!(out, "{value:#018x}  {bold}{}{bold:#}", Safe(answer))
}

/// The diagram, the fields and what the word leaves open. It follows the headline.
pub fn details(out: &mut Output, word: &Word, hints: Hints) -> io::Result<()> {
    if let Some(reading) = word.readings.first().filter(|reading| !reading.is_raw()) {
        writeln!(out)?;
        fields(out, reading)?;
    }
    let mut notes = notes(word, hints);
    notes.extend(tagged::pointer_to_command(word, hints));
    if !notes.is_empty() {
        writeln!(out)?;
    }
    notes.iter().try_for_each(|note| paragraph(out, 0, note))
}

pub fn span(field: Field, palette: Palette) -> Span<'static> {
    let style = match field.name {
        FieldName::Shiftcls | FieldName::ShiftclsAndSig | FieldName::Indexcls => palette.class,
        FieldName::Magic => palette.magic,
        FieldName::ExtraRc | FieldName::HasSidetableRc | FieldName::Deallocating => palette.count,
        FieldName::Unused => palette.dim,
        _ => palette.flag,
    };
    Span { name: field.name.as_str(), low: field.low(), width: field.width(), style }
}

pub fn diagram(out: &mut Output, value: u64, layout: &Layout) -> io::Result<()> {
    let spans: Vec<_> = layout.fields.iter().map(|&field| span(field, out.palette)).collect();
    diagram::bits(out, value, &spans)
}

pub fn field_value(field: Field, word: u64) -> String {
    match field.get(word) {
        value
            if field.width() == 1
                || matches!(field.name, FieldName::ExtraRc | FieldName::Indexcls) =>
        {
            value.to_string()
        }
        value => format!("{value:#x}"),
    }
}

pub fn fields(out: &mut Output, reading: &Reading) -> io::Result<()> {
    let layout = reading.format.layout;
    diagram(out, reading.value, layout)?;
    let values: Vec<_> =
        layout.fields.iter().map(|&field| field_value(field, reading.value)).collect();
    let width = values.iter().map(String::len).fold(5, usize::max);
    let dim = out.palette.dim;
    writeln!(out, "\n{dim}bits   field              {:width$}  meaning{dim:#}", "value")?;
    for (&field, value) in layout.fields.iter().zip(values) {
        let span = span(field, out.palette);
        let (range, name, style) = (span.range(), span.name, span.style);
        let row = format!(
            "{range:7}{style}{name:19}{style:#}{value:width$}  {}",
            meaning(field, reading)
        );
        writeln!(out, "{}", row.trim_end())?;
    }
    Ok(())
}

fn meaning(field: Field, reading: &Reading) -> String {
    let layout = reading.format.layout;
    let class = reading.class_pointer().unwrap_or_default();
    let change = layout.family.rule_change();
    match (field.name, field.get(reading.value)) {
        (FieldName::Nonpointer, _) => "packed: more than a class pointer".into(),
        (FieldName::Shiftcls | FieldName::ShiftclsAndSig, _) => match reading.signature() {
            Some(signature) => format!("class {class:#x}, signed {signature:#x}"),
            None => format!("<< 3 = {class:#x}"),
        },
        (FieldName::Indexcls, index) => format!("objc_indexed_classes[{index}]"),
        (FieldName::Magic, _) if layout.magic_matches(reading.value) => {
            "matches ISA_MAGIC_VALUE".into()
        }
        (FieldName::Magic, _) => format!("WRONG: should be {:#x}", field.get(layout.magic_value)),
        (FieldName::ExtraRc, _) => {
            let count = retain_count(layout.retain_count(reading.value));
            let Some(other) = reading.other_rule else { return count };
            let when = if other.count_rule == CountRule::Whole { "since" } else { "before" };
            match other.retain_count(reading.value) {
                RetainCount::Exactly(other) => format!("{count} ({other} {when} {change})"),
                RetainCount::AtLeast(_) => count,
                RetainCount::Deallocating => format!("{count}, if before {change}"),
            }
        }
        (FieldName::Unused, _) => format!("\"deallocating\" before {change}"),
        (_, 0) => String::new(),
        (FieldName::HasAssoc, _) => "has had associated objects".into(),
        (FieldName::HasCxxDtor, _) => "has ARC ivars or a C++ destructor".into(),
        (FieldName::WeaklyReferenced, _) => "has had weak references".into(),
        (FieldName::Deallocating, _) => "the last release has happened".into(),
        (FieldName::HasSidetableRc, _) => "more of the count is in a side table".into(),
    }
}

pub fn retain_count(count: RetainCount) -> String {
    match count {
        RetainCount::Exactly(count) => format!("retain count {count}"),
        RetainCount::AtLeast(count) => format!("retain count {count} or more"),
        RetainCount::Deallocating => "deallocating or freed".into(),
    }
}

pub fn short_count(count: RetainCount) -> String {
    match count {
        RetainCount::Exactly(count) => format!("count {count}"),
        RetainCount::AtLeast(count) => format!("count {count}+"),
        RetainCount::Deallocating => "deallocating".into(),
    }
}

/// What the word cannot decide, and the option that would.
fn notes(word: &Word, hints: Hints) -> Vec<String> {
    let Some((reading, others)) = word.readings.split_first() else {
        return vec![why_no_isa(word, hints)];
    };
    let layout = reading.format.layout;
    let mut notes = Vec::new();
    if reading.is_raw() {
        notes.push(
            "Bit 0 is clear, so there are no flags and no count. Classes, Swift objects, blocks and \
             dispatch objects have such an isa, but any aligned pointer looks the same."
                .into(),
        );
    } else if layout.family == Family::Arm64e && reading.certainty != Certainty::Likely {
        notes.push(
            "arm64e has no magic, so only a class at that address would prove this an isa.".into(),
        );
    }
    if let Some(look_alike) = word.look_alike {
        notes.push(format!("It also looks like {look_alike}."));
    }
    if let Some(other) = reading.other_rule.filter(|_| !reading.is_raw()) {
        notes.push(format!(
            "The word cannot say which runtime made it. --os {}: {}.",
            other.os,
            retain_count(other.retain_count(word.value))
        ));
    }
    if hints.os.is_none()
        && reading.signature().is_some()
        && reading.format.class_mask == Format::DEVICE_CLASS_MASK
    {
        notes.push("This takes the signature to be a device's (--os ios), not a Mac's.".into());
    }
    if hints.os.is_none() && layout == Layout::select(Family::Arm64, "ios8".parse().ok()) {
        notes.push("This is the layout of iOS 8.".into());
    }
    notes.extend(
        others.iter().map(|other| format!("It also fits {}.", alternative(other, reading))),
    );
    notes
}

fn alternative(other: &Reading, likeliest: &Reading) -> String {
    let Format { layout, class_mask } = other.format;
    let class = match other.class_pointer() {
        Some(pointer) if other.class_pointer() != likeliest.class_pointer() => {
            format!("class {pointer:#x}")
        }
        Some(_) => "the same class".into(),
        None => "a class index".into(),
    };
    let family = layout.family.name();
    let signed = if other.signature().is_some() { "signed " } else { "" };
    let option = match layout.family {
        Family::Arm64e if class_mask == Format::DEVICE_CLASS_MASK => {
            "--layout arm64e --os ios".into()
        }
        _ if layout.family == likeliest.format.layout.family => format!("--os {}", layout.os),
        _ => format!("--layout {family}"),
    };
    format!("{signed}{family}, with {class}: {option}")
}

fn why_no_isa(word: &Word, hints: Hints) -> String {
    let magic_matches = |layout: &&Layout| {
        layout.has_magic() && layout.bits() == 64 && layout.magic_matches(word.value)
    };
    match (word.look_alike, Layout::ALL.into_iter().find(magic_matches)) {
        (Some(LookAlike::SignedPointer(_)), _) => {
            "A signed raw isa looks the same: --layout arm64e reads it as one.".into()
        }
        (None, Some(layout)) => {
            let (family, class) = (layout.family.name(), word.value & layout.isa_mask);
            let doubt = match hints.os {
                Some(os) => format!("that with class {class:#x} is unlikely on {os}"),
                None => format!("class {class:#x} with that count is unlikely"),
            };
            format!("The {family} magic matches, but {doubt}. --layout {family} decodes it anyway.")
        }
        (None, None)
            if decode(word.value.swap_bytes(), hints)
                .readings
                .first()
                .is_some_and(|reading| reading.certainty == Certainty::Likely) =>
        {
            format!(
                "Its bytes in reverse are an isa. If it came from a hex dump: --bytes {:016x}",
                word.value
            )
        }
        (None, None) if hints.os.is_none() && is_signed_on_a_device(word.value) => {
            "Only a signed arm64e isa from a device could look like this: --os ios reads it as one."
                .into()
        }
        _ => "No isa layout fits it. --layout decodes it anyway.".into(),
    }
}

fn is_signed_on_a_device(value: u64) -> bool {
    !decode(value, Hints { layout: None, os: "ios".parse().ok() }).readings.is_empty()
}

/// The classes in the given binaries that the word can point to.
pub fn candidates(out: &mut Output, candidates: &[Candidate]) -> io::Result<()> {
    const MOST: usize = 20;
    match candidates {
        [] => return writeln!(out, "No class in the binaries is at that address."),
        [first, ..] if first.exact => {}
        _ => writeln!(
            out,
            "These fit if slid by whole pages; --slide or --load-address settles it:"
        )?,
    }
    let style = out.palette.class;
    for Candidate { module, class, slide, .. } in candidates.iter().take(MOST) {
        let (kind, image) =
            (if class.is_meta() { "metaclass" } else { "class" }, module.image.to_string());
        let name = class.display_name();
        writeln!(
            out,
            "  {kind} {style}{}{style:#} in {}, slide {slide:#x}",
            Safe(&name),
            Safe(file_name(&image))
        )?;
    }
    if candidates.len() > MOST {
        writeln!(out, "  and {} more", candidates.len() - MOST)?;
    }
    Ok(())
}

/// Says which base was taken for digits that fit two.
pub fn base_note(out: &mut Output, number: Number) -> io::Result<()> {
    let Some((other, value)) = number.otherwise else { return Ok(()) };
    writeln!(
        out,
        "The digits were read as {}; as {} they are {value:#x}.",
        number.base.name(),
        other.name()
    )
}

/// The same 64 bits as the other members of a union would show them.
pub fn views(out: &mut Output, value: u64) -> io::Result<()> {
    let quarters = [0, 16, 32, 48].map(|shift| format!("{:#06x}", (value >> shift) as u16));
    let bytes = value.to_le_bytes().map(|byte| hex::encode([byte]));
    let dim = out.palette.dim;
    writeln!(out)?;
    for (view, text) in [
        ("uint64_t", value.to_string()),
        ("int64_t", value.cast_signed().to_string()),
        ("uint32_t[2]", format!("{:#010x} {:#010x}  (low, high)", value as u32, value >> 32)),
        ("uint16_t[4]", quarters.join(" ")),
        ("uint8_t[8]", format!("{}  (memory order)", bytes.join(" "))),
    ] {
        writeln!(out, "{dim}{view:13}{dim:#}{text}")?;
    }
    Ok(())
}
