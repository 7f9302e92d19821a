//! `isa decode`, and `isa` with no command.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::Result;
use objc_isa::paste::{Definitions, Item, Pasted};
use objc_isa::runtime::Locator;
use objc_isa::word::tagged::Caption;
use objc_isa::word::{self, Base, Derivation, Explanation, Hints, History, Number};

use super::options::{BinaryArgs, HintArgs, PlacementArgs, parse_value};
use super::{Status, crash, pasted};
use objc_isa::report::Output;
use objc_isa::report::word::decoded::{self, Decoded, Source};
use objc_isa::report::word::pasted::{Explain, Listing};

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

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    let hints = args.hints.into();
    let typed = args.values.iter().filter(|text| *text != "-").map(|text| parse_value(text, hints));
    let bytes =
        args.bytes.iter().map(|&value| Ok(Number { value, base: Base::Hex, otherwise: None }));
    let numbers = typed.chain(bytes).collect::<Result<Vec<_>>>()?;
    let locator = args.placement.locator(&args.binaries)?;
    let decoder = Decoder { hints, locator, has_views: args.views, any_isa: false.into() };

    let mut history = History::new(hints);
    for &number in &numbers {
        let derivation = history.derive(number.value, &[]);
        decoded::in_full(out, &decoder.decode(Source::Typed(number), None, derivation))?;
    }
    let (mut any_layout, mut any_crash) = (false, false);
    if numbers.is_empty() || args.values.iter().any(|text| text == "-") {
        let names_layout =
            |item: &Item| matches!(item, Item::Definitions(Definitions { layout: Some(_), .. }));
        let mut listing = Listing::new(&decoder);
        let crashes = pasted::read_with_crashes(hints, out.json, |items| {
            any_layout |= items.iter().any(names_layout);
            listing.add(out, items)
        })?;
        listing.finish(out)?;
        any_crash = crash::show(out, crashes, decoder.locator.as_ref())?;
    }
    Ok(Status::done_if(any_layout || any_crash || decoder.any_isa.into_inner()))
}

struct Decoder {
    hints: Hints,
    locator: Option<Locator>,
    has_views: bool,
    /// Whether a word has had a reading. Pasted words are decoded on many threads.
    any_isa: AtomicBool,
}

impl Decoder {
    fn decode<'a>(
        &'a self,
        source: Source<'a>,
        caption: Option<&Caption>,
        derivation: Option<Derivation>,
    ) -> Decoded<'a> {
        let word = match &self.locator {
            Some(locator) => locator.decode(source.value(), self.hints),
            None => word::decode(source.value(), self.hints),
        };
        let explanation = Explanation::new(word, self.hints, caption, derivation);
        let reading = explanation.word.readings.first();
        if reading.is_some() && !self.any_isa.load(Relaxed) {
            self.any_isa.store(true, Relaxed);
        }
        let with_class = reading.filter(|isa| !isa.is_starting_word());
        let classes = self.locator.as_ref().zip(with_class).map(|(locator, isa)| locator.at(isa));
        Decoded { source, explanation, classes, has_views: self.has_views }
    }
}

impl Explain for Decoder {
    fn explain<'a>(&'a self, pasted: &'a Pasted) -> Decoded<'a> {
        let derivation = pasted.derivation.as_deref().cloned();
        self.decode(Source::Pasted(pasted), pasted.caption.as_deref(), derivation)
    }
}
