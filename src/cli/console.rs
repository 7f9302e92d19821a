//! Standard output, and the warnings and errors on standard error.

use std::fmt::Display;
use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::Style;
use objc_isa::query::{AnyHeap, Warning};
use objc_isa::report::heap::warning;
use objc_isa::report::{Output, Palette, wrap};
use terminal_size::{Width, terminal_size_of};

pub fn stdout(json: bool) -> Output<'static> {
    let stdout = io::stdout();
    let width = terminal_size_of(&stdout).map(|(Width(columns), _)| columns.into());
    // Leaving styles out is much faster than having the stream strip them.
    let is_coloured = AutoStream::choice(&stdout) != ColorChoice::Never;
    Output::new(AutoStream::always(stdout), json).styled(width, is_coloured)
}

pub fn warn_of<'h>(heap: &AnyHeap, warnings: impl IntoIterator<Item = Warning<'h>>) {
    warnings.into_iter().flat_map(|it| warning::lines(heap.path(), &it)).for_each(warn);
}

pub fn warn(message: impl Display) {
    diagnostic("warning", Palette::COLOURED.flag, message);
}

pub fn hint(message: impl Display) {
    diagnostic("isa", Palette::COLOURED.bold, message);
}

pub fn error(message: impl Display) {
    diagnostic("error", Palette::COLOURED.bad, message);
}

fn diagnostic(level: &str, style: Style, message: impl Display) {
    let columns = terminal_size_of(io::stderr()).map_or(usize::MAX, |(Width(it), _)| it.into());
    let indent = format!("\n{:1$}", "", level.len() + 2);
    let lines = wrap(&message.to_string(), columns.saturating_sub(indent.len()).max(20));
    // There is nowhere left to report a failure to write here.
    let _ = writeln!(anstream::stderr(), "{style}{level}:{style:#} {}", lines.join(&indent));
}
