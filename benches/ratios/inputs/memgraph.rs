//! A memory graph with as many blocks and pointers as a large app's.

use std::path::Path;

use super::random::Random;
use crate::builder::memgraph::{CONSERVATIVE, Memgraph, OBJC, STRONG};

/// Each block is held by an earlier one, but for one in ten thousand, and points at a few more.
pub fn write(path: &Path, blocks: u32, edges: u32) {
    let (mut graph, mut random) = (Memgraph::new(), Random::new(23));
    let ivars = Vec::from_iter((1..12).map(|index| (format!("_ivar{index}"), 8 * index)));
    let ivars = Vec::from_iter(ivars.iter().map(|(name, offset)| (&**name, *offset, STRONG)));
    let classes =
        Vec::from_iter((0..5000).map(|it| graph.class(OBJC, &format!("Class{it}"), 0, &ivars)));
    let first = graph.nodes.len() as u32;
    for _ in 0..blocks {
        let class =
            if random.below(2) == 0 { 0 } else { classes[random.mostly_low(classes.len())] };
        graph.block(class, 96 + 16 * random.below(6));
    }
    graph.global("application", first);
    for index in 0..edges {
        let is_owner = index < blocks;
        let target = if is_owner { index } else { random.below(blocks.into()) as u32 };
        // Most pointers stay near, and one in four may lead anywhere.
        let reach = if random.below(4) == 0 { target } else { target.min(2000) };
        let source = target.saturating_sub(1 + random.below(reach.into()) as u32);
        let scan_type = if is_owner { STRONG } else { CONSERVATIVE };
        if target % 10_000 != 9_999 {
            graph.edge(first + source, 8 + 8 * random.below(11) as u32, first + target, scan_type);
        }
    }
    graph.edges.sort_by_key(|edge| edge.source);
    std::fs::write(path, graph.bytes()).unwrap();
}
