//! `isa tagged`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use objc_isa::heap::Heap;
use objc_isa::memory::{Dump, DumpOptions};
use objc_isa::word::tagged::{self, Knowledge, KnownPair, Permutation, Scheme};
use objc_isa::word::{self, Hints, Os};

use super::Status;
use super::options::{BinaryArgs, one_of};
use crate::report::{self, Output};

#[derive(clap::Args)]
pub struct Args {
    /// Tagged pointers, in hex, decimal or binary
    #[arg(value_name = "VALUE", required = true, allow_negative_numbers = true)]
    values: Vec<String>,
    /// Where the tag and payload lie [default: worked out]
    #[arg(long, value_parser = one_of(Scheme::ALL, Scheme::name), ignore_case = true)]
    scheme: Option<Scheme>,
    /// The process's objc_debug_taggedpointer_obfuscator; 0 says that obfuscation is off
    #[arg(long, value_name = "HEX", value_parser = word::parse_hex)]
    obfuscator: Option<u64>,
    /// The process's objc_debug_tag60_permutations, such as 4,0,6,1,5,2,3,7
    #[arg(long, value_name = "ORDER")]
    permutation: Option<Permutation>,
    /// Recover the key from another pointer and its value: 'PTR=int 42' or 'PTR=@"text"'
    #[arg(long, value_name = "PAIR", conflicts_with = "obfuscator")]
    known: Option<KnownPair>,
    /// Take the scheme and key from a dump of the same process
    #[arg(long, value_name = "PATH")]
    dump: Option<PathBuf>,
    #[command(flatten)]
    binaries: BinaryArgs,
    /// The process's system: ios13, macos10.15, simulator, ...
    #[arg(long)]
    os: Option<Os>,
}

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    let mut from_dump = Knowledge::default();
    if let Some(path) = &args.dump {
        let dump = Dump::open(path, &DumpOptions { base: None, binaries: args.binaries.binaries })?;
        dump.warnings.iter().for_each(report::warn);
        from_dump = Heap::new(dump, Hints { layout: None, os: args.os }).runtime().tagged.clone();
        if from_dump.obfuscator.is_none() {
            report::warn(format_args!(
                "{}: the key needs libobjc's symbols; give --binaries with the shared cache",
                path.display()
            ));
        }
    }
    let knowledge = Knowledge {
        scheme: args.scheme.or(from_dump.scheme),
        obfuscator: args.obfuscator.or(from_dump.obfuscator),
        permutation: args.permutation.or(from_dump.permutation),
        pair: args.known,
        os: args.os,
    };
    let has_value =
        |value| tagged::decode(value, &knowledge).iter().any(|reading| reading.decoded.is_some());
    let parse = |text: &String| {
        word::parse_by(text, has_value).with_context(|| format!("{text:?} is not a value"))
    };
    let mut any = false;
    for number in args.values.iter().map(parse).collect::<Result<Vec<_>>>()? {
        let readings = tagged::decode(number.value, &knowledge);
        any |= !readings.is_empty();
        report::word::tagged::tagged(out, number, &readings, &knowledge)?;
    }
    Ok(Status::done_if(any))
}
