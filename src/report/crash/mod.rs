//! A crash: the verdict, the evidence and the next step.

use std::collections::BTreeMap;
use std::io::{self, Write};

use objc_isa::crash::{Crash, Load, Verdict, Why};
use objc_isa::word::LookAlike;
use serde::Serialize;

use crate::report::output::table::Table;
use crate::report::output::text::paragraph;
use crate::report::word::decode;
use crate::report::{Count, Hex, Output, Safe};

#[derive(Serialize)]
#[serde(tag = "type", rename = "crash")]
struct CrashRecord<'a> {
    path: &'a str,
    verdict: &'static str,
    explanation: String,
    process: Option<&'a str>,
    exception: Option<&'a str>,
    function: Option<&'a str>,
    receiver: Option<Hex>,
    selector: Option<&'a str>,
    isa: Option<Hex>,
    fault_address: Option<Hex>,
    layout: Option<&'static str>,
    registers: Vec<RegisterRecord<'a>>,
}

#[derive(Serialize)]
struct RegisterRecord<'a> {
    name: &'a str,
    isa: Hex,
    class_pointer: Option<Hex>,
    class: Option<&'a str>,
}

fn function(crash: &Crash) -> Option<&str> {
    crash.report.frame.as_ref()?.symbol.as_deref()
}

fn sentence(crash: &Crash) -> String {
    let image = crash.report.frame.as_ref().and_then(|frame| frame.image.as_deref());
    let place = function(crash)
        .map(String::from)
        .or(image.map(|image| format!("code in {image}")))
        .unwrap_or("the runtime".into());
    match crash.why {
        Why::IsaIsZero => format!(
            "{place} was given an object whose isa is zero, most likely one that was freed."
        ),
        Why::IsaIsLink(_) => format!(
            "{place} was given an object whose isa is a malloc free-list link, so it had most likely been freed."
        ),
        Why::IsaIsGarbage | Why::IsaLikeNanoGuard => {
            format!(
                "{place} was given memory whose isa leads to no class, most likely a freed or overwritten object."
            )
        }
        Why::ReceiverIsFaultAddress => {
            format!("{place} was given a pointer to memory that cannot be read.")
        }
        Why::ReceiverIsNoPointer => {
            format!("{place} was given a value that is no pointer to an object.")
        }
        Why::NoMemoryFault => format!(
            "This is no memory fault, but {}.",
            crash.report.exception.as_deref().unwrap_or_default()
        ),
        Why::OutsideRuntime => format!("The fault is in {place}, not in the Objective-C runtime."),
        Why::StackOverflow => "The fault is at the stack pointer: the stack overflowed.".into(),
        Why::NoThread => "The report does not show where the crashed thread was.".into(),
        Why::OtherFunction => {
            format!("The fault is in {place}, a part of the runtime whose registers are not known.")
        }
        Why::NoRegisters => "The report lacks the register that holds the receiver.".into(),
        Why::NoFaultAddress => "The report lacks the fault address.".into(),
        Why::GeneralProtection => {
            "A general protection fault reports no address, so nothing ties it to an isa.".into()
        }
        Why::NoRegisterFits => {
            format!("The fault is in {place}, but not on a load that the registers explain.")
        }
    }
}

fn next_step(verdict: Verdict) -> Option<&'static str> {
    match verdict {
        Verdict::ZeroedObject | Verdict::FreedObject | Verdict::GarbageIsa => Some(
            "Next: run with Zombie Objects (NSZombieEnabled=YES) to learn its class, or with Address Sanitizer to \
             see where it was freed or overwritten.",
        ),
        Verdict::BadReceiver => Some(
            "Next: look in the caller for a cast, an uninitialised variable or a wrong method signature. Address \
             Sanitizer finds a pointer that was read from freed memory.",
        ),
        Verdict::Unknown => {
            Some("Next: get the whole report from Console or Xcode, or run with Address Sanitizer.")
        }
        Verdict::Unrelated => None,
    }
}

pub fn crash(out: &mut Output, path: &str, crash: &Crash) -> io::Result<()> {
    if out.json {
        return out.record(&record(path, crash));
    }
    out.section()?;
    out.title(path, crash.verdict.name())?;
    paragraph(out, 0, &sentence(crash))?;
    let (evidence, dim) = (evidence(crash), out.palette.dim);
    if !evidence.is_empty() {
        writeln!(out)?;
    }
    for (name, text) in evidence {
        writeln!(out, "  {dim}{name:10}{dim:#}{}", Safe(&text))?;
    }
    next_step(crash.verdict)
        .map_or(Ok(()), |step| writeln!(out).and_then(|()| paragraph(out, 0, step)))
}

fn evidence(crash: &Crash) -> Vec<(&str, String)> {
    let Crash { report, .. } = crash;
    let known_as = |value| {
        LookAlike::of(value).map(|look_alike| format!(", like {look_alike}")).unwrap_or_default()
    };
    let mut rows = Vec::from_iter(crash.receiver.iter().map(|(register, value)| {
        ("receiver", format!("{value:#x} ({register}){}", known_as(*value)))
    }));
    rows.extend(report.selector.clone().map(|selector| ("selector", selector)));
    match (&crash.load, report.fault_address) {
        (Some(Load { register, isa, mask, offset }), Some(fault)) => {
            let class = crash
                .isas
                .iter()
                .find(|isa| isa.register == *register)
                .and_then(|isa| isa.class.as_deref());
            let named = class.map_or_else(
                || {
                    if crash.verdict == Verdict::GarbageIsa {
                        known_as(*isa)
                    } else {
                        String::new()
                    }
                },
                |class| format!(", of {class}"),
            );
            rows.push(("isa", format!("{isa:#018x} ({register}){named}")));
            rows.push(("fault", format!("(isa & {mask:#x}) + {offset:#x} = {fault:#x}")));
        }
        (None, Some(fault)) if crash.why == Why::IsaIsZero => {
            rows.push(("fault", format!("class 0 + {fault:#x} = {fault:#x}")))
        }
        (_, fault) => rows.extend(fault.map(|fault| ("fault", format!("{fault:#x}")))),
    }
    rows.extend(match crash.why {
        Why::IsaIsLink(block) => {
            Some(("link", format!("isa << 4 = {block:#x}, a block near the receiver")))
        }
        Why::IsaLikeNanoGuard => Some((
            "guard",
            "it ends as the receiver does, like a free slot of the nano zone".into(),
        )),
        _ => None,
    });
    if crash.verdict != Verdict::Unrelated {
        let system = report.os.map(|os| format!(" on {os}")).unwrap_or_default();
        rows.extend(report.layout().map(|layout| ("layout", format!("{}{system}", layout.name()))));
    }
    let others = crash
        .isas
        .iter()
        .filter(|isa| crash.load.as_ref().is_none_or(|load| load.register != isa.register));
    rows.extend(others.map(|isa| {
        let class = isa.class.clone().unwrap_or_else(|| decode::class(&isa.reading));
        (
            &*isa.register,
            format!(
                "{:#018x}  a bystander: {} isa, {class}",
                isa.reading.value,
                decode::kind(&isa.reading)
            ),
        )
    }));
    rows
}

fn record<'a>(path: &'a str, crash: &'a Crash) -> CrashRecord<'a> {
    let Crash { report, .. } = crash;
    let registers = crash.isas.iter().map(|isa| RegisterRecord {
        name: &isa.register,
        isa: Hex(isa.reading.value),
        class_pointer: isa.reading.class_pointer().map(Hex),
        class: isa.class.as_deref(),
    });
    CrashRecord {
        path,
        verdict: crash.verdict.name(),
        explanation: sentence(crash),
        process: report.process.as_deref(),
        exception: report.exception.as_deref(),
        function: function(crash),
        receiver: crash.receiver.as_ref().map(|(_, value)| Hex(*value)),
        selector: report.selector.as_deref(),
        isa: crash.load.as_ref().map(|load| Hex(load.isa)),
        fault_address: report.fault_address.map(Hex),
        layout: report.layout().map(|layout| layout.name()),
        registers: registers.collect(),
    }
}

/// How many reports have each verdict and selector.
pub type Tally = BTreeMap<(Verdict, Option<String>), u64>;

pub fn tally(out: &mut Output, tally: Tally) -> io::Result<()> {
    let total: u64 = tally.values().sum();
    if out.json || total < 2 {
        return Ok(());
    }
    let mut rows = Vec::from_iter(tally);
    rows.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let mut table = Table::new([">reports", "verdict", "selector"]);
    for ((verdict, selector), count) in rows {
        table.row([&Count(count, ""), &verdict.name(), &selector.unwrap_or_default()]);
    }
    out.section()?;
    table.write(out)
}
