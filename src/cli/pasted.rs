//! Reading pasted text from standard input.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail};
use objc_isa::crash::Paste;
use objc_isa::paste::Item;
use objc_isa::report::word::WORDS_PER_THREAD;
use objc_isa::word::Hints;

use super::console;

pub fn stdin(hints: Hints, keeps_words: bool) -> Paste<'static> {
    if io::stdin().is_terminal() {
        console::hint("paste a word or debugger output and press Ctrl-D, or see `isa --help`");
    }
    Paste::new(io::stdin(), hints, keeps_words)
}

/// Calls `take` with each batch of items as it arrives, and warns of what cannot be read.
pub fn stream(
    paste: &mut Paste,
    mut take: impl FnMut(Vec<Item>) -> io::Result<()> + Send,
) -> Result<()> {
    let mut next = paste.next();
    while let Some(items) = next.transpose().context("standard input")? {
        for item in &items {
            if let Item::Unreadable(line, why) = item {
                console::warn(format_args!("line {line}: {why}"));
            }
        }
        let taken;
        (taken, next) = if items.len() > WORDS_PER_THREAD {
            rayon::join(|| take(items), || paste.next())
        } else {
            (take(items), paste.next())
        };
        taken?;
    }
    Ok(())
}

/// Says why the text gave less than was hoped for, if it did.
pub fn explain(paste: &Paste) -> Result<()> {
    if paste.is_report {
        console::hint("this is a crash report; `isa crash` gives its verdict and class names");
    }
    match (paste.has_words, paste.has_unreadable) {
        (true, _) => {}
        (false, true) => bail!("standard input holds no word that can be read"),
        (false, false) => console::warn("standard input holds no 64-bit word"),
    }
    Ok(())
}
