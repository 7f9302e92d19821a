//! What the readers of each dump format give.

use std::ops::Range;

use super::loaded::LoadedImage;
use super::threads::Thread;
use crate::memory::{Cause, Cpu, Region};

/// What a core or a set of raw regions gives, before anything is worked out.
#[derive(Default)]
pub struct Contents {
    pub cpu: Option<Cpu>,
    pub regions: Vec<Region>,
    /// The regions that may hold Mach-O headers.
    pub read_only: Vec<Region>,
    /// The segments that the process could not write, if the dump tells them from the others.
    pub unwritable: Vec<Range<u64>>,
    /// The writable memory that the dump declares and has no bytes for.
    pub unsaved: Vec<Range<u64>>,
    pub threads: Vec<Thread>,
    pub images: Vec<LoadedImage>,
    pub address_bits: Option<u32>,
    pub warning: Option<Cause>,
}
