//! Foundation's strings, numbers and collections, and the storage behind them.
#![no_main]

use std::sync::LazyLock;

use objc_isa::heap::Heap;
use objc_isa::malloc::BlockState;
use objc_isa_fuzz::{Core, Damage};

static CORES: LazyLock<[Core; 2]> = LazyLock::new(|| {
    ["foundation", "foundation/tiny"]
        .map(|case| Core::new(&format!("{case}/full.core.xz"), is_used))
});

fn is_used(heap: &Heap, address: u64) -> bool {
    matches!(heap.malloc().block_at(address), Some(BlockState::InUse(_)))
}

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&CORES); }, |damage: Damage| damage.try_on(&*CORES));
