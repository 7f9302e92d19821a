//! The table of edges, and what the scanner recorded of each.

use super::nodes::{DEAD, Nodes};
use crate::graph::Node;
use crate::memory::{Cause, u64_at};
use crate::runtime::Ownership;

/// A sparse list marks an unused entry with a number above this.
const LAST_NUMBER: u32 = 0xffff_fffa;

/// The file's tables, unpacked.
pub struct Tables {
    pub list: Vec<u8>,
    /// Whether `list` has a number, a source and a target for each edge.
    pub is_sparse: bool,
    pub is_inverted: bool,
    pub details: Vec<u8>,
    pub large_details: Vec<u8>,
}

/// Every edge, by its source: the graph's nodes, and then the roots.
#[derive(Debug)]
pub struct Edges {
    starts: Vec<u32>,
    /// The target of each, and its word of details.
    edges: Vec<[u32; 2]>,
    large_details: Vec<u8>,
}

/// One pointer that the scanner found.
#[derive(Clone, Copy, Debug)]
pub struct Pointer {
    /// A node of the graph, or a root.
    pub target: Node,
    pub ownership: Ownership,
    pub source_offset: u64,
    pub target_offset: u64,
}

/// What a scan type means. `None` for what is no pointer, or is never scanned.
pub fn ownership(scan_type: u32) -> Option<Ownership> {
    match scan_type {
        1 => Some(Ownership::Unknown),
        2 => Some(Ownership::Strong),
        3 => Some(Ownership::Unowned),
        4 => Some(Ownership::Weak),
        5 => Some(Ownership::Storage),
        8 => Some(Ownership::Unretained),
        _ => None,
    }
}

impl Edges {
    /// `count` is how many the file says that it has.
    pub fn read(tables: Tables, nodes: &Nodes, count: u64) -> Result<Self, Cause> {
        let mut starts = vec![0u32; nodes.len() + nodes.roots.len() + 2];
        let listed = tables.for_each(nodes, |source, _| starts[source as usize + 2] += 1)?;
        if listed != count {
            return Err(Cause::damaged(format!(
                "it has {listed} edges and says that it has {count}"
            )));
        }
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        // Each source's entry is one place on, and moves from where its edges start to where they end.
        let mut edges = vec![[0; 2]; starts[starts.len() - 1] as usize];
        tables.for_each(nodes, |source, [target, details]| {
            let next = &mut starts[source as usize + 1];
            edges[*next as usize] = [nodes.numbers[target as usize], details];
            *next += 1;
        })?;
        starts.pop();
        Ok(Self { starts, edges, large_details: tables.large_details })
    }

    pub fn len(&self) -> usize {
        self.edges.len()
    }

    /// `None` for one whose details cannot be read.
    #[inline]
    pub fn checked_from(&self, source: Node) -> impl Iterator<Item = Option<Pointer>> {
        let [start, end] = [source, source + 1].map(|it| self.starts[it as usize] as usize);
        let live = self.edges[start..end].iter().filter(|[target, _]| *target != DEAD);
        live.map(|&[target, details]| {
            let (scan_type, source_offset, target_offset) = self.unpack(details)?;
            Some(Pointer { target, ownership: ownership(scan_type)?, source_offset, target_offset })
        })
    }

    #[inline]
    pub fn from(&self, source: Node) -> impl Iterator<Item = Pointer> {
        self.checked_from(source).flatten()
    }

    /// The scan type, and the offsets in the source and the target.
    #[inline]
    fn unpack(&self, details: u32) -> Option<(u32, u64, u64)> {
        const OFFSET: u64 = (1 << 56) - 1;
        if details >> 31 != 0 {
            let at = 16 * u64::from(details & !(1 << 31));
            let (source, target) =
                (u64_at(&self.large_details, at)?, u64_at(&self.large_details, at + 8)?);
            return Some(((source >> 56) as u32, source & OFFSET, target & OFFSET));
        }
        // The two offsets share 24 bits, in one of four ways.
        let (target_bits, offsets) =
            ([2, 7, 11, 14][details as usize >> 24 & 3], details & 0xff_ffff);
        let (source, target) = (offsets >> target_bits, offsets & ((1 << target_bits) - 1));
        Some((details >> 26, 4 * u64::from(source), target.into()))
    }
}

impl Tables {
    /// Calls `visit` with each edge from a live node: our number of its source, the file's number of
    /// its target, and its details. Gives how many edges there are in all.
    #[inline]
    fn for_each(&self, nodes: &Nodes, mut visit: impl FnMut(Node, [u32; 2])) -> Result<u64, Cause> {
        let (details, mut count) = (self.details.as_chunks().0, 0);
        let mut add = |number: u32, source: u32, target: u32| {
            let (source, target) =
                if self.is_inverted { (target, source) } else { (source, target) };
            let details = u32::from_le_bytes(*details.get(number as usize)?);
            let source = *nodes
                .numbers
                .get(source as usize)
                .filter(|_| (target as usize) < nodes.numbers.len())?;
            if source != DEAD {
                visit(source, [target, details]);
            }
            count += 1;
            Some(())
        };
        let (words, rest) = self.list.as_chunks();
        let whole = if self.is_sparse {
            sparse(words, &mut add)
        } else {
            compact(words, nodes.numbers.len(), &mut add)
        };
        let whole = whole.filter(|()| rest.is_empty());
        whole
            .map(|()| count)
            .ok_or_else(|| Cause::damaged("its table of edges does not fit its other tables"))
    }
}

fn sparse(words: &[[u8; 4]], mut add: impl FnMut(u32, u32, u32) -> Option<()>) -> Option<()> {
    let (entries, []) = words.as_chunks::<3>() else { return None };
    let entries = entries.iter().map(|entry| entry.map(u32::from_le_bytes));
    let mut used = entries.filter(|&[number, ..]| number <= LAST_NUMBER);
    used.try_for_each(|[number, source, target]| add(number, source, target))
}

/// An edge is one word, with its target below the step from the last source. If that does not fit,
/// it is the source with the top bit set, and then the target.
#[inline]
fn compact(
    words: &[[u8; 4]],
    nodes: usize,
    mut add: impl FnMut(u32, u32, u32) -> Option<()>,
) -> Option<()> {
    const TOP: u32 = 1 << 31;
    let (target_bits, mut source) = (usize::BITS - nodes.leading_zeros(), 0u32);
    let (mut words, mut number) = (words.iter().copied().map(u32::from_le_bytes), 0);
    while let Some(word) = words.next() {
        let target;
        (source, target) = match word & TOP {
            0 => (source.checked_add(word >> target_bits)?, word & ((1 << target_bits) - 1)),
            _ => (word & !TOP, words.next()? & !TOP),
        };
        add(number, source, target)?;
        number += 1;
    }
    Some(())
}
