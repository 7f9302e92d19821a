//! The parts that the lists of classes, leaks, cycles and paths share.

use std::io;

use anstyle::Style;

use crate::graph::{Hop, Occupant};
use crate::report::{Count, Output};

/// As wide as the count before a group's first line.
pub const INDENT: &str = "         ";

/// The first line of a group of like findings.
pub fn group(out: &mut Output, count: u64, shape: &str) -> io::Result<()> {
    out.hanging(&format!("{:>6} × ", Count(count, "").to_string()), out.palette.class, shape)
}

/// A further line of that group, below its shape.
pub fn detail(out: &mut Output, style: Style, text: &str) -> io::Result<()> {
    out.hanging(INDENT, style, text)
}

/// Says how many of `all` rows lie past `top`, if any do. `noun` is such as "more class".
pub fn left_out(all: usize, top: usize, noun: &'static str) -> Option<String> {
    (all > top).then(|| format!("and {}; --top 0 lists all", Count((all - top) as u64, noun)))
}

/// The functions of the blocks and closures among `hops`, a line each.
pub fn functions(out: &mut Output, hops: &[Hop]) -> io::Result<()> {
    hops.iter().try_for_each(|hop| {
        let kind = if let Occupant::Block(..) = hop.occupant { "block" } else { "code" };
        hop.function
            .iter()
            .try_for_each(|name| detail(out, Style::new(), &format!("{kind}: {name}")))
    })
}
