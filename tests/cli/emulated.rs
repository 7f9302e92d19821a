//! Heaps that Apple's own runtime and malloc made, against what they reported.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::run::{Folder, number, testdata, unpacked};

fn unpack(name: &str) -> Vec<u8> {
    unpacked(&format!("heaps/{name}"))
}

fn open(layout: &str, style: &str) -> (Folder, Value) {
    let folder = Folder::with("core", unpack(&format!("{layout}/{style}.core")));
    ["zoo", "libZooKit.dylib"].iter().for_each(|name| {
        folder.write(&format!("bin/{name}"), testdata(&format!("heaps/{layout}/bin/{name}")))
    });
    (folder, serde_json::from_slice(&unpack(&format!("{layout}/truth.json"))).unwrap())
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

#[test]
fn no_live_object_is_missed_and_no_false_one_is_listed() {
    let common = ["x86_64", "arm64", "arm64e"]
        .into_iter()
        .flat_map(|layout| [(layout, "full"), (layout, "modified")]);
    for (layout, style) in
        common.chain([("x86_64", "lldb"), ("x86_64", "nonotes"), ("arm64e", "signed")])
    {
        let (folder, truth) = open(layout, style);
        let by_address = |objects: Vec<Value>| {
            BTreeMap::from_iter(
                objects.into_iter().map(|object| (number(object["address"].clone()), object)),
            )
        };
        let expected = by_address(
            list(&truth["objects"])
                .iter()
                .filter(|object| object["deallocating"] == false)
                .cloned()
                .collect(),
        );
        let mut found =
            by_address(folder.isa("scan core --objects --json --binaries bin").records("object"));
        found.retain(|_, object| object["state"] == "live");
        assert!(found.keys().eq(expected.keys()), "{layout} {style}");
        for (found, expected) in found.values().zip(expected.values()) {
            assert_eq!(found["class_address"], expected["class_address"]);
            // These dumps hold no libobjc, so they have neither NSObject nor the side tables.
            assert!(
                found["class"] == expected["class"] || expected["class"] == "NSObject",
                "{found}"
            );
            let least = found["retain_count_at_least"].as_u64();
            assert!(
                least
                    .map_or(found["retain_count"] == expected["retain_count"], |least| Some(least)
                        <= expected["retain_count"].as_u64()),
                "{found}"
            );
        }
    }
}

#[test]
fn ivars_references_and_cycles_are_as_the_runtime_had_them() {
    for layout in ["x86_64", "arm64", "arm64e"] {
        let (folder, truth) = open(layout, "full");
        let ask = |command: &str, address: &Value| {
            folder.isa(format!("{command} core {} --json", address.as_str().unwrap()))
        };
        for sample in list(&truth["ivars"]) {
            let object = &ask("inspect", &sample["address"]).records("object")[0];
            for (path, expected) in sample["values"].as_object().unwrap() {
                let named = |fields: &Value, name: &str| {
                    list(fields).iter().find(|field| field["name"] == name).unwrap().clone()
                };
                let (ivar, field) = path
                    .split_once('.')
                    .map_or((&**path, None), |(ivar, field)| (ivar, Some(field)));
                let ivar = named(&object["ivars"], ivar);
                let value =
                    &field.map_or(ivar.clone(), |field| named(&ivar["fields"], field))["value"];
                assert_eq!(
                    *value,
                    expected.as_bool().map_or(expected.clone(), |flag| u8::from(flag).into()),
                    "{layout} {path}"
                );
            }
        }
        let owning = list(&truth["references"]).iter().filter(|reference| {
            ["strong", "weak", "unretained"].iter().any(|kind| reference["kind"] == *kind)
        });
        for expected in owning.step_by(23) {
            let is_same = |found: &Value| {
                ["source", "kind", "ivar"].iter().all(|key| found[key] == expected[key])
            };
            assert!(
                ask("refs", &expected["target"]).records("reference").iter().any(is_same),
                "{layout} {expected}"
            );
        }
        let members = |cycle: &Value| BTreeSet::from_iter(list(cycle).iter().map(Value::to_string));
        let found = BTreeSet::from_iter(
            folder
                .isa("cycles core --json")
                .records("cycle")
                .iter()
                .map(|cycle| members(&cycle["objects"])),
        );
        assert_eq!(found, list(&truth["cycles"]).iter().map(members).collect());
    }
}

#[test]
fn growth_is_as_the_runtime_had_it() {
    let (folder, truth) = open("arm64e", "full");
    folder.write("earlier", unpack("arm64e/earlier.core"));
    let changes = folder.isa("diff earlier core --json").records("change");
    assert_eq!(changes.len(), 14);
    for change in changes {
        let after = list(&truth["objects"])
            .iter()
            .filter(|object| object["class"] == change["name"])
            .count();
        let before =
            truth["earlier_counts"][change["name"].as_str().unwrap()].as_u64().unwrap_or(0);
        assert_eq!((&change["before"], &change["after"]), (&before.into(), &after.into()));
    }
}
