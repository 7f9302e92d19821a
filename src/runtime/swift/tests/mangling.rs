use proptest::prelude::*;

use crate::runtime::swift::mangling::parse_type;
use crate::runtime::swift::{class_of_symbol, demangle, symbol_name};

fn spelled(text: &str) -> Option<String> {
    parse_type(text.as_bytes(), &|_, _| None).map(|parsed| parsed.to_string())
}

#[test]
fn reflection_types_are_spelled_as_swift_does() {
    for (text, expected) in [
        ("SDyS2SG", "Swift.Dictionary<Swift.String, Swift.String>"),
        ("Si1x_Sd1yt", "(x: Swift.Int, y: Swift.Double)"),
        ("SSSi_SbtYaYbKc", "@Sendable (Swift.Int, Swift.Bool) async throws -> Swift.String"),
        ("ySizXC", "@convention(c) (inout Swift.Int) -> ()"),
        ("ScTyyts5NeverOG", "Swift.Task<(), Swift.Never>"),
        ("So8NSCoding_So6NSViewCXc", "__C.NSView & __C.NSCoding"),
        ("ypXp", "Any.Type"),
        ("3App5OuterV5InnerOySi_SSG", "App.Outer<Swift.Int>.Inner<Swift.String>"),
        ("3App4ItemC_ACSgADt", "(App.Item, Swift.Optional<App.Item>, Swift.Optional<App.Item>)"),
        ("x_q_qd__7ElementSTQzt", "(A, B, A1, A.Element)"),
        ("9AbcDefGHI02Myac1_B0V", "AbcDefGHI.MyAbcGHI_Def"),
        ("3App0012vergenza_JFaV", "App.vergüenza"),
        ("SiSSIegyo_Sg", "Swift.Optional<(Swift.Int) -> Swift.String>"),
        ("xq_r0_lySiSSIsegnr_", "(?) -> ?"),
        ("SiSgz_Xx", "{ var Swift.Optional<Swift.Int> }"),
        ("xSgXwz_x_So8NSObjectCRbzlXX", "{ var ? }"),
    ] {
        assert_eq!(spelled(text).as_deref(), Some(expected), "{text}");
    }
    for text in ["", "Sg", "SiSi", "9short", "AZ", "S65535i", "\x09abcd"] {
        assert_eq!(spelled(text), None, "{text:?}");
    }
}

#[test]
fn a_parameter_that_is_a_tuple_keeps_its_parentheses() {
    let parsed = |text: &str| parse_type(text.as_bytes(), &|_, _| None).unwrap();
    let bound = |text, argument| parsed(text).substitute(&|_, _| Some(parsed(argument)));
    assert_eq!(parsed("ySi_Sbt_tc").to_string(), "((Swift.Int, Swift.Bool)) -> ()");
    assert_eq!(bound("yxc", "Si_Sbt").to_string(), "((Swift.Int, Swift.Bool)) -> ()");
    assert_eq!(bound("yxc", "yt").to_string(), "(()) -> ()");
    assert_eq!(bound("yxc", "Si").to_string(), "(Swift.Int) -> ()");
}

#[test]
fn symbols_name_variables_code_and_classes() {
    for (symbol, expected) in [
        ("_$s4Mail5rootsSayyXlGvp", Some("Mail.roots")),
        ("_$s4Mail5StoreC6sharedACvpZ", Some("Mail.Store.shared")),
        ("_$s4Mail6onQuityycSgvp", Some("Mail.onQuit")),
        ("_$s4Mail4hookyyycvp", Some("Mail.hook")),
        ("_$s4Mail5cache33_4E4D30995B6265A6578B1101D4D5641DLLSivp", Some("Mail.cache")),
        ("_$sSo7UIColorC4MailE5brandABvpZ", Some("__C.UIColor.brand")),
        ("_$s4Mail5modelyyF", Some("Mail.model")),
        ("_$s4Mail5leaksyyFyycfU0_TA", Some("closure #2 in Mail.leaks")),
        ("_$s4Mail3BoxC8rememberyyx_SitFyycfU_TA", Some("closure #1 in Mail.Box.remember")),
        ("_$s4Mail6ScreenCACycfcySicfU_yycfU_", Some("a closure in Mail.Screen.init")),
        ("_$s4Mail5roots_Wz", None),
        ("_$sIeg_IeyB_TR", None),
        ("_main", None),
    ] {
        assert_eq!(symbol_name(symbol).as_deref(), expected, "{symbol}");
    }
    assert_eq!(
        class_of_symbol("_$s7MailKit0A4ViewCN"),
        Some(("_TtC7MailKit8MailView".into(), false))
    );
    assert_eq!(class_of_symbol("_$ss10AnyKeyPathCMm"), Some(("_TtCs10AnyKeyPath".into(), true)));
    assert_eq!(class_of_symbol("_$s4Mail5PointVN"), None);
}

#[test]
fn names_that_double_or_nest_without_end_are_given_up() {
    // Each dictionary has the one before as its key and as its value.
    let steps = ('A'..='Y').map(|earlier| format!("SDyA2{earlier}G"));
    let doubling = format!("SiSg_{}t", String::from_iter(steps));
    assert!(spelled(&doubling).is_none_or(|name| name.len() < 1 << 17));
    assert_eq!(spelled(&format!("Si{}", "Sg".repeat(100))).as_deref(), Some("?"));
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn any_text_gives_a_bounded_name(text in "(S[aiSgqDc]|[0-3]|3App|[_yGtpcxqzdlrRsEILPCVOFUT]|A[a-cA-C]|X[wxXlcM]|Q[zY]|é){0,24}") {
        prop_assert!(spelled(&text).is_none_or(|name| name.len() < 1 << 17));
        let old = format!("_Tt{text}");
        prop_assert!(!demangle(&old).is_empty());
    }
}
