//! Crash reports, in every form.
#![no_main]

use objc_isa::crash::{Triage, read};

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    let mut triage = Triage::default();
    for crash in read(text).unwrap_or_default() {
        let _ = (crash.function(), crash.null_class_field(), crash.advice());
        triage.add("report", &crash);
    }
    triage.groups();
});
