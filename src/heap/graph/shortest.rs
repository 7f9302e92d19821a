//! The best path from a root to each node: the fewest doubtful references, then the fewest hops.

use std::collections::VecDeque;

use super::links::Links;
use super::nodes::Node;
use super::roots::Root;

/// The tree of those paths.
pub struct Tree {
    /// By node: the one before it, `ROOTED` plus the index of its root, or `UNREACHED`.
    parents: Vec<u32>,
    roots: Vec<(Node, Root)>,
}

const ROOTED: u32 = 1 << 31;
const UNREACHED: u32 = u32::MAX;

/// A way to reach a node.
#[derive(Clone, Copy)]
struct Offer {
    node: Node,
    parent: u32,
    hops: u32,
}

pub enum Parent {
    Node(Node),
    Root(Root),
}

impl Tree {
    /// `roots` are in order of doubt. With a `goal`, it stops once that is reached.
    pub fn new(links: &Links, roots: Vec<(Node, Root)>, goal: Option<Node>) -> Self {
        let mut parents = vec![UNREACHED; links.len()];
        let (mut doubtful, mut rooted) = (VecDeque::new(), (ROOTED..).zip(&roots).peekable());
        let (mut sure, mut offers) = (VecDeque::<Offer>::new(), VecDeque::new());
        // Each round follows one more doubtful reference. Both queues are in order of hops.
        'rounds: for doubt in 0.. {
            while let Some((parent, &(node, _))) = rooted.next_if(|(_, it)| it.1.doubt() <= doubt) {
                offers.push_back(Offer { node, parent, hops: 0 });
            }
            offers.append(&mut doubtful);
            if offers.is_empty() && rooted.peek().is_none() {
                break;
            }
            loop {
                let is_sure_nearer = |it: &mut Offer| {
                    offers.front().is_none_or(|other: &Offer| it.hops <= other.hops)
                };
                let Some(Offer { node, parent, hops }) =
                    sure.pop_front_if(is_sure_nearer).or_else(|| offers.pop_front())
                else {
                    break;
                };
                if parents[node as usize] != UNREACHED {
                    continue;
                }
                parents[node as usize] = parent;
                if goal == Some(node) {
                    break 'rounds;
                }
                for link in
                    links.from(node).iter().filter(|it| parents[it.target() as usize] == UNREACHED)
                {
                    let queue = if link.retains() { &mut sure } else { &mut doubtful };
                    queue.push_back(Offer { node: link.target(), parent: node, hops: hops + 1 });
                }
            }
        }
        Self { parents, roots }
    }

    /// `None` if no root reaches `node`.
    pub fn parent(&self, node: Node) -> Option<Parent> {
        match self.parents[node as usize] {
            UNREACHED => None,
            index @ ROOTED.. => Some(Parent::Root(self.roots[(index - ROOTED) as usize].1)),
            parent => Some(Parent::Node(parent)),
        }
    }

    /// The root of `node`, and the nodes from there to `node` itself.
    pub fn path_to(&self, node: Node) -> Option<(Root, Vec<Node>)> {
        let mut path = vec![node];
        loop {
            match self.parent(path[path.len() - 1])? {
                Parent::Node(parent) => path.push(parent),
                Parent::Root(root) => {
                    path.reverse();
                    return Some((root, path));
                }
            }
        }
    }
}
