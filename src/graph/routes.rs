//! Telling which paths from the roots are alike.
//!
//! A path that takes the same step twice is inside a list or a tree, and all between the two
//! counts as one step. So a structure gives one route, and not one for each depth.

use std::iter::successors;

use fixedbitset::FixedBitSet;
use foldhash::{HashMap, HashSet};

use super::holding::{Tracker, Trail};
use super::paths::Tree;
use super::step::{Edge, Step, hash};
use super::{Describe, Explorer, Node, Root};

/// How many steps are given from each end of a long path. There may be as many paths as classes.
const END: usize = 64;

/// The paths to some nodes, as one tree in depth-first order.
pub struct Routes {
    visits: Vec<Visit>,
    /// For each, a number that is equal for those with alike paths.
    routes: Vec<u64>,
}

/// A node of that tree.
#[derive(Clone, Copy)]
pub struct Visit {
    pub node: Node,
    /// How many hops lie before it.
    pub depth: u32,
    /// The index of the one before it, unless a root holds it.
    parent: Option<u32>,
    /// The index of the last one in the start of its path, if that is too long to give whole.
    end_of_start: u32,
    /// The shape of the step that leads to it, or of its root.
    step: u64,
    /// A number that is equal where the last of the system's holders on the path is alike.
    pub holder: u64,
}

impl Routes {
    /// For `nodes` and all that lie on their paths. Each is read once.
    pub fn new(explorer: &Explorer, tree: &Tree, nodes: &[Node]) -> Self {
        let (mut is_on_path, mut pending) =
            (FixedBitSet::with_capacity(explorer.graph.len()), vec![]);
        for &last in nodes {
            let way_up = successors(Some(last), |&node| tree.before(node));
            for node in way_up.take_while(|&node| !is_on_path.put(node as usize)) {
                let Some(root) = tree.root_of(node) else { continue };
                let step =
                    hash((root.name(), root.address().filter(|_| matches!(root, Root::Global(_)))));
                let visit =
                    Visit { node, depth: 0, parent: None, end_of_start: 0, step, holder: 0 };
                pending.push((visit, step, Trail::default()));
            }
        }
        let (mut describer, mut visits) = (explorer.describer(), Vec::new());
        while let Some((mut visit @ Visit { node, depth, .. }, last_named, before)) = pending.pop()
        {
            let index = visits.len() as u32;
            if (depth as usize) < END {
                visit.end_of_start = index;
            }
            visits.push(visit);
            let is_child = |it: Node| is_on_path[it as usize] && tree.before(it) == Some(node);
            if !explorer.graph.links.from(node).iter().any(|link| is_child(link.target())) {
                continue;
            }
            let step = describer.node(node);
            for edge in surest_edges(&mut **describer, node, is_child) {
                let step = Step { edge: Some(edge), ..step };
                let mut tracker = Tracker { explorer, describer: &mut **describer };
                let (shape, trail) = (step.shape(), tracker.advance(before, &step));
                let holder = tracker.likeness(before, trail).unwrap_or(visit.holder);
                // All collections have one shape, so they go by the member that holds them.
                let (step, named) = match step.is_storage || step.occupant.class().is_none() {
                    true => (hash((last_named, shape)), last_named),
                    false => (shape, shape),
                };
                let (node, depth, parent) = (edge.target, depth + 1, Some(index));
                pending.push((Visit { node, depth, parent, step, holder, ..visit }, named, trail));
            }
        }
        Self { routes: routes(&visits), visits }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Visit, u64)> {
        self.visits.iter().zip(self.routes.iter().copied())
    }

    /// The steps to each visit with one of these `indexes`. A long path lacks its middle.
    pub fn paths<'s>(
        &self,
        explorer: &Explorer<'s>,
        indexes: impl Iterator<Item = usize>,
    ) -> Vec<Vec<Step<'s>>> {
        let paths = Vec::from_iter(indexes.map(|index| self.ends_of(index as u32)));
        // Many paths may run through one large collection, which is then read once for them all.
        let mut children = HashMap::<Node, HashSet<Node>>::default();
        for pair in paths.iter().flat_map(|nodes| nodes.windows(2)) {
            children.entry(pair[0]).or_default().insert(pair[1]);
        }
        let (mut describer, mut edges) = (explorer.describer(), HashMap::default());
        for (&node, children) in &children {
            let found = surest_edges(&mut **describer, node, |it| children.contains(&it));
            edges.extend(found.into_iter().map(|edge| ((node, edge.target), edge)));
        }
        let mut steps = |nodes: &Vec<Node>| {
            let edge = |at: usize| edges.get(&(nodes[at], *nodes.get(at + 1)?)).copied();
            (0..nodes.len())
                .map(|at| Step { edge: edge(at), ..describer.node(nodes[at]) })
                .collect()
        };
        paths.iter().map(&mut steps).collect()
    }

    fn ends_of(&self, index: u32) -> Vec<Node> {
        let visit = |index: u32| &self.visits[index as usize];
        let back_from = |index: u32| successors(Some(index), move |&it| visit(it).parent).take(END);
        let end_of_start = visit(index).end_of_start;
        let end = back_from(index).take_while(|&it| it != end_of_start);
        let mut nodes = Vec::from_iter(end.chain(back_from(end_of_start)).map(|it| visit(it).node));
        nodes.reverse();
        nodes
    }
}

/// The surest reference of `node` to each target that `is_wanted`.
fn surest_edges(
    describer: &mut dyn Describe,
    node: Node,
    is_wanted: impl Fn(Node) -> bool,
) -> Vec<Edge> {
    let mut edges = Vec::new();
    describer.edges(node, &mut |it| {
        edges.extend((it.keeps_alive && is_wanted(it.target)).then_some(it))
    });
    edges.sort_by_key(|edge| (edge.target, edge.ownership));
    edges.dedup_by_key(|edge| edge.target);
    edges
}

fn routes(visits: &[Visit]) -> Vec<u64> {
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
            node: depth,
            end_of_start: 0,
            parent: depth.checked_sub(1),
            depth,
            step: step.into(),
            holder: 0,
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
