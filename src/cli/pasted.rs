//! `isa decode` on standard input.

use std::io::{self, IsTerminal, Write};

use anyhow::{Context, Result, bail};
use objc_isa::paste::{Item, Reader};
use objc_isa::word::{self, Certainty};
use rayon::prelude::*;

use super::decode::Decoder;
use crate::report::word::json::{Decoded, WordRecord};
use crate::report::{self, Hex, Output, Palette};

/// The words that one thread renders at a time. Threads are not worth starting for fewer.
const PART: usize = 192;

/// Whether the text held an isa.
pub fn run(decoder: &Decoder, out: &mut Output) -> Result<bool> {
    if io::stdin().is_terminal() {
        report::hint("paste a word or debugger output and press Ctrl-D, or see `isa --help`");
    }
    let mut reader = Reader::new(io::stdin(), decoder.hints);
    let (mut held, mut words, mut unreadable, mut seen) = (Vec::new(), 0, 0u64, Seen::default());
    let mut next = reader.next();
    while let Some(items) = next.transpose().context("standard input")? {
        for item in &items {
            match item {
                Item::Word(_) => words += 1,
                Item::Unreadable(line, why) => {
                    report::warn(format_args!("line {line}: {why}"));
                    unreadable += 1;
                }
                Item::CrashReport => report::hint(
                    "this is a crash report; `isa crash` gives its verdict and class names",
                ),
                Item::WrongMask { .. } => {}
            }
        }
        held.extend(
            items.into_iter().filter(|item| matches!(item, Item::Word(_) | Item::WrongMask { .. })),
        );
        // A lone word gets the full view, so the first waits for a second.
        let ready = if out.json || words > 1 { std::mem::take(&mut held) } else { Vec::new() };
        let mut write = || write_lines(decoder, out, &ready, &mut seen).and_then(|()| out.flush());
        let written;
        (written, next) = if ready.len() > PART {
            rayon::join(write, || reader.next())
        } else {
            (write(), reader.next())
        };
        written?;
    }
    if let [Item::Word(lone), rest @ ..] = &held[..] {
        let word = word::decode(lone.value, decoder.hints);
        decoder.in_full(out, &word, None)?;
        write_lines(decoder, out, rest, &mut seen)?;
        return Ok(!word.readings.is_empty());
    }
    match (words, unreadable) {
        (0, 0) => report::warn("standard input holds no 64-bit word"),
        (0, _) => bail!("standard input holds no word that can be read"),
        _ if out.json => {}
        _ => report::word::pasted::footer(out, seen.rule_change)?,
    }
    Ok(seen.isa)
}

#[derive(Default)]
struct Seen {
    isa: bool,
    /// The release that a shown retain count depends on.
    rule_change: Option<&'static str>,
}

fn write_lines(
    decoder: &Decoder,
    out: &mut Output,
    items: &[Item],
    seen: &mut Seen,
) -> io::Result<()> {
    let (json, palette) = (out.json, out.palette);
    let render = |part| render(decoder, json, palette, part);

    let parts = if items.len() <= PART {
        vec![render(items)]
    } else {
        items.par_chunks(PART).map(render).collect()
    };
    for part in parts {
        let (text, Seen { isa, rule_change }) = part?;
        out.write_all(&text)?;
        *seen = Seen { isa: seen.isa || isa, rule_change: seen.rule_change.or(rule_change) };
    }
    Ok(())
}

fn render(
    decoder: &Decoder,
    json: bool,
    palette: Palette,
    items: &[Item],
) -> io::Result<(Vec<u8>, Seen)> {
    let (mut text, mut seen) = (Vec::with_capacity(items.len() * 512), Seen::default());
    for item in items {
        let pasted = match item {
            Item::Word(pasted) => pasted,
            &Item::WrongMask { value, mask } => {
                report::word::pasted::wrong_mask(&mut text, json, value, mask, decoder.hints)?;
                continue;
            }
            _ => continue,
        };
        let word = word::decode(pasted.value, decoder.hints);
        if let Some(reading) = word.readings.first() {
            let depends = reading.certainty == Certainty::Likely && reading.other_rule.is_some();
            seen = Seen {
                isa: true,
                rule_change: seen
                    .rule_change
                    .or(depends.then(|| reading.format.layout.family.rule_change())),
            };
        }
        let classes = decoder.classes(&word);
        if json {
            let keys = Decoded {
                address: pasted.address.map(Hex),
                label: pasted.label.as_deref(),
                ..Decoded::of(classes.as_deref())
            };
            report::write_record(&mut text, &WordRecord::new(&word, keys))?;
        } else {
            report::word::pasted::line(
                &mut text,
                palette,
                pasted,
                &word,
                &classes.unwrap_or_default(),
            )?;
        }
    }
    Ok((text, seen))
}
