//! The benchmark's inputs.

pub mod bare;
mod classes;
pub mod copies;
pub mod file;
pub mod filler;
pub mod memgraph;
pub mod others;
mod random;
pub mod shapes;
mod zone;
