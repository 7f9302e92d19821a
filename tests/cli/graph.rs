//! inspect, refs, cycles and diff.

use std::collections::BTreeSet;

use objc_isa::runtime::Type;
use serde_json::json;

use crate::builder::Own::{Neither, Strong, Weak};
use crate::builder::{Class, Config, FOUNDATION, Process, Style, gallery};
use crate::cases::{full_core, int, with_node_class};
use crate::run::{Folder, isa, number, snapshot};

const AFTER: &str = "testdata/gallery/after.core";

fn first(class: &str, key: &str, state: &str) -> u64 {
    let objects = isa(&format!("scan {AFTER} --objects --json --class {class}")).records("object");
    number(objects.iter().find(|object| object["state"] == state).unwrap()[key].clone()).unwrap()
}

#[test]
fn every_kind_of_address_gets_a_true_answer() {
    let (viewer, photo) = (first("Viewer", "address", "live"), first("Photo", "address", "live"));
    let addresses = [
        photo,
        viewer + 16,
        first("__NSMallocBlock__", "address", "live"),
        first("Gallery.Album", "address", "live"),
        first("Thumbnail", "address", "dead"),
        first("Viewer", "class_address", "live"),
        0x1_6f00_3800,
        0xba5c_96e1_e305_4f96,
        0x7_0000_0000,
    ];
    snapshot("inspect", addresses.map(|address| isa(&format!("inspect {AFTER} {address:#x}"))));
    snapshot("inspect_json", [isa(&format!("inspect {AFTER} {photo:#x} --json"))]);
}

#[test]
fn registers_say_what_they_hold() {
    let registers = isa(&format!("inspect {AFTER} --json")).records("register");
    let held = Vec::from_iter(
        registers[..6].iter().map(|register| register["description"].as_str().unwrap()),
    );
    assert_eq!(
        held,
        [
            "Photo",
            "constant string @\"Harbour at dusk\"",
            "isa of Photo",
            "class Photo",
            "tagged number (int)42 (__NSCFNumber)",
            "nil"
        ]
    );
}

#[test]
fn ivars_of_every_type_are_read() {
    let mut process = Process::new(Config::INTEL);
    let ivars = [
        ("_flag", "b3", 1, Neither),
        ("_mode", "b4", 0, Neither),
        ("_small", "s", 2, Neither),
        ("_ratio", "f", 4, Neither),
        ("_big", "Q", 8, Neither),
        ("_flags", "{?=\"a\"b1\"b\"b7}", 4, Neither),
        ("_pair", "[2i]", 8, Neither),
        ("_kind", "#", 8, Neither),
        ("_packed", "{Packed=\"c\"c\"q\"q}", 9, Neither),
    ];
    let class = process.class("Sample", &ivars);
    let object = process.object(
        class,
        &[
            0x3dcc_cccd_fffe_004d,
            u64::MAX,
            0xb,
            0xffff_ffff_0000_0001,
            class,
            0x0807_0605_0403_0201,
            9,
        ],
    );
    snapshot(
        "inspect_types",
        [Folder::with("core", process.core(Style::Full)).isa(format!("inspect core {object:#x}"))],
    );
}

#[test]
fn a_quoted_name_is_a_class_only_when_no_type_follows() {
    let Type::Record { fields, .. } = Type::parse("{S=\"a\"@\"b\"@\"NSString\"\"c\"^{Opaque}}")
    else {
        panic!()
    };
    let fields = Vec::from_iter(
        fields.iter().map(|(name, kind)| format!("{kind} {}", name.as_ref().unwrap())),
    );
    assert_eq!(fields, ["id a", "NSString * b", "Opaque * c"]);
    assert_eq!(Type::parse(&"^".repeat(5000)), Type::Unknown);
}

#[test]
fn every_kind_of_holder_is_named() {
    let mut process = Process::new(Config::MAC);
    let ivars = [
        ("_strong", "@", 8, Strong),
        ("_weak", "@", 8, Weak),
        ("_unsafe", "@", 8, Neither),
        ("_context", "^v", 8, Neither),
    ];
    let owner = process.class("Owner", &ivars);
    let manual = process.define(Class {
        name: "Manual",
        ivars: &ivars[..1],
        lacks_arc: true,
        ..Class::default()
    });
    let block =
        process.define(Class { name: "__NSMallocBlock__", image: FOUNDATION, ..Class::default() });
    let target = process.object(owner, &[]);
    let holder = process.object(owner, &[target; 4]);
    let (top, dead) = (process.object(owner, &[holder]), process.object(owner, &[target]));
    process.set_count(dead, 0);
    process.object(manual, &[target]);
    process.block(block, 0x50_20_30, true, &[top, target, target]);
    // An autorelease pool keeps a repeat count above the address.
    process.raw_object(0, 16, &[2 << 48 | target]);
    process.global(target);
    let stack = process.add_thread(&[0, target]);
    process.set(stack, target);
    let folder = Folder::with("core", process.core(Style::Full));
    let lines = [
        format!("{target:#x} --depth 3"),
        format!("{holder:#x} --json"),
        format!("{holder:#x} --depth 2 --dot"),
    ];
    snapshot("refs", lines.map(|line| folder.isa(format!("refs core {line}"))));
}

#[test]
fn like_holders_are_one_line_unless_all_are_asked_for() {
    let (mut process, node) = with_node_class();
    let target = process.object(node, &[]);
    let holders =
        [0, 1, 2, 3, 4].map(|at| process.object(node, &[target, if at < 2 { target } else { 0 }]));
    let folder = full_core(&process);
    let refs = |options| folder.isa(format!("refs core {target:#x} {options}"));
    let lines = |text: &str, words| text.lines().filter(|line| line.contains(words)).count();

    let (grouped, all) = (refs("").stdout, refs("--all").stdout);
    assert_eq!(
        ["5 × Node._left", "._left", "._right", "--all"].map(|it| lines(&grouped, it)),
        [1, 1, 2, 1]
    );
    assert_eq!(["×", "._left", "._right", "--all"].map(|it| lines(&all, it)), [0, 5, 2, 0]);
    assert!(holders.iter().all(|holder| all.contains(&format!("{holder:#x}"))));
    assert_eq!(refs("--json").records("reference").len(), 7);
}

/// The source, target and kind of each reference to `target`, up to `depth`.
fn references(folder: &Folder, target: u64, depth: usize) -> BTreeSet<(u64, u64, String)> {
    let run = folder.isa(format!("refs core {target:#x} --depth {depth} --json"));
    let records =
        run.stdout.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    records
        .filter(|it| it["description"] != "malloc's own records")
        .map(|it| (int(&it["source"]), int(&it["target"]), it["kind"].as_str().unwrap().into()))
        .collect()
}

#[test]
fn refs_climbs_only_through_owners_and_marks_where_it_stops() {
    let (mut process, node) = with_node_class();
    let target = process.object(node, &[]);
    let weak = process.object(node, &[0, 0, target]);
    let unretained = process.object(node, &[0, 0, 0, target]);
    process.object(node, &[weak, unretained]);
    let first = process.object(node, &[target]);
    let second = process.object(node, &[first]);
    let third = process.object(node, &[second]);
    let folder = full_core(&process);

    let all = [
        (weak, target, "weak"),
        (unretained, target, "unretained"),
        (first, target, "strong"),
        (second, first, "strong"),
        (third, second, "strong"),
    ]
    .map(|(source, target, kind)| (source, target, kind.to_string()));
    for (depth, count, ending) in
        [(1, 3, ""), (2, 4, " …"), (3, 5, " …"), (4, 5, " (nothing points to it)")]
    {
        assert_eq!(references(&folder, target, depth), all[..count].iter().cloned().collect());
        let text = folder.isa(format!("refs core {target:#x} --depth {depth}")).stdout;
        assert_eq!(text.lines().count(), 1 + count, "{text}");
        assert!(text.ends_with(&format!("{:#x}{ending}\n", all[count - 1].0)), "{text}");
    }
}

#[test]
fn a_deep_search_finds_what_one_level_at_a_time_does() {
    for is_allocated in [false, true] {
        let (mut process, node) = with_node_class();
        let mut chain = Vec::new();
        for index in 0..15usize {
            // Each is held by the next, every third through a C pointer, and weakly from further on.
            let [last, earlier] =
                [1, 3].map(|back| index.checked_sub(back).map_or(0, |at| chain[at]));
            let words =
                if index % 3 == 0 { [0, 0, earlier, 0, last] } else { [last, 0, earlier, 0, 0] };
            let make = if is_allocated { Process::allocated } else { Process::object };
            chain.push(make(&mut process, node, &words));
        }
        process.set(chain[5] + 16, chain[12]);
        let folder = full_core(&process);

        let (mut expected, mut level) = (BTreeSet::new(), vec![chain[0]]);
        for depth in 1..=16 {
            let mut found = Vec::from_iter(level.iter().flat_map(|&it| references(&folder, it, 1)));
            found.retain(|reference| expected.insert(reference.clone()));
            level = found.iter().filter(|it| it.2 != "weak").map(|it| it.0).collect();
            if depth >= 8 {
                assert_eq!(references(&folder, chain[0], depth), expected, "{depth}");
            }
        }
        assert_eq!(expected.len(), 14 + 12 + 1);
    }
}

#[test]
fn cycles_are_grouped_by_shape() {
    snapshot("cycles", ["", "--dot"].map(|option| isa(&format!("cycles {AFTER} {option}"))));
}

#[test]
fn only_strong_references_between_live_objects_close_a_cycle() {
    let mut process = Process::new(Config::MAC);
    let link = process.class(
        "Link",
        &[("_next", "@", 8, Strong), ("_weak", "@", 8, Weak), ("_unsafe", "@", 8, Neither)],
    );
    let block =
        process.define(Class { name: "__NSMallocBlock__", image: FOUNDATION, ..Class::default() });
    let mut pairs = Vec::new();
    for (back, count) in [(8, 1), (16, 1), (24, 1), (8, 0)] {
        let last = process.object(link, &[]);
        let first = process.object(link, &[last]);
        process.set(last + back, first);
        process.set_count(last, count);
        pairs.push([last, first]);
    }
    let owner = process.object(link, &[]);
    let weakly_capturing = process.block(block, 0x001, false, &[owner]);
    process.set(owner + 8, weakly_capturing);
    let cycles =
        Folder::with("core", process.core(Style::Full)).isa("cycles core --json").records("cycle");
    assert_eq!(
        cycles,
        [
            json!({"type": "cycle", "objects": pairs[0].map(|address| format!("{address:#x}")), "path": "Link._next -> Link._next -> Link", "bytes": null, "reachable": null, "certainty": null})
        ]
    );
}

#[test]
fn a_long_ring_is_found_whole_and_shown_short() {
    let mut process = Process::new(Config::MAC);
    let link = process.class("Link", &[("_next", "@", 8, Strong)]);
    let first = process.object(link, &[]);
    let last = (1..50_000).fold(first, |previous, _| process.object(link, &[previous]));
    process.set(first + 8, last);
    let cycle = &Folder::with("core", process.core(Style::Full))
        .isa("cycles core --json")
        .records("cycle")[0];
    assert_eq!(cycle["objects"].as_array().unwrap().len(), 50_000);
    assert!(cycle["path"].as_str().unwrap().ends_with("Link._next -> (49936 more) -> Link"));
}

#[test]
fn diff_matches_classes_across_runs_by_image_and_name() {
    let folder = Folder::new();
    for (name, slide, counts) in [("before", 0x4000, [1, 5]), ("after", 0x80_0000, [4, 5])] {
        let mut process = Process::new(Config { slide, ..Config::MAC });
        let plugin = process.add_image("/Plugin.dylib", false);
        for (image, count) in [0, plugin].into_iter().zip(counts) {
            let class = process.define(Class { name: "Twin", image, ..Class::default() });
            (0..count).for_each(|_| _ = process.object(class, &[]));
        }
        folder.write(name, process.core(Style::Full));
        folder.write(&format!("{name}.modified"), process.core(Style::Modified));
    }
    let lines =
        ["diff before after", "diff before.modified after.modified --json", "diff after after"];
    snapshot("diff", lines.map(|line| folder.isa(line)));
}

#[test]
fn names_stay_text_in_every_view() {
    let mut process = Process::new(Config::MAC);
    let class =
        process.class("\u{1b}[2J\"\\\u{202e}&lt;", &[("\u{9b}\n\"]", "@\"\u{1b}\"", 8, Strong)]);
    let object = process.object(class, &[]);
    process.set(object + 8, object);
    let folder = Folder::with("core", process.core(Style::Full));
    folder.write("app", process.file(0));
    folder.write("other", gallery(0).core(Style::Full));
    for line in [
        "scan core",
        "scan core --objects",
        "scan app --tree",
        "scan app --class *J*",
        "cycles core",
        "cycles core --dot",
        "diff other core",
        "inspect core AT",
        "refs core AT",
        "refs core AT --dot",
    ] {
        let text = folder.isa(line.replace("AT", &format!("{object:#x}"))).stdout;
        assert!(
            text.contains("[2J") && !text.contains(['\u{1b}', '\u{9b}', '\u{202e}']),
            "{line}: {text}"
        );
    }
    assert!(
        folder
            .isa("cycles core --dot")
            .stdout
            .contains(r#"[label="\\u{1b}[2J\"\\\\u{202e}&amp;lt;\n0x"#)
    );
}

#[test]
fn a_field_that_holds_a_class_is_no_object() {
    let mut process = Process::new(Config::MAC);
    let swift = process.define(Class { name: "Impl", is_native_swift: true, ..Class::default() });
    let owner = process.class(
        "Owner",
        &[
            ("_a", "q", 8, Neither),
            ("_type", "#", 8, Neither),
            ("_b", "q", 8, Neither),
            ("_target", "@", 8, Strong),
        ],
    );
    let target = process.object(owner, &[]);
    process.object(owner, &[0, swift, 3, target]);
    let folder = Folder::with("core", process.core(Style::Full));
    assert_eq!(folder.isa("scan core --json").records("class_count").len(), 1);
    assert_eq!(
        folder.isa(format!("refs core {target:#x} --json")).records("reference")[0]["description"],
        "Owner._target"
    );
}

#[test]
fn inspect_knows_a_class_that_no_link_leads_to() {
    let mut process = Process::new(Config { has_subclass_links: false, ..Config::MAC });
    process.object(process.ns_object, &[]);
    let class = process.define(Class {
        name: "Box",
        on_heap: true,
        is_native_swift: true,
        ..Class::default()
    });
    let object = process.object(class, &[3]);
    let run = Folder::with("core", process.core(Style::Full))
        .isa(format!("inspect core {object:#x} --json"));
    assert_eq!(run.records("object")[0]["class"], "Box");
}

#[test]
fn refs_does_not_search_for_what_a_mask_leaves_of_a_word() {
    let run = crate::cases::Case::open("foundation", "modified").isa("refs core 0x7000000000");
    assert_eq!((run.status, &*run.stdout), (2, ""));
}
