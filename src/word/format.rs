//! Taking the class out of a word, signature and all.

use super::{Family, Layout, Os, Platform};

/// A layout, and the mask that takes a class pointer out of it on one platform.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The layout.
    pub layout: &'static Layout,
    /// `ISA_MASK` without the bits that hold a signature.
    pub class_mask: u64,
}

impl Format {
    /// What is left of a signed class pointer on macOS, which has 47-bit addresses.
    pub const MACOS_CLASS_MASK: u64 = Layout::X86_64.isa_mask;
    /// What is left of a signed class pointer on a device, which has 36-bit addresses.
    pub const DEVICE_CLASS_MASK: u64 = Layout::ARM64.isa_mask;

    /// `layout` as `platform` uses it. Only arm64e depends on the platform.
    pub fn new(layout: &'static Layout, platform: Platform) -> Self {
        let class_mask = match (layout.family, platform) {
            (Family::Arm64e, Platform::MacOs) => Self::MACOS_CLASS_MASK,
            (Family::Arm64e, platform) if platform.is_device() => Self::DEVICE_CLASS_MASK,
            _ => layout.isa_mask,
        };
        Self { layout, class_mask }
    }

    /// `family` as `os` uses it; with no `os`, as the newest macOS does.
    pub fn select(family: Family, os: Option<Os>) -> Self {
        Self::new(Layout::select(family, os), os.map_or(Platform::MacOs, |os| os.platform))
    }

    /// The bits that may hold a signature.
    pub fn signature_mask(self) -> u64 {
        self.layout.isa_mask & !self.class_mask
    }
}
