//! Telling which paths from the roots are alike.
//!
//! A path that takes the same step twice is inside a list or a tree, and all between the two
//! counts as one step. So a structure gives one route, and not one for each depth.

use foldhash::HashMap;

use super::hop::hash;

/// A node of the tree of paths. They are listed depth first.
#[derive(Clone, Copy)]
pub struct Visit {
    /// The index of the one before it, unless a root holds it.
    pub parent: Option<u32>,
    /// How many hops lie before it.
    pub depth: u32,
    /// The shape of the step that leads to it, or of its root.
    pub step: u64,
}

/// For each visit, a number that is equal for those with alike paths.
pub fn routes(visits: &[Visit]) -> Vec<u64> {
    let earliest = earliest_repeats(visits);
    let mut routes = Vec::<u64>::with_capacity(visits.len());
    for (visit, earliest) in visits.iter().zip(earliest) {
        let before = visit.parent.map_or(0, |parent| routes[parent as usize]);
        routes.push(if earliest < visit.depth { before } else { hash((before, visit.step)) });
    }
    // What holds an instance directly matters even inside a structure.
    routes.iter().zip(visits).map(|(route, visit)| hash((route, visit.step))).collect()
}

/// For each visit, the least depth at which a step is first taken that it, or one below it, takes.
fn earliest_repeats(visits: &[Visit]) -> Vec<u32> {
    let (mut first_depths, mut path) = (HashMap::default(), Vec::<&Visit>::new());
    let mut earliest = Vec::with_capacity(visits.len());
    for visit in visits {
        while let Some(left) = path.pop_if(|last| last.depth >= visit.depth) {
            if first_depths.get(&left.step) == Some(&left.depth) {
                first_depths.remove(&left.step);
            }
        }
        earliest.push(*first_depths.entry(visit.step).or_insert(visit.depth));
        path.push(visit);
    }
    for (index, visit) in visits.iter().enumerate().rev() {
        if let Some(parent) = visit.parent {
            earliest[parent as usize] = earliest[parent as usize].min(earliest[index]);
        }
    }
    earliest
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// The routes along one path, whose steps are the letters of `steps`.
    fn along(steps: &str) -> Vec<u64> {
        let visit = |(depth, step): (u32, u8)| Visit {
            parent: depth.checked_sub(1),
            depth,
            step: step.into(),
        };
        routes(&Vec::from_iter((0..).zip(steps.bytes()).map(visit)))
    }

    #[test]
    fn a_list_has_a_route_for_each_kind_of_link_however_they_are_mixed() {
        for list in ["abcdefg".repeat(50), "abacdbeafgcagbfedd".repeat(9)] {
            assert_eq!(BTreeSet::from_iter(along(&format!("RS{list}"))).len(), 2 + 7);
        }
    }

    #[test]
    fn what_hangs_from_a_list_is_alike_at_any_depth() {
        assert_eq!(along("Rababx").last(), along("Rabababax").last());
        assert_ne!(along("Rababx").last(), along("Qababx").last());
        assert_ne!(along("Rabx").last(), along("Racx").last());
    }
}
