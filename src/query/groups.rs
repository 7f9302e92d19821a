//! Gathering findings of one shape.

use std::hash::Hash;

use foldhash::HashMap;
use rayon::prelude::*;

/// Findings of one shape, or a single finding.
#[derive(Clone, Copy)]
pub struct Group {
    /// The index of the one with the most bytes.
    pub example: usize,
    example_bytes: u64,
    pub count: u64,
    pub blocks: u64,
    pub bytes: u64,
}

impl Group {
    pub fn single(index: usize, blocks: u64, bytes: u64) -> Self {
        Self { example: index, example_bytes: bytes, count: 1, blocks, bytes }
    }

    fn merge(&mut self, other: Self) {
        if (other.example_bytes, self.example) > (self.example_bytes, other.example) {
            (self.example, self.example_bytes) = (other.example, other.example_bytes);
        }
        self.count += other.count;
        self.blocks = self.blocks.saturating_add(other.blocks);
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}

/// Merges findings with equal shapes. The groups come in the order of their examples.
pub fn by_shape<S: Eq + Hash + Send>(
    findings: impl ParallelIterator<Item = (S, Group)>,
) -> Vec<Group> {
    let add = |mut groups: HashMap<S, Group>, (shape, group)| {
        groups.entry(shape).and_modify(|it| it.merge(group)).or_insert(group);
        groups
    };
    let by_thread = findings.fold(HashMap::default, add);
    let all =
        by_thread.reduce(HashMap::default, |first, second| second.into_iter().fold(first, add));
    let mut groups = Vec::from_iter(all.into_values());
    groups.sort_unstable_by_key(|group| group.example);
    groups
}
