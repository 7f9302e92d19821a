//! The likely verdict of a report with no registers, from the function and the fault.

use super::finding::{
    Finding, NULL_CLASS_FIELDS, SMALL, Site, is_old_nano_guard, is_race_marker, unpoisoned,
};
use crate::crash::function::{Function, Step};
use crate::crash::report::FaultCode;
use crate::crash::verdict::{Grounds, Why};
use crate::word::Layout;

pub fn judge(site: Site) -> Finding {
    let is_named = site.function != Function::Unnamed;
    let why = match (site.report.code, site.report.fault_address, site.step) {
        (Some(FaultCode::GeneralProtection), ..) => Why::GeneralProtection,
        (Some(_), ..) if !is_named => Why::NoSymbol,
        (Some(FaultCode::MemoryTag), _, Step::LoadingIsa | Step::Unknown) => Why::TagMismatch,
        (Some(FaultCode::PointerAuthentication), _, Step::ReadingClass | Step::Unknown) => {
            Why::IsaFailsAuthentication
        }
        (Some(_), ..) => Why::OtherLoad,
        (None, Some(fault), _) => from_address(site, fault),
        (None, None, _) => Why::NoFaultAddress,
    };
    Finding::new(
        why,
        if site.step == Step::Unknown { Grounds::Fault } else { Grounds::OffsetAndFault },
    )
}

fn from_address(site: Site, fault: u64) -> Why {
    let is_field = |field: &u64| fault.checked_sub(*field).is_some_and(is_old_nano_guard);
    let bad_receiver = if site.could_be_object(fault) {
        Why::ReceiverIsFaultAddress
    } else {
        Why::ReceiverIsNoPointer
    };
    // The mask leaves a class aligned, and clears its top bits.
    let could_be_class = fault.is_multiple_of(site.report.pointer_size())
        && Layout::ALL.iter().any(|layout| unpoisoned(fault) <= layout.isa_mask);
    match (site.function, site.step) {
        // Some reporters drop the top bits of an address.
        _ if is_race_marker(fault | 1 << 62) => Why::ReceiverIsRaceMarker,
        // Objective-C tests for nil first, so this is how a fault with no address is written.
        (function, _) if fault == 0 && function != Function::Swift => Why::OtherLoad,
        (_, Step::LoadingIsa) => bad_receiver,
        _ if NULL_CLASS_FIELDS.contains(&unpoisoned(fault)) => Why::IsaIsZero,
        _ if NULL_CLASS_FIELDS.iter().any(is_field) => Why::IsaIsOldNanoGuard,
        (Function::Unnamed, _) => Why::NoSymbol,
        (_, Step::Later) => Why::OtherLoad,
        _ if !could_be_class || fault < NULL_CLASS_FIELDS[0] => bad_receiver,
        (_, Step::Unknown) if fault < SMALL => bad_receiver,
        _ => Why::IsaIsGarbage,
    }
}
