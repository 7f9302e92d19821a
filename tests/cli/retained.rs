//! How much would be freed with each object, and with each class.

use std::collections::BTreeMap;

use crate::builder::BLOCK;
use crate::builder::Own::Strong;
use crate::cases::{ALLOCATORS, Case, address, full_core, int, live_objects, with_node_class};
use crate::run::{isa, snapshot};

/// Books whose truth is one block short. That block lies right after a full autorelease pool page,
/// and the truth took the page's end pointer for a reference to it.
const LEFT_OUT: [(u64, u64); 2] = [(0x6000_008a_cc30, 2048), (0x6000_00dd_8d70, 2560)];

#[test]
fn each_measured_object_retains_what_the_program_gave_it() {
    for path in ALLOCATORS {
        let case = Case::open(path, "modified");
        let run = case.isa("scan core --objects --retained --json");
        assert!(run.records("object").iter().rev().is_sorted_by_key(|it| int(&it["retained"])));
        let found = live_objects(&run);
        for measured in case.list("retained") {
            let left_out = LEFT_OUT.iter().find(|(book, _)| *book == address(measured));
            let expected = int(&measured["bytes"]) + left_out.map_or(0, |(_, bytes)| *bytes);
            assert_eq!(found[&address(measured)]["retained"], expected, "{path} {measured}");
        }
    }
}

#[test]
fn what_is_shared_goes_to_the_common_owner_and_nested_instances_count_once() {
    let (mut process, node) = with_node_class();
    let wrapper = process.class("Wrapper", &[("_inner", "@", 8, Strong)]);
    let (buffer, outsider) = (process.allocated_buffer(&[]), process.allocated(node, &[]));
    let shared = process.allocated(node, &[0, 0, outsider, outsider, buffer]);
    let left = process.allocated(node, &[shared]);
    let inner = process.allocated(node, &[shared]);
    let right = process.allocated(wrapper, &[inner]);
    let top = process.allocated(node, &[left, right]);
    process.global(top);
    // A leak that points at `left` takes nothing from `top`.
    let leak = process.allocated(wrapper, &[left]);
    let folder = full_core(&process);

    let objects = live_objects(&folder.isa("scan core --objects --retained --json"));
    let expected =
        [(top, 6), (left, 1), (right, 2), (inner, 1), (shared, 2), (outsider, 1), (leak, 1)];
    assert_eq!(
        BTreeMap::from_iter(objects.iter().map(|(&at, it)| (at, int(&it["retained"])))),
        expected.map(|(at, blocks)| (at, blocks * BLOCK)).into()
    );
    let classes = folder.isa("scan core --retained --json").records("class_count");
    assert_eq!(
        Vec::from_iter(
            classes.iter().map(|it| (it["name"].as_str().unwrap(), int(&it["retained"])))
        ),
        [("Node", 7 * BLOCK), ("Wrapper", 3 * BLOCK)]
    );
}

#[test]
fn without_malloc_no_retained_size_is_made_up() {
    let run = isa("scan testdata/gallery/after.core --retained --json");
    assert!(run.records_with_status(2, "class_count").is_empty());
    assert!(run.stderr.contains("cannot tell"), "{}", run.stderr);
}

#[test]
fn retained_sizes_as_a_person_sees_them() {
    let case = Case::open("malloc/xzone-macos", "modified");
    let lines = ["--top 5", "--objects --class Loan"];
    snapshot("retained", lines.map(|line| case.isa(format!("scan core --retained {line}"))));
}

#[test]
fn top_keeps_the_objects_that_retain_most() {
    let case = Case::open("malloc/xzone-macos", "modified");
    let list = |top| case.isa(format!("scan core --retained --objects --json --top {top}"));
    assert_eq!(list(3).records("object"), list(0).records("object")[..3]);
    assert_eq!(case.isa("scan core --objects --top 3").status, 2);
}
