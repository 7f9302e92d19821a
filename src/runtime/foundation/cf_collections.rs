//! Core Foundation's arrays and hash tables, which own their entries only if they release them.

use bitfield_struct::bitfield;

use super::collection::{Collection, Keys, Occupancy, Slots};
use super::count::CfInfo;
use super::field::{Instance, Location, Role};
use super::ns_collections::table_size;
use super::rows::Form;
use crate::runtime::Ownership;

/// The type ids of `CFBasicHash` and `CFBag`, which have no class to tell them by.
const BARE_TABLES: [u16; 2] = [3, 4];

fn owned_if(is_released: bool) -> Ownership {
    if is_released { Ownership::Strong } else { Ownership::Unmanaged }
}

pub(super) fn array(object: Instance) -> Option<Collection> {
    const IMMUTABLE: u8 = 0;
    const DEQUE: u8 = 2;
    const NO_CALLBACKS: u8 = 0;
    const STANDARD_CALLBACKS: u8 = 1;
    const CUSTOM_CALLBACKS: u8 = 3;

    let (flags, count) = (CfInfo::of(object)?.flags(), object.get(Role::Count)?);
    let (is_released, end_of_callbacks) = match flags >> 2 & 3 {
        NO_CALLBACKS => (false, 48),
        STANDARD_CALLBACKS => (true, 48),
        CUSTOM_CALLBACKS => (object.word(64)? != 0, 88),
        _ => return None,
    };
    let (slots, start) = match flags & 3 {
        IMMUTABLE => (Slots::read(object.reader, object.inside(end_of_callbacks), count)?, 0),
        DEQUE => deque(object, object.behind(40)?, count)?,
        _ => return None,
    };
    let array = Collection::new(Form::Array, count, slots, Occupancy::Run { start });
    Collection { ownership: owned_if(is_released), ..array }.counted()
}

/// The whole buffer, and the index of its first element. Two words come before the slots.
fn deque(object: Instance, buffer: Location, count: u64) -> Option<(Slots, u64)> {
    if buffer.address == 0 {
        return Some((Slots::read(object.reader, buffer, 0)?, 0));
    }
    let header = object.reader.words(buffer.address, 2)?;
    let (left_index, capacity) = (header.get(0), header.get(1));
    let slots = Slots::read(object.reader, buffer, capacity.checked_add(2)?)?;
    (left_index.checked_add(count)? <= capacity).then(|| (slots, 2 + left_index))
}

/// The two words at +16 of a `CFBasicHash`. A callback is an index into a table, and 0 is none.
#[bitfield(u128)]
struct HashBits {
    mutations: u16,
    #[bits(2)]
    hash_style: u8,
    has_keys: bool,
    #[bits(13)]
    __: u16,
    used_buckets: u32,
    deleted: u16,
    num_buckets_idx: u8,
    #[bits(20)]
    __: u32,
    #[bits(10)]
    key_release: u16,
    #[bits(10)]
    value_release: u16,
}

/// A dictionary, a set or a bag.
pub(super) fn hash(object: Instance) -> Option<Collection> {
    CfInfo::of(object)?;
    let bits = HashBits(u128::from(object.word(16)?) | u128::from(object.word(24)?) << 64);
    let capacity = table_size(bits.num_buckets_idx().into())?;
    let slots = |location| Slots::read(object.reader, location, capacity);
    let (form, keys) = if bits.has_keys() {
        let after_values = object.field(Role::Items)?.offset() + 8;
        (Form::Dictionary, Keys::Apart(slots(object.behind(after_values)?)?))
    } else {
        (Form::Set, Keys::None)
    };
    let collection = Collection {
        form,
        count: bits.used_buckets().into(),
        slots: slots(object.locate(Role::Items)?)?,
        keys,
        occupancy: Occupancy::CfHashed,
        ownership: owned_if(bits.value_release() != 0),
        key_ownership: owned_if(bits.key_release() != 0),
    };
    collection.counted()
}

/// The same, for an object that may be of any type.
pub(super) fn bare_hash(object: Instance) -> Option<Collection> {
    BARE_TABLES.contains(&CfInfo::of(object)?.type_id()).then(|| hash(object))?
}
