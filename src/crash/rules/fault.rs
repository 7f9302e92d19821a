//! The likely verdict of a report with no registers, from the function and the fault.

use super::{
    NULL_CLASS_FIELDS, Ruling, SMALL, Site, is_old_nano_guard, is_race_marker, unpoisoned,
};
use crate::crash::function::{RuntimeFunction, Stage};
use crate::crash::report::FaultCode;
use crate::crash::verdict::{Diagnosis, Grounds};
use crate::word::Layout;

pub fn judge(site: Site) -> Ruling {
    let is_named = site.function != RuntimeFunction::Unnamed;
    let why = match (site.report.code, site.report.fault_address, site.stage) {
        (Some(FaultCode::GeneralProtection), ..) => Diagnosis::GeneralProtection,
        (Some(_), ..) if !is_named => Diagnosis::NoSymbol,
        (Some(FaultCode::MemoryTag), _, Stage::LoadingIsa | Stage::Unknown) => {
            Diagnosis::TagMismatch
        }
        (Some(FaultCode::PointerAuthentication), _, Stage::ReadingClass | Stage::Unknown) => {
            Diagnosis::IsaFailsAuthentication
        }
        (Some(_), ..) => Diagnosis::OtherLoad,
        (None, Some(fault), _) => from_address(site, fault),
        (None, None, _) => Diagnosis::NoFaultAddress,
    };
    Ruling::new(
        why,
        if site.stage == Stage::Unknown { Grounds::Fault } else { Grounds::OffsetAndFault },
    )
}

fn from_address(site: Site, fault: u64) -> Diagnosis {
    let is_field = |field: &u64| fault.checked_sub(*field).is_some_and(is_old_nano_guard);
    let bad_receiver = if site.could_be_object(fault) {
        Diagnosis::ReceiverIsFaultAddress
    } else {
        Diagnosis::ReceiverIsNoPointer
    };
    // The mask leaves a class aligned, and clears its top bits.
    let could_be_class = fault.is_multiple_of(site.report.pointer_size())
        && Layout::ALL.iter().any(|layout| unpoisoned(fault) <= layout.isa_mask);
    match (site.function, site.stage) {
        // Some reporters drop the top bits of an address.
        _ if is_race_marker(fault | 1 << 62) => Diagnosis::ReceiverIsRaceMarker,
        // Objective-C tests for nil first, so this is how a fault with no address is written.
        (function, _) if fault == 0 && function != RuntimeFunction::Swift => Diagnosis::OtherLoad,
        (_, Stage::LoadingIsa) => bad_receiver,
        _ if NULL_CLASS_FIELDS.contains(&unpoisoned(fault)) => Diagnosis::IsaIsZero,
        _ if NULL_CLASS_FIELDS.iter().any(is_field) => Diagnosis::IsaIsOldNanoGuard,
        (RuntimeFunction::Unnamed, _) => Diagnosis::NoSymbol,
        (_, Stage::Later) => Diagnosis::OtherLoad,
        _ if !could_be_class || fault < NULL_CLASS_FIELDS[0] => bad_receiver,
        (_, Stage::Unknown) if fault < SMALL => bad_receiver,
        _ => Diagnosis::IsaIsGarbage,
    }
}
