//! What the rules take and give, and the marks that both sets of them look for.

use crate::crash::function::{Function, Step};
use crate::crash::report::{Register, Report};
use crate::crash::verdict::{Grounds, Why};

/// Where a report's fault is.
#[derive(Clone, Copy, Debug)]
pub struct Site<'a> {
    pub report: &'a Report,
    pub function: Function,
    pub step: Step,
}

impl<'a> Site<'a> {
    pub fn new(report: &'a Report, function: Function, offset: Option<u64>) -> Self {
        // The offsets of the steps are known for 64-bit code only.
        let offset = offset.filter(|_| report.pointer_size() == 8);
        Self {
            report,
            function,
            step: offset.map_or(Step::Unknown, |at| function.step_at(at, report.os)),
        }
    }

    pub fn class_fields(self) -> &'static [u64] {
        self.function.class_fields(self.report.is_intel())
    }

    pub fn could_be_object(self, value: u64) -> bool {
        value.is_multiple_of(self.report.pointer_size())
            && value >= SMALL
            && untagged(value) >> 47 == 0
    }
}

/// The reason for a verdict, and its evidence.
#[derive(Clone, Debug)]
pub struct Finding {
    pub why: Why,
    pub basis: Grounds,
    pub receiver: Option<Register>,
    pub load: Option<Load>,
}

impl Finding {
    pub fn new(why: Why, basis: Grounds) -> Self {
        Self { why, basis, receiver: None, load: None }
    }
}

/// The read of the class that faulted: `(isa & mask) + offset`.
#[derive(Clone, Debug)]
pub struct Load {
    /// The register that holds the isa, or only its class bits if the isa was not kept.
    pub register: String,
    /// That register's value.
    pub isa: u64,
    /// The mask.
    pub mask: u64,
    /// The field of the class: its method cache or its `bits`.
    pub offset: u64,
}

impl Load {
    /// The fault address, but for the bit that a failed authentication sets.
    pub fn address(&self) -> u64 {
        (self.isa & self.mask).wrapping_add(self.offset)
    }
}

/// A value below this is a number, and no address.
pub const SMALL: u64 = 0x1_0000;

/// Where the fields of a class at address 0 are.
pub const NULL_CLASS_FIELDS: [u64; 3] = [0x10, 0x18, 0x20];

/// `address` without its memory tag.
pub fn untagged(address: u64) -> u64 {
    address & !(0xf << 56)
}

/// `address` without the bits that a failed pointer authentication sets.
pub fn unpoisoned(address: u64) -> u64 {
    address & !(0b11 << 53 | 0b11 << 61)
}

/// A nonatomic setter stores this for a moment. Swift reads an object's count 8 bytes in.
pub fn is_race_marker(value: u64) -> bool {
    value & !8 == 0x4000_0000_0000_bad0
}

/// The old nano zone's guard ends in `bead`, which an isa mask turns into `bea8`.
pub fn is_old_nano_guard(class: u64) -> bool {
    class & 0xffff == 0xbea8
}
