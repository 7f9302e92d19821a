//! What this program does when a row starts it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use fearless_simd::{Level, dispatch};
use objc_isa::heap::Heap;
use objc_isa::memory::Dump;
use rayon::prelude::*;

/// The floor for any scan: add up a mapped file on every core, with the widest vectors.
pub fn bare_read(path: &str) -> u64 {
    // SAFETY: the benchmark's own file, which nothing changes meanwhile.
    #[allow(unsafe_code)]
    let map = unsafe { memmap2::Mmap::map(&File::open(path).unwrap()).unwrap() };
    let words = map.as_chunks::<8>().0;
    let parts = words.par_chunks(words.len().div_ceil(rayon::current_num_threads()));
    let add = |sum: u64, &word| sum.wrapping_add(u64::from_le_bytes(word));
    let sums = parts.map(|part| dispatch!(Level::new(), _ => part.iter().fold(0, add)));
    sums.reduce(|| 0, u64::wrapping_add)
}

/// The floor for a memory graph: unpack its tables, one after another.
pub fn inflate(path: &str) -> usize {
    let top = plist::Value::from_file(path).unwrap().into_dictionary().unwrap();
    let sections = top["details"].as_dictionary().unwrap().values();
    let values = sections.flat_map(|section| section.as_dictionary().unwrap().values());
    let unpack = |blob: &[u8]| {
        let mut plain = vec![0; u32::from_le_bytes(*blob[8..].first_chunk().unwrap()) as usize];
        flate2::bufread::GzDecoder::new(&blob[16..]).read_exact(&mut plain).unwrap();
        plain.len()
    };
    values.filter_map(plist::Value::as_data).map(unpack).sum()
}

pub fn open(path: impl AsRef<Path>) -> Heap {
    Heap::new(Dump::open(path.as_ref(), &Default::default()).unwrap(), Default::default())
}
