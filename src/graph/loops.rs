//! One short loop among the members of a strongly connected component.

use std::collections::VecDeque;

use super::links::{Link, Links};
use super::step::{Step, hash};
use super::{Explorer, Hop, Node};

/// A ring of millions would take longer to describe than to find.
const MAX_HOPS: usize = 64;

pub struct Loop<'h> {
    /// The first steps.
    steps: Vec<Step<'h>>,
    /// How many steps it has in all.
    pub length: usize,
}

impl<'h> Explorer<'h> {
    /// Through references that retain, if they close a loop. `members` are sorted.
    pub fn loop_in(&self, members: &[Node]) -> Loop<'h> {
        // Alike components start alike, and in the program's own classes, which lie lowest.
        let class_address =
            |&member: &usize| self.class_of(members[member]).map_or(u64::MAX, |it| it.address);
        let start = (0..members.len()).min_by_key(class_address).unwrap_or(0);
        let way_back = |follows| way_back(&self.graph.links, members, start, follows);
        let nodes = way_back(Link::retains as fn(Link) -> bool).or_else(|| way_back(|_| true));
        let (nodes, mut describer) = (nodes.unwrap_or_default(), self.describer());
        let pairs = nodes.iter().zip(nodes.iter().cycle().skip(1)).take(MAX_HOPS);
        let steps = pairs.map(|(&node, &next)| describer.step(node, next)).collect();
        Loop { steps, length: nodes.len() }
    }
}

/// A breadth-first search from the member at `start` to itself.
fn way_back(
    links: &Links,
    members: &[Node],
    start: usize,
    follows: fn(Link) -> bool,
) -> Option<Vec<Node>> {
    const UNSEEN: u32 = u32::MAX;
    let (mut came_from, mut queue) = (vec![UNSEEN; members.len()], VecDeque::from([start]));
    while came_from[start] == UNSEEN {
        let from = queue.pop_front()?;
        let links = links.from(members[from]).iter().filter(|&&link| follows(link));
        for to in links.filter_map(|link| members.binary_search(&link.target()).ok()) {
            if came_from[to] == UNSEEN {
                came_from[to] = from as u32;
                queue.push_back(to);
            }
        }
    }
    let back = |&member: &u32| (member as usize != start).then(|| came_from[member as usize]);
    let way = std::iter::successors(Some(came_from[start]), back);
    let mut nodes = Vec::from_iter(way.map(|member| members[member as usize]));
    nodes.reverse();
    Some(nodes)
}

impl<'h> Loop<'h> {
    /// A number that is equal for loops through the same members of the same classes.
    pub fn shape(&self) -> u64 {
        let mut shapes = Vec::from_iter(self.steps.iter().map(Step::shape));
        self.rotate_to_least(&mut shapes, |&shape| shape);
        hash((shapes, self.length))
    }

    /// Loops of one shape start at the same hop: an object, and the first by name.
    pub fn hops(&self, explorer: &Explorer<'h>) -> Vec<Hop<'h>> {
        let (mut steps, mut describer) = (self.steps.clone(), explorer.describer());
        self.rotate_to_least(&mut steps, |step| {
            let name = step.occupant.class().map(|class| class.display_name());
            (name.is_none() || step.is_storage || step.is_closure, name, step.shape())
        });
        steps.iter().map(|step| describer.hop(step)).collect()
    }

    /// The block whose strong reference is most likely the mistake. That is a capture, or else
    /// what leads from a collection's element back to its owner. `None` if nothing stands out.
    pub fn culprit(&self) -> Option<u64> {
        let (steps, count) = (&self.steps, self.steps.len());
        let strong =
            || (0..count).filter(|&at| steps[at].edge.is_some_and(|it| it.ownership.retains()));
        let is_last_capture =
            |&at: &usize| steps[at].is_closure && !steps[(at + 1) % count].is_closure;
        let is_element = |&at: &usize| {
            !steps[at].holds_elements() && steps[(at + count - 1) % count].holds_elements()
        };
        let at = strong().find(is_last_capture).or_else(|| strong().find(is_element))?;
        Some(steps[at].address)
    }

    fn rotate_to_least<T, K: Ord>(&self, items: &mut [T], key: impl Fn(&T) -> K) {
        if items.len() == self.length {
            let keys = Vec::from_iter(items.iter().map(key));
            let from = |first: usize| keys[first..].iter().chain(&keys[..first]);
            items.rotate_left((0..keys.len()).min_by(|&a, &b| from(a).cmp(from(b))).unwrap_or(0));
        }
    }
}
