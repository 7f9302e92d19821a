//! From the facts of a report to the reason for its verdict.

mod fault;
mod registers;

use super::function::{RuntimeFunction, Stage};
use super::report::{Frame, Report, SavedRegister};
use super::verdict::{Diagnosis, Grounds};

pub fn judge(report: &Report) -> Ruling {
    if let Some(why) = stated(report) {
        return Ruling::new(why, Grounds::Statement);
    }
    let top = report.frames.first();
    let ruling = match top.map(function_of) {
        Some(Ok(function)) => {
            let site = Site::new(report, function, top.and_then(|frame| frame.offset));
            registers::judge(site).unwrap_or_else(|| fault::judge(site))
        }
        Some(Err(why)) => Ruling::new(why, Grounds::Statement),
        None => registers::judge_without_stack(report),
    };
    // No other code makes this value, so it means the same wherever it is used.
    if report.fault_address.is_some_and(is_race_marker) {
        return Ruling {
            why: Diagnosis::ReceiverIsRaceMarker,
            grounds: Grounds::Statement,
            ..ruling
        };
    }
    ruling
}

/// The reasons that hold whichever function is on top.
fn stated(report: &Report) -> Option<Diagnosis> {
    /// No function's first store is further than this from the stack pointer.
    const NEAR_STACK_POINTER: u64 = 256;
    let fault = report.fault_address;
    let stack_pointer = report.register(&["sp", "rsp"]).filter(|&sp| sp != 0);
    let instruction = report
        .register(&["pc", "rip"])
        .or(report.frames.first().and_then(|top| top.address.filter(|_| top.is_outside_images)));
    let has_symbol = report.frames.first().is_some_and(|top| top.symbol.is_some());
    if let Some(diagnostic) = report.diagnostic {
        Some(Diagnosis::NoCrash(diagnostic))
    } else if report.unknown_class.is_some() && fault.is_none() {
        Some(Diagnosis::UnknownClass)
    } else if !report.is_memory_fault() {
        Some(Diagnosis::NoMemoryFault)
    } else if fault.is_some() && fault == instruction && !has_symbol {
        Some(Diagnosis::BadJump)
    } else {
        let distance = stack_pointer?.abs_diff(fault?);
        (distance <= NEAR_STACK_POINTER).then_some(Diagnosis::StackOverflow)
    }
}

/// The function of `frame` if it starts by reading an object, or else why the crash is not judged.
fn function_of(frame: &Frame) -> Result<RuntimeFunction, Diagnosis> {
    let in_libobjc = frame.image.as_deref().map(|image| image.split('.').next() == Some("libobjc"));
    match (frame.symbol.as_deref(), in_libobjc) {
        (Some(symbol), _) => RuntimeFunction::named(symbol).ok_or_else(|| {
            let name = symbol.trim_start_matches('_');
            let by_name =
                ["objc_", "object_", "lookUpImp"].iter().any(|start| name.starts_with(start));
            let in_runtime = in_libobjc.unwrap_or(by_name) || name == "swift_release_dealloc";
            if in_runtime { Diagnosis::OtherFunction } else { Diagnosis::OutsideRuntime }
        }),
        (None, Some(true)) => Ok(RuntimeFunction::Unnamed),
        (None, Some(false)) => Err(Diagnosis::OutsideRuntime),
        (None, None) if frame.is_outside_images => Err(Diagnosis::GeneratedCode),
        (None, None) if frame.offset.is_some() => Err(Diagnosis::UnlistedImage),
        (None, None) => Err(Diagnosis::NoThread),
    }
}

/// Where a report's fault is.
#[derive(Clone, Copy, Debug)]
struct Site<'a> {
    report: &'a Report,
    function: RuntimeFunction,
    stage: Stage,
}

impl<'a> Site<'a> {
    fn new(report: &'a Report, function: RuntimeFunction, offset: Option<u64>) -> Self {
        // The offsets of the steps are known for 64-bit code only.
        let offset = offset.filter(|_| report.pointer_size() == 8);
        Self {
            report,
            function,
            stage: offset.map_or(Stage::Unknown, |at| function.stage_at(at, report.os)),
        }
    }

    fn class_fields(self) -> &'static [u64] {
        self.function.class_fields(self.report.is_intel())
    }

    fn could_be_object(self, value: u64) -> bool {
        value.is_multiple_of(self.report.pointer_size())
            && value >= SMALL
            && untagged(value) >> 47 == 0
    }
}

/// The reason for a verdict, and its evidence.
#[derive(Clone, Debug)]
pub struct Ruling {
    pub why: Diagnosis,
    pub grounds: Grounds,
    pub receiver: Option<SavedRegister>,
    pub load: Option<Load>,
}

impl Ruling {
    fn new(why: Diagnosis, grounds: Grounds) -> Self {
        Self { why, grounds, receiver: None, load: None }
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
const SMALL: u64 = 0x1_0000;

/// Where the fields of a class at address 0 are.
const NULL_CLASS_FIELDS: [u64; 3] = [0x10, 0x18, 0x20];

/// `address` without its memory tag.
fn untagged(address: u64) -> u64 {
    address & !(0xf << 56)
}

/// `address` without the bits that a failed pointer authentication sets.
pub fn unpoisoned(address: u64) -> u64 {
    address & !(0b11 << 53 | 0b11 << 61)
}

/// A nonatomic setter stores this for a moment. Swift reads an object's count 8 bytes in.
fn is_race_marker(value: u64) -> bool {
    value & !8 == 0x4000_0000_0000_bad0
}

/// The old nano zone's guard ends in `bead`, which an isa mask turns into `bea8`.
fn is_old_nano_guard(class: u64) -> bool {
    class & 0xffff == 0xbea8
}
