//! Which of the system's holders on a path is the one to tell of?

use crate::graph::{Holding, Hop};
use crate::runtime::Tenure;

/// Where one of the system's holders hands a path over to the program's objects.
#[derive(Clone, Copy, Debug)]
pub struct Held<'a> {
    /// The holder.
    pub holding: &'a Holding,
    /// The index of its first hop.
    pub start: usize,
    /// The index of the object that it holds.
    pub first: usize,
    /// Whether it holds that by way of a block or a closure.
    pub is_captured: bool,
}

impl<'a> Held<'a> {
    /// The last holder on a path that holds the target or an object of the program's. Nearly all
    /// views are held as subviews, so such a holder counts only for the target, if no other does.
    pub(super) fn on_path(hops: &'a [Hop]) -> Option<Self> {
        let target = hops.len().checked_sub(1)?;
        let all = (0..target).filter_map(|start| Self::at(hops, start));
        let is_cause = |it: &Self| !it.holding.kind.is_incidental();
        let is_told = |it: &Self| match &hops[it.first] {
            held if held.is_own => it.first == target || is_cause(it),
            // The system's collections and objects may be the holder's own parts.
            held if held.is_storage || held.occupant.class().is_none() => false,
            held => it.first == target && (held.is_closure || !it.holding.kind.is_general()),
        };
        all.filter(is_told).max_by_key(is_cause)
    }

    /// The first holder in a loop that keeps what it holds until it is told not to.
    pub(crate) fn in_loop(hops: &'a [Hop]) -> Option<Self> {
        let mut all = (0..hops.len()).filter_map(|start| Self::at(hops, start));
        all.find(|it| it.holding.kind.tenure == Tenure::UntilTold && hops[it.first].is_own)
    }

    /// What follows the last hop of a loop is its first.
    fn at(hops: &'a [Hop], start: usize) -> Option<Self> {
        let holding = hops[start].holding.as_deref()?;
        let mut first = start + holding.length;
        while let Some(hop) = hops.get(first).filter(|hop| hop.label.is_some()) {
            first += match &hop.holding {
                Some(inner) if inner.kind.tenure == Tenure::Wrapper => inner.length,
                _ if hop.is_closure || hop.is_storage => 1,
                _ => break,
            };
        }
        let is_captured = hops[start..first].iter().any(|it| it.is_closure || it.code.is_some());
        Some(Self { holding, start, first: first % hops.len(), is_captured })
    }
}
