//! `isa verify`.

use anyhow::Result;
use objc_isa::word;

use super::Status;
use super::options::{HintArgs, parse_value};
use crate::report::{self, Output};

#[derive(clap::Args)]
pub struct Args {
    /// An isa word
    #[arg(allow_negative_numbers = true)]
    value: String,
    /// The class that the word should point to
    #[arg(long, value_name = "PTR", value_parser = word::parse_address)]
    class: Option<u64>,
    #[command(flatten)]
    hints: HintArgs,
}

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    let hints = args.hints.into();
    let verification = word::verify(parse_value(&args.value, hints)?.value, args.class, hints);
    report::verify_word::verification(out, &verification)?;
    Ok(Status::done_if(verification.passed()))
}
