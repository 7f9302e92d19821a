//! A memory graph of 3 million blocks and 10 million pointers.

use crate::inputs::file::Input;
use crate::inputs::memgraph;
use crate::job::{isa, myself};
use crate::table::{Table, Target};

pub fn rows(table: &Table) {
    let file = Input::new(|path| memgraph::write(path, 3_000_000, 10_000_000));
    for (line, target) in [
        ("leaks", Target::Time(3.0)),
        ("scan", Target::None),
        ("scan --retained", Target::None),
        ("cycles", Target::None),
    ] {
        table.row(&format!("memgraph: {line} in 512 MiB, against inflating"), target, || {
            let ours = isa(&format!("{line} FILE"), file.path()).within_mib(512);
            [ours.exiting_with((line == "leaks").into()), myself("inflate", file.path())]
        });
    }
}
