//! A large heap of Swift's or Foundation's own objects: a fixture, with many copies of its blocks.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::Path;

use objc_isa::malloc::Block;

use super::file::{create, finish};
use super::zone::Zone;
use crate::builder::{command, record};
use crate::roles::open;

/// The fixtures are of a phone.
const ZONE: u64 = 8 << 32;
const ADDRESS_BITS: u64 = 0xf_ffff_ffff;
/// A larger block is not copied, so that the copies share it.
const LARGEST_COPIED: u64 = 4096;
const LC_THREAD: u32 = 4;
const LC_SEGMENT_64: u32 = 0x19;

/// `fixture` is a folder in testdata. Its copies have about `mib` MiB in all.
pub fn write(path: &Path, fixture: &str, mib: u64) {
    let (packed, mut core) = (fs::read(format!("testdata/{fixture}/full.core.xz")), Vec::new());
    lzma_rs::xz_decompress(&mut &packed.unwrap()[..], &mut core).unwrap();
    fs::write(path, &core).unwrap();
    let zone = copy_blocks(path, mib);
    add_to_zone_list(&mut core, zone.address);
    add_segments(&mut core, &zone.segments(1 << 32));
    let mut out = create(path);
    out.write_all(&core).unwrap();
    zone.write_memory(&mut out);
    finish(out);
}

fn copy_blocks(path: &Path, mib: u64) -> Zone {
    let heap = open(path);
    let (memory, all) = (&heap.dump().memory, Vec::from_iter(heap.malloc().blocks()));
    let held = Vec::from_iter(heap.snapshot().roots().map(|it| all[it.0 as usize].address));
    let blocks = Vec::from_iter(all.into_iter().filter(|block| block.size <= LARGEST_COPIED));
    let indexes = BTreeMap::from_iter(blocks.iter().map(|block| block.address).zip(0..));
    // A word, and the index of the block that it points into.
    let resolve = |word: u64| {
        let index: usize = *indexes.range(..=word & ADDRESS_BITS).next_back()?.1;
        blocks[index].range().contains(&(word & ADDRESS_BITS)).then_some(index)
    };
    let read = |block: &Block| {
        let words = block.range().step_by(8).map(|slot| memory.u64(slot).unwrap_or(0));
        Vec::from_iter(words.map(|word| (word, resolve(word))))
    };
    let contents = Vec::from_iter(blocks.iter().map(read));
    let held = Vec::from_iter(held.into_iter().filter_map(resolve));

    let (mut zone, mut roots) = (Zone::at(ZONE), Vec::new());
    for _ in 0..(mib << 20) / blocks.iter().map(|block| block.size).sum::<u64>() {
        let copies = Vec::from_iter(blocks.iter().map(|block| zone.malloc(block.size)));
        let moved = |&(word, target): &(u64, Option<usize>)| {
            target.map_or(word, |index| word - blocks[index].address + copies[index])
        };
        for (&copy, words) in copies.iter().zip(&contents) {
            zone.set(copy, &Vec::from_iter(words.iter().map(moved)));
        }
        roots.extend(held.iter().map(|&index| copies[index]));
    }
    let table = zone.block(&roots);
    zone.close();
    zone.map(&[1, table]);
    zone
}

fn u32_at(bytes: &[u8], at: usize) -> u32 {
    u32::from_le_bytes(*bytes[at..].first_chunk().unwrap())
}

fn u64_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(*bytes[at..].first_chunk().unwrap())
}

fn commands(core: &[u8]) -> Vec<&[u8]> {
    let mut rest = &core[32..];
    (0..u32_at(core, 16)).map(|_| rest.split_off(..u32_at(rest, 4) as usize).unwrap()).collect()
}

/// That is the page with a few addresses of pages, and then nothing.
fn add_to_zone_list(core: &mut [u8], zone: u64) {
    let segments = commands(core).into_iter().filter(|it| u32_at(it, 0) == LC_SEGMENT_64);
    let pages = segments.flat_map(|segment| {
        let (offset, size) = (u64_at(segment, 40) as usize, u64_at(segment, 48) as usize);
        (offset..offset + size - size % 0x1000).step_by(0x1000)
    });
    let end_of_list = |page: usize| {
        let mut slots = (page..page + 0x1000).step_by(8);
        let is_page = |word: u64| word >> 32 != 0 && word & (!ADDRESS_BITS | 0xfff) == 0;
        let end = slots.find(|&slot| !is_page(u64_at(core, slot))).filter(|&end| end > page)?;
        core[end..page + 0x1000].iter().all(|&byte| byte == 0).then_some(end)
    };
    for end in Vec::from_iter(pages.filter_map(end_of_list)) {
        core[end..end + 8].copy_from_slice(&zone.to_le_bytes());
    }
}

/// Their bytes are to follow the core. A thread gives up its room among the load commands.
fn add_segments(core: &mut Vec<u8>, segments: &[(u64, u64)]) {
    core.resize(core.len().next_multiple_of(0x4000), 0);
    let mut commands = Vec::from_iter(commands(core).into_iter().map(Vec::from));
    commands.remove(commands.iter().rposition(|it| u32_at(it, 0) == LC_THREAD).unwrap());
    let mut offset = core.len() as u64;
    for &(address, size) in segments {
        let fields = record().bytes("", 16).u64s(&[address, size, offset, size]);
        commands.push(command(LC_SEGMENT_64, fields.u32s(&[3, 3, 0, 0])));
        offset += size;
    }
    let bytes = commands.concat();
    assert!(bytes.len() <= u32_at(core, 20) as usize);
    core[16..24].copy_from_slice(&record().u32s(&[commands.len() as u32, bytes.len() as u32]).0);
    core[32..32 + bytes.len()].copy_from_slice(&bytes);
}
