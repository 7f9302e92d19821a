//! The test that docs/ci.md offers, word for word.

const ISA: &str = env!("CARGO_BIN_EXE_isa");

#[test]
fn the_apps_classes_are_as_reviewed() {
    let scan = ["scan", "testdata/images/chained-arm64", "--json"];
    let output = std::process::Command::new(ISA).args(scan).output().unwrap();
    assert!(output.status.success());
    let records = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let mut classes: Vec<_> = records
        .map(Result::<serde_json::Value, _>::unwrap)
        .filter(|record| record["type"] == "class")
        .map(|it| format!("{} : {} {}", it["display_name"], it["superclass"], it["instance_size"]))
        .collect();
    classes.sort();
    insta::assert_snapshot!(classes.join("\n").replace('"', ""), @"
    Animal : NSObject 24
    Dog : Animal 25
    Root : null 8
    Sapling : Root 12
    Tree : Sapling 12
    Zoo.Aisle.Sign : NSObject 8
    ");
}

#[test]
fn the_page_shows_this_test() {
    let page = std::fs::read_to_string("docs/ci.md").unwrap();
    let shown = page.split("```rust\n").nth(1).unwrap().split("```").next().unwrap();
    assert!(shown.len() > 500 && include_str!("recipe.rs").contains(shown));
}
