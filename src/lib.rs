//! Decode Objective-C `isa` words, and find the objects in Mach-O images and memory dumps.
//!
//! Each module uses only those above it. All return plain data, and only `report` writes.
//!
//! | Module | Job |
//! |---|---|
//! | [`word`] | The `isa_t` layouts and tagged pointers |
//! | [`paste`], [`crash`] | Text in; words and verdicts out |
//! | [`memory`] | One address space over an image, a core, raw regions or a shared cache |
//! | [`malloc`] | The blocks that Apple's allocator has in use in a dump |
//! | [`runtime`] | What Objective-C, Foundation and Swift objects are made of |
//! | [`graph`] | Blocks and references as flat arrays, and the names of a path's hops |
//! | [`heap`], [`memgraph`] | The two sources of a graph: a dump's memory, and Xcode's file |
//! | [`query`] | The census, leaks, paths, cycles and the other questions |
//! | `report` | With that feature: text, JSON and DOT, and `Display` and `Serialize` for the answers |

#![warn(missing_docs, missing_debug_implementations)]

pub mod crash;
pub mod graph;
pub mod heap;
pub mod malloc;
pub mod memgraph;
pub mod memory;
pub mod paste;
pub mod query;
#[cfg(feature = "report")]
pub mod report;
pub mod runtime;
mod threads;
pub mod word;

/// Property tests are seeded, so that a failure comes back.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
