//! Heaps that Swift's compiler and runtime made, against the program's own account of them.

use std::collections::{BTreeMap, BTreeSet};

use objc_isa::runtime::demangle;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::cases::list;
use crate::run::{Folder, seeded, snapshot, table, testdata, unpacked};

const BUILDS: [&str; 2] = ["release", "debug"];

fn open(build: &str, style: &str) -> (Folder, Value) {
    let folder = Folder::with("core", unpacked(&format!("swift/{build}/{style}.core")));
    folder.write("bin/Mail", testdata(&format!("swift/{build}/bin/Mail")));
    (folder, serde_json::from_slice(&unpacked(&format!("swift/{build}/truth.json"))).unwrap())
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

fn by_address(records: &[Value]) -> BTreeMap<&str, &Value> {
    records.iter().map(|record| (text(&record["address"]), record)).collect()
}

/// The first object of the planted case with this name.
fn planted<'t>(truth: &'t Value, name: &str) -> &'t str {
    text(&list(&truth["planted"]).iter().find(|case| case["name"] == name).unwrap()["objects"][0])
}

#[test]
fn class_names_are_spelled_as_swift_demangle_does() {
    let rows = table("swift/mangled.tsv");
    assert!(rows.len() > 400);
    for row in rows {
        assert_eq!(demangle(&row["name"]), row["plain"]);
    }
}

#[test]
fn every_object_has_its_full_name_and_retain_count() {
    for build in BUILDS {
        let (folder, truth) = open(build, "full");
        let found = folder.isa("scan core --objects --json").records("object");
        let (found, classes) = (by_address(&found), by_address(list(&truth["classes"])));
        for object in list(&truth["objects"]) {
            let (class, ours) =
                (classes[text(&object["class_address"])], found.get(text(&object["address"])));
            let live = ours.filter(|ours| ours["state"] == "live");
            assert_eq!(live.is_none(), object["deallocating"] == true, "{object}");
            if let Some(ours) = live.filter(|_| class["swift"].as_bool().unwrap()) {
                assert_eq!(ours["display_name"], class["display_name"]);
                assert_eq!(ours["retain_count"], object["retain_count"], "{object}");
            }
        }
    }
}

#[test]
fn planted_cycles_are_found_and_no_others() {
    for (build, style) in
        BUILDS.into_iter().flat_map(|build| [(build, "full"), (build, "modified")])
    {
        let (folder, truth) = open(build, style);
        let set = |objects: &Value| BTreeSet::from_iter(list(objects).iter().map(Value::to_string));
        let found = folder.isa("cycles core --binaries bin --json").records("cycle");
        let found = Vec::from_iter(found.iter().map(|cycle| set(&cycle["objects"])));
        for cycle in &found {
            assert!(
                list(&truth["cycles"]).iter().any(|real| cycle.is_subset(&set(real))),
                "{cycle:?}"
            );
        }
        let missed = list(&truth["planted"]).iter().filter(|case| {
            case["is_cycle"].as_bool().unwrap()
                && !found.iter().any(|cycle| set(&case["objects"]).is_subset(cycle))
        });
        let missed = Vec::from_iter(missed.map(|case| text(&case["name"])));
        assert!(missed.is_empty(), "{build} {style}: {missed:?}");
    }
}

/// What an ivar or a field holds, in the form that an element of a collection has.
fn held(field: &Value) -> Value {
    let contents = &field["contents"];
    if let Some(fields) = field["fields"].as_array() {
        fields.iter().map(|field| (text(&field["name"]), held(field))).collect()
    } else if contents["payload"].is_null() {
        let forms = ["string", "case", "elements", "pairs"].map(|form| &contents[form]);
        forms.into_iter().find(|form| !form.is_null()).unwrap_or(&field["value"]).clone()
    } else {
        contents.clone()
    }
}

/// Whether `ours` is what `Mirror` showed, as far as both go.
fn agrees(ours: &Value, mirror: &Value) -> bool {
    let Some((form, inner)) = mirror.as_object().and_then(|forms| forms.iter().next()) else {
        let number = ours.as_f64().or(ours.as_bool().map(f64::from));
        return mirror.as_f64().map_or(ours == mirror, |expected| number == Some(expected));
    };
    let pair =
        |ours: &Value, mirror: &Value| agrees(&ours[0], &mirror[0]) && agrees(&ours[1], &mirror[1]);
    let all_in = |same: &dyn Fn(&Value, &Value) -> bool| {
        list(ours).iter().all(|ours| list(inner).iter().any(|mirror| same(ours, mirror)))
    };
    let is_complete = || list(ours).len() == list(inner).len().min(16);
    match &**form {
        "string" => ours == inner,
        "case" if mirror["payload"].is_null() => ours == inner,
        "case" => ours["case"] == *inner && agrees(&ours["payload"], &mirror["payload"]),
        "fields" => {
            inner.as_object().unwrap().iter().all(|(name, field)| agrees(&ours[name], field))
        }
        "array" => is_complete() && list(ours).iter().zip(list(inner)).all(|(a, b)| agrees(a, b)),
        "set" => is_complete() && all_in(&agrees),
        "dictionary" => is_complete() && all_in(&pair),
        _ => form == "opaque",
    }
}

#[test]
fn properties_have_the_types_and_values_that_mirror_shows() {
    let (folder, truth) = open("release", "full");
    let (objects, classes) =
        (by_address(list(&truth["objects"])), by_address(list(&truth["classes"])));
    let mut expected = BTreeMap::<&str, BTreeMap<&str, &Value>>::new();
    for entry in list(&truth["ivars"]) {
        let values =
            entry["values"].as_object().unwrap().iter().map(|(name, value)| (&**name, value));
        expected.entry(text(&entry["address"])).or_default().extend(values);
    }
    for entry in list(&truth["values"]) {
        expected
            .entry(text(&entry["address"]))
            .or_default()
            .insert(text(&entry["ivar"]), &entry["value"]);
    }
    // One object for each form that a property of a class takes.
    let mut forms = BTreeSet::new();
    for (address, values) in expected {
        let class = text(&objects[address]["class_address"]);
        let form = |(name, value): (&&str, &&Value)| {
            let outline = value.to_string().replace(|c: char| c.is_ascii_hexdigit(), "");
            (class, name.to_string(), String::from_iter(outline.chars().take(24)))
        };
        let before = forms.len();
        forms.extend(values.iter().map(form));
        if forms.len() == before {
            continue;
        }
        let object =
            folder.isa(format!("inspect core {address} --json")).records("object").remove(0);
        for field in list(&classes[class]["fields"]) {
            let ours =
                list(&object["ivars"]).iter().find(|ivar| ivar["name"] == field["name"]).unwrap();
            assert_eq!(
                [&ours["declared_type"], &ours["offset"]],
                [&field["type"], &field["offset"]]
            );
            let mirror = values.get(text(&field["name"]));
            assert!(mirror.is_none_or(|mirror| agrees(&held(ours), mirror)), "{ours} {mirror:?}");
        }
    }
    assert!(forms.len() > 100);
}

#[test]
fn look_alikes_have_the_kind_that_the_program_gave_them() {
    for build in BUILDS {
        let (folder, truth) = open(build, "full");
        for case in
            list(&truth["planted"]).iter().filter(|case| !case["is_cycle"].as_bool().unwrap())
        {
            let target = text(&case["objects"][0]);
            let key = |it: &Value| json!([it["source"], it["kind"]]).to_string();
            let expected = list(&truth["references"]).iter().filter(|it| it["target"] == target);
            let found = folder.isa(format!("refs core {target} --json")).records("reference");
            let is_typed = |it: &&Value| {
                ["strong", "weak", "unowned", "unretained"].contains(&text(&it["kind"]))
            };
            assert_eq!(
                BTreeSet::from_iter(found.iter().filter(is_typed).map(key)),
                BTreeSet::from_iter(expected.map(key)),
                "{build}: {}",
                case["name"]
            );
        }
    }
}

#[test]
fn cycles_name_their_closures_and_leave_out_boxes() {
    let (folder, _) = open("debug", "modified");
    let report = folder.isa("cycles core --binaries bin").stdout;
    for line in [
        "code: closure #1 in Mail.Box.remember",
        "block: closure #",
        "Mail.Filter.rule -> Mail.Filter",
    ] {
        assert!(report.contains(line), "{line}: {report}");
    }
}

#[test]
fn the_apps_imports_name_storage_that_a_default_core_cannot() {
    let counts = open("release", "modified").0.isa("scan core --binaries bin --json").counts();
    assert_eq!(counts["Swift._DictionaryStorage<Swift.Int, Swift.Double>"], 6);
}

#[test]
fn swift_objects_as_a_person_sees_them() {
    let (folder, truth) = open("release", "full");
    let lines = [
        format!("inspect core {}", planted(&truth, "closure with several captures")),
        format!("inspect core {}", planted(&truth, "indirect enum")),
        format!("refs core {}", planted(&truth, "weak capture")),
        format!("refs core {}", planted(&truth, "dictionary of Any")),
    ];
    snapshot("swift", lines.map(|line| folder.isa(line)));
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn spoiled_metadata_gives_an_answer(
        faults in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![0..64u32, Just(u32::MAX), any::<u32>()]), 400),
    ) {
        static CORE: std::sync::LazyLock<Vec<u8>> = std::sync::LazyLock::new(|| unpacked("swift/release/full.core"));
        let mut core = CORE.clone();
        // The load commands are left alone, so that the damage is reached.
        let used = Vec::from_iter((0x4000..core.len() - 4).step_by(4).filter(|&at| core[at..at + 4] != [0; 4]));
        faults.into_iter().for_each(|(place, word)| core[*place.get(&used)..][..4].copy_from_slice(&word.to_le_bytes()));
        let run = Folder::with("core", core).capped("cycles core");
        prop_assert!(run.status <= 2 && !(run.stdout.is_empty() && run.stderr.is_empty()), "{}", run.transcript());
    }
}
