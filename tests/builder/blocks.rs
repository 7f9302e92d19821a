//! Objects in a malloc zone that can be read, for the questions that need one.

use super::{Pages, Process, record};

/// The size of every block. They are all large ones, whose records are the simplest.
pub const BLOCK: u64 = 0x4000;

const ZONE_LIST: u64 = 0x1_0800_0000;
const ZONE: u64 = 0x1_0900_0000;
const ZONE_SIZE: u64 = 0x4_4000;
const FIRST_BLOCK: u64 = 0x1_2000_0000;

impl Process {
    /// A block in use that starts with `words`.
    pub fn allocated_buffer(&mut self, words: &[u64]) -> u64 {
        let block = FIRST_BLOCK + 2 * BLOCK * self.blocks.len() as u64;
        self.map(block, BLOCK, true);
        self.set_bytes(block, &record().u64s(words).0);
        self.blocks.insert(block, true);
        self.write_zone();
        block
    }

    /// An instance with one owner in a block of its own, whose words after the isa are `words`.
    pub fn allocated(&mut self, class: u64, words: &[u64]) -> u64 {
        let isa = self.pack(class, 1);
        self.allocated_buffer(&[&[isa], words].concat())
    }

    /// An Objective-C block with one owner, whose function is at `code` and which retains `captured`.
    pub fn allocated_block(&mut self, class: u64, code: u64, captured: u64) -> u64 {
        let model = self.block(class, 0x100, false, &[captured]);
        let mut words = [0, 8, 16, 24, 32].map(|offset| self.get(model + offset));
        self.set_bytes(model, &[0; 40]);
        words[2] = code;
        self.allocated_buffer(&words)
    }

    /// Leaves the block's bytes as they were.
    pub fn free(&mut self, block: u64) {
        self.blocks.insert(block, false);
        self.write_zone();
    }

    /// Adds a zone of a make that is not known. It goes after the last block.
    pub fn add_foreign_zone(&mut self) {
        const FOREIGN: u64 = 0x1_0a00_0000;
        self.map(FOREIGN, 0x4000, true);
        self.set_bytes(FOREIGN + 0x60, &record().u64s(&[0x1_8000_0000, 13]).0);
        self.set(ZONE_LIST + 8, FOREIGN);
    }

    fn write_zone(&mut self) {
        let [in_use, freed] = [true, false].map(|wanted| {
            let blocks = self.blocks.iter().filter(|(_, in_use)| **in_use == wanted);
            Vec::from_iter(blocks.map(|(&address, _)| [address, BLOCK]))
        });
        let mut pages = Pages::empty();
        pages.magazine_zone(ZONE, 2);
        pages.large_blocks(ZONE, &in_use, &freed);
        self.map(ZONE, ZONE_SIZE, true);
        for page in pages.addresses() {
            self.set_bytes(page, &pages.read::<0x1000>(page));
        }
        self.map(ZONE_LIST, 0x4000, true);
        self.set(ZONE_LIST, ZONE);
    }
}
