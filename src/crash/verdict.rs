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
    pub receiver: Option<(&'static str, u64)>,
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
        ["zeroed-object", "freed-object", "garbage-isa", "bad-receiver", "unrelated", "unknown"]
            [self as usize]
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
        let symbol = report
            .frame
            .as_ref()
            .and_then(|frame| frame.symbol.as_deref())
            .map(|symbol| symbol.trim_start_matches('_'));
        let (sends, fault) =
            (symbol.is_none_or(|symbol| symbol.starts_with("objc_msg")), fault_address(&report));
        let (mut receiver, mut load) = (None, None);
        let why = out_of_scope(&report, symbol, fault).unwrap_or_else(|| {
            receiver = find_receiver(&report, symbol, fault);
            let Some((_, receiver)) = receiver else { return Why::NoRegisters };
            load = fault.and_then(|fault| find_load(&report, symbol, fault, receiver));
            judge(&report, receiver, fault, load.as_ref())
        });
        let verdict = why.verdict();
        load = load.filter(|_| verdict < Verdict::BadReceiver);
        report.fault_address = fault;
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
    const PREFIXES: [&str; 7] = [
        "objc_msg",
        "objc_retain",
        "objc_release",
        "objc_autorelease",
        "objc_opt_",
        "objc_unsafeClaim",
        "objc_claim",
    ];
    let is_exception =
        ["Super", "Pool", "uncached", "Forward"].iter().any(|part| symbol.contains(part));
    PREFIXES.iter().any(|prefix| symbol.starts_with(prefix)) && !is_exception
}

fn out_of_scope(report: &Report, symbol: Option<&str>, fault: Option<u64>) -> Option<Why> {
    let in_libobjc = report
        .frame
        .as_ref()
        .and_then(|frame| frame.image.as_deref())
        .map(|image| image.starts_with("libobjc"));
    let stack_pointer = report.register("sp").or(report.register("rsp")).filter(|&sp| sp != 0);
    if !is_memory_fault(report) {
        Some(Why::NoMemoryFault)
    } else if report.is_empty() {
        Some(Why::NoThread)
    } else if stack_pointer.zip(fault).is_some_and(|(sp, fault)| sp.abs_diff(fault) <= 256) {
        Some(Why::StackOverflow)
    } else if symbol.map_or(in_libobjc != Some(false), takes_object) {
        None
    } else if in_libobjc.unwrap_or(symbol.is_some_and(|symbol| symbol.starts_with("objc_"))) {
        Some(Why::NoRegisterFits)
    } else {
        Some(Why::OutsideRuntime)
    }
}

fn find_receiver(
    report: &Report,
    symbol: Option<&str>,
    fault: Option<u64>,
) -> Option<(&'static str, u64)> {
    let name = match symbol {
        _ if !report.is_intel() => "x0",
        Some("objc_msgSend_stret") => "rsi",
        _ => "rdi",
    };
    // objc_release_x20 and its kin may fault before they have copied their register to x0.
    let own = symbol
        .and_then(|symbol| report.register(symbol.rsplit('_').next()?))
        .filter(|&value| Some(value) == fault);
    // 32-bit ARM has r0 instead.
    own.map(|value| ("the fault address", value))
        .or_else(|| [name, "r0"].into_iter().find_map(|name| Some((name, report.register(name)?))))
}

/// Which registers hold the isa changes between releases, so this tries them all.
fn find_load(report: &Report, symbol: Option<&str>, fault: u64, receiver: u64) -> Option<Load> {
    let offsets: &[u64] = match symbol {
        Some(symbol) if !symbol.starts_with("objc_msg") => &[0x20, 0x1e, 0x1c],
        Some(_) if report.is_intel() => &[0x18, 0x10],
        Some(_) => &[0x10],
        None => &[0x10, 0x18, 0x20],
    };
    let usual = ["x14", "x13", "x16", "rax", "r10", "r11"];
    let masks = [Format::MACOS_CLASS_MASK, Format::DEVICE_CLASS_MASK]
        .into_iter()
        .chain(Layout::ALL.map(|layout| layout.isa_mask));
    let masks = masks.filter(|&mask| {
        mask >> 32 != 0 && (!report.is_intel() || mask == Format::MACOS_CLASS_MASK)
    });
    let registers = report.registers.iter().filter(|register| {
        register.value != receiver && !["far", "cr2"].contains(&&*register.name)
    });
    let loads = registers.flat_map(|register| {
        let fits = |mask: u64| {
            offsets
                .iter()
                .find(|&&offset| (register.value & mask) + offset == fault)
                .map(|&offset| (mask, offset))
        };
        masks.clone().find_map(fits).map(|(mask, offset)| Load {
            register: register.name.clone(),
            isa: register.value,
            mask,
            offset,
        })
    });
    // Many registers are zero by chance. Otherwise the whole word says more than its class bits.
    let rank =
        |load: &Load| usual.iter().position(|name| *name == load.register).unwrap_or(usual.len());
    loads
        .filter(|load| load.isa & load.mask != 0)
        .min_by_key(|load| (load.isa == load.isa & load.mask, rank(load)))
}

fn judge(report: &Report, receiver: u64, fault: Option<u64>, load: Option<&Load>) -> Why {
    /// A free list stays within the regions of one magazine.
    const NEAR: u64 = 256 << 20;
    let is_32_bit = report.register("r0").is_some() || report.layout() == Some(Family::Indexed);
    let untagged = receiver & !(0xf << 56);
    let is_pointer = receiver.is_multiple_of(if is_32_bit { 4 } else { 8 })
        && receiver >= 0x1_0000
        && untagged >> 47 == 0;
    match (fault, load) {
        // A message to nil does not fault, so this register no longer holds the receiver.
        _ if receiver == 0 => Why::NoRegisterFits,

        _ if report.general_protection && (receiver & 1 != 0 || is_pointer) => {
            Why::GeneralProtection
        }
        _ if !is_pointer => Why::ReceiverIsNoPointer,
        (None, _) => Why::NoFaultAddress,
        (Some(fault), _) if fault == receiver || fault == untagged => Why::ReceiverIsFaultAddress,
        (Some(0x10 | 0x18 | 0x20), _) => Why::IsaIsZero,
        (_, Some(load)) if (load.isa << 4).abs_diff(receiver) < NEAR => {
            Why::IsaIsLink(load.isa << 4)
        }
        (_, Some(load)) if load.isa as u16 == receiver as u16 => Why::IsaLikeNanoGuard,
        (_, Some(_)) => Why::IsaIsGarbage,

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
