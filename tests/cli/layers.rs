//! Getting back what a dump lacks, from binaries and the shared cache.

use serde_json::json;

use crate::builder::{
    APP, Class, Config, FOUNDATION, LIBOBJC, Own, Process, Style, gallery, record,
};
use crate::dumps::{kennel, kennel_counts};
use crate::run::{Folder, counts, snapshot};

/// A default lldb core, with the app, the shared cache and Xcode's cut-out libraries beside it.
fn saved(process: &Process, slide_info: u32) -> Folder {
    let folder = Folder::with("core", process.core(Style::Modified));
    folder.write("Gallery.app/Gallery", process.file(APP));
    folder.write("DeviceSupport/libobjc.A.dylib", process.file(LIBOBJC));
    folder.write("DeviceSupport/Foundation", process.file(FOUNDATION));
    process.write_cache(folder.path(), slide_info);
    folder
}

#[test]
fn binaries_and_the_cache_supply_every_name() {
    for (config, slide_info) in
        [(Config::INTEL, 2), (Config { is_signed: true, ..Config::IPHONE }, 3), (Config::MAC, 5)]
    {
        let folder = saved(&kennel(config), slide_info);
        for system in ["dyld_shared_cache", "DeviceSupport", "."] {
            let run =
                folder.isa(format!("scan core --json --binaries Gallery.app --binaries {system}"));
            assert_eq!(
                (run.counts(), run.stderr),
                (kennel_counts(), String::new()),
                "{config:?} {system}"
            );
        }
    }
}

#[test]
fn a_default_core_with_its_binaries_answers_as_a_full_one_does() {
    let process = gallery(3);
    let folder = saved(&process, 5);
    folder.write("full/core", process.core(Style::Full));
    let photo =
        folder.isa("scan full/core --class Photo --objects --json").records("object")[0]["address"]
            .as_str()
            .unwrap()
            .to_string();
    for (command, argument, kind) in
        [("inspect", &*photo, "object"), ("cycles", "", "cycle"), ("scan", "--objects", "object")]
    {
        let records =
            |dump| folder.isa(format!("{command} {dump} {argument} --json")).records(kind);
        assert_eq!(
            records("core --binaries Gallery.app --binaries dyld_shared_cache"),
            records("full/core"),
            "{command}"
        );
    }
}

#[test]
fn with_no_binaries_it_says_which_would_help_and_never_uses_another_build() {
    let mut process = kennel(Config::MAC);
    let folder = Folder::with("core", process.core(Style::Modified));
    (process.images[APP].uuid, process.images[FOUNDATION].uuid) = ([0x11; 16], [0x22; 16]);
    folder.write("Gallery", process.file(APP));
    process.write_cache(folder.path(), 5);
    let lines = [
        "scan core",
        "scan core --top 1 --binaries Gallery --binaries dyld_shared_cache",
        "scan core --binaries missing",
    ];
    snapshot("missing_names", lines.map(|line| folder.isa(line)));
}

#[test]
fn the_recorded_path_is_tried_with_no_option() {
    let (mut process, folder) = (kennel(Config::MAC), Folder::new());
    process.images[APP].path = folder.path().join("Gallery").display().to_string();
    folder.write("Gallery", process.file(APP));
    folder.write("core", process.core(Style::Modified));
    assert_eq!(folder.isa("scan core --json").counts()["Dog"], 30);
}

#[test]
fn dyld_lists_the_images_when_no_note_does() {
    let mut process = kennel(Config::MAC);
    process.add_dyld();
    let folder = saved(&process, 5);
    folder.write("core", process.core(Style::Kernel));
    assert_eq!(folder.isa("scan core --json").records("class_count")[0]["image"], "Gallery");

    std::fs::create_dir(folder.path().join("dump")).unwrap();
    process.write_fridump(&folder.path().join("dump"));
    assert_eq!(
        folder.isa("scan dump --json").counts(),
        counts([("?", 43), ("NSKVONotifying_Dog", 2)])
    );
    assert_eq!(
        folder.isa("scan dump --json --binaries Gallery.app --binaries dyld_shared_cache").counts(),
        kennel_counts()
    );
}

#[test]
fn raw_memory_is_read_at_its_base() {
    let mut process = Process::new(Config::INTEL);
    let root = process.define(Class {
        name: "Root",
        superclass: Some(0),
        on_heap: true,
        ..Class::default()
    });
    process.object(root, &[]);
    let folder = Folder::with("heap.bin", process.heap_bytes());
    let run = folder.isa("scan heap.bin --base 0x600000000000 --json");
    assert_eq!(
        (run.counts(), &run.records("runtime")[0]["layout"]),
        (counts([("Root", 1)]), &json!("x86_64"))
    );
    assert!(folder.isa("scan heap.bin").stderr.contains("--base"));
}

#[test]
fn the_cache_is_matched_by_uuid_whatever_the_paths() {
    let mut process = kennel(Config::MAC);
    let folder = saved(&process, 5);
    process.images.iter_mut().for_each(|image| image.path.insert_str(0, "/RuntimeRoot"));
    folder.write("core", process.core(Style::Modified));
    assert_eq!(
        folder.isa("scan core --json --binaries Gallery.app --binaries dyld_shared_cache").counts(),
        kennel_counts()
    );
}

#[test]
fn a_file_with_a_cached_images_uuid_and_another_layout_is_not_used() {
    let mut process = kennel(Config::MAC);
    let folder = saved(&process, 5);
    let twin = process.add_image("/usr/lib/libobjc.A.dylib", false);
    process.images[twin].uuid = process.images[LIBOBJC].uuid;
    folder.write("twin", process.file(twin));
    let run = folder.isa(
        "scan core --json --binaries twin --binaries Gallery.app --binaries dyld_shared_cache",
    );
    assert_eq!(run.counts(), kennel_counts());
}

#[test]
fn a_dsym_gives_names_and_hides_no_heap() {
    let mut process = Process::new(Config::MAC);
    let dog = process.class("Dog", &[]);
    let mut dsym = process.file(APP);
    dsym[12] = 10;
    // Its last segment now reaches over the memory after the image.
    let size = dsym.windows(10).position(|name| name == b"__LINKEDIT").unwrap() + 24;
    dsym[size..size + 8].copy_from_slice(&0x10_0000u64.to_le_bytes());
    process.heap = process.images[APP].segments[3] + 0x8000;
    process.map(process.heap, 0x4000, true);
    process.object(dog, &[]);
    let folder = Folder::with("core", process.core(Style::Modified));
    folder.write("dsym", dsym);
    assert_eq!(folder.isa("scan core --json --binaries dsym").counts(), counts([("Dog", 1)]));
}

#[test]
fn a_header_page_in_the_dump_does_not_stop_the_recorded_path_being_tried() {
    let (mut process, folder) = (kennel(Config::MAC), Folder::new());
    process.images[APP].path = folder.path().join("Gallery").display().to_string();
    let (file, mut core) = (process.file(APP), Vec::new());
    process
        .write_core(Style::Modified, &[], &[(process.images[APP].segments[0], 0x1000)], &mut core)
        .unwrap();
    folder.write("core", [&core, &file[..0x1000]].concat());
    folder.write("Gallery", file);
    assert_eq!(folder.isa("scan core --json").counts()["Dog"], 30);
}

#[test]
fn with_no_names_or_sizes_nothing_false_is_said() {
    let mut process = Process::new(Config::MAC);
    let system = |name, superclass| Class {
        name,
        superclass,
        image: FOUNDATION,
        counts_itself: true,
        ..Class::default()
    };
    let (string, unused) =
        (process.define(system("__NSCFString", None)), process.define(system("NSUnused", None)));
    let owner = process.define(Class {
        name: "Owner",
        superclass: Some(unused),
        ivars: &[("_text", "@", 8, Own::Strong)],
        ..Class::default()
    });
    let text = process.raw_object(string, 32, &[0x1_0000_078c]);
    let holder = process.object(owner, &[text]);
    // As before it is realized: `bits` lead straight to a class_ro_t that the dump lacks.
    process.set_bytes(
        unused + 0x20,
        &record().u64s(&[process.images[FOUNDATION].segments[1] + 0x400]).0,
    );
    let folder = Folder::with("core", process.core(Style::Modified));
    assert_eq!(folder.isa("scan core --json").counts(), counts([("?", 2)]));
    assert_eq!(folder.isa("verify core").status, 0);
    assert!(
        folder
            .isa(format!("refs core {text:#x}"))
            .stdout
            .contains(&format!("+8, if it is that large  {holder:#x}"))
    );
}
