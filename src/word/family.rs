//! The four shapes of `isa_t`, and who uses each.

use super::{Os, Platform};

/// A layout and its older variants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Devices up to the A11, and all devices up to iOS 13.
    Arm64,
    /// Apple-silicon Macs, their simulators and recent devices, even for plain arm64 apps.
    Arm64e,
    /// Intel Macs.
    X86_64,
    /// 32-bit watches.
    Indexed,
}

impl Family {
    /// Every family.
    pub const ALL: [Self; 4] = [Self::Arm64, Self::Arm64e, Self::X86_64, Self::Indexed];

    /// The name that `--layout` takes.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Arm64 => "arm64",
            Self::Arm64e => "arm64e",
            Self::X86_64 => "x86_64",
            Self::Indexed => "indexed",
        }
    }

    /// Whether any process on `os` packs its isas this way.
    pub fn is_used_on(self, os: Os) -> bool {
        match self {
            Self::Arm64 => os.platform.is_device(),
            Self::Arm64e => !os.is_before_ios(14),
            Self::X86_64 => os.platform == Platform::MacOs && !os.is_before_ios(9),
            Self::Indexed => os.platform == Platform::WatchOs,
        }
    }

    /// The release that changed the retain-count rule, on this family's own platform.
    pub const fn rule_change(self) -> &'static str {
        match self {
            Self::Arm64 | Self::Arm64e => "iOS 14",
            Self::X86_64 => "macOS 11",
            Self::Indexed => "watchOS 7",
        }
    }
}
