//! Heaps that iOS's own Foundation made, against what its objects said of themselves.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::run::{Folder, snapshot, unpacked};

/// The classes that have a value in the truth and no row.
const UNREAD: [&str; 3] = ["NSIndexPath", "NSSimpleAttributeDictionary", "__NSConcreteUUID"];

struct Case {
    folder: Folder,
    truth: Value,
}

impl Case {
    fn open(path: &str) -> Self {
        let truth = serde_json::from_slice(&unpacked(&format!("{path}/truth.json"))).unwrap();
        Self { folder: Folder::with("core", unpacked(&format!("{path}/full.core"))), truth }
    }

    fn list(&self, key: &str) -> &[Value] {
        self.truth[key].as_array().unwrap()
    }

    /// The class of each object on the heap, by address.
    fn classes(&self) -> BTreeMap<&str, &str> {
        self.list("objects").iter().map(|it| (text(&it["address"]), text(&it["class"]))).collect()
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn set_of(addresses: &Value) -> BTreeSet<&str> {
    addresses.as_array().unwrap().iter().map(text).collect()
}

#[test]
fn every_object_has_its_true_count_and_no_freed_one_is_live() {
    for path in ["foundation", "foundation/tiny"] {
        let case = Case::open(path);
        let found = case.folder.isa("scan core --objects --json").records("object");
        let live = found.iter().filter(|object| object["state"] == "live");
        let counts =
            BTreeMap::from_iter(live.map(|it| (text(&it["address"]), &it["retain_count"])));
        assert!(counts.keys().eq(case.classes().keys()), "{path}");
        for object in case.list("objects").iter().filter(|it| !it["retain_count"].is_null()) {
            let count = counts[text(&object["address"])];
            let is_cf = text(&object["class"]).starts_with("__NSCF") || object["class"] == "NSURL";
            assert!(*count == object["retain_count"] || (count.is_null() && !is_cf), "{object}");
        }
    }
}

fn assert_same_contents(found: &Value, truth: &Value) {
    let same = |key: &str, expected: &Value| assert_eq!(found[key], *expected, "{truth}");
    if let Some(number) = truth["number"].as_f64() {
        let error = (found["number"].as_f64().unwrap() - number).abs();
        assert!(error <= number.abs() * 1e-7, "{found} {truth}");
    } else if truth["url"].is_string() {
        same("url", &truth["relative"]);
    } else if let Some(key) = ["string", "length", "count"].iter().find(|&&it| !truth[it].is_null())
    {
        same(key, &truth[key]);
    }
    for key in ["elements", "pairs"] {
        let Some(all) = truth[key].as_array() else { continue };
        let shown = found[key].as_array().unwrap();
        assert_eq!(shown.len(), all.len().min(16), "{truth}");
        assert!(shown.iter().all(|entry| all.contains(entry)), "{found} {truth}");
        assert!(truth["ordered"] != true || all.starts_with(shown), "{found} {truth}");
    }
}

#[test]
fn each_way_of_storing_a_value_gives_what_the_object_said() {
    let case = Case::open("foundation");
    let sizes = case.list("objects").iter().map(|it| (text(&it["address"]), &it["malloc_size"]));
    let sizes = BTreeMap::from_iter(sizes);
    // Objects that are stored in different ways differ in one of these.
    let mut samples = BTreeMap::new();
    for (address, value) in case.truth["values"].as_object().unwrap() {
        let Some(size) = sizes.get(address.as_str()).and_then(|size| size.as_u64()) else {
            continue;
        };
        let (class, is_ascii) = (text(&value["class"]), text(&value["string"]).is_ascii());
        let is_large = value["count"].as_u64() > Some(16);
        samples.insert((class, size.min(64), text(&value["type"]), is_ascii, is_large), address);
    }
    samples.retain(|(class, ..), _| !UNREAD.contains(class));
    assert!(samples.len() > 50);
    for address in samples.into_values() {
        let found = case.folder.isa(format!("inspect core {address} --json")).records("object");
        assert_same_contents(&found[0]["contents"], &case.truth["values"][address]);
    }
}

#[test]
fn each_kind_of_holder_has_the_ownership_that_was_measured() {
    let case = Case::open("foundation");
    let (classes, mut samples) = (case.classes(), BTreeMap::new());
    for reference in case.list("references") {
        let [source, target, kind, via] =
            ["source", "target", "kind", "via"].map(|key| text(&reference[key]));
        // A block's layout leaves out the C pointers that it captures.
        let is_described =
            !["ivar", "other"].contains(&via) && (kind, via) != ("unretained", "capture");
        if is_described && classes.contains_key(target) && reference["indirect"] != true {
            samples.insert((classes.get(source), via, kind), reference);
        }
    }
    assert!(samples.len() > 25);
    for truth in samples.into_values() {
        let line = format!("refs core {} --json", text(&truth["target"]));
        let is_it = |found: &Value| {
            found["kind"] == truth["kind"]
                && (truth["source"].is_null() || found["source"] == truth["source"])
        };
        assert!(case.folder.isa(line).records("reference").iter().any(is_it), "{truth}");
    }
}

#[test]
fn every_planted_cycle_is_found_and_none_is_false() {
    for path in ["foundation", "foundation/tiny"] {
        let case = Case::open(path);
        let found = case.folder.isa("cycles core --json").records("cycle");
        let found = Vec::from_iter(found.iter().map(|cycle| set_of(&cycle["objects"])));
        let real = Vec::from_iter(case.list("cycles").iter().map(set_of));
        for cycle in &found {
            assert!(real.iter().any(|real| cycle.is_subset(real)), "{cycle:?}");
        }
        for (address, why) in case.truth["abandoned"].as_object().unwrap() {
            let is_found = found.iter().any(|cycle| cycle.contains(address.as_str()));
            assert_eq!(is_found, why != "retained and never released", "{address} {why}");
        }
    }
}

#[test]
fn a_path_names_the_property_and_not_the_collection_inside_it() {
    let shown = Case::open("foundation").folder.isa("cycles core").stdout;
    for line in [
        "3 × Member._share -> Share._order[0] -> Member",
        "9 × Outline._sections[0] -> Section._outline -> Outline",
    ] {
        assert!(shown.contains(line), "{shown}");
    }
}

#[test]
fn values_as_a_person_sees_them() {
    let case = Case::open("foundation");
    let objects = ["0x283e40420", "0x2831480e0", "0x281a4e7a0", "0x281a4f560"];
    let lines = objects.map(|object| format!("inspect core {object}"));
    snapshot("foundation", lines.map(|line| case.folder.isa(line)));
}
