//! What keeps an object alive.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::builder::Own::Strong;
use crate::builder::{BLOCK, Config, Process};
use crate::cases::{Case, address, full_core, int, list, with_node_class};
use crate::run::snapshot;

/// The kind of root, and the address of each hop.
fn path(process: &Process, target: u64) -> (String, Vec<u64>) {
    let run = full_core(process).isa(format!("why core {target:#x} --json"));
    let [path] = &run.records("path")[..] else { panic!("{}", run.transcript()) };
    (path["root"].as_str().unwrap().into(), list(&path["hops"]).iter().map(address).collect())
}

#[test]
fn each_kind_of_root_is_named() {
    for name in ["malloc/xzone-ios", "malloc/magazine-x86_64"] {
        let case = Case::open(name, "modified");
        for (by, root, length) in [
            ("register", "register", 1),
            ("stack", "stack", 1),
            ("interior pointer in a global", "global", 1),
            ("autorelease pool entry with a repeat count", "pool", 2),
            ("C buffer", "global", 3),
            ("associated object", "global", 3),
        ] {
            let held = address(case.list("held").iter().find(|it| it["by"] == by).unwrap());
            let path = &case.isa(format!("why core {held:#x} --json")).records("path")[0];
            let hops = Vec::from_iter(list(&path["hops"]).iter().map(address));
            assert_eq!(
                (&path["root"], hops.len(), hops.last()),
                (&json!(root), length, Some(&held)),
                "{name} {by}"
            );
        }
    }
}

#[test]
fn a_strong_path_beats_a_shorter_doubtful_one() {
    let (mut process, node) = with_node_class();
    let target = process.allocated(node, &[]);
    let near = process.allocated(node, &[target]);
    let far = process.allocated(node, &[near]);
    let top = process.allocated(node, &[far, 0, target, target, target]);
    process.global(top);
    process.add_thread(&[target]);
    assert_eq!(path(&process, target), ("global".into(), vec![top, far, near, target]));

    process.set(top + 16, near);
    assert_eq!(path(&process, target + 16), ("global".into(), vec![top, near, target]));

    // A register is often stale, so even a doubtful path from a global beats it.
    process.set(near + 8, 0);
    assert_eq!(path(&process, target), ("global".into(), vec![top, target]));
}

#[test]
fn a_leak_has_no_path_and_its_holders_are_counted() {
    let (mut process, node) = with_node_class();
    let target = process.allocated(node, &[]);
    process.set_count(target, 5);
    process.allocated(node, &[target; 5]);
    let run = full_core(&process).isa(format!("why core {target:#x} --json"));
    assert!(run.records("path").is_empty());
    let holders = &run.records("holders")[0];
    assert_eq!(["retain_count", "strong", "possible"].map(|key| int(&holders[key])), [5, 2, 1]);
}

#[test]
fn nothing_keeps_a_freed_object_alive() {
    let (mut process, node) = with_node_class();
    let (freed, _) = (process.allocated(node, &[]), process.allocated(node, &[]));
    process.global(freed);
    process.free(freed);
    let run = full_core(&process).isa(format!("why core {freed:#x} --json"));
    assert!(run.records_with_status(1, "path").is_empty());
    assert!(run.stderr.contains("dead") || run.stderr.contains("free"), "{}", run.stderr);
}

#[test]
fn the_instances_of_a_class_are_grouped_by_path() {
    let (mut process, node) = with_node_class();
    let leaf = process.class("Leaf", &[]);
    let mut next = 0;
    for _ in 0..2 {
        let held = process.allocated(leaf, &[]);
        next = process.allocated(node, &[next, held]);
    }
    let lone = process.allocated(leaf, &[]);
    let holders =
        [0, 1, 2].map(|_| process.allocated(leaf, &[])).map(|it| process.allocated(node, &[it]));
    let table = process.allocated_buffer(&holders);
    process.global(table);
    process.add_thread(&[lone]);
    let folder = full_core(&process);

    let run = folder.isa("why core Leaf --json");
    let paths = run.records("path");
    let found = paths.iter().map(|it| json!([it["root"], it["count"], it["bytes"], it["length"]]));
    assert_eq!(
        Vec::from_iter(found),
        [json!(["global", 3, 3 * BLOCK, 3]), json!(["register", 1, BLOCK, 1])]
    );
    assert_eq!(run.records("unreached")[0]["count"], 2);
    assert_eq!(folder.isa("why core L* --json --top 1").records("path"), paths[..1]);
    assert_eq!(folder.isa("why core Nothing").status, 1);
}

#[test]
fn a_list_whose_classes_repeat_has_one_path_however_long() {
    let mut process = Process::new(Config::MAC);
    let classes = Vec::from_iter(
        (0..7).map(|index| process.class(&format!("Link{index}"), &[("_next", "@", 8, Strong)])),
    );
    let end = process.class("End", &[]);
    let mut next = process.object(end, &[]);
    for &class in classes.iter().rev().cycle().take(7000) {
        next = process.object(class, &[next]);
    }
    process.global(next);
    let folder = full_core(&process);
    let paths = |class: &str| {
        let paths = folder.isa(format!("why core {class} --json")).records("path");
        let sizes =
            |it: &Value| [int(&it["count"]), int(&it["length"]), list(&it["hops"]).len() as u64];
        Vec::from_iter(paths.iter().map(sizes))
    };
    assert_eq!(paths("Link3"), [[1000, 4, 4]]);
    assert_eq!(paths("End"), [[1, 7001, 128]]);
}

#[test]
fn every_instance_of_a_real_class_is_held_or_leaked() {
    let case = Case::open("malloc/xzone-ios", "modified");
    let pages = case.list("objects").iter().filter(|it| it["class"] == "Page");
    let pages = BTreeSet::from_iter(pages.map(address));
    let leaked = case.list("leaked").iter().filter(|it| pages.contains(&int(it))).count();
    let run = case.isa("why core Page --json");
    let counts = Vec::from_iter(run.records("path").iter().map(|it| int(&it["count"]) as usize));
    assert!(counts.iter().rev().is_sorted());
    assert_eq!(counts.iter().sum::<usize>(), pages.len() - leaked);
    assert_eq!(run.records("unreached")[0]["count"], leaked);
}

#[test]
fn paths_as_a_person_sees_them() {
    let case = Case::open("malloc/xzone-macos", "modified");
    let held = |by: &str| case.list("held").iter().find(|it| it["by"] == by).unwrap();
    let freed = case.list("freed").iter().find(|it| it["reused"] == false).unwrap();
    let subjects = [held("associated object"), held("register"), held("autorelease pool"), freed]
        .map(|it| it["address"].as_str().unwrap())
        .into_iter()
        .chain([case.truth["leaked"][0].as_str().unwrap(), "Topic --top 2"]);
    snapshot("why", subjects.map(|subject| case.isa(format!("why core {subject}"))));
}
