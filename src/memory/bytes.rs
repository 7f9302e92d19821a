//! A shared view of a mapped file or of a buffer.

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use memmap2::Mmap;

#[derive(Clone)]
pub struct Bytes {
    owner: Arc<Owner>,
    range: Range<usize>,
}

enum Owner {
    Mapped(Mmap),
    Buffer(Vec<u8>),
}

impl Bytes {
    /// As much of `size` bytes at `offset` as there is.
    pub fn slice(&self, offset: u64, size: u64) -> Self {
        let clamp = |offset: u64| self.range.start + offset.min(self.len() as u64) as usize;
        Self { owner: self.owner.clone(), range: clamp(offset)..clamp(offset.saturating_add(size)) }
    }

    /// Grows to include `next`, if that directly follows in the same file.
    pub fn absorb(&mut self, next: &Self) -> bool {
        let follows = Arc::ptr_eq(&self.owner, &next.owner) && self.range.end == next.range.start;
        if follows {
            self.range.end = next.range.end;
        }
        follows
    }
}

impl From<Mmap> for Bytes {
    fn from(map: Mmap) -> Self {
        Self { range: 0..map.len(), owner: Arc::new(Owner::Mapped(map)) }
    }
}

impl From<Vec<u8>> for Bytes {
    fn from(buffer: Vec<u8>) -> Self {
        Self { range: 0..buffer.len(), owner: Arc::new(Owner::Buffer(buffer)) }
    }
}

impl fmt::Debug for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} bytes", self.len())
    }
}

impl Deref for Bytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        let all: &[u8] = match &*self.owner {
            Owner::Mapped(map) => map,
            Owner::Buffer(buffer) => buffer,
        };
        &all[self.range.clone()]
    }
}

/// A count from a file, or the most that `usize` holds. A cast would wrap where that has 32 bits.
#[inline]
pub fn saturating_usize(count: u64) -> usize {
    usize::try_from(count).unwrap_or(usize::MAX)
}

/// The bytes from `offset` on.
#[inline]
pub fn rest_at(bytes: &[u8], offset: u64) -> Option<&[u8]> {
    bytes.get(saturating_usize(offset)..)
}

/// The `N` bytes at `offset`, if they are all there.
#[inline]
pub fn array_at<const N: usize>(bytes: &[u8], offset: u64) -> Option<[u8; N]> {
    rest_at(bytes, offset)?.first_chunk().copied()
}

pub fn u32_at(bytes: &[u8], offset: u64) -> Option<u32> {
    array_at(bytes, offset).map(u32::from_le_bytes)
}

#[inline]
pub fn u64_at(bytes: &[u8], offset: u64) -> Option<u64> {
    array_at(bytes, offset).map(u64::from_le_bytes)
}

/// Names and paths are cut at this many bytes: eight times the longest path, for Swift's symbols.
pub const MAX_TEXT: usize = 8192;

/// The bytes before the first NUL, cut at `MAX_TEXT`.
pub fn until_nul(bytes: &[u8]) -> &[u8] {
    let bytes = &bytes[..bytes.len().min(MAX_TEXT)];
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

/// The same, as text.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(until_nul(bytes)).into_owned()
}
