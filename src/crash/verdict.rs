//! From registers and a fault address to a verdict.

use super::Report;
use crate::word::{Certainty, Family, Format, Hints, Layout, Reading, decode};

/// A report, and what it shows.
#[derive(Clone, Debug)]
pub struct Crash {
    /// The facts.
    pub report: Report,
    /// The kind of crash.
    pub verdict: Verdict,
    /// The reason for that verdict.
    pub why: Why,
    /// The register that holds the receiver, and its value.
    pub receiver: Option<(String, u64)>,
    /// The load that faulted, when the arithmetic works out.
    pub load: Option<Load>,
    /// The registers that hold a well-formed isa.
    pub isas: Vec<IsaRegister>,
}

/// The kinds of crash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// The receiver's isa is zero.
    ZeroedObject,
    /// The receiver's isa is an allocator's free-list link.
    FreedObject,
    /// The receiver's isa leads to no class.
    GarbageIsa,
    /// The receiver was never an object.
    BadReceiver,
    /// The crashed thread did not fault on an isa or class load.
    Unrelated,
    /// It is in the runtime, but the report lacks what a verdict needs.
    Unknown,
}

impl Verdict {
    /// Such as `zeroed-object`.
    pub fn name(self) -> &'static str {
        match self {
            Self::ZeroedObject => "zeroed-object",
            Self::FreedObject => "freed-object",
            Self::GarbageIsa => "garbage-isa",
            Self::BadReceiver => "bad-receiver",
            Self::Unrelated => "unrelated",
            Self::Unknown => "unknown",
        }
    }
}

/// The reasons for a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Why {
    IsaIsZero,
    /// To the block at this address.
    IsaIsLink(u64),
    /// It ends in the receiver's own low 16 bits, as a free slot of the nano zone does.
    IsaLikeNanoGuard,
    IsaIsGarbage,
    ReceiverIsFaultAddress,
    ReceiverIsNoPointer,
    NoMemoryFault,
    OutsideRuntime,
    StackOverflow,
    NoThread,
    OtherFunction,
    NoRegisters,
    NoFaultAddress,
    GeneralProtection,
    NoRegisterFits,
}

impl Why {
    fn verdict(self) -> Verdict {
        match self {
            Self::IsaIsZero => Verdict::ZeroedObject,
            Self::IsaIsLink(_) => Verdict::FreedObject,
            Self::IsaLikeNanoGuard | Self::IsaIsGarbage => Verdict::GarbageIsa,
            Self::ReceiverIsFaultAddress | Self::ReceiverIsNoPointer => Verdict::BadReceiver,
            Self::NoMemoryFault | Self::OutsideRuntime | Self::StackOverflow => Verdict::Unrelated,
            _ => Verdict::Unknown,
        }
    }
}

/// `(isa & mask) + offset` is the fault address.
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

/// A register that holds an isa.
#[derive(Clone, Debug)]
pub struct IsaRegister {
    /// The register.
    pub register: String,
    /// The word, decoded.
    pub reading: Reading,
    /// Its class's name, if the report has it.
    pub class: Option<String>,
}

impl From<Report> for Crash {
    fn from(mut report: Report) -> Self {
        report.fault_address = fault_address(&report);
        let symbol = report.frame.as_ref().and_then(|frame| frame.symbol.as_deref());
        let symbol = symbol.map(|symbol| symbol.trim_start_matches('_'));
        let (mut receiver, mut load) = (None, None);
        let why = out_of_scope(&report, symbol).unwrap_or_else(|| {
            receiver = find_receiver(&report, symbol);
            let Some((_, receiver)) = receiver else { return Why::NoRegisters };
            load = find_load(&report, symbol, receiver);
            judge(&report, symbol, receiver, load.as_ref())
        });
        let verdict = why.verdict();
        let sends = symbol.is_none_or(|symbol| symbol.starts_with("objc_msg"));
        load = load.filter(|_| matches!(verdict, Verdict::FreedObject | Verdict::GarbageIsa));
        report.selector = report.selector.filter(|_| sends && verdict != Verdict::Unrelated);
        Self { isas: isa_registers(&report), report, verdict, why, receiver, load }
    }
}

fn is_memory_fault(report: &Report) -> bool {
    report
        .exception
        .as_deref()
        .is_none_or(|name| ["EXC_BAD_ACCESS", "SIGSEGV", "SIGBUS"].contains(&name))
}

fn fault_address(report: &Report) -> Option<u64> {
    let from_register =
        report.register("far").or(report.register("cr2")).filter(|&address| address != 0);
    report
        .fault_address
        .or(from_register)
        .filter(|_| is_memory_fault(report) && !report.general_protection)
}

/// Functions that start by loading the isa of their first argument.
fn takes_object(symbol: &str) -> bool {
    const STARTS: [&str; 7] =
        ["msg", "retain", "release", "autorelease", "opt_", "unsafeClaim", "claim"];
    let is_exception =
        ["Super", "Pool", "uncached", "Forward"].iter().any(|part| symbol.contains(part));
    let name = symbol.strip_prefix("objc_object::").or(symbol.strip_prefix("objc_"));
    name.is_some_and(|name| STARTS.iter().any(|start| name.starts_with(start))) && !is_exception
}

fn out_of_scope(report: &Report, symbol: Option<&str>) -> Option<Why> {
    let image = report.frame.as_ref().and_then(|frame| frame.image.as_deref());
    let in_libobjc = image.map(|image| image.starts_with("libobjc"));
    let stack_pointer = report.register("sp").or(report.register("rsp")).filter(|&sp| sp != 0);
    if !is_memory_fault(report) {
        Some(Why::NoMemoryFault)
    } else if report.is_empty() {
        Some(Why::NoThread)
    } else if stack_pointer
        .zip(report.fault_address)
        .is_some_and(|(sp, fault)| sp.abs_diff(fault) <= 256)
    {
        Some(Why::StackOverflow)
    } else if symbol.map_or(in_libobjc != Some(false), takes_object) {
        None
    } else if in_libobjc.unwrap_or(symbol.is_some_and(|symbol| symbol.starts_with("objc_"))) {
        Some(Why::OtherFunction)
    } else {
        Some(Why::OutsideRuntime)
    }
}

fn find_receiver(report: &Report, symbol: Option<&str>) -> Option<(String, u64)> {
    // objc_release_x20 and its kin may fault before they have copied their register to x0.
    let own = symbol.and_then(|symbol| symbol.rsplit('_').next());
    let own = own.filter(|name| {
        report.fault_address.is_some() && report.register(name) == report.fault_address
    });
    let usual =
        if symbol == Some("objc_msgSend_stret") { ["rsi", "r1", ""] } else { ["x0", "rdi", "r0"] };
    own.into_iter().chain(usual).find_map(|name| Some((name.into(), report.register(name)?)))
}

/// The fields of the class that the function reads first: its method cache, or its flags.
fn offsets(report: &Report, symbol: Option<&str>) -> &'static [u64] {
    match symbol {
        Some(symbol) if !symbol.starts_with("objc_msg") => &[0x20, 0x1e, 0x1c],
        Some(_) if report.is_intel() => &[0x18, 0x10],
        Some(_) => &[0x10],
        None => &[0x10, 0x18, 0x20],
    }
}

/// Which registers hold the isa changes between releases, so this tries them all.
fn find_load(report: &Report, symbol: Option<&str>, receiver: u64) -> Option<Load> {
    const USUAL: [&str; 6] = ["x14", "x13", "x16", "rax", "r10", "r11"];
    let fault = report.fault_address?;
    let masks = [Format::MACOS_CLASS_MASK, Format::DEVICE_CLASS_MASK]
        .into_iter()
        .chain(Layout::ALL.map(|layout| layout.isa_mask));
    let masks = masks.filter(|&mask| {
        mask >> 32 != 0 && (!report.is_intel() || mask == Format::MACOS_CLASS_MASK)
    });
    // Once objc_msgSend has read a class's cache, x13 points into that.
    let is_past_the_class = report
        .register("x14")
        .zip(report.register("x16"))
        .is_some_and(|(isa, class)| class != 0 && isa & Format::DEVICE_CLASS_MASK == class);
    let may_hold_isa =
        |name: &str| !matches!((name, is_past_the_class), ("far" | "cr2", _) | ("x13", true));
    let registers = report
        .registers
        .iter()
        .filter(|register| register.value != receiver && may_hold_isa(&register.name));
    let loads = registers.flat_map(|register| {
        let fits = |mask: u64| {
            let offset = fault
                .checked_sub(register.value & mask)
                .filter(|offset| offsets(report, symbol).contains(offset))?;
            (register.value & mask != 0).then(|| Load {
                register: register.name.clone(),
                isa: register.value,
                mask,
                offset,
            })
        };
        masks.clone().find_map(fits)
    });
    // The whole word says more than its class bits.
    let rank =
        |load: &Load| USUAL.iter().position(|name| *name == load.register).unwrap_or(USUAL.len());
    loads.min_by_key(|load| (load.isa == load.isa & load.mask, rank(load)))
}

fn judge(report: &Report, symbol: Option<&str>, receiver: u64, load: Option<&Load>) -> Why {
    /// A free list stays within the regions of one magazine.
    const NEAR: u64 = 256 << 20;
    let is_32_bit = report.register("r0").is_some() || report.layout() == Some(Family::Indexed);
    let untagged = receiver & !(0xf << 56);
    let is_pointer = receiver.is_multiple_of(if is_32_bit { 4 } else { 8 })
        && receiver >= 0x1_0000
        && untagged >> 47 == 0;
    let is_masked_isa = load.is_some_and(|load| load.isa != load.isa & load.mask);
    match (report.fault_address, load) {
        // Any code can fault near 0 or on its first argument. Only the runtime masks an isa.
        _ if report.frame.is_none() && !is_masked_isa => Why::NoThread,
        // A message to nil does not fault, so this register no longer holds the receiver.
        _ if receiver == 0 => Why::NoRegisterFits,
        _ if report.general_protection && (receiver & 1 != 0 || is_pointer) => {
            Why::GeneralProtection
        }
        (None, _) if !report.general_protection => Why::NoFaultAddress,
        (fault, _) if !is_pointer && (symbol.is_some() || fault == Some(receiver)) => {
            Why::ReceiverIsNoPointer
        }
        _ if !is_pointer => Why::NoRegisterFits,
        (Some(fault), _) if fault == receiver || fault == untagged => Why::ReceiverIsFaultAddress,
        (Some(fault), _) if offsets(report, symbol).contains(&fault) => Why::IsaIsZero,
        (_, Some(load)) if (load.isa << 4).abs_diff(receiver) < NEAR && load.isa >> 16 != 0 => {
            Why::IsaIsLink(load.isa << 4)
        }
        (_, Some(load)) if load.isa as u16 == receiver as u16 => Why::IsaLikeNanoGuard,
        (_, Some(_)) => Why::IsaIsGarbage,
        (Some(0x10 | 0x18 | 0x20), None) => Why::IsaIsZero,
        (_, None) => Why::NoRegisterFits,
    }
}

fn isa_registers(report: &Report) -> Vec<IsaRegister> {
    let (layout, hints) = (report.layout(), Hints { layout: None, os: report.os });
    // Labels can be accidents, so one counts only if its symbol is exactly the class.
    let class_at = |address| {
        let mut symbols =
            report.registers.iter().filter_map(|register| register.class_symbol.as_ref());
        symbols.find(|(_, symbol)| Some(*symbol) == address).map(|(name, _)| name.clone())
    };
    let isas = report.registers.iter().filter_map(|register| {
        let fits = |reading: &Reading| {
            reading.is_raw() || layout.is_none_or(|family| family == reading.format.layout.family)
        };
        let reading = decode(register.value, hints).readings.into_iter().find(fits)?;
        let class = class_at(reading.class_pointer());
        (reading.certainty == Certainty::Likely || class.is_some()).then(|| IsaRegister {
            register: register.name.clone(),
            reading,
            class,
        })
    });
    isas.collect()
}
