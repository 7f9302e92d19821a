//! The classes of the made-up heaps.

use crate::builder::{Class, Own, Process};

/// A class with one strong ivar, `_next`.
#[derive(Clone, Copy)]
pub struct Linked {
    pub address: u64,
    needs_raw_isa: bool,
}

impl Linked {
    pub fn define(process: &mut Process, index: usize, image: usize, on_heap: bool) -> Self {
        let (name, ivars) = (&format!("Class{index}"), &[("_next", "@", 8, Own::Strong)]);
        let needs_raw_isa = on_heap || index % 100 == 99;
        let class = Class { name, ivars, image, on_heap, needs_raw_isa, ..Class::default() };
        Self { address: process.define(class), needs_raw_isa }
    }

    /// Of an instance with this retain count.
    pub fn isa(self, process: &mut Process, count: u64) -> u64 {
        if self.needs_raw_isa { self.address } else { process.pack(self.address, count) }
    }
}
