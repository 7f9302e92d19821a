use super::memory::{ENUM, LIVE, Process, Reading, SIGNED, STRUCT};
use crate::runtime::Ownership::{Storage, Strong, Unowned, Weak};
use crate::runtime::swift::descriptor::Records;
use crate::runtime::swift::model::{Kind, Type};
use crate::runtime::swift::part::Collection;
use crate::runtime::swift::tagging::Tagging;
use crate::runtime::swift::{SwiftPart, count, side_table};
use crate::runtime::{Count, Value};

const OBJECT: u64 = 0x6000_0000_1230;
const CLASS: u32 = 16;
const GENERIC: u32 = 0x80;

fn value(reading: &Reading) -> &Value {
    &reading.members[0].value
}

fn case(name: &str) -> Value {
    Value::Case(name.into(), None)
}

fn understood(reading: &Reading) -> Vec<(u64, u64)> {
    reading.understood.iter().map(|range| (range.start, range.end)).collect()
}

#[test]
fn a_side_table_must_point_back() {
    let mut process = Process::default();
    let table = process.words(&[process.next() + 48, 0, 4 << 33 | 2, 2]);
    // With a memory tag in the table's address.
    let word = 3 << 62 | (table | 5 << 56) >> 3;
    let (object, freed) = (process.words(&[0, word]), process.words(&[0, word]));
    process.with(|_, reader| {
        assert_eq!(count(reader, object, word), Some(Count::Live(5)));
        assert_eq!(count(reader, freed, word), Some(Count::Dead));
        assert_eq!([object, freed].map(|it| side_table(reader, it)), [Some(table), None]);
    });
}

#[test]
fn intel_macs_mark_weak_references_and_empty_cases_one_bit_higher() {
    for (is_intel_mac, one) in [(false, 1), (true, 2)] {
        let mut process = Process::default();
        process.is_intel_mac = is_intel_mac;
        let state = process.declare(ENUM, "State", &[1, 2]);
        process.describe(state, &[("shown", ("yXl", &[])), ("off", ("", &[])), ("on", ("", &[]))]);
        assert_eq!(value(&process.boxed(("@Sg", &[state]), &[one])), &case("on"));
        assert_eq!(value(&process.boxed(("@Sg", &[state]), &[2 * one])), &Value::Nil);

        let table = process.words(&[OBJECT, 0, LIVE, 2]);
        let weak = process.boxed(("yXlSgXw", &[]), &[table | one]);
        assert_eq!(weak.edges, [(16, OBJECT, Weak), (16, table, Storage)]);
    }
}

#[test]
fn objective_c_objects_are_reached_through_bridges_and_cells() {
    let mut process = Process::default();
    for (declared, words, slot) in
        [("SaySiG", [1 << 62 | OBJECT, 0], 16), ("SS", [5, 5 << 60 | OBJECT], 24)]
    {
        let bridged = process.boxed((declared, &[]), &words);
        assert_eq!(value(&bridged), &Value::Object(OBJECT));
        assert_eq!(bridged.edges, [(slot, OBJECT, Strong)]);
    }
    let cell = process.words(&[OBJECT]);
    let unowned = process.boxed(("So6NSViewCXo", &[]), &[cell | 1]);
    assert_eq!(unowned.edges, [(16, OBJECT, Unowned), (16, cell, Storage)]);
    assert_eq!(value(&unowned), &Value::Object(OBJECT));
}

#[test]
fn unsafe_pointers_and_unknown_types_are_not_understood() {
    let mut process = Process::default();
    let pointer = process.boxed(("Si_SvSgSit", &[]), &[OBJECT, OBJECT, OBJECT]);
    assert_eq!((understood(&pointer), pointer.edges), (vec![(0, 24), (32, 40)], vec![]));
    let nil = process.boxed(("Si_SvSgSit", &[]), &[OBJECT, 0, OBJECT]);
    assert_eq!(understood(&nil), [(0, 40)]);

    // Nothing after a field of unknown size has a known place.
    let open = process.boxed(("yXl_10Foundation3URLVyXlt", &[]), &[OBJECT, OBJECT, OBJECT]);
    assert_eq!((understood(&open), open.edges), (vec![(0, 24)], vec![(16, OBJECT, Strong)]));
}

#[test]
fn signed_metadata_places_the_fields_after_an_unknown_one() {
    let mut process = Process::default();
    let link = process.declare(STRUCT, "Link", &[2, 2]);
    process.describe(link, &[("url", ("10Foundation3URLV", &[])), ("owner", ("yXl", &[]))]);
    let metadata = process.metadata(link, 24, 16 << 32);
    let any = process.boxed(("yp", &[]), &[1, 2, OBJECT, metadata]);
    assert_eq!(any.edges, [(32, OBJECT, Strong)]);
    assert_eq!(understood(&any), [(0, 16), (32, 48)]);

    let box_metadata = process.words(&[0x500, 16, metadata | SIGNED]);
    let address = process.words(&[box_metadata | SIGNED, LIVE, 1, 2, OBJECT]);
    let generic = process.read(address, |types, reader| types.recognize(reader, address).unwrap());
    assert_eq!(generic.edges, [(32, OBJECT, Strong)]);
    assert_eq!(generic.members[0].declared_type, "App.Link");

    let error = process.words(&[0, 0, 0, OBJECT, OBJECT, metadata, 0, 0, 0, 1, 2, OBJECT]);
    assert_eq!(process.read(error, |_, _| SwiftPart::Error).edges, [(88, OBJECT, Strong)]);
}

#[test]
fn arguments_follow_a_resilient_superclass() {
    let mut process = Process::default();
    let point = process.declare(STRUCT, "Point", &[0, 0]);
    let point = process.metadata(point, 8, 0);
    let bounds = process.words(&[0x50]);
    let rest = [0, bounds, 0, 1, 0, 0, 0, 0, 1, 1, 0x80];
    let descriptor = process.declare(CLASS | GENERIC | 1 << 29, "Host", &rest);
    let class = process.words(&[0, 0, 0, 0, 2, 0, 0, 0, descriptor | SIGNED, 0, point | SIGNED]);
    let name = process.with(|_, reader| crate::runtime::swift::class_name(reader, class, None));
    assert_eq!(name.as_deref(), Some("App.Host<App.Point>"));
}

#[test]
fn optionals_take_a_tag_byte_only_when_extra_inhabitants_run_out() {
    let mut process = Process::default();
    for (declared, words, size, expected) in [
        ("SbSg", [1, 0], 1, Value::Bool(true)),
        ("SbSg", [2, 0], 1, Value::Nil),
        ("SiSgSg", [7, 0], 10, Value::Integer(7)),
        ("SiSgSg", [0, 0x100], 10, Value::Nil),
        ("s5Int16VSg", [0xfffe, 0], 3, Value::Integer(-2)),
        ("ytSg", [1, 0], 1, Value::Nil),
        ("s6ResultOySis5NeverOGSg", [0, 0xff], 9, Value::Nil),
    ] {
        let member = process.boxed((declared, &[]), &words).members.remove(0);
        assert_eq!((member.size, member.value), (size, expected), "{declared}");
    }
}

#[test]
fn tags_take_the_highest_spare_bits() {
    // Two references and three empty cases make three tags.
    let tagging = Tagging::several_payloads(8, 2, 3, &0xf000_0000_0000_0007_u64.to_le_bytes());
    let case = |word: u64| tagging.case(&word.to_le_bytes());
    assert_eq!(
        [OBJECT, 1 << 62 | OBJECT, 2 << 62, 2 << 62 | 2 << 3].map(case),
        [0, 1, 2, 4].map(Some)
    );
    assert_eq!(*tagging.payload(&(1 << 62 | OBJECT).to_le_bytes()), OBJECT.to_le_bytes());
    assert_eq!((tagging.size, tagging.extra.count), (8, 125));
    let extra = |word: u64| tagging.extra.index(&word.to_le_bytes());
    assert_eq!(
        [0xf000_0000_0000_0007, 0xb000_0000_0000_0007, 2 << 62].map(extra),
        [Some(0), Some(1), None]
    );
}

#[test]
fn types_that_contain_themselves_end() {
    let mut process = Process::default();
    let endless = process.declare(STRUCT, "Endless", &[2, 2]);
    process.describe(endless, &[("a", ("@", &[endless])), ("b", ("@Sg", &[endless]))]);
    let reading = process.boxed(("@", &[endless]), &[OBJECT]);
    assert_eq!((understood(&reading), reading.edges), (vec![(0, 16)], vec![]));

    let own_parent = process.record(&[STRUCT.into(), process.next(), process.next()]);
    assert!(process.with(|_, reader| Records::new(reader).named(own_parent).is_none()));
}

#[test]
fn an_array_that_holds_itself_gives_a_bounded_value() {
    let mut process = Process::default();
    let tree = process.declare(STRUCT, "Tree", &[1, 2]);
    process.describe(tree, &[("children", ("Say@G", &[tree]))]);
    let storage = process.words(&[&[0, LIVE, 16, 32][..], &[process.next(); 16]].concat());
    let mut values = 0;
    value(&process.boxed(("@", &[tree]), &[storage])).walk(&mut |_| values += 1);
    assert!((100..5000).contains(&values), "{values}");
}

#[test]
fn a_set_keeps_its_elements_after_a_page_that_the_dump_lacks() {
    let mut process = Process::default();
    // Four buckets, of which the first and the last are in use.
    let buckets = process.next() + 64;
    let set = process.words(&[0, LIVE, 2, 3, 2, 0, buckets, 0b1001, OBJECT, 0, 0, OBJECT + 16]);
    process.hole = Some(buckets + 8..buckets + 24);
    let reading = process.read(set, |types, _| {
        let element = Type::new(Kind::Existential(vec![Type::any_object()]));
        SwiftPart::Collection(Collection::Set(types.catalog.number(&element)))
    });
    assert_eq!(reading.edges, [(64, OBJECT, Strong), (88, OBJECT + 16, Strong)]);
}
