//! `isa decode`, and `isa` with no command.

use std::io;

use anyhow::Result;
use objc_isa::runtime::{Candidate, Locator};
use objc_isa::word::{self, Base, Hints, Number, Word};

use super::options::{BinaryArgs, HintArgs, PlacementArgs, parse_value};
use super::{Status, pasted};
use crate::report::word::json::{Decoded, WordRecord};
use crate::report::{self, Output};

#[derive(clap::Args, Default, PartialEq)]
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
    #[command(flatten)]
    binaries: BinaryArgs,
    #[command(flatten)]
    placement: PlacementArgs,
}

pub struct Decoder {
    pub hints: Hints,
    locator: Option<Locator>,
    views: bool,
}

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    let hints = args.hints.into();
    let typed = args.values.iter().filter(|text| *text != "-").map(|text| parse_value(text, hints));
    let mut numbers = typed.collect::<Result<Vec<_>>>()?;
    numbers.extend(args.bytes.iter().map(|&value| Number {
        value,
        base: Base::Hex,
        otherwise: None,
    }));
    let decoder =
        Decoder { hints, locator: args.placement.locator(&args.binaries)?, views: args.views };

    let mut any_isa = false;
    for &number in &numbers {
        let word = word::decode(number.value, hints);
        any_isa |= !word.readings.is_empty();
        if out.json {
            let classes = decoder.classes(&word);
            out.record(&WordRecord::new(
                &word,
                Decoded { base: Some(number.base.name()), ..Decoded::of(classes.as_deref()) },
            ))?;
        } else {
            decoder.in_full(out, &word, Some(number))?;
        }
    }
    if numbers.is_empty() || args.values.iter().any(|text| text == "-") {
        any_isa |= pasted::run(&decoder, out)?;
    }
    Ok(Status::done_if(any_isa))
}

impl Decoder {
    /// `None` when there are no binaries to look in, or no class to look for.
    pub fn classes(&self, word: &Word) -> Option<Vec<Candidate<'_>>> {
        Some(self.locator.as_ref()?.at(word.readings.first()?))
    }

    pub fn in_full(&self, out: &mut Output, word: &Word, number: Option<Number>) -> io::Result<()> {
        out.section()?;
        report::word::decode::headline(out, word.value, &report::word::decode::answer(word))?;
        number.map_or(Ok(()), |number| report::word::decode::base_note(out, number))?;
        self.classes(word)
            .map_or(Ok(()), |classes| report::word::decode::candidates(out, &classes))?;
        report::word::decode::details(out, word, self.hints)?;
        if self.views { report::word::decode::views(out, word.value) } else { Ok(()) }
    }
}
