//! Whether a word that leads to a class is an object, and whether that object is alive.

use crate::runtime::{Block, Class, Instances};
use crate::word::is_usual_address;

/// How sure it is that an object is alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Everything about it says so.
    Live,
    /// Freed, being deallocated, or a zombie.
    Dead,
    /// It has a class's pointer, and lacks the count that such an object has next to it.
    Uncertain,
}

impl State {
    /// Such as `live`.
    pub fn name(self) -> &'static str {
        ["live", "dead", "uncertain"][self as usize]
    }
}

/// What a pointer to a class means at the start of a heap block.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// An object only if packed.
    Ordinary,
    /// Ordinary, as far as can be told of a class that the dump lacks.
    Absent,
    /// Does its own counting and has no name in the dump, so it may be a block or CF class.
    Unnamed,
    RawIsa,
    Swift,
    Block,
    CoreFoundation,
    Zombie,
    /// The start of a class, never of an object.
    Metaclass,
}

impl Kind {
    pub fn of(class: &Class, instances: Instances) -> Self {
        match class.name.as_deref() {
            Some(name) if name.starts_with("_NSZombie_") => Self::Zombie,
            _ if instances.counted_by_swift => Self::Swift,
            Some(
                "__NSMallocBlock__" | "__NSMallocBlock" | "__NSStackBlock__" | "__NSGlobalBlock__",
            ) => Self::Block,
            Some(name) if name.trim_start_matches('_').starts_with("NSCF") => Self::CoreFoundation,
            _ if instances.need_raw_isa => Self::RawIsa,
            None if !instances.counted_by_runtime => Self::Unnamed,
            _ => Self::Ordinary,
        }
    }

    /// The state of a block that starts with a raw pointer to such a class, given the word after
    /// it. `None` if it is no object.
    pub fn raw_state(self, next: Option<u64>, process_packs_isa: bool) -> Option<State> {
        let by_count = |count: Option<u64>| {
            count.map(|count| if count == 0 { State::Dead } else { State::Live })
        };
        let or_uncertain = |state: Option<State>| state.or(Some(State::Uncertain));
        let block = || by_count(next.and_then(Block::retain_count));
        let cf = || next.is_some_and(is_cf_info).then_some(State::Live);
        match self {
            Self::Metaclass => None,
            Self::Zombie => Some(State::Dead),
            Self::Swift => or_uncertain(
                next.and_then(swift_count).map(|count| by_count(count).unwrap_or(State::Live)),
            ),
            Self::Block => or_uncertain(block()),
            Self::CoreFoundation => or_uncertain(cf()),
            Self::RawIsa => Some(State::Live),
            _ if !process_packs_isa => Some(State::Live),
            Self::Unnamed => block().or_else(cf),
            Self::Ordinary | Self::Absent => None,
        }
    }
}

/// A native Swift object's strong count: 0 once it is deiniting, and `Some(None)` if it is
/// immortal or counted in a side table. `None` if the word is no such count.
pub fn swift_count(word: u64) -> Option<Option<u64>> {
    let (unowned, deiniting, extra_strong) = (word as u32 >> 1, word >> 32 & 1 != 0, word >> 33);
    if word >> 63 != 0 {
        (word as u32 == u32::MAX || is_usual_address(word << 3)).then_some(None)
    } else if deiniting {
        (extra_strong == 0 && unowned < 1 << 12).then_some(Some(0))
    } else {
        ((1..1 << 12).contains(&unowned) && extra_strong < 1 << 26)
            .then_some(Some(extra_strong + 1))
    }
}

/// A CF object's second word: flags, a type number, and a retain count in the high half.
fn is_cf_info(word: u64) -> bool {
    let (type_id, between, count) = (word >> 8 & 0xfff, word >> 20 & 0xfff, word >> 32);
    type_id != 0 && between & !0x1f == 0 && (1..0x4000).contains(&count)
}
