//! What the readers of each dump format give.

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
    pub threads: Vec<Thread>,
    pub images: Vec<LoadedImage>,
    pub address_bits: Option<u32>,
    pub warning: Option<Cause>,
}
