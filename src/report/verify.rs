//! What checking an isa graph found.

use std::cmp::Reverse;
use std::io::{self, Write};

use crate::runtime::{Duplicate, Finding, GraphReport, demangle};
use crate::word::Outcome;
use serde::Serialize;

use crate::report::output::text::paragraph;
use crate::report::word::verify::{outcome_label, outcome_name};
use crate::report::{Count, Hex, Output, Safe};

#[derive(Serialize)]
#[serde(tag = "type", rename = "check")]
struct CheckRecord<'a> {
    location: Option<&'a str>,
    class: Option<&'a str>,
    address: Option<Hex>,
    rule: &'static str,
    outcome: &'static str,
    detail: &'a str,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "summary")]
struct Summary<'a> {
    location: &'a str,
    classes: u64,
    objects: Option<u64>,
    failed: u64,
    not_checked: u64,
}

const INDENT: usize = 13;

/// The warning for a class that several images define.
pub fn duplicate(Duplicate { name, images }: &Duplicate) -> String {
    format!("class {} is defined more than once: {}", demangle(name), images.join(", "))
}

pub fn report(
    out: &mut Output,
    location: &str,
    report: &GraphReport,
    objects: Option<u64>,
    lacking: Option<&str>,
) -> io::Result<()> {
    let summary = Summary {
        location,
        classes: report.classes,
        objects,
        failed: report.failures.len() as u64,
        not_checked: report.exits.values().sum(),
    };
    let detail =
        lacking.map(|it| format!("the objects on the pages that are missing, which held {it}"));
    if !out.json {
        text(out, report, &summary)?;
        return detail.iter().try_for_each(|detail| {
            writeln!(out, "{}what the dump lacks", outcome_label(out, Outcome::NotChecked))?;
            paragraph(out, INDENT, detail)
        });
    }
    records(out, report)?;
    detail.iter().try_for_each(|detail| not_checked(out, "missing-pages", detail))?;
    out.record(&summary)
}

/// The commonest first.
fn exits(report: &GraphReport) -> Vec<(&String, &u64)> {
    let mut exits = Vec::from_iter(&report.exits);
    exits.sort_by_key(|(_, count)| Reverse(**count));
    exits
}

fn records(out: &mut Output, report: &GraphReport) -> io::Result<()> {
    for Finding { location, class, address, problem } in &report.failures {
        out.record(&CheckRecord {
            location: Some(location),
            class: class.as_deref(),
            address: Some(Hex(*address)),
            rule: problem.rule,
            outcome: outcome_name(Outcome::Failed),
            detail: &problem.detail,
        })?;
    }
    exits(report).into_iter().try_for_each(|(exit, &count)| {
        let detail = format!("the root of {}, above {exit}", Count(count, "class"));
        not_checked(out, "chain-ends", &detail)
    })
}

fn not_checked(out: &mut Output, rule: &'static str, detail: &str) -> io::Result<()> {
    let outcome = outcome_name(Outcome::NotChecked);
    out.record(&CheckRecord { location: None, class: None, address: None, rule, outcome, detail })
}

fn text(out: &mut Output, report: &GraphReport, summary: &Summary) -> io::Result<()> {
    let failures = match summary.failed {
        0 => "no failures".into(),
        count => Count(count, "failure").to_string(),
    };
    let objects = summary.objects.map(|count| format!(" and {}", Count(count, "object")));
    let (classes, objects) = (Count(summary.classes, "class"), objects.unwrap_or_default());
    out.section()?;
    out.title(summary.location, format_args!("{failures} in {classes}{objects}"))?;

    let mut last = summary.location;
    for Finding { location, class, address, problem } in &report.failures {
        if std::mem::replace(&mut last, location) != location {
            writeln!(out, "\n{}", Safe(location))?;
        }
        let name =
            class.as_deref().map(|name| format!("{} at ", demangle(name))).unwrap_or_default();
        let label = outcome_label(out, Outcome::Failed);
        writeln!(out, "{label}{}{address:#x}, rule {}", Safe(&name), problem.rule)?;
        paragraph(out, INDENT, &problem.detail)?;
    }

    let through = match exits(report)[..] {
        [] => return Ok(()),
        [(only, _)] => only.clone(),
        [(commonest, _), ref others @ ..] => {
            format!("{commonest} and {}", Count(others.len() as u64, "other"))
        }
    };
    let (label, classes) =
        (outcome_label(out, Outcome::NotChecked), Count(summary.not_checked, "class"));
    writeln!(out, "{label}the roots of {classes}, whose chains leave what was given")?;
    paragraph(out, INDENT, &format!("through {through}"))
}
