//! Reading pasted text from standard input.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail};
use objc_isa::paste::{Item, Reader};
use objc_isa::word::Hints;

use crate::report::{self, word::pasted::PART};

/// Calls `take` with each batch of items as it arrives, and warns of what cannot be read.
pub fn read(hints: Hints, mut take: impl FnMut(Vec<Item>) -> io::Result<()> + Send) -> Result<()> {
    if io::stdin().is_terminal() {
        report::hint("paste a word or debugger output and press Ctrl-D, or see `isa --help`");
    }
    let mut reader = Reader::new(io::stdin(), hints);
    let (mut any_found, mut any_unreadable) = (false, false);
    let mut next = reader.next();
    while let Some(items) = next.transpose().context("standard input")? {
        for item in &items {
            match item {
                Item::Unreadable(line, why) => {
                    report::warn(format_args!("line {line}: {why}"));
                    any_unreadable = true;
                }
                Item::CrashReport => report::hint(
                    "this is a crash report; `isa crash` gives its verdict and class names",
                ),
                _ => any_found = true,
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
    match (any_found, any_unreadable) {
        (true, _) => {}
        (false, true) => bail!("standard input holds no word that can be read"),
        (false, false) => report::warn("standard input holds no 64-bit word"),
    }
    Ok(())
}
