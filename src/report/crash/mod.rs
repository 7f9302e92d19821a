//! Crashes: one report's verdict, evidence and next step, and the groups of many.

mod evidence;
mod groups;
mod json;
mod sentences;

use std::io::{self, Write};

use crate::crash::{Confidence, Crash};

pub use groups::groups;

use crate::report::Output;
use crate::report::output::text::{paragraph, wrap};

pub fn crash(out: &mut Output, path: &str, crash: &Crash) -> io::Result<()> {
    const LABEL: usize = 10;
    if out.json {
        return out.record(&json::record(path, crash));
    }
    out.section()?;
    out.title(path, sentences::verdict(crash.verdict, crash.confidence()))?;
    let mut explanation = sentences::explanation(crash);
    if crash.confidence() == Some(Confidence::Likely) {
        explanation.extend(sentences::basis(crash).map(|basis| format!(" {basis}")));
    }
    paragraph(out, 0, &explanation)?;
    let (rows, dim) = (evidence::rows(crash), out.palette.dim);
    if !rows.is_empty() {
        writeln!(out)?;
    }
    for (mut label, text) in rows {
        for line in wrap(&text, 80 - 2 - LABEL) {
            writeln!(out, "  {dim}{:LABEL$}{dim:#}{line}", std::mem::take(&mut label))?;
        }
    }
    let Some(advice) = crash.advice() else { return Ok(()) };
    writeln!(out)?;
    paragraph(out, 0, &format!("Next: {}", sentences::advice(advice)))
}
