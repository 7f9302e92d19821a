//! The process's system libraries as a dyld shared cache, with its data in a subcache.

use std::path::{Path, PathBuf};

use super::{Layout, Process, record};

pub const UUID: [u8; 16] = [0xca; 16];
const SUBCACHE_UUID: [u8; 16] = [0xcb; 16];
const PAGE: usize = 0x4000;

impl Process {
    /// The segment at `address`, with its pointers packed as slide info of `version` has them.
    pub(super) fn as_cached(&self, address: u64, version: u32) -> Vec<u8> {
        let (area, slide) = (&self.areas[&address], self.config.slide);
        let base = self.cache_base() - slide;
        let stored = |target: u64| match version {
            2 => (target - base) | 2 << 40,
            3 if target.is_multiple_of(32) => (target - base) | 1 << 63 | 0x6ae1 << 32 | 1 << 51,
            3 => target | 1 << 51,
            _ => (target - base) | 1 << 52 | (target >> 5 & 1) << 63,
        };
        let mut bytes = area.disk.clone();
        for slot in area.pointers.iter().map(|slot| (slot - address) as usize) {
            let target = u64::from_le_bytes(area.disk[slot..slot + 8].try_into().unwrap());
            bytes[slot..slot + 8].copy_from_slice(&stored(target - slide).to_le_bytes());
        }
        bytes
    }

    /// `version` is that of the slide info: 2, 3 or 5. Returns the main file.
    pub fn write_cache(&self, folder: &Path, version: u32) -> PathBuf {
        let (process, path) = (self.linked(), folder.join("dyld_shared_cache"));
        let images = Vec::from_iter(process.images.iter().filter(|image| image.in_cache));
        let slide = self.config.slide;
        let base = self.cache_base() - slide;
        let slide_info = match version {
            2 => record().u32s(&[2, 0x1000, 0, 0, 0, 0]).u64s(&[0x00ff_ff00_0000_0000, base]),
            _ => record().u32s(&[version, 0x1000, 0, 0]).u64s(&[base]),
        };

        for (parts, is_main) in [([0, 3], true), ([1, 2], false)] {
            let mut file = vec![0; PAGE];
            let mut mappings = record();
            for part in parts {
                let start = file.len() as u64;
                for base in images.iter().map(|image| image.segments[part]) {
                    file.extend(process.as_cached(base, version));
                }
                let slide_size = if is_main { 0 } else { slide_info.0.len() as u64 };
                mappings = mappings
                    .u64s(&[
                        images[0].segments[part] - slide,
                        file.len() as u64 - start,
                        start,
                        0x400,
                        slide_size,
                        0,
                    ])
                    .u32s(&[3, 3]);
            }
            let mut put =
                |at: usize, bytes: &[u8]| file[at..at + bytes.len()].copy_from_slice(bytes);
            put(
                0,
                if self.config.layout == Layout::X86_64 {
                    b"dyld_v1  x86_64"
                } else {
                    b"dyld_v1  arm64e"
                },
            );
            put(16, &record().u32s(&[0x200, 0]).0);
            put(88, if is_main { &UUID } else { &SUBCACHE_UUID });
            put(312, &record().u32s(&[0x300, 2]).0);
            put(0x300, &mappings.0);
            put(0x400, &slide_info.0);
            if is_main {
                put(392, &record().u32s(&[0x500, 1]).0);
                put(0x500, &record().bytes(SUBCACHE_UUID, 24).bytes(".01", 32).0);
            }
            // Apple's subcaches may repeat the list of images.
            put(448, &record().u32s(&[0x600, images.len() as u32]).0);
            for (index, image) in images.iter().enumerate() {
                put(
                    0x600 + 32 * index,
                    &record()
                        .u64s(&[image.segments[0] - slide, 0, 0, 0x1000 + 128 * index as u64])
                        .0,
                );
                put(0x1000 + 128 * index, image.path.as_bytes());
            }
            std::fs::write(path.with_extension(if is_main { "" } else { "01" }), file).unwrap();
        }
        path
    }
}
