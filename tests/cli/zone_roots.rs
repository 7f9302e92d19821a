//! What malloc's zones hold: their names, and all the blocks of SwiftUI's and WebKit's.

use objc_isa::heap::Heap;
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
    const MAIN: u64 = 0x1_0195_0000;
    const LIST: u64 = 0x1_0198_4000;
    let mut pages = Pages::of_core(&unpacked("malloc/xzone-macos/modified.core"));
    let (other, before) = (pages.get(LIST + 8), leaked(&mut pages));
    name(&mut pages, other, TEXT, "AttributeGraph");
    assert_eq!(leaked(&mut pages), before);
    name(&mut pages, other, TEXT, "Other");
    name(&mut pages, MAIN, TEXT + 64, "AttributeGraph");
    assert_eq!((before.is_empty(), leaked(&mut pages)), (false, vec![]));
}
