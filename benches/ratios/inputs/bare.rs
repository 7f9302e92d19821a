//! A heap with no allocator's records, where objects can only be found by their looks.

use std::path::Path;

use super::classes::Linked;
use super::file::{create, finish, write_words};
use super::filler::{Filler, Targets};
use super::random::Random;
use crate::builder::{APP, Config, Process, Style};

#[derive(Clone, Copy)]
pub struct BareHeap {
    pub config: Config,
    pub mib: u64,
    /// Objects in each thousand 48-byte places.
    pub density: u64,
    pub filler: Filler,
    /// Classes in 400 images and on the heap, and 20,000 segments to the GiB.
    pub is_scattered: bool,
}

const CLASSES: usize = 5000;
/// Where the first segment starts, on a Mac.
pub const FIRST_PLACE: u64 = 0x6000_0400_0000;

impl BareHeap {
    pub fn write(self, path: &Path) {
        let mut process = Process::new(Config {
            segment_size: if self.is_scattered { 0x8000 } else { 4 << 20 },
            ..self.config
        });
        let images = if self.is_scattered { 400 } else { 0 };
        (0..images).for_each(|index| {
            _ = process.add_image(&format!("/Library/Lib{index}"), index % 10 != 0)
        });
        let (size, first_heap) =
            (if self.is_scattered { 52 << 10 } else { 32 << 20 }, process.heap);
        let segments = Vec::from_iter(
            (0..(self.mib << 20) / size)
                .map(|index| (first_heap + (64 << 20) + index * (size + 0x7000), size)),
        );
        let classes = Vec::from_iter((0..CLASSES).map(|index| {
            // Swift's generic classes lie in small pools all over the heap.
            let on_heap = self.is_scattered && index % 25 == 24;
            if on_heap {
                process.heap = segments[index * segments.len() / CLASSES].0 + size;
                process.map(process.heap, 0x4000, true);
            }
            let image = index % (images + 1) + if images == 0 { APP } else { 2 };
            let class = Linked::define(&mut process, index, image, on_heap);
            process.heap = first_heap;
            class
        }));

        let mut out = create(path);
        process.write_core(Style::Full, &[], &segments, &mut out).unwrap();
        let mut random = Random::new(1);
        let targets = Targets::new(&mut process, &classes, &segments);
        for &(base, size) in &segments {
            let mut words = self.filler.words(size as usize / 8, &targets, &mut random);
            let mut previous = 0;
            for (place, address) in words.chunks_exact_mut(6).zip((base..).step_by(48)) {
                if random.below(1000) < self.density {
                    let class = classes[random.mostly_low(CLASSES)];
                    place[0] = class.isa(&mut process, random.below(50).min(2));
                    place[1] = std::mem::replace(&mut previous, address);
                }
            }
            write_words(&mut out, &words);
        }
        finish(out);
    }
}
