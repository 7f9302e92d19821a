//! The next level of a breadth-first search.

use fixedbitset::FixedBitSet;

use super::Node;

pub struct Frontier {
    nodes: Vec<Node>,
    /// All clear between calls.
    scratch: FixedBitSet,
}

impl Frontier {
    pub fn new(nodes: usize) -> Self {
        Self { nodes: Vec::new(), scratch: FixedBitSet::with_capacity(nodes) }
    }

    /// Adds `node` unless it has been seen.
    #[inline(always)]
    pub fn offer(&mut self, node: Node, is_seen: &mut FixedBitSet) {
        if !is_seen.contains(node as usize) {
            is_seen.insert(node as usize);
            self.nodes.push(node);
        }
    }

    #[inline(always)]
    pub fn push(&mut self, node: Node) {
        self.nodes.push(node);
    }

    /// A large level comes in order, so that its edges are read as they lie in memory.
    pub fn take(&mut self) -> Vec<Node> {
        let mut nodes = std::mem::take(&mut self.nodes);
        if nodes.len() > self.scratch.len() / 256 {
            nodes.drain(..).for_each(|node| self.scratch.insert(node as usize));
            nodes.extend(self.scratch.ones().map(|node| node as Node));
            self.scratch.clear();
        }
        nodes
    }
}
