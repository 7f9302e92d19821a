//! Xcode's memory graphs.
#![no_main]

use std::convert::Infallible;
use std::sync::LazyLock;

use objc_isa::query::AnyHeap;
use objc_isa_fuzz::{Original, Patches, testdata};

static FILE: LazyLock<Original> =
    LazyLock::new(|| Original::new(&std::fs::read(testdata("gallery/app.memgraph")).unwrap()));

libfuzzer_sys::fuzz_target!(|patches: Patches| {
    FILE.patched(&patches, |_| AnyHeap::open(FILE.path()).iter().for_each(ask_everything));
});

fn ask_everything(heap: &AnyHeap) {
    let (census, snapshot) = (heap.census(), heap.snapshot());
    heap.memory_use();
    heap.why_class(&census);
    heap.cycles().groups();
    heap.leaks().unwrap().groups();
    heap.retained().unwrap();
    let Ok(()) = snapshot.edges(|_, _| Ok::<_, Infallible>(()));
    let Ok(()) = snapshot.nodes(|nodes| {
        for node in nodes {
            heap.inspect(node.address);
            heap.references(node.address, 2);
        }
        Ok::<_, Infallible>(())
    });
}
