//! Views of an image on disk.

pub mod classes;
pub mod statics;
