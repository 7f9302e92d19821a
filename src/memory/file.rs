//! A named buffer: the form in which the library takes any input.

use super::Bytes;

/// A file's name and contents. Its clones share the bytes.
///
/// ```
/// use objc_isa::memory::File;
///
/// let mapped = File::open("testdata/images/fat".as_ref())?;
/// let in_memory = File::new("fat", std::fs::read("testdata/images/fat")?);
/// assert_eq!(mapped.bytes(), in_memory.bytes());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct File {
    /// What answers and errors call it. It may have folders, with `/` between them.
    pub name: String,
    pub(super) bytes: Bytes,
}

impl File {
    /// A file that is already in memory.
    pub fn new(name: impl Into<String>, bytes: Vec<u8>) -> Self {
        Self { name: name.into(), bytes: bytes.into() }
    }

    /// Its contents.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}
