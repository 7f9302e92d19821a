//! From the facts of a report to the reason for its verdict.

mod fault;
mod finding;
mod registers;

pub use finding::{Finding, Load, unpoisoned};

use super::function::Function;
use super::report::{Frame, Report};
use super::verdict::{Grounds, Why};
use finding::{Site, is_race_marker};

pub fn judge(report: &Report) -> Finding {
    if let Some(why) = stated(report) {
        return Finding::new(why, Grounds::Statement);
    }
    let top = report.frames.first();
    let finding = match top.map(function_of) {
        Some(Ok(function)) => {
            let site = Site::new(report, function, top.and_then(|frame| frame.offset));
            registers::judge(site).unwrap_or_else(|| fault::judge(site))
        }
        Some(Err(why)) => Finding::new(why, Grounds::Statement),
        None => registers::judge_without_stack(report),
    };
    // No other code makes this value, so it means the same wherever it is used.
    if report.fault_address.is_some_and(is_race_marker) {
        return Finding { why: Why::ReceiverIsRaceMarker, basis: Grounds::Statement, ..finding };
    }
    finding
}

/// The reasons that hold whichever function is on top.
fn stated(report: &Report) -> Option<Why> {
    /// No function's first store is further than this from the stack pointer.
    const NEAR_STACK_POINTER: u64 = 256;
    let fault = report.fault_address;
    let stack_pointer = report.register(&["sp", "rsp"]).filter(|&sp| sp != 0);
    let instruction = report
        .register(&["pc", "rip"])
        .or(report.frames.first().and_then(|top| top.address.filter(|_| top.is_outside_images)));
    let has_symbol = report.frames.first().is_some_and(|top| top.symbol.is_some());
    if let Some(diagnostic) = report.diagnostic {
        Some(Why::NoCrash(diagnostic))
    } else if report.unknown_class.is_some() && fault.is_none() {
        Some(Why::UnknownClass)
    } else if !report.is_memory_fault() {
        Some(Why::NoMemoryFault)
    } else if fault.is_some() && fault == instruction && !has_symbol {
        Some(Why::BadJump)
    } else {
        let distance = stack_pointer?.abs_diff(fault?);
        (distance <= NEAR_STACK_POINTER).then_some(Why::StackOverflow)
    }
}

/// The function of `frame` if it starts by reading an object, or else why the crash is not judged.
fn function_of(frame: &Frame) -> Result<Function, Why> {
    let in_libobjc = frame.image.as_deref().map(|image| image.split('.').next() == Some("libobjc"));
    match (frame.symbol.as_deref(), in_libobjc) {
        (Some(symbol), _) => Function::named(symbol).ok_or_else(|| {
            let name = symbol.trim_start_matches('_');
            let by_name =
                ["objc_", "object_", "lookUpImp"].iter().any(|start| name.starts_with(start));
            let in_runtime = in_libobjc.unwrap_or(by_name) || name == "swift_release_dealloc";
            if in_runtime { Why::OtherFunction } else { Why::OutsideRuntime }
        }),
        (None, Some(true)) => Ok(Function::Unnamed),
        (None, Some(false)) => Err(Why::OutsideRuntime),
        (None, None) if frame.is_outside_images => Err(Why::GeneratedCode),
        (None, None) if frame.offset.is_some() => Err(Why::UnlistedImage),
        (None, None) => Err(Why::NoThread),
    }
}
