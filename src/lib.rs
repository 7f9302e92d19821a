//! Decode Objective-C `isa` words, and find the objects in Mach-O images and memory dumps.
//!
//! Each module uses only those above it. All return plain data, and none prints.
//!
//! | Module | Job |
//! |---|---|
//! | [`word`] | The `isa_t` layouts and tagged pointers |
//! | [`paste`], [`crash`] | Text in; words and verdicts out |
//! | [`memory`] | One address space over an image, a core, raw regions or a shared cache |
//! | [`malloc`] | The blocks that Apple's allocator has in use in a dump |
//! | [`runtime`] | What Objective-C, Foundation and Swift objects are made of |
//! | [`heap`] | A dump's objects, references, cycles and leaks |

#![warn(missing_docs, missing_debug_implementations)]

pub mod crash;
pub mod heap;
pub mod malloc;
pub mod memory;
pub mod paste;
#[cfg(feature = "report")]
#[allow(missing_docs, missing_debug_implementations)]
pub mod report;
pub mod runtime;
pub mod word;

/// Property tests are seeded, so that a failure comes back.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
