//! What malloc's zones hold: their names, and all the blocks of SwiftUI's and WebKit's.

use std::ops::Range;

use objc_isa::heap::Heap;
use objc_isa::malloc::Malloc;
use objc_isa::memory::{Dump, DumpOptions};

use crate::builder::Pages;
use crate::run::{Run, isa_with, unpacked};

const MIB: u64 = 1 << 20;
const LIST: u64 = 0x1_0800_0000;
const ZONE: u64 = 0x1_0900_0000;
const OTHER: u64 = 0x1_0a00_0000;
const TEXT: u64 = 0x1_0b00_0000;
/// Large blocks, the first of which has the name of `ZONE`.
const BLOCKS: [u64; 3] = [0x1_2000_0000, 0x1_2100_0000, 0x1_2200_0000];

fn name(pages: &mut Pages, zone: u64, address: u64, text: &str) {
    pages.set(zone + 0x48, &[address]);
    pages.write(address, format!("{text}\0").as_bytes());
}

/// Two listed zones. The second is still to be written.
fn two_zones() -> Pages {
    let mut pages = Pages::empty();
    pages.magazine_zone(ZONE, 1);
    pages.large_blocks(ZONE, &[[BLOCKS[0], MIB], [BLOCKS[1], MIB]], &[]);
    name(&mut pages, ZONE, BLOCKS[0], "DefaultMallocZone");
    pages.set(LIST, &[ZONE, OTHER]);
    pages
}

fn leaked(pages: &mut Pages) -> Vec<u64> {
    let dump = Dump::open(pages.save_without(0..0), &DumpOptions::default()).unwrap();
    let heap = Heap::new(dump, Default::default());
    heap.leaks().unwrap().leaked().map(|leaked| leaked.block.address).collect()
}

fn run(pages: &mut Pages, command: &str, more: &[&str]) -> Run {
    isa_with(&[&[command, pages.save_without(0..0).to_str().unwrap()], more].concat(), b"")
}

#[test]
fn a_zone_holds_its_name_and_attribute_graph_all_its_blocks() {
    let mut pages = two_zones();
    pages.magazine_zone(OTHER, 1);
    pages.large_blocks(OTHER, &[[BLOCKS[2], MIB]], &[]);
    name(&mut pages, OTHER, TEXT, "QuartzCore");
    assert_eq!(leaked(&mut pages), BLOCKS[1..]);
    name(&mut pages, OTHER, TEXT, "AttributeGraph graph data");
    assert_eq!(leaked(&mut pages), [BLOCKS[1]]);
    pages.set(BLOCKS[2], &[BLOCKS[1]]);
    assert_eq!(leaked(&mut pages), [0; 0]);

    for (block, root) in [(0, "the malloc zone at 0x109000000"), (1, "the AttributeGraph zone")] {
        let why = run(&mut pages, "why", &[&format!("{:#x}", BLOCKS[block])]).stdout;
        assert!(why.contains(root), "{why}");
    }
}

#[test]
fn only_webkits_zone_may_go_unread_in_a_heap_with_no_leaks() {
    let mut pages = two_zones();
    pages.zone_header(OTHER);
    name(&mut pages, OTHER, TEXT, "WebKit Malloc");
    assert_eq!(leaked(&mut pages), [BLOCKS[1]]);
    pages.set(BLOCKS[2], &[BLOCKS[1]]);
    assert_eq!(run(&mut pages, "leaks", &[]).status, 0);
    name(&mut pages, OTHER, TEXT, "asan");
    assert_eq!(run(&mut pages, "leaks", &[]).status, 2);
}

#[test]
fn an_xzone_that_shares_segments_has_only_its_own_blocks_as_roots() {
    let mut pages = Pages::of_core(&unpacked("malloc/xzone-macos/modified.core"));
    let (zones, before) = (pages.xzones(), leaked(&mut pages));
    let (main, other) = (zones[0], zones[1]);
    let whole = malloc_without(&mut pages, 0..0);
    let mut others = Vec::from_iter(whole.blocks().map(|block| block.address));
    others.retain(|&block| pages.tiny_chunk_zone(main, block) == Some(2));
    assert!(!others.is_empty() && !before.is_empty());

    name(&mut pages, other, TEXT, "AttributeGraph");
    let after = leaked(&mut pages);
    assert!(!after.iter().any(|it| others.contains(it)) && after.len() > before.len() / 2);
    name(&mut pages, other, TEXT, "Other");
    name(&mut pages, main, TEXT + 64, "AttributeGraph");
    assert!(leaked(&mut pages).iter().all(|it| others.contains(it)));

    // Without its page, the main zone is still read.
    let malloc = malloc_without(&mut pages, other..other + 0x4000);
    assert!(malloc.lacks_pages && !others.iter().any(|&block| malloc.owns(block)));
    assert!(malloc.count() > whole.count() * 9 / 10);
}

fn malloc_without(pages: &mut Pages, missing: Range<u64>) -> Malloc {
    Malloc::read(&Dump::open(pages.save_without(missing), &DumpOptions::default()).unwrap())
}
