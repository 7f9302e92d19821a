//! The runtime's record of the weak variables that point to an object.

use super::{TableBudget, undisguise};
use crate::runtime::MemoryReader;

/// In the low bits of the second referrer, it says that the referrers are in a table of their own.
const OUT_OF_LINE: u64 = 2;

/// The addresses of the variables that a `weak_entry_t` lists. `None` unless one does point to its
/// object.
pub(crate) fn at_entry(
    reader: MemoryReader,
    entry: u64,
    budget: &mut TableBudget,
) -> Option<Vec<u64>> {
    let (memory, mask) = (reader.memory, reader.pointer_mask);
    let object = undisguise(memory.u64(entry)?, mask)?;
    let inline = reader.words(entry + 8, 4)?;
    let referrers = if inline.get(1) & 3 == OUT_OF_LINE {
        let (count, capacity) = (inline.get(1) >> 2, inline.get(2).checked_add(1)?);
        // The runtime doubles the table when it is three quarters full, and never shrinks it.
        (capacity.is_power_of_two() && count <= capacity).then_some(())?;
        budget.words(reader, inline.get(0) & mask, capacity)?
    } else {
        inline
    };
    let mut slots = Vec::new();
    for word in referrers.iter().filter(|&word| word != 0) {
        let slot = undisguise(word, mask)?;
        if memory.u64(slot).is_some_and(|word| word & mask == object) {
            slots.push(slot);
        }
    }
    (!slots.is_empty()).then_some(slots)
}
