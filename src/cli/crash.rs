//! `isa crash`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Result;
use objc_isa::crash::{self, Crash, Report, Triage};
use objc_isa::memory::{Error, files_under};
use objc_isa::runtime::{Candidate, Locator, Module};
use rayon::prelude::*;

use super::options::{BinaryArgs, PlacementArgs};
use super::{Status, console};
use objc_isa::report::{self, Output};

const STANDARD_INPUT: &str = "standard input";

#[derive(clap::Args)]
pub struct Args {
    /// Crash reports, or folders of them. With none, or `-`, standard input
    #[arg(value_name = "REPORT", default_value = "-", hide_default_value = true)]
    paths: Vec<PathBuf>,
    /// Of several reports, show each one as well as their groups
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    binaries: BinaryArgs,
}

pub fn run(args: Args, out: &mut Output) -> Result<Status> {
    let binaries = PlacementArgs::default().locator(&args.binaries)?;
    let (mut status, mut listing) =
        (Status::Done, Listing::new(args.all || out.json, binaries.as_ref()));
    for given in &args.paths {
        let (files, mut any) = (files(given), false);
        for batch in files.chunks(256) {
            let results: Vec<_> = batch
                .par_iter()
                .map(|file| match file {
                    Ok(path) => (name(path), read(path)),
                    Err(error) => {
                        (error.location.clone(), Err(io::Error::other(error.cause.to_string())))
                    }
                })
                .collect();
            for (name, result) in results {
                let crashes = result.unwrap_or_else(|error| {
                    console::error(format_args!("{name}: {error}"));
                    (status, any) = (Status::Error, true);
                    Vec::new()
                });
                for crash in crashes {
                    listing.add(out, &name, crash)?;
                    any = true;
                }
            }
        }
        if !any {
            console::warn(format_args!("{}: it holds no crash report", name(given)));
        }
    }
    Ok(status.max(Status::done_if(listing.finish(out)?)))
}

/// Shows the crashes that standard input held, and says whether there were any.
pub fn show(out: &mut Output, crashes: Vec<Crash>, binaries: Option<&Locator>) -> io::Result<bool> {
    let mut listing = Listing::new(true, binaries);
    crashes.into_iter().try_for_each(|crash| listing.add(out, STANDARD_INPUT, crash))?;
    listing.finish(out)
}

/// Shows a lone report in full, and several as groups.
struct Listing<'a> {
    shows_each: bool,
    binaries: Option<&'a Locator>,
    has_used_binaries: bool,
    triage: Triage,
    /// The first report and its name, while it may be the only one.
    lone: Option<(String, Crash)>,
}

impl<'a> Listing<'a> {
    fn new(shows_each: bool, binaries: Option<&'a Locator>) -> Self {
        Self {
            shows_each,
            binaries,
            has_used_binaries: false,
            triage: Triage::default(),
            lone: None,
        }
    }

    fn add(&mut self, out: &mut Output, name: &str, mut crash: Crash) -> io::Result<()> {
        if let Some(binaries) = self.binaries {
            self.has_used_binaries |= name_classes(&mut crash, binaries);
        }
        self.triage.add(name, &crash);
        if self.shows_each {
            return report::crash::crash(out, name, &crash);
        }
        self.lone = (self.triage.count() == 1).then(|| (name.into(), crash));
        Ok(())
    }

    /// Whether there was any report.
    fn finish(self, out: &mut Output) -> io::Result<bool> {
        let any = self.triage.count() > 0;
        if let Some((name, crash)) = &self.lone {
            report::crash::crash(out, name, crash)?;
        } else if self.triage.count() > 1 {
            report::crash::groups(out, &self.triage, !self.shows_each)?;
        }
        if any && self.binaries.is_some() && !self.has_used_binaries {
            console::warn("no report lists an image with the UUID of one of the binaries");
        }
        Ok(any)
    }
}

/// Names the classes of those binaries that the report lists, and says whether it lists any.
fn name_classes(crash: &mut Crash, binaries: &Locator) -> bool {
    let load_address =
        |report: &Report, module: &Module| report.load_address(module.image.header.uuid?);
    crash.name_classes(|report, reading| {
        let is_there = |Candidate { module, slide, .. }: &Candidate| {
            load_address(report, module) == Some(module.image.header.base().wrapping_add(*slide))
        };
        Some(binaries.at(reading).into_iter().find(is_there)?.class.display_name().to_string())
    });
    binaries.modules().iter().any(|module| load_address(&crash.report, module).is_some())
}

/// The reports at `path`, and the folders there that could not be entered.
fn files(path: &Path) -> Vec<Result<PathBuf, Error>> {
    if !path.is_dir() {
        return vec![Ok(path.into())];
    }
    let is_report = |path: &Path| {
        path.file_name().is_some_and(|name| {
            [".ips", ".crash", ".txt", ".log", ".json"]
                .iter()
                .any(|part| name.to_string_lossy().contains(part))
        })
    };
    files_under(path).filter(|file| file.as_deref().map_or(true, is_report)).collect()
}

fn name(path: &Path) -> String {
    if path == "-" { STANDARD_INPUT.into() } else { path.display().to_string() }
}

fn read(path: &Path) -> io::Result<Vec<Crash>> {
    if path == "-" {
        if io::stdin().is_terminal() {
            console::hint("paste a crash report and press Ctrl-D");
        }
        crash::read(io::stdin().lock())
    } else if path.metadata()?.is_file() || path.starts_with("/dev") {
        crash::read(File::open(path)?)
    } else {
        // Opening a FIFO waits for a writer. A shell's `<(…)` has one, and is under /dev.
        Err(io::Error::other("not a regular file; pipe it to `isa crash` instead"))
    }
}
