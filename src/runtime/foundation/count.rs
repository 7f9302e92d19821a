//! The classes that keep their own retain count.

use bitfield_struct::bitfield;

use super::field::Instance;
use crate::runtime::Count;

/// The word after the isa of a Core Foundation object.
#[bitfield(u64)]
pub(super) struct CfInfo {
    /// Each type gives these its own meaning.
    pub flags: u8,
    #[bits(10)]
    pub type_id: u16,
    #[bits(3)]
    __: u8,
    deallocated: bool,
    deallocating: bool,
    has_custom_count: bool,
    reserved: u8,
    retain_count: u32,
}

/// The types that have a class of their own. Others that start so, such as `__NSCFURLSessionTask`,
/// are ordinary classes.
const BRIDGED: [&str; 17] = [
    "Array",
    "AttributedString",
    "Boolean",
    "Calendar",
    "CharacterSet",
    "ConstantString",
    "Data",
    "Dictionary",
    "Error",
    "InputStream",
    "Locale",
    "Number",
    "OutputStream",
    "Set",
    "String",
    "Timer",
    "Type",
];
/// The one flag that all types share. Every constant has it.
const USES_DEFAULT_ALLOCATOR: u8 = 0x80;
/// A higher count is more often the top half of something else.
const USUAL_COUNT: u64 = 1 << 14;

/// A family of classes that keeps its own retain count, in the word after the isa.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Counter {
    CoreFoundation,
    Dispatch,
}

impl Counter {
    pub fn of(class_name: &str) -> Option<Self> {
        let is_bridged =
            class_name.strip_prefix("__NSCF").is_some_and(|name| BRIDGED.contains(&name));
        let is_dispatch = ["OS_dispatch_", "OS_xpc_"].iter().any(|os| class_name.starts_with(os));
        if is_bridged || class_name == "NSURL" {
            Some(Self::CoreFoundation)
        } else {
            (is_dispatch && !class_name.starts_with("OS_dispatch_data")).then_some(Self::Dispatch)
        }
    }

    /// `None` if the word is no such count.
    #[inline]
    pub fn read(self, word: u64) -> Option<Count> {
        match self {
            Self::CoreFoundation => CfInfo(word).count(),
            Self::Dispatch => dispatch_count(word as i32, (word >> 32) as i32),
        }
    }
}

impl CfInfo {
    /// `None` unless the object is a CF object.
    pub fn of(object: Instance) -> Option<Self> {
        object.word(8).map(Self).filter(|info| info.count().is_some())
    }

    fn count(self) -> Option<Count> {
        if self.type_id() == 0 || self.reserved() > 1 {
            return None;
        }
        Some(match u64::from(self.retain_count()) {
            0 | 1 if self.deallocated() || self.deallocating() => Count::Dead,
            _ if self.deallocated() => return None,
            _ if self.has_custom_count() => Count::Uncounted,
            0 if self.flags() & USES_DEFAULT_ALLOCATOR == 0 => return None,
            // Constants have no count.
            0 | 0xffff_ffff => Count::Uncounted,
            count @ ..USUAL_COUNT => Count::Live(count),
            count => Count::Doubtful(count),
        })
    }
}

/// Both counts start at 0. An object that its users have released lives on while it is at work.
fn dispatch_count(internal: i32, external: i32) -> Option<Count> {
    const MAX_COUNT: i32 = 1 << 24;
    match (internal, external) {
        (i32::MAX, i32::MAX) => Some(Count::Uncounted),
        (-1, -1) => Some(Count::Dead),
        (0..MAX_COUNT, -1) => Some(Count::Uncounted),
        (0..MAX_COUNT, 0..MAX_COUNT) => Some(Count::Live(external as u64 + 1)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Count::{Dead, Live, Uncounted};
    use super::Counter::{CoreFoundation, Dispatch};

    #[test]
    fn a_count_word_says_live_dead_or_immortal() {
        for (counter, word, count) in [
            (CoreFoundation, 0x2_0000_078c, Some(Live(2))),
            (CoreFoundation, 0x60_078c, Some(Dead)),
            (CoreFoundation, 0x7c8, Some(Uncounted)),
            (CoreFoundation, 0x1_0080_2c80, Some(Uncounted)),
            (CoreFoundation, 0x2_8144_8b70, None),
            (CoreFoundation, 0x400, None),
            (Dispatch, 0x2_0000_0001, Some(Live(3))),
            (Dispatch, u64::MAX, Some(Dead)),
            (Dispatch, 0x7fff_ffff_7fff_ffff, Some(Uncounted)),
            (Dispatch, 0x2_8144_8b70, None),
        ] {
            assert_eq!(counter.read(word), count, "{word:#x}");
        }
    }
}
