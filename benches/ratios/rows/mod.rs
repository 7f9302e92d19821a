//! The rows, grouped by their inputs.

mod bare;
mod memgraph;
mod others;
mod shapes;
mod zoned;

use crate::inputs::file::Input;
use crate::job::{Job, isa, job, myself};
use crate::table::Table;

pub fn all(table: &Table) {
    zoned::rows(table);
    bare::rows(table);
    shapes::rows(table);
    memgraph::rows(table);
    others::rows(table);
}

fn against_read(arguments: &str, core: &Input) -> [Job; 2] {
    [isa(arguments, core.path()), myself("read", core.path())]
}

/// The same under a cap on memory. `leaks` exits with 1, because each heap has some.
fn capped_against_read(arguments: &str, core: &Input, mib: u64) -> [Job; 2] {
    let [ours, read] = against_read(arguments, core);
    [ours.within_mib(mib).exiting_with(arguments.starts_with("leaks").into()), read]
}

fn against_ripgrep(core: &Input) -> [Job; 2] {
    let count_magics = r"-a -U --no-unicode --count-matches \x01\x80\x1d FILE";
    [isa("scan FILE", core.path()), job("rg", count_magics, core.path())]
}

/// A job that works if `program` is installed.
fn has(program: &str) -> Job {
    job(program, "--version", "")
}
