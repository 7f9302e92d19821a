//! Prints a core's largest classes and the fixes for its leaks: `cargo run --example leaks -- app.core`.

use std::error::Error;
use std::path::PathBuf;

use objc_isa::heap::Heap;
use objc_isa::memory::{Dump, DumpOptions};

fn main() -> Result<(), Box<dyn Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).ok_or("give the path of a core")?);
    let heap = Heap::new(Dump::open(&path, &DumpOptions::default())?, Default::default());
    // Names come from the file, so they are printed escaped.
    for count in heap.census().classes.iter().take(5) {
        println!("{:>8} live  {:?}", count.live, count.class.display_name());
    }
    for fix in heap.leaks()?.fixes() {
        println!("{:>8} bytes  {:?}", fix.bytes, fix.signature);
    }
    Ok(())
}
