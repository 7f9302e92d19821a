//! `isa crash`.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::Result;
use objc_isa::crash::{self, Crash, Report, Triage};
use objc_isa::runtime::Locator;
use objc_isa::word::Reading;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::Status;
use super::options::{BinaryArgs, PlacementArgs};
use crate::report::{self, Output};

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
    let mut binaries = Binaries::open(&args.binaries)?;
    let (mut status, mut listing) = (Status::Done, Listing::new(args.all || out.json));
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
                for mut crash in crashes {
                    if let Some(binaries) = &mut binaries {
                        binaries.name_classes(&mut crash);
                    }
                    listing.add(out, &name, crash)?;
                    any = true;
                }
            }
        }
        if !any {
            report::warn(format_args!("{}: it holds no crash report", name(given)));
        }
    }
    let any = listing.finish(out)?;
    if any && binaries.is_some_and(|binaries| !binaries.were_used) {
        report::warn("the binaries were not used: no report lists an image with their UUIDs");
    }
    Ok(status.max(Status::done_if(any)))
}

/// Shows a lone report in full, and several as groups.
struct Listing {
    shows_each: bool,
    triage: Triage,
    /// The first report and its name, while it may be the only one.
    lone: Option<(String, Crash)>,
}

impl Listing {
    fn new(shows_each: bool) -> Self {
        Self { shows_each, triage: Triage::default(), lone: None }
    }

    fn add(&mut self, out: &mut Output, name: &str, crash: Crash) -> io::Result<()> {
        self.triage.add(name, &crash);
        if self.shows_each {
            return report::crash::crash(out, name, &crash);
        }
        self.lone = (self.triage.count() == 1).then(|| (name.into(), crash));
        Ok(())
    }

    /// Whether there was any report.
    fn finish(self, out: &mut Output) -> io::Result<bool> {
        if let Some((name, crash)) = &self.lone {
            report::crash::crash(out, name, crash)?;
        } else if self.triage.count() > 1 {
            report::crash::groups(out, &self.triage, !self.shows_each)?;
        }
        Ok(self.triage.count() > 0)
    }
}

/// The classes of `--binaries`. A report places each binary by its UUID.
struct Binaries {
    locator: Locator,
    were_used: bool,
}

impl Binaries {
    fn open(args: &BinaryArgs) -> Result<Option<Self>> {
        let locator = PlacementArgs::default().locator(args)?;
        Ok(locator.map(|locator| Self { locator, were_used: false }))
    }

    fn name_classes(&mut self, crash: &mut Crash) {
        let mut uuids = self.locator.modules().iter().filter_map(|module| module.image.header.uuid);
        self.were_used = self.were_used || uuids.any(|id| crash.report.load_address(id).is_some());
        crash.name_classes(|report, reading| self.class_of(report, reading));
    }

    fn class_of(&self, report: &Report, reading: &Reading) -> Option<String> {
        let candidate = self.locator.at(reading).into_iter().find(|candidate| {
            let header = &candidate.module.image.header;
            let loaded_at = header.uuid.and_then(|uuid| report.load_address(uuid));
            loaded_at == Some(header.base().wrapping_add(candidate.slide))
        })?;
        Some(candidate.class.display_name().to_string())
    }
}

/// Whatever the walk cannot enter is listed too, so that reading it reports why.
fn files(path: &Path) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.into()];
    }
    let is_report = |path: &Path| {
        path.file_name().is_some_and(|name| {
            [".ips", ".crash", ".txt", ".log", ".json"]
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
