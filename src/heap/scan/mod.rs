//! Finding a dump's objects: at the start of malloc's blocks, or else by their looks.

pub mod batch;
pub mod chunk;
pub mod filter;
pub mod pass;
pub mod piece;
pub mod pointers;
pub mod recognizer;
pub mod sample;
pub mod searcher;
mod sieve;
pub mod survey;
pub mod tally;
mod verdicts;
