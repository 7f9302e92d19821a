//! Swift's metadata, descriptors and objects.
#![no_main]

use std::sync::LazyLock;

use objc_isa::heap::Heap;
use objc_isa::memory::Place;
use objc_isa_fuzz::{Core, Damage};

static CORES: LazyLock<[Core; 2]> = LazyLock::new(|| {
    ["debug", "release"].map(|build| Core::new(&format!("swift/{build}/full.core.xz"), is_data))
});

fn is_data(heap: &Heap, address: u64) -> bool {
    !matches!(heap.dump().place(address), Place::Image { section: Some("__text"), .. })
}

libfuzzer_sys::fuzz_target!(init: { LazyLock::force(&CORES); }, |damage: Damage| damage.try_on(&*CORES));
