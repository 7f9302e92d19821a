//! A set of addresses.

use std::cmp::Reverse;
use std::ops::Range;

pub struct Ranges {
    /// Sorted and apart.
    ranges: Vec<Range<u64>>,
    /// Turns most addresses away before any search.
    outline: Vec<Range<u64>>,
}

impl Ranges {
    pub fn new(ranges: impl IntoIterator<Item = Range<u64>>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let joins = next.start <= last.end;
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
        let mut set = Self { ranges, outline: Vec::new() };
        set.outline = set.cover(3);
        set
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        self.ranges.iter().cloned()
    }

    #[inline]
    pub fn contains(&self, address: u64) -> bool {
        self.outline.iter().any(|range| range.contains(&address))
            && self.ranges[self.ranges.partition_point(|range| range.start <= address) - 1]
                .contains(&address)
    }

    /// At most `count` ranges that hold the set and leave out its widest gaps.
    pub fn cover(&self, count: usize) -> Vec<Range<u64>> {
        let (Some(first), Some(last)) = (self.ranges.first(), self.ranges.last()) else {
            return Vec::new();
        };
        let mut gaps: Vec<_> =
            self.ranges.windows(2).map(|pair| pair[0].end..pair[1].start).collect();
        gaps.sort_by_key(|gap| Reverse(gap.end - gap.start));
        gaps.truncate(count - 1);
        gaps.sort_by_key(|gap| gap.start);
        let starts = [first.start].into_iter().chain(gaps.iter().map(|gap| gap.end));
        starts
            .zip(gaps.iter().map(|gap| gap.start).chain([last.end]))
            .map(|(start, end)| start..end)
            .collect()
    }
}
