//! `--sort` and `--top`, for `scan` and `diff`.

use objc_isa::report::Output;

/// How many rows a terminal gets.
const ROWS: usize = 25;

#[derive(clap::Args)]
pub struct RankingArgs {
    /// How to order a dump's classes [default: count, and for diff bytes]
    #[arg(long, value_enum)]
    pub sort: Option<Sort>,
    /// Show only the first N classes of a dump; 0 is all [default: 25 on a terminal, else all]
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Sort {
    Count,
    Bytes,
}

impl RankingArgs {
    pub fn top(&self, out: &Output) -> usize {
        rows(self.top, out)
    }
}

/// How many rows to show, given `--top`.
pub fn rows(top: Option<usize>, out: &Output) -> usize {
    match top {
        None if out.width.is_some() && !out.json => ROWS,
        None | Some(0) => usize::MAX,
        Some(rows) => rows,
    }
}
