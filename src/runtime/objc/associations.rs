//! The objects that `objc_setAssociatedObject` attached to another.
//!
//! The runtime's table has no exported symbol, so its buckets are found by their keys.

use std::ops::Range;

use super::{TableBudget, undisguise};
use crate::runtime::MemoryReader;

const BUCKET_SIZE: u64 = 24;
/// Keys from here up mark deleted and empty buckets.
const FIRST_MARKER: u64 = u64::MAX - 1;
const POLICY_RETAINS: u64 = 1;
/// The setter's two bits, the getter's two, and the flag for the system's own objects.
const POLICY_BITS: u64 = 0x1_0303;

/// Everything that is associated with one object.
#[derive(Clone, Debug)]
pub(crate) struct Associations {
    pub object: u64,
    /// The buckets that hold the entries.
    pub inner: Range<u64>,
    pub entries: Vec<Association>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Association {
    /// The address of `value_word`.
    pub slot: u64,
    pub key: u64,
    /// It may be a tagged pointer.
    pub value_word: u64,
    pub is_owned: bool,
}

/// Reads a bucket of the outer table: a disguised object, then the map of its associations.
/// `None` if something else is at `bucket`.
pub(crate) fn at_bucket(
    reader: MemoryReader,
    bucket: u64,
    budget: &mut TableBudget,
) -> Option<Associations> {
    let memory = reader.memory;
    let object = undisguise(memory.u64(bucket)?, reader.pointer_mask)?;
    let (count, capacity) = (memory.u32(bucket + 16)?, memory.u32(bucket + 24)?);
    if count == 0 || count > capacity || !capacity.is_power_of_two() {
        return None;
    }
    let start = reader.follow(bucket + 8)?;
    let words = budget.words(reader, start, 3 * u64::from(capacity))?;
    let mut entries = Vec::new();
    for index in 0..u64::from(capacity) {
        let [key, policy, value_word] = [0, 1, 2].map(|field| words.get(3 * index + field));
        if key >= FIRST_MARKER {
            continue;
        }
        if policy & !POLICY_BITS != 0 || value_word == 0 || entries.len() == count as usize {
            return None;
        }
        let slot = start + index * BUCKET_SIZE + 16;
        entries.push(Association { slot, key, value_word, is_owned: policy & POLICY_RETAINS != 0 });
    }
    let inner = start..start + u64::from(capacity) * BUCKET_SIZE;
    (entries.len() == count as usize).then_some(Associations { object, inner, entries })
}

/// The inner bucket array of each object in the outer one at `address`, if that is what is there.
pub(crate) fn inner_tables(reader: MemoryReader, address: u64, size: u64) -> Option<Vec<u64>> {
    const OUTER_BUCKET_SIZE: usize = 32;
    const EMPTY_OR_DELETED: [u64; 2] = [1, 2];
    let mut inner = Vec::new();
    for bucket in (address..address + size).step_by(OUTER_BUCKET_SIZE) {
        let key = reader.memory.u64(bucket)?;
        if !EMPTY_OR_DELETED.contains(&key) {
            undisguise(key, reader.pointer_mask)?;
            inner.extend(reader.follow(bucket + 8));
        }
    }
    Some(inner)
}
