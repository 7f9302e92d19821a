//! Timing two jobs against each other, and printing the row.

use std::cell::Cell;
use std::time::{Duration, Instant};

use crate::job::Job;

/// A row runs for this long, and at least three times unless that would take longer than `LONG`.
const SHORT: Duration = Duration::from_millis(1500);
const LONG: Duration = Duration::from_secs(6);
const NAME_WIDTH: usize = 56;

#[derive(Clone, Copy)]
pub enum Target {
    /// Our time over theirs is at most this.
    Time(f64),
    /// Their time over ours is at least this.
    Speed(f64),
    None,
}

pub struct Table {
    /// Only rows with this in their name run.
    word: String,
    pub has_failure: Cell<bool>,
}

impl Table {
    pub fn start(word: &str) -> Self {
        println!("{:NAME_WIDTH$} {:>11} {:>11}", "", "isa", "other");
        Self { word: word.into(), has_failure: Cell::new(false) }
    }

    pub fn row(&self, name: &str, target: Target, jobs: impl FnOnce() -> [Job; 2]) {
        self.row_with(&[], name, target, jobs);
    }

    /// The row is skipped unless each of the `probes` works.
    pub fn row_with(
        &self,
        probes: &[Job],
        name: &str,
        target: Target,
        jobs: impl FnOnce() -> [Job; 2],
    ) {
        if !name.contains(&self.word) {
            return;
        }
        // Against an earlier build, the row's own target does not count.
        let earlier = std::env::var_os("ISA_BENCH_AGAINST");
        let target = if earlier.is_some() { Target::None } else { target };
        let jobs = || {
            let [ours, theirs] = jobs();
            let theirs = earlier.and_then(|program| ours.for_build(&program)).unwrap_or(theirs);
            [ours, theirs]
        };
        let result = match probes.iter().all(Job::works).then(|| median_pair(&jobs())) {
            None => "skipped: a program that it needs is missing".into(),
            Some(Ok([ours, theirs])) => {
                let ratio = ratio(ours / theirs, target);
                format!("{:8.1} ms {:8.1} ms  {ratio}", ours * 1e3, theirs * 1e3)
            }
            Some(Err(why)) => {
                self.has_failure.set(true);
                format!("FAILED: {why}")
            }
        };
        println!("{name:NAME_WIDTH$} {result}");
    }
}

/// Runs both in turn, and gives the seconds of the pair with the median ratio.
fn median_pair([ours, theirs]: &[Job; 2]) -> Result<[f64; 2], String> {
    let (start, mut pairs) = (Instant::now(), Vec::new());
    while start.elapsed() < if pairs.len() < 3 { LONG } else { SHORT } {
        pairs.push([ours.seconds()?, theirs.seconds()?]);
    }
    pairs.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
    Ok(pairs[pairs.len() / 2])
}

fn ratio(time: f64, target: Target) -> String {
    let (speed, verdict) = (1.0 / time, |is_met| if is_met { "met" } else { "MISSED" });
    match target {
        Target::Time(most) => {
            format!("{time:6.2}x the time, at most {most}: {}", verdict(time <= most))
        }
        Target::Speed(least) => {
            format!("{speed:6.2}x the speed, at least {least}: {}", verdict(speed >= least))
        }
        Target::None => format!("{time:6.2}x the time"),
    }
}
