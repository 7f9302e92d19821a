//! `isa decode`, and `isa` with no command.

use anyhow::Result;
use objc_isa::query::Decoder;
use objc_isa::report::word::PastedList;
use objc_isa::report::{self, Output};
use objc_isa::word;

use super::options::{BinaryArgs, HintArgs, PlacementArgs, parse_value};
use super::{Status, crash, pasted};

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
    let bytes = args.bytes.iter().map(|&value| Ok(value.into()));
    let numbers = typed.chain(bytes).collect::<Result<Vec<_>>>()?;
    let decoder = Decoder { hints, binaries: args.placement.locator(&args.binaries)? };

    let mut any = false;
    for decoded in decoder.typed(&numbers) {
        any |= decoded.is_isa();
        report::word::decoded(out, &decoded, args.views)?;
    }
    if numbers.is_empty() || args.values.iter().any(|text| text == "-") {
        let (mut paste, mut list) =
            (pasted::stdin(hints, out.json), PastedList::new(&decoder, args.views));
        pasted::stream(&mut paste, |items| list.add(out, items))?;
        let (crashes, held) = paste.finish();
        if crashes.is_empty() {
            list.add(out, held)?;
            pasted::explain(&paste)?;
        }
        any |= list.finish(out)?;
        any |= crash::show(out, crashes, &decoder)?;
    }
    Ok(Status::done_if(any))
}
