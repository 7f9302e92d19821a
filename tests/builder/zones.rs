//! Malloc zones written by hand, for what the emulated heaps lack.

use super::Pages;

const MIB: u64 = 1 << 20;

impl Pages {
    /// What every `malloc_zone_t` has: an introspection table and a version.
    pub fn zone_header(&mut self, zone: u64) {
        self.set(zone + 0x60, &[0x1_8000_0000, 13]);
    }

    /// A magazine zone with no regions, as on macOS 11 for arm64. It takes up 1 MiB.
    pub fn magazine_zone(&mut self, zone: u64, magazines: u64) {
        self.zone_header(zone);
        for index in 0..3 {
            let (rack, records) = Self::rack(zone, index);
            self.set(rack, &[(index + 1) << 32, 0, 0, rack + 0x20, 64, 6, records, rack + 0x40]);
            self.set(rack + 0x58, &[rack + 0x20]);
            self.set(rack + 0x260, &[magazines, 0, magazines.min(1) * (records + 0x1a00)]);
        }
    }

    /// A rack, and its table, which its magazines follow.
    fn rack(zone: u64, index: u64) -> (u64, u64) {
        (zone + 0x4040 + index * 0x2c0, zone + 0x10000 * (index + 1))
    }

    /// The zone's one medium region. `blocks` has each one's quanta, negative if it is free. They
    /// follow one unused quantum, and the first of them is the magazine's last free block.
    pub fn medium_region(&mut self, zone: u64, region: u64, blocks: &[i64]) {
        const QUANTUM: u64 = 0x8000;
        let (rack, table) = Self::rack(zone, 2);
        let (magazine, mut next, mut bytes) = (table + 0x1a00, 1, 0);
        for &quanta in blocks {
            let entry = quanta.unsigned_abs() as u16 | u16::from(quanta < 0) << 15;
            self.write(region + 0x28 + 2 * next, &entry.to_le_bytes());
            next += quanta.unsigned_abs();
            bytes += quanta.max(0) as u64 * QUANTUM;
        }
        self.set(rack + 0x8, &[2, 1]);
        self.set(table, &[0, u64::MAX, region]);
        self.set(region + 0x10, &[bytes]);
        self.set(magazine + 0x8, &[region + 0x8000 + QUANTUM, blocks[0] as u64]);
        self.set(magazine + 0x850, &[(4095 - next) * QUANTUM, QUANTUM, region, bytes]);
    }

    /// The zone's large blocks, and the freed ones that it keeps: each an address and a size.
    pub fn large_blocks(&mut self, zone: u64, in_use: &[[u64; 2]], freed: &[[u64; 2]]) {
        let (record, table) = (zone + 0x4880, zone + 0x40000);
        let bytes = in_use.iter().fold(0u64, |bytes, [_, size]| bytes.wrapping_add(*size));
        self.set(record, &[(in_use.len() as u64) << 32, 170, table, bytes]);
        for (slots, blocks) in [(table, in_use), (record + 0x28, freed)] {
            (0..).zip(blocks).for_each(|(index, block)| self.set(slots + index * 48, block));
        }
    }

    /// A nano zone with key 0, as up to libmalloc-374.60.3. It uses one arena of its last region.
    pub fn old_nano_zone(&mut self, zone: u64, helper: u64, regions: &[u64]) {
        let last = regions[regions.len() - 1];
        self.zone_header(zone);
        self.set(zone + 0x7020, &[0xc00c1e, helper, 0, regions[0], last, last + 64 * MIB]);
        for pair in regions.windows(2) {
            self.write(pair[0], &(((pair[1] - pair[0]) / (512 * MIB)) as u32).to_le_bytes());
        }
    }

    /// Hands out the first `used` 16-byte slots of an arena's second block, then frees `freed`.
    pub fn nano_block(&mut self, arena: u64, used: u32, freed: &[u32]) {
        let mut head = 0x7fb;
        for &slot in freed {
            let address = arena + 0x4000 + u64::from(slot) * 16;
            self.set(address, &[address ^ 0xc00c1e, head.into()]);
            head = slot + 1;
        }
        let free = 1024 - used + freed.len() as u32;
        self.write(arena + 4 * 64, &(head | (free - 1) << 11).to_le_bytes());
    }
}
