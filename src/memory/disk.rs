//! The only part of the library that touches the file system.

use std::path::Path;

use super::{Bytes, Error, File};

impl File {
    /// Maps the file at `path`, which becomes its name.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        Ok(Self { bytes: Bytes::map(path).map_err(|cause| cause.at(&name))?, name })
    }
}
