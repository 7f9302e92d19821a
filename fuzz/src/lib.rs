//! What the fuzz targets share.

mod core;
mod image;
mod patch;
mod questions;

use std::path::{Path, PathBuf};

pub use core::{Core, Damage};
pub use image::read_images;
pub use patch::{Original, Patches};

/// The path of a file in `testdata/`.
pub fn testdata(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../testdata").join(name)
}
