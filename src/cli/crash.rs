//! `isa crash`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Result;
use objc_isa::crash::{self, Crash};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::Status;
use crate::report::crash::Tally;
use crate::report::{self, Output};

#[derive(clap::Args)]
pub struct Args {
    /// .ips or .crash files, or folders of them. With none, or `-`, standard input
    #[arg(value_name = "REPORT", default_value = "-", hide_default_value = true)]
    paths: Vec<PathBuf>,
}

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    let (mut status, mut tally) = (Status::Done, Tally::new());
    for given in &args.paths {
        let (files, mut any) = (files(given), false);
        for batch in files.chunks(256) {
            let results: Vec<_> = batch.par_iter().map(|path| read(path)).collect();
            for (path, result) in batch.iter().zip(results) {
                let name = name(path);
                let crashes = result.unwrap_or_else(|error| {
                    report::error(format_args!("{name}: {error}"));
                    (status, any) = (Status::Error, true);
                    Vec::new()
                });
                for crash in crashes {
                    report::crash::crash(out, &name, &crash)?;
                    *tally.entry((crash.verdict, crash.report.selector)).or_default() += 1;
                    any = true;
                }
            }
        }
        if !any {
            report::warn(format_args!("{}: it holds no crash report", name(given)));
        }
    }
    let status = status.max(Status::done_if(!tally.is_empty()));
    report::crash::tally(out, tally)?;
    Ok(status)
}

/// Whatever the walk cannot enter is listed too, so that reading it reports why.
fn files(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.into()];
    }
    let is_report = |path: &Path| {
        path.file_name().is_some_and(|name| {
            [".ips", ".crash", ".txt", ".log"]
                .iter()
                .any(|part| name.to_string_lossy().contains(part))
        })
    };
    let entries =
        WalkDir::new(path).sort_by_file_name().into_iter().filter_map(|entry| match entry {
            Ok(entry) => {
                (is_report(entry.path()) && entry.path().is_file()).then(|| entry.into_path())
            }
            Err(error) => error.path().map(PathBuf::from),
        });
    entries.collect()
}

fn name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

fn read(path: &Path) -> io::Result<Vec<Crash>> {
    if path == "-" {
        if io::stdin().is_terminal() {
            report::hint("paste a crash report and press Ctrl-D");
        }
        crash::read(io::stdin().lock())
    } else if path.metadata()?.is_file() || path.starts_with("/dev") {
        crash::read(File::open(path)?)
    } else {
        // Opening a FIFO waits for a writer. A shell's `<(…)` has one, and is under /dev.
        Err(io::Error::other("not a regular file; pipe it to `isa crash` instead"))
    }
}
