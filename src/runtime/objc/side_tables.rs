//! The retain counts that do not fit in an isa.

use foldhash::HashMap;

use super::undisguise;
use crate::runtime::MemoryReader;

/// Each object's count in the side tables, by address.
pub(crate) struct SideTables(HashMap<u64, u64>);

impl SideTables {
    /// `map` is the address of `objc_debug_side_tables_map`. `None` unless every table is there.
    pub fn read(reader: MemoryReader, map: u64, on_device: bool) -> Option<Self> {
        const TABLE_SIZE: u64 = 64;
        /// 64 MiB for one table. More is taken for damage.
        const MAX_BUCKETS: u32 = 1 << 22;
        const PINNED: u64 = 1 << 63;
        let (memory, first) = (reader.memory, reader.follow(map)?);
        let mut counts = HashMap::default();
        for table in (0..if on_device { 8 } else { 64 }).map(|index| first + index * TABLE_SIZE) {
            let is_sound = |&count: &u32| count <= MAX_BUCKETS && memory.top_layer_holds(table);
            let buckets = u64::from(memory.u32(table + 24).filter(is_sound)?);
            let words = reader.words(reader.follow(table + 8).unwrap_or(0), 2 * buckets)?;
            for (key, value) in (0..buckets).map(|at| (words.get(2 * at), words.get(2 * at + 1))) {
                // The keys that mark empty and deleted buckets stand for no address.
                let object = undisguise(key, reader.pointer_mask);
                let count = if value & PINNED == 0 { value >> 2 } else { u64::MAX };
                counts.extend(object.map(|object| (object, count)));
            }
        }
        Some(Self(counts))
    }

    /// What the tables add to the object's count. `None` if it has overflowed there too.
    pub fn extra(&self, object: u64) -> Option<u64> {
        Some(self.0.get(&object).copied().unwrap_or(0)).filter(|&count| count != u64::MAX)
    }
}
