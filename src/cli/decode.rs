//! `isa decode`, and `isa` with no command.

use std::io::Write;

use anyhow::Result;
use objc_isa::word::{self, Base, Number};

use super::Status;
use super::options::{HintArgs, parse_value};
use crate::report::word_json::WordRecord;
use crate::report::{self, Output};

#[derive(clap::Args)]
pub struct Args {
    /// Words in hex, decimal or binary. With none, or `-`, pasted text is read from standard input
    #[arg(value_name = "VALUE", allow_negative_numbers = true)]
    values: Vec<String>,
    /// A word as its bytes in memory order, such as "3b 8e d8 00 a1 21 00 00"
    #[arg(long, value_name = "HEX", value_parser = word::parse_bytes)]
    bytes: Vec<u64>,
    /// Also show the 64 bits as halves, 16-bit words, bytes and integers
    #[arg(long)]
    views: bool,
    #[command(flatten)]
    hints: HintArgs,
}

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    let hints = args.hints.into();
    let mut numbers =
        args.values.iter().map(|text| parse_value(text, hints)).collect::<Result<Vec<_>>>()?;
    numbers.extend(args.bytes.iter().map(|&value| Number {
        value,
        base: Base::Hex,
        otherwise: None,
    }));

    let mut any_isa = false;
    for (index, &number) in numbers.iter().enumerate() {
        let word = word::decode(number.value, hints);
        any_isa |= !word.readings.is_empty();
        if out.json {
            out.record(&WordRecord::new(&word, ()))?;
            continue;
        }
        if index > 0 {
            writeln!(out)?;
        }
        report::word::headline(out, word.value, &report::word::answer(&word))?;
        report::word::base_note(out, number)?;
        report::word::details(out, &word, hints)?;
        if args.views {
            report::word::views(out, word.value)?;
        }
    }
    Ok(Status::done_if(any_isa))
}
