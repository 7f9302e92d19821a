//! What a verdict needs from a report, in whichever form that came.

use crate::word::{Family, Os, Platform};

/// The facts of one report. Any may be missing.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// The program's name.
    pub process: Option<String>,
    /// The system. For a simulator it has no version, because the report gives its host's.
    pub os: Option<Os>,
    /// The architecture of libobjc.
    pub libobjc_arch: Option<String>,
    /// Such as `EXC_BAD_ACCESS`.
    pub exception: Option<String>,
    /// The address that could not be read.
    pub fault_address: Option<u64>,
    /// Whether it was Intel's general protection fault, which has no address.
    pub general_protection: bool,
    /// The crashed thread's top frame.
    pub frame: Option<Frame>,
    /// The crashed thread's registers.
    pub registers: Vec<Register>,
    /// The message that was being sent.
    pub selector: Option<String>,
}

/// A stack frame.
#[derive(Clone, Debug, Default)]
pub struct Frame {
    /// The image's name.
    pub image: Option<String>,
    /// The function, if the report is symbolicated.
    pub symbol: Option<String>,
}

/// A register.
#[derive(Clone, Debug)]
pub struct Register {
    /// Such as `x14`.
    pub name: String,
    /// What it held.
    pub value: u64,
    /// The class symbol that the report puts near the value, and that symbol's address.
    pub class_symbol: Option<(String, u64)>,
}

impl Report {
    pub(super) fn is_empty(&self) -> bool {
        self.exception.is_none()
            && self.fault_address.is_none()
            && self.frame.is_none()
            && self.registers.is_empty()
    }

    /// Fills the gaps from another reading of the same report.
    pub(super) fn or(self, other: Self) -> Self {
        Self {
            process: self.process.or(other.process),
            os: self.os.or(other.os),
            libobjc_arch: self.libobjc_arch.or(other.libobjc_arch),
            exception: self.exception.or(other.exception),
            fault_address: self.fault_address.or(other.fault_address),
            general_protection: self.general_protection || other.general_protection,
            frame: self.frame.or(other.frame),
            registers: if self.registers.is_empty() { other.registers } else { self.registers },
            selector: self.selector.or(other.selector),
        }
    }

    pub(super) fn register(&self, name: &str) -> Option<u64> {
        self.registers.iter().find(|register| register.name == name).map(|register| register.value)
    }

    pub(super) fn is_intel(&self) -> bool {
        ["rax", "rdi", "rip"].iter().any(|name| self.register(name).is_some())
    }

    /// The isa layout, which libobjc and the system decide and the app does not.
    pub fn layout(&self) -> Option<Family> {
        match (self.libobjc_arch.as_deref(), self.os) {
            (Some("x86_64" | "x86_64h"), _) => Some(Family::X86_64),
            _ if self.is_intel() => Some(Family::X86_64),
            (Some("arm64_32" | "armv7k"), _) => Some(Family::Indexed),
            _ if self.register("x0").is_none() => None,
            (_, Some(os)) if !os.platform.is_device() => Some(Family::Arm64e),
            (_, Some(os)) if os.is_before_ios(14) => Some(Family::Arm64),
            (Some("arm64e"), _) => Some(Family::Arm64e),
            (Some("arm64"), Some(_)) => Some(Family::Arm64),
            _ => None,
        }
    }
}

/// Reads `iPhone OS 16.0 (20A362)`.
pub(super) fn parse_os(text: &str, is_simulator: bool) -> Option<Os> {
    let os = text.split('(').next()?.parse().ok();
    if is_simulator { Some(Os { platform: Platform::Simulator, version: None }) } else { os }
}

/// The first `0x…` in `text`.
pub(super) fn first_hex(text: &str) -> Option<u64> {
    let digits = text.split_once("0x")?.1.split(|c: char| !c.is_ascii_alphanumeric()).next()?;
    u64::from_str_radix(digits, 16).ok()
}
