//! The names that Apple's memory scanner gives to blocks, as a memory graph has them.

use super::{Block, foundation};

/// The runtime's class for each type of Core Foundation's that the scanner names by itself.
pub(crate) const CF_TYPE: &str = "__NSCFType";

/// What a block with such a name is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ScannerKind {
    /// An array, a set or a dictionary of Foundation's.
    Collection,
    /// Memory that is named for its owner, such as `NSMutableArray (Storage)`.
    Storage,
    /// The elements of a Swift collection.
    SwiftStorage,
    /// An Objective-C block.
    Block,
    /// A closure's context, or a `__block` variable.
    Captures(&'static str),
    Other,
}

impl ScannerKind {
    /// Whether people think of it as the inside of what holds it.
    pub fn is_storage(self) -> bool {
        matches!(self, Self::Collection | Self::Storage | Self::SwiftStorage)
    }

    pub fn of(name: &str) -> Self {
        const SWIFT_STORAGE: [&str; 3] =
            ["_ContiguousArrayStorage", "_DictionaryStorage", "_SetStorage"];
        // Mangled, or demangled with or without its module.
        let unqualified = name.trim_start_matches("_TtGCs").trim_start_matches("Swift.");
        let unqualified = unqualified.trim_start_matches(char::is_numeric);
        match name {
            "Swift closure context" => Self::Captures("closure context"),
            "__NSExactBlockVariable__" | "__NSBlockVariable__" => {
                Self::Captures("__block variable")
            }
            _ if name.ends_with("Storage)") => Self::Storage,
            _ if SWIFT_STORAGE.iter().any(|it| unqualified.starts_with(it)) => Self::SwiftStorage,
            _ if Block::is_class(name) => Self::Block,
            _ if foundation::is_collection(name) => Self::Collection,
            _ => Self::Other,
        }
    }
}
