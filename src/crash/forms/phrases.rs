//! The ways in which reporters put an exception and its address into words.

use super::values::{after_each, leading_hex, mentions, number};
use crate::crash::report::{Diagnostic, FaultCode};

/// Mach's exception types, by their numbers.
pub const EXCEPTIONS: [(u64, &str); 8] = [
    (1, "EXC_BAD_ACCESS"),
    (2, "EXC_BAD_INSTRUCTION"),
    (3, "EXC_ARITHMETIC"),
    (5, "EXC_SOFTWARE"),
    (6, "EXC_BREAKPOINT"),
    (10, "EXC_CRASH"),
    (11, "EXC_RESOURCE"),
    (12, "EXC_GUARD"),
];

/// The signals of a crash, by their numbers.
pub const SIGNALS: [(u64, &str); 7] = [
    (4, "SIGILL"),
    (5, "SIGTRAP"),
    (6, "SIGABRT"),
    (8, "SIGFPE"),
    (9, "SIGKILL"),
    (10, "SIGBUS"),
    (11, "SIGSEGV"),
];

/// The one of `names` that `text` mentions first.
pub fn first_of(text: &str, names: &[(u64, &'static str)]) -> Option<&'static str> {
    let place = |name: &str| memchr::memmem::find(text.as_bytes(), name.as_bytes());
    names.iter().filter_map(|&(_, name)| Some((place(name)?, name))).min().map(|(_, name)| name)
}

/// With `A -> B`, the first is the real address.
pub fn fault_address(text: &str) -> Option<u64> {
    /// The starts of the words that the address follows, surest first.
    const LEADS: [&str; 12] = [
        "KERN_",
        "EXC_ARM_",
        "garbage pointer",
        "SEGV_",
        "BUS_",
        "UNKNOWN_0x",
        "EXC_BAD_ACCESS",
        "SIGSEGV",
        "SIGBUS",
        "Crash address",
        "ault address",
        "Bad pointer dereference",
    ];
    let led_by = |lead| after_each(text, lead).find_map(address_after_lead);
    let in_lldb = || {
        let codes = after_each(text, "(code=").filter_map(|rest| rest.split_once("address="));
        codes.into_iter().find_map(|(_, address)| leading_hex(address))
    };
    let null = || mentions(text, "dereference null pointer").then_some(0);
    LEADS.into_iter().find_map(led_by).or_else(in_lldb).or_else(null)
}

fn address_after_lead(rest: &str) -> Option<u64> {
    let rest = rest.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    let mut words = rest.split([' ', '\t', '\n', ':', '(', ')', '@']);
    leading_hex(words.find(|word| !["", "at", "address", "-"].contains(word))?)
}

/// Reads `0x20 is not in any region` and `0x16f0 is in 0x1600-0x1700`.
pub fn region_address(info: &str) -> Option<u64> {
    number(info.trim_start().split_once(" is ")?.0)
}

pub fn code(text: &str) -> Option<FaultCode> {
    const NAMES: [(&str, FaultCode); 3] = [
        ("EXC_I386_GPFLT", FaultCode::GeneralProtection),
        ("EXC_ARM_PAC_FAIL", FaultCode::PointerAuthentication),
        ("EXC_ARM_MTE_TAGCHECK_FAIL", FaultCode::MemoryTag),
    ];
    let named = NAMES.into_iter().find(|(name, _)| mentions(text, name));
    named.map(|(_, code)| code).or_else(|| {
        let in_lldb = after_each(text, "EXC_BAD_ACCESS (code=").next()?;
        FaultCode::from_number(number(in_lldb.split([',', ')']).next()?)?)
    })
}

pub fn unknown_class(text: &str) -> Option<u64> {
    after_each(text, "Attempt to use unknown class").find_map(|rest| leading_hex(rest.trim_start()))
}

/// Knows the reports that are no crashes by their bodies, for when the header is missing.
pub fn diagnostic(text: &str) -> Option<Diagnostic> {
    const SIGNS: [(&str, Diagnostic); 6] = [
        ("\"largestProcess\"", Diagnostic::Jetsam),
        ("Largest process:", Diagnostic::Jetsam),
        ("Heaviest stack for", Diagnostic::Resource),
        ("Microstackshots", Diagnostic::Resource),
        ("\"panicString\"", Diagnostic::Panic),
        ("panic(cpu ", Diagnostic::Panic),
    ];
    SIGNS.into_iter().find(|(sign, _)| mentions(text, sign)).map(|(_, kind)| kind)
}
