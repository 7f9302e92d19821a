//! What checking an isa graph found.

use std::io::{self, Write};

use objc_isa::runtime::{Finding, GraphReport, demangle};
use objc_isa::word::Outcome;
use serde::Serialize;

use crate::report::word::verify::{outcome_label, outcome_name};
use crate::report::{Count, Hex, Output, Safe, warn};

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

pub fn report(
    out: &mut Output,
    location: &str,
    report: &GraphReport,
    objects: Option<u64>,
) -> io::Result<()> {
    for (name, paths) in &report.duplicates {
        warn(format_args!(
            "class {} is defined more than once: {}",
            demangle(name),
            paths.join(", ")
        ));
    }
    let (failed, not_checked) = (report.failures.len() as u64, report.exits.values().sum());
    let mut exits = Vec::from_iter(&report.exits);
    exits.sort_by_key(|(_, count)| std::cmp::Reverse(**count));

    if out.json {
        for Finding { location, class, address, problem } in &report.failures {
            let (rule, outcome) = (problem.rule, outcome_name(Outcome::Failed));
            out.record(&CheckRecord {
                location: Some(location),
                class: class.as_deref(),
                address: Some(Hex(*address)),
                rule,
                outcome,
                detail: &problem.detail,
            })?;
        }
        for (exit, count) in exits {
            let detail = format!("the root of {}, above {exit}", Count(*count, "class"));
            let outcome = outcome_name(Outcome::NotChecked);
            out.record(&CheckRecord {
                location: None,
                class: None,
                address: None,
                rule: "chain-ends",
                outcome,
                detail: &detail,
            })?;
        }
        return out.record(&Summary {
            location,
            classes: report.classes,
            objects,
            failed,
            not_checked,
        });
    }

    let checked = Count(report.classes, "class").to_string()
        + &objects.map(|count| format!(" and {}", Count(count, "object"))).unwrap_or_default();
    out.section()?;
    out.title(
        location,
        if failed == 0 {
            format!("no failures in {checked}")
        } else {
            format!("{} in {checked}", Count(failed, "failure"))
        },
    )?;
    let mut last = location;
    for Finding { location, class, address, problem } in &report.failures {
        if std::mem::replace(&mut last, location) != location {
            writeln!(out, "\n{}", Safe(location))?;
        }
        let name =
            class.as_deref().map(|name| format!("{} at ", demangle(name))).unwrap_or_default();
        let label = outcome_label(out, Outcome::Failed);
        writeln!(
            out,
            "{label}{}{address:#x}, rule {}\n{:13}{}",
            Safe(&name),
            problem.rule,
            "",
            Safe(&problem.detail)
        )?;
    }
    let [(commonest, _), others @ ..] = &exits[..] else { return Ok(()) };
    let others = if others.is_empty() {
        String::new()
    } else {
        format!(" and {}", Count(others.len() as u64, "other"))
    };
    let (label, classes) = (outcome_label(out, Outcome::NotChecked), Count(not_checked, "class"));
    writeln!(
        out,
        "{label}the roots of {classes}, whose chains leave what was given\n{:13}through {}{others}",
        "",
        Safe(commonest)
    )
}
