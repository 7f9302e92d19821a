//! Gathering findings of one shape.

use foldhash::HashMap;
use rayon::prelude::*;

/// Findings of one shape, or a single finding.
#[derive(Clone, Copy)]
pub struct Group {
    /// The index of the one with the most bytes, and those bytes.
    pub example: (usize, u64),
    pub count: u64,
    pub bytes: u64,
    /// A second sum, of whatever the caller counts.
    pub extra: u64,
}

impl Group {
    pub fn single(index: usize, bytes: u64, extra: u64) -> Self {
        Self { example: (index, bytes), count: 1, bytes, extra }
    }

    fn merge(&mut self, other: Self) {
        let examples = [self.example, other.example];
        self.example = examples
            .into_iter()
            .min_by_key(|&(index, bytes)| (!bytes, index))
            .unwrap_or(self.example);
        self.count += other.count;
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.extra = self.extra.saturating_add(other.extra);
    }
}

/// Merges findings with equal shapes. The groups come in the order of their examples.
pub fn by_shape(findings: impl ParallelIterator<Item = (u64, Group)>) -> Vec<Group> {
    let add = |mut groups: HashMap<u64, Group>, (shape, group)| {
        groups.entry(shape).and_modify(|it| it.merge(group)).or_insert(group);
        groups
    };
    let shares = findings.fold(HashMap::default, add);
    let all = shares.reduce(HashMap::default, |first, second| second.into_iter().fold(first, add));
    let mut groups = Vec::from_iter(all.into_values());
    groups.sort_unstable_by_key(|group| group.example.0);
    groups
}
