//! Inputs that are spoiled, and files that are no files.

use std::borrow::Cow;
use std::io::{Cursor, Write};

use objc_isa::memory::{Dump, DumpOptions};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::TestRunner;

use crate::builder::{Config, Own, Pages, Process, Style};
use crate::dumps::kennel;
use crate::run::{Folder, command, seeded, snapshot, testdata, unpacked};

fn originals() -> [(Vec<u8>, &'static str); 6] {
    let core = testdata("gallery/after.core");
    [
        (core.clone(), "cycles"),
        (core, "verify"),
        (testdata("images/chained-arm64"), "verify"),
        (testdata("images/classic-x86_64"), "scan --objects"),
        (testdata("images/fat.a"), "scan --tree"),
        (testdata("crashes/release-freed.ips"), "crash"),
    ]
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn a_spoiled_file_gives_an_answer_or_an_error(
        which in 0..6usize,
        faults in prop::collection::vec((any::<Index>(), prop_oneof![Just(0), Just(u32::MAX), any::<u32>()]), 1..30),
    ) {
        let (mut bytes, command) = originals()[which].clone();
        let used = Vec::from_iter((0..bytes.len() - 4).step_by(4).filter(|&at| bytes[at..at + 4] != [0; 4]));
        faults.into_iter().for_each(|(place, word)| bytes[*place.get(&used)..][..4].copy_from_slice(&word.to_le_bytes()));
        let run = Folder::with("input", bytes).capped(format!("{command} input"));
        prop_assert!(run.status <= 2 && !(run.stdout.is_empty() && run.stderr.is_empty()), "{}", run.transcript());
    }
}

/// Runs each command on the folder's `core`. Only those that need malloc's records may refuse.
fn assert_every_command_answers(folder: &Folder, address: &str) {
    for line in [
        "scan core",
        "scan core --objects --retained",
        &format!("inspect core {address}"),
        &format!("refs core {address} --depth 3"),
        &format!("why core {address}"),
        "cycles core",
        "leaks core",
        "export core",
        "verify core",
        "diff whole core",
    ] {
        let run = folder.capped(line);
        let needs_malloc = line.contains("--retained") || line.starts_with("leaks");
        assert!(run.status <= if needs_malloc { 2 } else { 1 }, "{}", run.transcript());
        assert!(!run.stdout.is_empty() || !run.stderr.is_empty(), "{line} was silent");
    }
}

/// Spoils a core of `testdata/` a few times over, and asks every question of each copy.
fn spoil_core(name: &str) {
    let core = unpacked(name);
    let folder = Folder::with("whole", &core);
    let objects = folder.isa("scan whole --objects --json").records("object");
    let words = core.as_chunks::<8>().0;
    // The load commands are spared, so that each copy opens.
    let commands_end = 32 + u32::from_le_bytes(*core[20..].first_chunk().unwrap()) as usize;
    let used = Vec::from_iter((commands_end / 8..words.len()).filter(|&at| words[at] != [0; 8]));

    let value = prop_oneof![
        any::<u64>(),
        (0..=64u32).prop_map(|bits| u64::MAX.unbounded_shr(bits)),
        any::<Index>().prop_map({
            let values = Vec::from_iter(used.iter().map(|&at| u64::from_le_bytes(words[at])));
            move |index| *index.get(&values)
        }),
    ];
    let damage = (prop::collection::vec((any::<Index>(), value), 1..400), any::<Index>());
    let outcome = TestRunner::new(seeded(3)).run(&damage.no_shrink(), |(faults, object)| {
        let mut spoiled = words.to_vec();
        for (place, value) in faults {
            spoiled[*place.get(&used)] = value.to_le_bytes();
        }
        folder.write("core", spoiled.as_flattened());
        assert_every_command_answers(&folder, object.get(&objects)["address"].as_str().unwrap());
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn every_command_survives_a_spoiled_malloc_heap() {
    spoil_core("malloc/xzone-ios/modified.core");
}

#[test]
fn every_command_survives_a_spoiled_foundation_heap() {
    spoil_core("foundation/full.core");
}

#[test]
fn every_command_survives_a_spoiled_swift_heap() {
    spoil_core("swift/release/full.core");
}

#[test]
fn blocks_as_large_as_the_address_space_are_not_walked() {
    const ZONE: u64 = 0x1_0900_0000;
    const HUGE: u64 = 1 << 45;
    let mut pages = Pages::empty();
    pages.magazine_zone(ZONE, 2);
    pages.large_blocks(ZONE, &[[HUGE, HUGE]], &[[2 * HUGE, HUGE]]);
    pages.set(0x1_0800_0000, &[ZONE]);
    pages.set(2 * HUGE - 16, &[HUGE, 3 * HUGE - 8]);
    let folder = Folder::with("core", std::fs::read(pages.save_without(0..0)).unwrap());
    folder.write("whole", testdata("gallery/after.core"));
    let leaks = folder.capped("leaks core --json").records_with_status(1, "leak");
    assert_eq!(Vec::from_iter(leaks.iter().map(|leak| &leak["bytes"])), [HUGE]);
    for address in [HUGE, 3 * HUGE - 8] {
        assert_every_command_answers(&folder, &format!("{address:#x}"));
    }
}

#[test]
fn a_length_that_runs_into_a_gap_copies_nothing() {
    let folder = Folder::with("raw", [7; 0x4000]);
    let options = DumpOptions { base: Some(0x1_0000), ..DumpOptions::default() };
    let dump = Dump::open(&folder.path().join("raw"), &options).unwrap();
    let bytes = dump.memory.bytes(0x1_1000, 1 << 30);
    assert!(matches!(bytes, Cow::Borrowed(bytes) if bytes.len() == 0x3000));
}

#[test]
#[cfg(unix)]
fn things_that_are_no_files_get_a_sentence() {
    let folder = Folder::with("empty", b"");
    std::fs::create_dir(folder.path().join("folder")).unwrap();
    std::os::unix::fs::symlink(".", folder.path().join("folder/loop")).unwrap();
    assert!(
        std::process::Command::new("mkfifo")
            .arg(folder.path().join("fifo"))
            .status()
            .unwrap()
            .success()
    );
    let lines = [
        "scan empty",
        "scan folder",
        "scan fifo",
        "verify missing",
        "cycles folder",
        "crash empty",
        "crash folder",
        "crash fifo",
        "empty",
        "scna",
    ];
    snapshot("no_files", lines.map(|line| folder.isa(line)));

    std::os::unix::fs::symlink("self", folder.path().join("self")).unwrap();
    assert_eq!(["scan self", "crash self"].map(|line| folder.isa(line).status), [2, 2]);
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_device_is_an_error() {
    let output = command()
        .arg("layouts")
        .stdout(std::fs::File::create("/dev/full").unwrap())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8(output.stderr).unwrap().contains("cannot write the output"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    for line in [
        "scan testdata/gallery/after.core --objects --json",
        "scan testdata/images/fat",
        "completions zsh",
        "man",
    ] {
        let (_, writer) = std::io::pipe().unwrap();
        let output = command().args(line.split(' ')).stdout(writer).output().unwrap();
        assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]), "{line}");
    }
}

#[test]
fn a_zip_that_would_unpack_to_too_much_is_refused() {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("bomb", zip::write::SimpleFileOptions::default().compression_level(Some(2)))
        .unwrap();
    zip.write_all(&[testdata("images/chained-arm64"), vec![0; 17 << 20]].concat()).unwrap();
    let run = Folder::with("app.zip", zip.finish().unwrap().into_inner()).capped("scan app.zip");
    assert!(run.status == 2 && run.stderr.contains("too much to unpack"), "{}", run.transcript());
}

#[test]
fn a_report_that_is_too_large_is_refused() {
    let run = Folder::with("report", vec![b' '; 33 << 20]).capped("crash report");
    assert!(run.status == 2 && run.stderr.contains("32 MiB"), "{}", run.transcript());
}

#[test]
fn a_very_long_name_is_cut() {
    let mut process = Process::new(Config { segment_size: 0x2_0000, ..Config::MAC });
    let class = process.class(&"A".repeat(20_000), &[]);
    process.object(class, &[]);
    let counts =
        Folder::with("core", process.core(Style::Full)).capped("scan core --json").counts();
    assert_eq!(Vec::from_iter(counts.keys().map(String::len)), [8192]);
}

#[test]
fn a_class_that_is_its_own_superclass_fails_verify_and_hangs_nothing() {
    let mut process = kennel(Config::MAC);
    let class = process.class("Ouroboros", &[]);
    let object = process.object(class, &[]);
    process.set(class + 8, class);
    let folder = Folder::with("core", process.core(Style::Full));
    let lines = [
        "verify core".into(),
        "cycles core".into(),
        "scan core --class Dog --subclasses".into(),
        format!("inspect core {object:#x}"),
    ];
    assert_eq!(lines.map(|line: String| folder.isa(line).status), [1, 0, 0, 0]);
}

#[test]
fn ivars_that_all_share_one_huge_type_are_cut() {
    let mut process = Process::new(Config { segment_size: 0x10_0000, ..Config::MAC });
    let encoding = format!("{{S={}}}", "c".repeat(8000));
    let class = process.class("Wide", &vec![("_ivar", &*encoding, 8, Own::Neither); 100]);
    let object = process.object(class, &[]);
    let run = Folder::with("core", process.core(Style::Full))
        .capped(format!("inspect core {object:#x} --json"));
    assert_eq!(run.records("object")[0]["ivars"].as_array().unwrap().len(), 32);
}

#[test]
fn deep_nesting_is_refused_or_left_as_it_is() {
    let mut process = Process::new(Config { segment_size: 0x2_0000, ..Config::MAC });
    // Each generic argument is nested in the one before.
    let growing: String = (0..60).map(|level| format!("CS{level}_1A")).collect();
    let (deep, encoding) = (format!("_Tt{}3App1A", "C".repeat(4000)), "{a=".repeat(2000));
    let objects = [deep, format!("_TtGC3App1A{growing}_")].map(|name| {
        let class = process.class(&name, &[("_ivar", &encoding, 16, Own::Neither)]);
        process.object(class, &[])
    });
    let folder = Folder::with("core", process.core(Style::Full));
    for object in objects {
        let record =
            &folder.capped(format!("inspect core {object:#x} --json")).records("object")[0];
        assert_eq!(record["ivars"][0]["bytes"], "00".repeat(16));
    }
    folder
        .write("report", format!("{{\"bug_type\":\"309\"}}\n{}", "{\"threads\":[".repeat(100_000)));
    assert_eq!(folder.capped("crash report --json").records("crash")[0]["verdict"], "unknown");
}

#[test]
fn a_bind_that_repeats_for_ever_is_refused() {
    let mut file = testdata("images/classic-x86_64");
    let info = file.windows(8).position(|bytes| bytes == [0x22, 0, 0, 0x80, 48, 0, 0, 0]).unwrap();
    let binds = u32::from_le_bytes(file[info + 16..info + 20].try_into().unwrap()) as usize;
    // Bind 2^63 times in segment 2, stepping by -8 and then one pointer.
    let opcodes =
        [&b"\x11\x40a\0\x51\x72\0\xc0"[..], &[0x80; 9], &[1, 0xf8], &[0xff; 8], &[1]].concat();
    file[binds..binds + opcodes.len()].copy_from_slice(&opcodes);
    let run = Folder::with("image", file).capped("scan image");
    assert!(run.status == 2 && run.stderr.contains("more fixups than"), "{}", run.transcript());
}
