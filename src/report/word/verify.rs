//! The checks on one word, with their arithmetic.

use std::io::{self, Write};

use objc_isa::runtime::Candidate;
use objc_isa::word::{Certainty, Check, Family, Outcome, Verification};
use serde::Serialize;

use super::decode;
use crate::report::output::text::paragraph;
use crate::report::{Hex, Output};

#[derive(Serialize)]
#[serde(tag = "type", rename = "check")]
struct CheckRecord {
    value: Hex,
    layout: Option<&'static str>,
    rule: &'static str,
    outcome: &'static str,
    detail: String,
}

pub fn outcome_name(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Passed => "passed",
        Outcome::Failed => "failed",
        Outcome::NotChecked => "not checked",
    }
}

pub fn outcome_label(out: &Output, outcome: Outcome) -> String {
    let style = match outcome {
        Outcome::Passed => out.palette.good,
        Outcome::Failed => out.palette.bad,
        Outcome::NotChecked => out.palette.flag,
    };
    format!("{style}{:13}{style:#}", outcome_name(outcome))
}

/// How a class's name became an address.
pub fn named_class(Candidate { module, class, slide, exact }: &Candidate) -> String {
    let doubt = if *exact {
        ""
    } else {
        " That slide is assumed, so only the offset in the page was checked; --slide checks the rest."
    };
    format!(
        "{} is at {:#x} in {}, slid by {slide:#x}.{doubt}",
        class.display_name(),
        class.address,
        module.image
    )
}

pub fn verification(
    out: &mut Output,
    verification: &Verification,
    class_note: Option<&str>,
) -> io::Result<()> {
    let value = Hex(verification.value);
    let mut rows = Vec::new();
    for &(family, check) in &verification.checks {
        let (rule, lines) = describe(verification, family, check);
        rows.push((Some(family.name()), rule, check.outcome(), lines));
    }
    if verification.reading.is_none() {
        rows.push((
            None,
            "layout",
            Outcome::Failed,
            vec!["no layout gives a believable class and count".into()],
        ));
    }
    if out.json {
        rows.iter_mut()
            .filter(|row| row.1 == "class")
            .for_each(|row| row.3.extend(class_note.map(String::from)));
        return rows.into_iter().try_for_each(|(layout, rule, outcome, lines)| {
            out.record(&CheckRecord {
                value,
                layout,
                rule,
                outcome: outcome_name(outcome),
                detail: format!("{}: {}", lines[0], lines[1..].join(" "))
                    .trim_end_matches(": ")
                    .into(),
            })
        });
    }

    let checked =
        |kind: fn(&Check) -> bool| verification.checks.iter().any(|(_, check)| kind(check));
    let answer = match &verification.reading {
        None => "failed: not an isa".into(),
        Some(reading) if !verification.passed() => format!("failed as {}", decode::kind(reading)),
        Some(reading) if checked(|check| matches!(check, Check::Magic { .. })) => {
            format!("passed as {}, {}", decode::kind(reading), decode::class(reading))
        }
        Some(reading) if checked(|check| matches!(check, Check::Class { .. })) => {
            format!("the class matches as {}, which has no magic", decode::kind(reading))
        }
        Some(_) => "nothing was proved; --class gives something to check".into(),
    };
    decode::headline(out, verification.value, &answer)?;
    writeln!(out)?;
    for (_, rule, outcome, lines) in rows {
        writeln!(
            out,
            "{}{rule:8}{}",
            outcome_label(out, outcome),
            lines.join(&format!("\n{:21}", ""))
        )?;
    }
    if verification.reading.is_some_and(|reading| {
        reading.signature().is_some() && reading.certainty == Certainty::Possible
    }) {
        writeln!(out)?;
        paragraph(
            out,
            0,
            "This takes the bits above the class for a signature. A spoiled magic looks the same; --layout settles it.",
        )?;
    }
    class_note.map_or(Ok(()), |note| writeln!(out).and_then(|()| paragraph(out, 0, note)))
}

fn describe(
    verification: &Verification,
    family: Family,
    check: Check,
) -> (&'static str, Vec<String>) {
    let value = verification.value;
    let is_raw = value & 1 == 0;
    let family = family.name();
    let relation = if check.outcome() == Outcome::Passed { "==" } else { "!=" };
    match check {
        Check::Magic { mask, found, expected } => (
            "magic",
            vec![
                format!("value & ISA_MAGIC_MASK {relation} ISA_MAGIC_VALUE ({family})"),
                format!("{value:#018x} & {mask:#018x}"),
                format!("= {found:#018x} {relation} {expected:#018x}"),
            ],
        ),
        Check::NoMagic if is_raw => ("magic", vec!["a raw isa has none".into()]),
        Check::NoMagic => ("magic", vec![format!("{family} has none: every odd word would pass")]),
        Check::Within { mask, stray } => {
            ("width", vec![format!("value & ~{mask:#x} = {stray:#x} {relation} 0")])
        }
        Check::Class { found, expected } => {
            let plain =
                verification.reading.filter(|reading| !is_raw && reading.signature().is_none());
            let mask = verification.reading.map_or(0, |reading| reading.format.class_mask);
            let (rule, left) = match plain.map(|reading| reading.format.layout.class_field()) {
                Some(field) => (
                    format!("{} << 3", field.name.as_str()),
                    format!("{:#x} << 3", field.get(value)),
                ),
                None => (format!("value & {mask:#x}"), format!("{value:#x} & mask")),
            };
            (
                "class",
                vec![
                    format!("{rule} {relation} class"),
                    format!("{left} = {found:#x} {relation} {expected:#x}"),
                ],
            )
        }
        Check::ClassIsIndex => {
            ("class", vec!["the word holds an index into the process's own table".into()])
        }
    }
}
