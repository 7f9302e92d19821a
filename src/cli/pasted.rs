//! Reading pasted text from standard input.

use std::io::{self, IsTerminal, Read};

use super::console;
use anyhow::{Context, Result, bail};
use objc_isa::crash::{self, Crash, Why};
use objc_isa::paste::{Item, Reader};
use objc_isa::word::Hints;

use objc_isa::report::word::pasted::PART;

/// The most text that is kept to be read again as a crash report. Real ones have half as much.
const MAX_REPORT: usize = 4 << 20;
/// The registers of 500 threads, and the ends of 2,000 images.
const MAX_REPORT_WORDS: usize = 24_000;

/// Calls `take` with each batch of items as it arrives, and warns of what cannot be read.
pub fn read(hints: Hints, take: impl FnMut(Vec<Item>) -> io::Result<()> + Send) -> Result<()> {
    stream(io::stdin(), hints, take)?.explain()
}

/// Does the same, and then gives the crashes if the text was a report. A whole report has hundreds
/// of words that would bury its verdict, so they are left out unless `keeps_words`.
pub fn read_with_crashes(
    hints: Hints,
    keeps_words: bool,
    mut take: impl FnMut(Vec<Item>) -> io::Result<()> + Send,
) -> Result<Vec<Crash>> {
    let (mut input, mut held) = (Recorder(Some(Vec::new())), Vec::new());
    let seen = stream(&mut input, hints, |mut items| {
        let is_holding = !held.is_empty();
        let in_report = |item: &Item| is_holding || matches!(item, Item::CrashReport);
        if !keeps_words && let Some(start) = items.iter().position(in_report) {
            held.extend(items.drain(start..));
        }
        if held.len() > MAX_REPORT_WORDS {
            items.append(&mut held);
        }
        take(items)
    })?;
    let mut crashes = input.0.and_then(|text| crash::read(&text[..]).ok()).unwrap_or_default();
    // A debugger's registers or stop line were pasted for their words.
    crashes.retain(|crash| seen.report || crash.report.has_cause() && crash.why != Why::NoThread);
    if crashes.is_empty() {
        take(held)?;
        seen.explain()?;
    }
    Ok(crashes)
}

/// Standard input, with a copy of it for as long as that is short.
struct Recorder(Option<Vec<u8>>);

impl Read for Recorder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = io::stdin().read(buffer)?;
        self.0.take_if(|copy| copy.len() + count > MAX_REPORT);
        if let Some(copy) = &mut self.0 {
            copy.extend(&buffer[..count]);
        }
        Ok(count)
    }
}

/// What the text held.
#[derive(Default)]
struct Seen {
    found: bool,
    unreadable: bool,
    report: bool,
}

impl Seen {
    fn explain(self) -> Result<()> {
        if self.report {
            console::hint("this is a crash report; `isa crash` gives its verdict and class names");
        }
        match (self.found, self.unreadable) {
            (true, _) => {}
            (false, true) => bail!("standard input holds no word that can be read"),
            (false, false) => console::warn("standard input holds no 64-bit word"),
        }
        Ok(())
    }
}

fn stream(
    input: impl Read + Send,
    hints: Hints,
    mut take: impl FnMut(Vec<Item>) -> io::Result<()> + Send,
) -> Result<Seen> {
    if io::stdin().is_terminal() {
        console::hint("paste a word or debugger output and press Ctrl-D, or see `isa --help`");
    }
    let (mut reader, mut seen) = (Reader::new(input, hints), Seen::default());
    let mut next = reader.next();
    while let Some(items) = next.transpose().context("standard input")? {
        for item in &items {
            match item {
                Item::Unreadable(line, why) => {
                    console::warn(format_args!("line {line}: {why}"));
                    seen.unreadable = true;
                }
                Item::CrashReport => seen.report = true,
                _ => seen.found = true,
            }
        }
        let taken;
        (taken, next) = if items.len() > PART {
            rayon::join(|| take(items), || reader.next())
        } else {
            (take(items), reader.next())
        };
        taken?;
    }
    Ok(seen)
}
