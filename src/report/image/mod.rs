//! Views of an image on disk.

pub mod chain;
pub mod classes;
mod fitted;
pub mod ivars;
pub mod statics;
pub mod swift_classes;
