//! The retain counts that do not fit in an isa.

use foldhash::HashMap;

use crate::runtime::MemoryReader;

/// Each object's count in the side tables, by address.
pub(crate) struct SideTables(HashMap<u64, u64>);

impl SideTables {
    /// `map` is the address of `objc_debug_side_tables_map`. `None` unless every table is there.
    pub fn read(reader: MemoryReader, map: u64, on_device: bool) -> Option<Self> {
        const TABLE_SIZE: u64 = 64;
        const MAX_BUCKETS: u32 = 1 << 22;
        const PINNED: u64 = 1 << 63;
        let (memory, first) = (reader.memory, reader.follow(map)?);
        let mut counts = HashMap::default();
        for table in (0..if on_device { 8 } else { 64 }).map(|index| first + index * TABLE_SIZE) {
            let size = memory
                .u32(table + 24)
                .filter(|&count| count <= MAX_BUCKETS && memory.top_layer_holds(table))?
                as usize
                * 16;
            let buckets = memory.bytes(reader.follow(table + 8).unwrap_or(0), size);
            if buckets.len() < size {
                return None;
            }
            for [key, value] in
                buckets.as_chunks().0.as_chunks().0.iter().map(|pair| pair.map(u64::from_le_bytes))
            {
                // Keys are negated addresses, memory tag included; 1 and 2 mark empty and deleted buckets.
                if key > 2 {
                    counts.insert(
                        key.wrapping_neg() & reader.pointer_mask,
                        if value & PINNED == 0 { value >> 2 } else { u64::MAX },
                    );
                }
            }
        }
        Some(Self(counts))
    }

    /// What the tables add to the object's count. `None` if it has overflowed there too.
    pub fn extra(&self, object: u64) -> Option<u64> {
        Some(self.0.get(&object).copied().unwrap_or(0)).filter(|&count| count != u64::MAX)
    }
}
