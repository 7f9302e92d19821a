//! The rows of evidence under a verdict.

use crate::crash::{Activity, Crash, Diagnosis, Frame, Grounds, Load, Verdict};
use crate::report::word::decode;
use crate::word::LookAlike;

/// A label and its text.
type EvidenceRow<'a> = (&'a str, String);

pub fn rows(crash: &Crash) -> Vec<EvidenceRow<'_>> {
    let report = &crash.report;
    let mut rows = Vec::from_iter(crash.caller.as_ref().map(|frame| ("caller", caller(frame))));
    rows.extend(crash.during.iter().map(|&activity| ("during", during(activity).into())));
    if crash.grounds == Some(Grounds::OffsetAndFault) {
        let offset = report.frames.first().and_then(|top| top.offset);
        let place = crash.function().zip(offset);
        rows.extend(place.map(|(function, offset)| ("at", format!("{function} + {offset}"))));
    }
    rows.extend(crash.receiver.iter().map(|(register, value)| {
        ("receiver", format!("{value:#x} ({register}){}", known_as(*value)))
    }));
    rows.extend(report.selector.clone().map(|selector| ("selector", selector)));
    rows.extend(crash.load.as_ref().map(|load| ("isa", isa(crash, load))));
    rows.extend(report.fault_address.map(|address| ("fault", fault(crash, address))));
    rows.extend(mark(crash));
    if crash.verdict != Verdict::Unrelated {
        let system = report.os.map(|os| format!(" on {os}")).unwrap_or_default();
        rows.extend(report.layout().map(|layout| ("layout", format!("{}{system}", layout.name()))));
    }
    let faulted = crash.load.as_ref().map(|load| &load.register);
    rows.extend(crash.isas.iter().filter(|isa| Some(&isa.register) != faulted).map(|isa| {
        let class = isa.class.clone().unwrap_or_else(|| decode::class(&isa.reading));
        let (value, kind) = (isa.reading.value, decode::kind(&isa.reading));
        (&*isa.register, format!("{value:#018x}  a bystander: {kind} isa, {class}"))
    }));
    rows
}

fn caller(frame: &Frame) -> String {
    match (&frame.symbol, &frame.image) {
        (Some(symbol), Some(image)) => format!("{symbol} ({image})"),
        (Some(symbol), None) => symbol.clone(),
        (None, image) => {
            let at = frame.address.map(|address| format!(" at {address:#x}")).unwrap_or_default();
            format!("{}{at}, with no symbol", image.as_deref().unwrap_or("code"))
        }
    }
}

fn during(activity: Activity) -> &'static str {
    match activity {
        Activity::DrainingPool => "the draining of an autorelease pool",
        Activity::Deallocating => "the deallocation of an object",
    }
}

fn known_as(value: u64) -> String {
    LookAlike::of(value).map(|look_alike| format!(", like {look_alike}")).unwrap_or_default()
}

fn isa(crash: &Crash, Load { register, isa, .. }: &Load) -> String {
    let held = crash.isas.iter().find(|isa| isa.register == *register);
    let note = match held.and_then(|isa| isa.class.as_deref()) {
        Some(class) => format!(", of {class}"),
        None if crash.verdict == Verdict::GarbageIsa => known_as(*isa),
        None => String::new(),
    };
    format!("{isa:#018x} ({register}){note}")
}

fn fault(crash: &Crash, address: u64) -> String {
    let (sum, total) = match (&crash.load, crash.null_class_field()) {
        (Some(load), _) => {
            (format!("(isa & {:#x}) + {:#x}", load.mask, load.offset), load.address())
        }
        (None, Some(field)) => (format!("class 0 + {field:#x}"), field),
        (None, None) => return format!("{address:#x}"),
    };
    if total == address {
        format!("{sum} = {address:#x}")
    } else {
        format!("{sum} = {total:#x}, which a failed authentication made {address:#x}")
    }
}

/// What shows the reason, where the other rows do not.
fn mark(crash: &Crash) -> Option<EvidenceRow<'_>> {
    Some(match crash.why {
        Diagnosis::IsaIsLink(block) => {
            ("link", format!("isa << 4 = {block:#x}, a block near the receiver"))
        }
        Diagnosis::IsaIsLastLink => ("link", "isa << 4 = 0, under a checksum of 4 bits".into()),
        Diagnosis::IsaIsOldNanoGuard => ("guard", "the fault fits an isa that ends in bead".into()),
        Diagnosis::IsaLikeNanoGuard => {
            ("guard", "it ends as the receiver does, like a free slot of the nano zone".into())
        }
        Diagnosis::UnknownClass => ("class", format!("{:#x}", crash.report.unknown_class?)),
        _ => return None,
    })
}
