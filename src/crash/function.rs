//! The runtime functions that start by reading their object, and what each reads where.

use crate::word::Os;

/// A function that reads its object's isa, and then a field of the class.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeFunction {
    /// `objc_msgSend` and its variants.
    Send,
    /// `objc_retain`, `objc_release`, and their variants for one register.
    Count,
    /// Another of libobjc's, whose code differs from release to release.
    Compiled,
    /// Swift's retain, release and type lookup.
    Swift,
    /// Code in libobjc that the report gives no symbol.
    Unnamed,
}

/// What a function is doing at some offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    LoadingIsa,
    ReadingClass,
    /// It has read both.
    Later,
    Unknown,
}

impl RuntimeFunction {
    pub fn named(symbol: &str) -> Option<Self> {
        const COMPILED: [&str; 7] =
            ["msg", "retain", "release", "autorelease", "opt_", "unsafeClaim", "claim"];
        // These take something other than an object, or are an app's stubs.
        const EXCEPTIONS: [&str; 6] = ["Super", "Pool", "uncached", "Forward", "Block", "$"];
        const SWIFT: [&str; 7] = [
            "retain",
            "release",
            "bridgeObjectRetain",
            "bridgeObjectRelease",
            "unknownRetain",
            "unknownRelease",
            "getObjectType",
        ];
        let symbol = symbol.trim_matches('_');
        if let Some(name) = symbol.strip_prefix("swift_") {
            let name = name.split('(').next()?.trim_start_matches("nonatomic_");
            let name = name.trim_end_matches('_').trim_end_matches("_n");
            let is_known = SWIFT.contains(&name) || name.starts_with("unknownObject");
            return is_known.then_some(Self::Swift);
        }
        let method = symbol.strip_prefix("objc_object::");
        let name = method.or(symbol.strip_prefix("objc_"))?;
        match name.split('_').next()? {
            _ if EXCEPTIONS.iter().any(|part| name.contains(part)) => None,
            "msgSend" => Some(Self::Send),
            "retain" | "release" if method.is_none() => Some(Self::Count),
            _ => COMPILED.iter().any(|start| name.starts_with(start)).then_some(Self::Compiled),
        }
    }

    /// One table serves both CPUs: their offsets differ, and a report may not name its CPU.
    pub fn stage_at(self, offset: u64, os: Option<Os>) -> Stage {
        match (self, offset) {
            // Intel's objc_msgSend has masked the isa, and so loaded it later, since OS X 10.11.
            (Self::Send, 23) if os.is_some_and(|os| !os.is_before_ios(9)) => Stage::LoadingIsa,
            (Self::Send | Self::Count, 0 | 4 | 8 | 10) | (Self::Swift, ..=12) => Stage::LoadingIsa,
            (Self::Send | Self::Count | Self::Swift, 16 | 20 | 24..=36) => Stage::ReadingClass,
            (Self::Send | Self::Count, 37..) => Stage::Later,
            _ => Stage::Unknown,
        }
    }

    /// The fields of the class that it may read first: the method cache, the flags or the kind.
    pub fn class_fields(self, is_intel: bool) -> &'static [u64] {
        match self {
            Self::Send if is_intel => &[0x18, 0x10],
            Self::Send => &[0x10],
            Self::Count | Self::Compiled => &[0x20, 0x1e, 0x1c],
            Self::Swift => &[0x20, 0],
            Self::Unnamed => &[0x10, 0x18, 0x20],
        }
    }
}
