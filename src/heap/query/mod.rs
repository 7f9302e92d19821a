//! A file for each question that can be asked of a heap.

pub mod census;
pub mod cycles;
pub mod diff;
pub mod export;
mod groups;
pub mod holders;
pub mod inspect;
pub mod leaks;
mod objects;
pub mod refs;
pub mod retained;
pub mod verify;
pub mod why;
