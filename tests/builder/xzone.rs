//! Edits to the xzone of an emulated heap, which is libmalloc-792.41.1's.

use super::Pages;

const SLICE: u64 = 0x4000;

impl Pages {
    fn copy(&mut self, from: u64, to: u64, length: u64) {
        let words = Vec::from_iter((0..length).step_by(8).map(|at| self.get(from + at)));
        self.set(to, &words);
    }

    fn class_count(&mut self, zone: u64) -> u64 {
        self.read::<1>(zone + 0xd2)[0].into()
    }

    /// The record of the segment that holds `address`, which is below 64 GiB, or 0.
    fn segment_of(&mut self, main: u64, address: u64) -> u64 {
        let table = self.get(main + 0x1e8);
        u64::from(u32::from_le_bytes(self.read(table + (address >> 22) * 4)) << 1 >> 1) * SLICE
    }

    /// The xzones, the main one first.
    pub fn xzones(&mut self) -> Vec<u64> {
        let mut zones = self.addresses();
        zones.retain(|&page| [page + 0x240, page + 0x180].contains(&self.get(page + 0xd8)));
        zones.sort_by_key(|zone| self.get(zone + 0xf0));
        zones
    }

    /// The number of the zone whose tiny chunk holds `address`, if one does.
    pub fn tiny_chunk_zone(&mut self, main: u64, address: u64) -> Option<u16> {
        let segment = Some(self.segment_of(main, address)).filter(|&it| it != 0)?;
        let slice = segment + 0x838 + (address - self.get(segment + 0x28)) / SLICE * 0x30;
        (self.get(slice + 0x20) & 0xf == 2).then(|| u16::from_le_bytes(self.read(slice + 0x22)))
    }

    /// Makes the records of an 8 MiB early arena at `arena`, and gives how far its blocks move.
    pub fn large_early_arena(&mut self, main: u64, arena: u64) -> u64 {
        let old = self.get(main + 0x1a0);
        self.copy(old, arena, 0x10000);
        for head in (0x20..0xd0).step_by(16) {
            let first = self.get(arena + head) & 0xff_ffff;
            self.set(arena + head, &[first + if first * 16 == head { 0 } else { 0x1000 }]);
        }
        self.set(main + 0x1a0, &[arena]);
        arena + 0x10000 - old
    }

    /// Rewrites the classes and segments as iOS 18.4 has them. Gives the segments' records.
    pub fn xzone_of_715(&mut self, main: u64) -> Vec<u64> {
        for zone in self.xzones() {
            let classes = self.get(zone + 0xd8);
            for index in 0..self.class_count(zone) {
                let (from, to) = (classes + index * 0x60, classes + index * 0x58);
                self.copy(from, to, 0x48);
                self.copy(from + 0x50, to + 0x48, 0x10);
            }
        }
        let mut segments = Vec::from_iter((0..1 << 14).map(|it| self.segment_of(main, it << 22)));
        segments.retain(|&segment| segment != 0);
        segments.dedup();
        for bits in segments.iter().flat_map(|it| (0..256).map(move |at| it + 0x858 + at * 0x30)) {
            let [old] = self.read(bits);
            self.write(bits, &[old - u8::from(old & 0xf > 6)]);
        }
        segments
    }

    /// Joins the free list that each thread has taken over to its chunk's own.
    fn empty_thread_caches(&mut self, main: u64) {
        let (mut cache, [count]) = (self.get(main + 0x230), self.read(main + 0xd4));
        while cache != 0 {
            for entry in (0..u64::from(count)).map(|index| cache + 0x28 + index * 24) {
                let [slice, chunk, list] = [0, 8, 16].map(|at| self.get(entry + at));
                if list & 0xffff > 0x400 || slice == 0 {
                    continue;
                }
                let (mut head, mut free) = (list & 0xffff, list >> 16 & 0xffff);
                let mut next = self.get(slice) & 0x7ff;
                while next != 0x400 {
                    let link = chunk + next * 16 + 8;
                    let after = self.get(link) & 0x7ff;
                    self.set(link, &[head]);
                    (head, next, free) = (next, after, free + 1);
                }
                self.set(slice, &[head | free << 11]);
            }
            cache = self.get(cache);
        }
    }

    /// Rewrites the zone as iOS 18.2 has it.
    pub fn xzone_of_657(&mut self, main: u64) {
        self.empty_thread_caches(main);
        for segment in self.xzone_of_715(main) {
            let body = self.get(segment + 0x28);
            self.set(segment + 0x28, &[u64::MAX, body]);
            for slice in (0..256).map(|index| segment + 0x838 + index * 0x30) {
                let state = self.get(slice);
                if self.get(slice + 0x20) & 0xf == 2 {
                    self.set(slice, &[state | if state & 0x7ff == 0x400 { 0x3fc } else { 0 }, 0]);
                }
            }
        }
        let [total, early] = [0xc8, 0x1a0].map(|at| self.get(main + at));
        let tables = Vec::from_iter((0x1b0..0x200).step_by(8).map(|at| self.get(main + at)));
        for zone in self.xzones() {
            let [classes, main, cookie, large] =
                [0xd8, 0xf0, 0x140, 0x160].map(|at| self.get(zone + at));
            let (length, size) =
                (if main == 0 { 0x1d8 } else { 0x130 }, self.class_count(zone) * 0x58);
            self.write(zone + 0xd4, &[0]);
            self.set(zone + 0xd8, &[zone + length]);
            self.write(zone + 0xe8, &vec![0; length as usize - 0xe8]);
            self.set(zone + 0xe8, &[main, 0, 0, 0, 0, cookie, 0, large]);
            self.copy(classes, zone + length, size);
            if large != 0 {
                self.set(large + 0x18, &[zone + 0x120]);
            }
        }
        self.set(main + 0x130, &[total, 0, 0, 0, early]);
        self.set(main + 0x160, &tables);
    }
}
