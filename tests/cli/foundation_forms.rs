//! The forms of Foundation's classes that iOS 14's heaps lack, and objects that fail their checks.

use proptest::collection::vec;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::builder::{APP, Class, Config, FOUNDATION, Own, Process, Style};
use crate::run::{Folder, number, seeded};

const MODERN_ARRAY: [(&str, &str, u32); 2] = [
    ("cow", "A^{__cow_state_t}", 8),
    ("storage", r#"{?="list"^@"offset"I"size"I"state"(?="mutations"Q""{?="muts"I"used"I})}"#, 24),
];
const SLICE_17: &str =
    r#"{NSSlice="items"^^v"acquisitionProps"^{A}"personalityProps"^{P}"internalProps"^{I}}"#;

/// A process with three objects to put in collections.
fn process() -> (Process, [u64; 3]) {
    let mut process = Process::new(Config::MAC);
    let class = process.class("Item", &[("_owner", "@", 8, Own::Strong)]);
    let items = [(); 3].map(|()| process.object(class, &[]));
    (process, items)
}

struct Core(Folder);

impl Core {
    fn of(process: &Process) -> Self {
        Self(Folder::with("core", process.core(Style::Full)))
    }

    fn contents(&self, object: u64) -> Value {
        let run = self.0.isa(format!("inspect core {object:#x} --json"));
        [run.records("object"), run.records("address")].concat()[0]["contents"].take()
    }

    fn elements(&self, collection: u64) -> Value {
        self.contents(collection)["elements"].take()
    }

    /// The kinds of the references from `source` to `target`.
    fn kinds(&self, source: u64, target: u64) -> Vec<Value> {
        let references = self.0.isa(format!("refs core {target:#x} --json")).records("reference");
        let from_source =
            references.iter().filter(|it| number(it["source"].clone()) == Some(source));
        from_source.map(|reference| reference["kind"].clone()).collect()
    }
}

fn hex(words: &[u64]) -> Value {
    words.iter().map(|word| format!("{word:#x}")).collect()
}

fn words<'a>(names: &[&'a str]) -> Vec<(&'a str, &'a str, u32)> {
    let encoding =
        |name| if matches!(name, "_list" | "_objs" | "_keys" | "_buffer") { "^@" } else { "Q" };
    names.iter().map(|&name| (name, encoding(name), 8)).collect()
}

#[test]
fn each_form_of_a_mutable_array_is_read_with_or_without_its_ivar_list() {
    let (mut process, [a, b, stale]) = process();
    let ring = process.buffer(&[b, stale, 0, a]);
    let oldest = [
        ("_used", "Q", 8),
        ("_offset", "Q", 8),
        ("_size", "b60", 8),
        ("_hasObjects", "b1", 0),
        ("_mutations", "Q", 8),
        ("_list", "^@", 8),
    ];
    let forms: [(&[_], &[u64]); 3] = [
        (&MODERN_ARRAY, &[0, ring, 4 << 32 | 3, 2 << 32 | 9]),
        (&words(&["_used", "_offset", "_size", "_list"]), &[2, 3, 4, ring]),
        (&oldest, &[2, 3, 1 << 60 | 4, 9, ring]),
    ];
    process.global(stale);
    let mut arrays = Vec::new();
    for (ivars, fields) in forms {
        let listed = process.system_class("__NSArrayM", ivars);
        let unlisted = process.unlisted_class("__NSArrayM", 8 + 8 * fields.len() as u32);
        arrays.extend([listed, unlisted].map(|class| process.object(class, fields)));
    }
    let core = Core::of(&process);
    for array in arrays {
        assert_eq!(core.elements(array), hex(&[a, b]));
        assert_eq!(core.kinds(array, b), ["strong"]);
        assert!(core.kinds(array, stale).is_empty());
    }
}

#[test]
fn older_dictionaries_and_sets_are_read_with_or_without_their_ivar_lists() {
    let (mut process, [key, value, _]) = process();
    let marker = process.static_words(FOUNDATION, &[process.ns_object]);
    let both = process.buffer(&[marker, key, 0, 0, value, 0]);
    let (keys, values) = (process.buffer(&[marker, key, 0]), process.buffer(&[0, value, 0]));
    let (pairs, members) = (("pairs", json!([hex(&[key, value])])), ("elements", hex(&[key])));
    let forms: [(_, &[_], &[u64], _); 4] = [
        ("__NSDictionaryM", &["_used", "_size", "_buffer"], &[1, 3, both], &pairs),
        (
            "__NSDictionaryM",
            &["_used", "_size", "_mutations", "_objs", "_keys"],
            &[1, 3, 9, values, keys],
            &pairs,
        ),
        ("__NSSetM", &["_used", "_size", "_objs"], &[1, 3, keys], &members),
        ("__NSSetM", &["_used", "_size", "_mutations", "_objs"], &[1, 3, 9, keys], &members),
    ];
    let mut objects = Vec::new();
    for (name, ivars, fields, expected) in forms {
        let listed = process.system_class(name, &words(ivars));
        let unlisted = process.unlisted_class(name, 8 + 8 * fields.len() as u32);
        objects.extend([listed, unlisted].map(|class| (process.object(class, fields), expected)));
    }
    let core = Core::of(&process);
    for (object, (form, entries)) in objects {
        assert_eq!(core.contents(object)[form], *entries);
    }
}

#[test]
fn offsets_come_from_the_ivar_list_and_another_type_stops_the_reading() {
    let (mut process, [a, ..]) = process();
    let list = process.buffer(&[a]);
    let moved = process.system_class("__NSArrayI_Transfer", &words(&["_new", "_list", "_used"]));
    let retyped = [("_used", "Q", 8), ("_list", "@", 8)];
    let retyped = process.system_class("__NSArrayI_Transfer", &retyped);
    // Its elements follow the instance, which is no longer where it was.
    let grown = process.system_class("__NSArrayI", &words(&["_used", "_new"]));
    let moved = process.object(moved, &[7, list, 1]);
    let unread = [process.object(retyped, &[1, list]), process.object(grown, &[1, a, a])];
    let core = Core::of(&process);
    assert_eq!(core.elements(moved), hex(&[a]));
    assert_eq!(unread.map(|array| core.contents(array)), [Value::Null, Value::Null]);
}

#[test]
fn an_object_that_fails_its_checks_has_no_value_and_owns_nothing() {
    let (mut process, [a, b, _]) = process();
    let array = process.system_class("__NSArrayM", &MODERN_ARRAY);
    let set = process.system_class("__NSSetI", &[("_used", "b58", 8), ("_szidx", "b6", 0)]);
    let (cf_set, list) = (process.cf_class("__NSCFSet"), process.buffer(&[a, b, 0]));
    let broken = [
        (array, vec![0, list, 2 << 32, 3 << 32]),
        (array, vec![0, list, 3 << 32, 3 << 32]),
        (array, vec![0, list, 2 << 32 | 7, 1 << 32]),
        (array, vec![0, list, u64::MAX << 32, 1 << 32]),
        (set, vec![1 << 58 | 1, a, b, 0]),
        (set, vec![1 << 58 | 3, a, b, 0]),
        (set, vec![63 << 58 | 2, a, b, 0]),
        (cf_set, vec![0x1_0000_1180, 3 << 32, 2 << 54 | 1 << 16, 0, list]),
    ]
    .map(|(class, fields)| process.object(class, &fields));
    let core = Core::of(&process);
    for object in broken {
        assert_eq!(core.contents(object), Value::Null, "{object:#x}");
        assert!(core.kinds(object, a).iter().all(|kind| kind == "unknown"));
    }
}

#[test]
fn tables_with_no_flags_in_their_slices_go_by_their_options() {
    let (mut process, [a, b, _]) = process();
    let table =
        [("slice", SLICE_17, 32), ("count", "Q", 8), ("capacity", "Q", 8), ("options", "I", 4)];
    let table = process.system_class("NSConcreteHashTable", &table);
    let slices = [("keys", SLICE_17, 32), ("values", SLICE_17, 32)];
    let map = [&slices[..], &words(&["count", "capacity", "keyOptions", "valueOptions"])].concat();
    let map = process.system_class("NSConcreteMapTable", &map);
    let kinds = [(0, "strong"), (0x200, "strong"), (5, "weak"), (0x102, "unretained")];
    let tables =
        [&kinds[..], &[(0xffff_ffff, "unknown")]].concat().into_iter().map(|(options, kind)| {
            let slots = process.buffer(&[0, a]);
            (process.object(table, &[slots, 0, 0, 0, 1, 2, options]), kind)
        });
    let tables = Vec::from_iter(tables);
    // Its weak key has died, and it still owns the value.
    let (keys, values) = (process.buffer(&[1, 0]), process.buffer(&[0, b]));
    let map = process.object(map, &[keys, 0, 0, 0, values, 0, 0, 0, 1, 2, 5, 0]);
    let core = Core::of(&process);
    for (table, kind) in tables {
        assert_eq!(core.kinds(table, a), [kind]);
    }
    assert_eq!(core.kinds(map, b), ["strong"]);
    assert_eq!(core.contents(map)["pairs"], json!([]));
}

#[test]
fn a_cf_dictionary_gives_back_the_words_that_it_stands_in_for() {
    let (mut process, [a, ..]) = process();
    let class = process.cf_class("__NSCFDictionary");
    let values = process.buffer(&[0xa7ba_adb1, u64::MAX, 0xa5ba_adb9]);
    let keys = process.buffer(&[a, a, 0xa7ba_adb1]);
    let map = process.object(class, &[0x1_0000_1280, 2 << 32 | 4 << 16, 1 << 16, 0, values, keys]);
    let pairs = Core::of(&process).contents(map)["pairs"].take();
    assert_eq!(pairs, json!([hex(&[a, 0]), hex(&[0, u64::MAX])]));
}

#[test]
fn a_cf_number_is_read_by_the_type_codes_of_its_release() {
    let cases = [
        (0, 1, 0xfb, json!(-5)),
        (3, 4, 1 << 60, json!(1_u64 << 60)),
        (4, 5, 0.1_f32.to_bits().into(), json!(0.1)),
        (5, 6, 2.5_f64.to_bits(), json!(2.5)),
        (6, 17, 0, json!(u64::MAX)),
    ];
    for is_old in [false, true] {
        let (mut process, _) = process();
        is_old.then(|| process.add_core_foundation());
        let class = process.cf_class("__NSCFNumber");
        let numbers = cases.each_ref().map(|&(code, old_code, payload, _)| {
            let info = 0x1_0000_1680 | if is_old { old_code } else { code };
            process.object(class, &[info, payload, u64::MAX])
        });
        let core = Core::of(&process);
        for (object, (.., expected)) in numbers.into_iter().zip(&cases) {
            assert_eq!(core.contents(object)["number"], *expected);
        }
    }
}

#[test]
fn constants_in_an_image_have_values() {
    let (mut process, _) = process();
    let integer = [("_encoding", "r*", 8), ("_value", "q", 8)];
    let integer = process.system_class("NSConstantIntegerNumber", &integer);
    let double = process.system_class("NSConstantDoubleNumber", &[("_value", "d", 8)]);
    let array = process.unlisted_class("NSConstantArray", 24);
    let dictionary = process.unlisted_class("NSConstantDictionary", 40);
    let encoding = process.static_words(APP, &[b'q'.into()]);
    let integer = process.static_words(APP, &[integer, encoding, u64::MAX]);
    let double = process.static_words(APP, &[double, 1.5_f64.to_bits()]);
    let list = process.static_words(APP, &[integer, double]);
    let array = process.static_words(APP, &[array, 2, list]);
    let dictionary = process.static_words(APP, &[dictionary, 1, 1, list, list + 8]);
    let core = Core::of(&process);
    assert_eq!(core.contents(integer)["number"], -1);
    assert_eq!(core.contents(double)["number"], 1.5);
    assert_eq!(core.elements(array), hex(&[integer, double]));
    assert_eq!(core.contents(dictionary)["pairs"], json!([hex(&[integer, double])]));
}

#[test]
fn a_symbol_tells_true_from_false_whatever_their_order() {
    let (mut process, _) = process();
    let (image, class) = (process.add_core_foundation(), process.cf_class("__NSCFBoolean"));
    let [no, yes] = [(); 2].map(|()| process.static_words(image, &[class, 0x1580]));
    process.add_export(image, "___kCFBooleanTrue", yes);
    let holder =
        process.class("Holder", &[("_a", "@", 8, Own::Strong), ("_b", "@", 8, Own::Strong)]);
    let holder = process.object(holder, &[no, yes]);
    let shown = Core::of(&process).0.isa(format!("inspect core {holder:#x}")).stdout;
    let line = |name| shown.lines().find(|line| line.contains(name)).unwrap();
    assert!(line("_a").contains("false") && line("_b").contains("true"), "{shown}");
}

#[test]
fn a_long_string_is_cut_and_its_control_characters_stay_text() {
    let (mut process, _) = process();
    let class = process.cf_class("__NSCFString");
    let text = format!("\x1b[2J\n{}", "x".repeat(5000));
    let characters = process.malloc(text.len() as u64 + 1);
    process.set_bytes(characters, text.as_bytes());
    let string = process.object(class, &[0x1_0000_07a8, characters, text.len() as u64]);
    let too_long = process.object(class, &[0x1_0000_07a8, characters, u64::MAX]);
    let core = Core::of(&process);
    assert_eq!(core.contents(string)["string"], text[..1024]);
    assert!(!core.0.isa(format!("inspect core {string:#x}")).stdout.contains('\x1b'));
    assert_eq!(core.contents(too_long), Value::Null);
}

#[test]
fn a_class_that_is_only_named_like_a_cf_type_is_counted_by_its_isa() {
    let (mut process, _) = process();
    let class = process.system_class("__NSCFURLSessionTask", &words(&["_state"]));
    let task = process.object(class, &[0x60_0780]);
    let found =
        Core::of(&process).0.isa(format!("inspect core {task:#x} --json")).records("object");
    assert_eq!((&found[0]["state"], &found[0]["retain_count"]), (&json!("live"), &json!(1)));
}

fn block_class(process: &mut Process) -> u64 {
    process.cf_class("__NSMallocBlock__")
}

#[test]
fn a_block_variable_that_is_a_struct_follows_its_layout() {
    let (mut process, [strong, weak, by_hand]) = process();
    let class = block_class(&mut process);
    let (pair, manual) = (process.byref(1, &[0x101, strong, weak]), process.byref(5, &[by_hand]));
    process.block(class, 0x020, false, &[pair, manual]);
    let core = Core::of(&process);
    assert_eq!(core.kinds(pair, strong), ["strong"]);
    assert_eq!(core.kinds(pair, weak), ["weak"]);
    assert_eq!(core.kinds(manual, by_hand), ["unretained"]);
}

#[test]
fn a_block_with_no_layout_owns_only_a_swift_context() {
    let (mut process, [plain, ..]) = process();
    let (class, code) = (block_class(&mut process), process.images[APP].segments[0] + 0x800);
    let native = Class { name: "_TtC7Gallery5Model", is_native_swift: true, ..Class::default() };
    let native = process.define(native);
    let context = process.object(native, &[3]);
    let [of_swift, of_c] = [context, plain].map(|held| process.plain_block(class, &[code, held]));
    let core = Core::of(&process);
    assert_eq!(core.kinds(of_swift, context), ["strong"]);
    assert_eq!(core.kinds(of_c, plain), ["unknown"]);
}

/// Classes with their instance sizes, one for each way of reading.
#[rustfmt::skip]
const EVERY_SHAPE: [(&str, u32); 24] = [
    ("__NSCFString", 16), ("NSPathStore2", 16), ("NSURL", 40), ("__NSCFNumber", 16),
    ("__NSCFBoolean", 16), ("NSDecimalNumber", 16), ("_NSInlineData", 16), ("NSConcreteData", 32),
    ("__NSCFData", 48), ("NSSubrangeData", 32), ("__NSArrayI", 16), ("__NSArrayM", 40),
    ("NSConstantDictionary", 40), ("__NSCFArray", 8), ("__NSDictionaryI", 16),
    ("__NSDictionaryM", 32), ("__NSDictionaryM", 48), ("__NSCFDictionary", 56), ("__NSSetM", 32),
    ("NSCountedSet", 24), ("__NSOrderedSetM", 32), ("NSConcreteHashTable", 152),
    ("NSConcretePointerArray", 160), ("NSConcreteMapTable", 280),
];

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn no_words_in_a_foundation_object_stop_a_command(picks in vec(any::<u16>(), 24 * 20 * 34)) {
        let (mut process, items) = process();
        let mut words = vec![0, 0, 1, 2, 3, u64::MAX, 1 << 63, 1 << 58 | 1, 1 << 32, 3 << 32 | 1];
        words.extend([0x78c, 0x7ad, 0x790, 0x1382, 0x138c, 0x1484].map(|info| 1 << 32 | info));
        words.extend([process.buffer(&items), items[0]]);
        let mut picks = picks.chunks(34);
        for (name, size) in EVERY_SHAPE {
            let class = match size {
                8 => process.cf_class(name),
                _ => process.unlisted_class(name, size),
            };
            for picks in picks.by_ref().take(20) {
                let fields = picks.iter().map(|&pick| words[usize::from(pick) % words.len()]);
                words[17] = process.object(class, &Vec::from_iter(fields));
            }
        }
        let core = Core::of(&process);
        prop_assert_eq!(core.0.capped("scan core --objects --json").records("object").len(), 483);
        for command in ["scan core --objects", "cycles core", "export core"] {
            prop_assert_eq!(core.0.capped(command).status, 0);
        }
    }
}
