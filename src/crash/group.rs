//! Many reports, sorted into the few problems that they show.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::analysis::Crash;
use super::verdict::{Confidence, Verdict};

/// The reports that have one verdict and one caller.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CrashGroup {
    /// Their verdict.
    pub verdict: Verdict,
    /// Their caller's symbol, if they have one.
    pub caller: Option<String>,
    /// How many there are.
    pub count: u64,
    /// The name of the first one whose verdict is surest.
    pub example: String,
    /// How sure that one's verdict is.
    pub confidence: Option<Confidence>,
}

/// Groups reports as they are read, and keeps none of them.
#[derive(Clone, Debug, Default)]
pub struct Triage {
    groups: BTreeMap<(Verdict, Option<String>), CrashGroup>,
    count: u64,
}

impl Triage {
    /// Counts the report called `name`.
    pub fn add(&mut self, name: &str, crash: &Crash) {
        let (verdict, confidence) = (crash.verdict, crash.confidence());
        let key = (verdict, crash.caller_symbol().map(String::from));
        let group = self.groups.entry(key).or_insert_with_key(|(_, caller)| CrashGroup {
            verdict,
            caller: caller.clone(),
            count: 0,
            example: name.into(),
            confidence,
        });
        if confidence > group.confidence {
            (group.example, group.confidence) = (name.into(), confidence);
        }
        group.count += 1;
        self.count += 1;
    }

    /// How many reports were added.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The groups, largest first.
    pub fn groups(&self) -> Vec<&CrashGroup> {
        let mut groups = Vec::from_iter(self.groups.values());
        groups.sort_by_key(|group| Reverse(group.count));
        groups
    }
}
