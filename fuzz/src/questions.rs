//! What the commands ask of a dump.

use std::convert::Infallible;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use objc_isa::heap::Heap;
use objc_isa::malloc::BlockState;

#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Question {
    Objects,
    Refs,
    Cycles,
    Leaks,
    Why,
    WhyClass,
    Retained,
    Snapshot,
    Verify,
}

/// Takes the census, inspects what lies around the `patched` addresses, and asks `question`.
pub fn ask(heap: &Heap, question: Question, patched: &[u64]) {
    let census = heap.census();
    let blocks = Vec::from_iter(patched.iter().map(|&address| start_of_block(heap, address)));
    for &block in &blocks {
        heap.inspect(block).target.contents();
    }
    heap.registers();

    let first = blocks.first().copied().unwrap_or_default();
    match question {
        Question::Objects => {
            // A patch to a class shows in any of its objects.
            let read = |objects: &[objc_isa::graph::Object]| {
                for like in objects.chunk_by(|a, b| a.class.address == b.class.address) {
                    heap.inspect(like[0].address).target.contents();
                }
            };
            let Ok(()) = heap.objects(&census, read, ignore);
        }
        Question::Refs => drop(heap.references(first, 3).grouped(first)),
        Question::Cycles => {
            let cycles = heap.cycles();
            cycles.iter().for_each(drop);
            cycles.groups();
        }
        Question::Leaks => {
            let Ok(leaks) = heap.leaks() else { return };
            leaks.iter().for_each(drop);
            leaks.leaked().for_each(drop);
            leaks.groups();
        }
        Question::Why => drop(heap.why(first)),
        Question::WhyClass => drop(heap.why_class(&census)),
        Question::Retained => {
            let Ok(retained) = heap.retained() else { return };
            census.classes.iter().map(|count| retained.of_class(count)).for_each(drop);
            let Ok(()) = retained.objects(&census, usize::MAX, |_| (), ignore);
        }
        Question::Snapshot => {
            let snapshot = heap.snapshot();
            let Ok(()) = snapshot.nodes(ignore);
            let Ok(()) = snapshot.edges(|_, edges| ignore(edges));
        }
        Question::Verify => drop(heap.verify()),
    }
}

fn start_of_block(heap: &Heap, address: u64) -> u64 {
    match heap.malloc().block_at(address) {
        Some(BlockState::InUse(block)) => block.address,
        _ => address,
    }
}

fn ignore<T>(_: T) -> Result<(), Infallible> {
    Ok(())
}
