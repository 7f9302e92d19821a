//! How the dyld shared cache stores pointers.

use object::macho::{DyldCacheSlidePointer3, DyldCacheSlidePointer5};

/// How a mapping stores pointers. They are decoded when read: a cache has millions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SlideInfo {
    pub format: PointerFormat,
    pub slide: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PointerFormat {
    V2 { delta_mask: u64, value_add: u64 },
    V3 { auth_value_add: u64 },
    V5 { value_add: u64 },
}

impl SlideInfo {
    /// The address that a stored word stands for.
    pub fn target(self, word: u64) -> u64 {
        let (v3, v5) = (DyldCacheSlidePointer3(word), DyldCacheSlidePointer5(word));
        let (stored, base) = match self.format {
            PointerFormat::V2 { delta_mask, value_add } => (word & !delta_mask, value_add),
            PointerFormat::V3 { auth_value_add } if v3.is_auth() => {
                (v3.runtime_offset(), auth_value_add)
            }
            PointerFormat::V3 { .. } => (v3.target(), 0),
            PointerFormat::V5 { value_add } => (v5.runtime_offset(), value_add),
        };
        if stored == 0 { 0 } else { stored.wrapping_add(base).wrapping_add(self.slide) }
    }
}
