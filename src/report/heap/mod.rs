//! Views of a dump.

pub mod census;
pub mod cycles;
pub mod diff;
pub mod inspect;
pub mod objects;
pub mod refs;
pub mod runtime;
mod target;
