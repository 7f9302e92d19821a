//! A core that is edited in place, so that thousands of variants of a large one cost little.

use std::collections::BTreeMap;
use std::io::{Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;

use tempfile::NamedTempFile;

use super::macho::segment;
use super::record;

const PAGE: u64 = 0x1000;
const ROOM_FOR_COMMANDS: u64 = 0x40000;

/// Memory alone, with no threads or images.
pub struct Pages {
    file: NamedTempFile,
    /// Where each page is in the file.
    offsets: BTreeMap<u64, u64>,
}

impl Pages {
    pub fn empty() -> Self {
        Self { file: NamedTempFile::new().unwrap(), offsets: BTreeMap::new() }
    }

    /// The memory of another core.
    pub fn of_core(core: &[u8]) -> Self {
        let half = |at: usize| u32::from_le_bytes(*core[at..].first_chunk().unwrap()) as usize;
        let word = |at: usize| u64::from_le_bytes(*core[at..].first_chunk().unwrap());
        let (mut pages, mut at) = (Self::empty(), 32);
        for _ in 0..half(16) {
            if half(at) == 0x19 {
                let (offset, size) = (word(at + 40) as usize, word(at + 48) as usize);
                pages.write(word(at + 24), &core[offset..][..size]);
            }
            at += half(at + 4);
        }
        pages
    }

    pub fn addresses(&self) -> Vec<u64> {
        self.offsets.keys().copied().collect()
    }

    /// The file at `address`, whose page is added if it is new.
    fn seek(&mut self, address: u64) -> &mut NamedTempFile {
        let end = ROOM_FOR_COMMANDS + PAGE * self.offsets.len() as u64;
        let offset = *self.offsets.entry(address / PAGE * PAGE).or_insert_with(|| {
            self.file.as_file().set_len(end + PAGE).unwrap();
            end
        });
        self.file.seek(SeekFrom::Start(offset + address % PAGE)).unwrap();
        &mut self.file
    }

    pub fn write(&mut self, mut address: u64, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (first, rest) = bytes.split_at(bytes.len().min((PAGE - address % PAGE) as usize));
            self.seek(address).write_all(first).unwrap();
            (address, bytes) = (address + first.len() as u64, rest);
        }
    }

    pub fn set(&mut self, address: u64, words: &[u64]) {
        self.write(address, &record().u64s(words).0);
    }

    pub fn get(&mut self, address: u64) -> u64 {
        u64::from_le_bytes(self.read(address))
    }

    /// Bytes that lie in one page.
    pub fn read<const N: usize>(&mut self, address: u64) -> [u8; N] {
        let mut bytes = [0; N];
        self.seek(address).read_exact(&mut bytes).unwrap();
        bytes
    }

    /// Saves the core, less the pages that start in `missing`. Pages that adjoin share a segment.
    pub fn save_without(&mut self, missing: Range<u64>) -> &Path {
        let mut segments: Vec<[u64; 3]> = Vec::new();
        for (&page, &offset) in self.offsets.iter().filter(|(page, _)| !missing.contains(page)) {
            match segments.last_mut() {
                Some([start, size, at]) if (*start + *size, *at + *size) == (page, offset) => {
                    *size += PAGE
                }
                _ => segments.push([page, PAGE, offset]),
            }
        }
        let commands = Vec::from_iter(segments.iter().flat_map(|&at| segment("", at, 3, &[])));
        assert!(32 + commands.len() as u64 <= ROOM_FOR_COMMANDS);
        let (count, size) = (segments.len() as u32, commands.len() as u32);
        let header = record().u32s(&[0xfeed_facf, 0x100_000c, 0, 4, count, size, 0, 0]);
        self.file.rewind().unwrap();
        self.file.write_all(&[header.0, commands].concat()).unwrap();
        self.file.path()
    }
}
