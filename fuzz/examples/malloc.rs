//! Malloc's records and free lists.
#![no_main]

use std::sync::LazyLock;

use objc_isa::heap::Heap;
use objc_isa::malloc::BlockState;
use objc_isa_fuzz::{Core, Damage};

static CORES: LazyLock<[Core; 4]> = LazyLock::new(|| {
    ["magazine-arm64", "magazine-x86_64", "xzone-ios", "xzone-macos"]
        .map(|case| Core::new(&format!("malloc/{case}/modified.core.xz"), is_mallocs))
});

fn is_mallocs(heap: &Heap, address: u64) -> bool {
    match heap.malloc().block_at(address) {
        Some(BlockState::InUse(_)) => false,
        Some(BlockState::Free(block)) => address - block.address < 32,
        None => heap.malloc().owns(address),
    }
}

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&CORES); }, |damage: Damage| damage.try_on(&*CORES));
