//! Counting objects by class.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::Heap;
use super::per_thread::PerThread;
use super::scanner::{Hit, Scanner, heap_chunks};
use crate::memory::LoadedImage;
use crate::runtime::Class;

/// A dump's objects by class.
pub struct Census<'h> {
    /// Every class with an object in any state, the most live objects first.
    pub classes: Vec<ClassCount<'h>>,
}

impl Census<'_> {
    /// How many live objects there are.
    pub fn live(&self) -> u64 {
        self.classes.iter().map(|count| count.live).sum()
    }
}

/// The objects of one class.
#[derive(Clone, Copy)]
pub struct ClassCount<'h> {
    /// The class.
    pub class: &'h Class,
    /// The image that it lies in. A class made at run time has none.
    pub image: Option<&'h LoadedImage>,
    /// How many are alive.
    pub live: u64,
    /// How many are freed or being freed.
    pub dead: u64,
    /// How many may or may not be objects.
    pub uncertain: u64,
}

impl ClassCount<'_> {
    /// The live objects' instance sizes, added up. Their allocations are often larger.
    pub fn bytes(&self) -> Option<u64> {
        self.class.instance_size.map(|size| self.live * u64::from(size))
    }
}

/// Each scan can find one more generation of unlinked classes on the heap.
const MAX_SCANS: usize = 16;

impl Heap {
    /// Counts the objects of each class.
    pub fn census(&self) -> Census<'_> {
        let mut counts = Vec::new();
        for _ in 0..MAX_SCANS {
            let scanner = self.scanner();
            counts = self.count(&scanner);
            if !scanner.is_outdated() {
                break;
            }
        }
        let counted = (0..).zip(counts).filter(|(_, counts)| *counts != [0; 3]);
        let mut classes = Vec::from_iter(counted.map(|(id, [live, dead, uncertain])| {
            let class = &self.classes.get(id).class;
            ClassCount { class, image: self.dump.image_at(class.address), live, dead, uncertain }
        }));
        classes.sort_unstable_by_key(|count| (Reverse(count.live), count.class.address));
        Census { classes }
    }

    /// By class number and state.
    fn count(&self, scanner: &Scanner) -> Vec<[u64; 3]> {
        let (chunks, parts) = (heap_chunks(&self.dump), PerThread::new(Vec::<[u64; 3]>::new));
        let pass = self.pass(&chunks);
        chunks.into_par_iter().for_each(|chunk| {
            let counts = &mut *parts.mine();
            pass.run(chunk, |chunk| {
                scanner.scan(chunk, |hit| match counts.get_mut(hit.class as usize) {
                    Some(counts) => counts[hit.state as usize] += 1,
                    None => count_first(counts, hit),
                })
            });
        });
        parts.into_all().fold(Vec::new(), |mut total, part| {
            total.resize(total.len().max(part.len()), [0; 3]);
            total
                .as_flattened_mut()
                .iter_mut()
                .zip(part.as_flattened())
                .for_each(|(total, part)| *total += part);
            total
        })
    }
}

#[cold]
fn count_first(counts: &mut Vec<[u64; 3]>, hit: Hit) {
    counts.resize(hit.class as usize + 1, [0; 3]);
    counts[hit.class as usize][hit.state as usize] = 1;
}
