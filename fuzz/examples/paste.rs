//! Pasted text.
#![no_main]

use objc_isa::paste::Reader;

libfuzzer_sys::fuzz_target!(|text: &[u8]| Reader::new(text, Default::default()).for_each(drop));
