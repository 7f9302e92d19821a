//! Swift's manglings: the input is read as a class's runtime name, and as a property's type.
#![no_main]

use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use objc_isa::memory::{Header, find_images};
use objc_isa::runtime::{Declarations, Module, ModuleSet, demangle};
use objc_isa_fuzz::testdata;
use tempfile::NamedTempFile;

/// A Swift program in which every property's type is the text at `type_offset`.
struct Program {
    file: NamedTempFile,
    type_offset: u64,
}

static PROGRAM: LazyLock<Program> = LazyLock::new(|| {
    let path = testdata("swift/release/bin/Mail");
    let mut bytes = std::fs::read(&path).unwrap();
    let mut type_offset = 0;
    find_images(&path, &mut |image| type_offset = retype(&mut bytes, &image.unwrap().header));
    let file = NamedTempFile::with_prefix("isa-fuzz-").unwrap();
    file.as_file().write_all_at(&bytes, 0).unwrap();
    Program { file, type_offset: type_offset as u64 }
});

/// Points each field record at the program's code, which nothing reads, and returns its offset.
fn retype(bytes: &mut [u8], header: &Header) -> usize {
    const DESCRIPTOR: usize = 16;
    const RECORD: usize = 12;
    let offsets = |name| {
        let range = &header.sections.iter().find(|section| section.name == name).unwrap().range;
        (range.start - header.base()) as usize..(range.end - header.base()) as usize
    };
    let (code, mut fields) = (offsets("__text").start, offsets("__swift5_fieldmd"));
    while !fields.is_empty() {
        let count = u32::from_le_bytes(*bytes[fields.start + 12..].first_chunk().unwrap());
        fields.start += DESCRIPTOR;
        for _ in 0..count {
            let slot = fields.start + 4;
            bytes[slot..][..4].copy_from_slice(&(code as i32 - slot as i32).to_le_bytes());
            fields.start += RECORD;
        }
    }
    code
}

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    demangle(&String::from_utf8_lossy(text));

    let Program { file, type_offset } = &*PROGRAM;
    // A symbolic reference at the very end takes up to eight more bytes.
    file.as_file().write_all_at(&[text, &[0; 9]].concat(), *type_offset).unwrap();
    find_images(file.path(), &mut |image| {
        let modules = [Module::load(image.unwrap()).unwrap()];
        let set = ModuleSet::new(&modules);
        let class =
            modules[0].classes().flatten().find(|class| class.display_name() == "Mail.Message");
        Declarations::new(&set, &modules[0]).of_class(&class.unwrap());
    });
});
