//! Decoding, encoding and verifying single words.

use objc_isa::word::{Certainty, FieldName, Format, Hints, Layout, decode, encode};
use proptest::prelude::*;

use crate::run::{command, isa, isa_with, number, seeded, snapshot, table};

#[test]
fn each_layout_is_drawn() {
    let words = ["0x000021a100d88e3b", "0x011d80010000c2a5", "0x01000001f6304fa9", "0x021c0015"];
    snapshot("decode_layouts", words.map(isa));
}

#[test]
fn what_a_word_cannot_decide_is_said() {
    snapshot(
        "decode_undecided",
        ["0x000001a5000d5521", "0x0112345100008029", "0x1000081c8 --views", "4295000520"].map(isa),
    );
}

#[test]
fn other_words_are_not_announced_as_isas() {
    let words = "0x70736e494b575b2d 0x86c8f7c495bce30f 0x41bdaee011b22681 0x0020000100008028 \
        0x0001802400000003 0x045d340100ae9df8 0xb7540001c6c8f1f0 0x6ae10002803e0047 \
        0xf00007fd949b2f55 0xa3a3a3a3a3a3a3a3 0x400000000000bad0 0x00007ffffffffff8 0";
    snapshot(
        "decode_look_alikes",
        [isa_with(&[], words.as_bytes()), isa("0x41bdaee011b22681 0xb000000000000072")],
    );
    assert!(
        isa(&format!("{words} --json"))
            .records("word")
            .iter()
            .all(|word| word["readings"] == serde_json::json!([]))
    );
}

#[test]
fn every_spelling_gives_the_same_word() {
    for spelling in [
        &["819d80010000c2a5"][..],
        &["0X819D80010000C2A5ULL"],
        &["819D80010000C2A5h"],
        &["9339761944019649189"],
        &["-9106982129689902427"],
        &["-0x7e627ffeffff3d5b"],
        &["\u{a0}0x819d8001_0000c2a5,"],
        &["0b1000000110011101100000000000000100000000000000001100001010100101"],
        &["1000 0001 1001 1101 1000 0000 0000 0001 0000 0000 0000 0000 1100 0010 1010 0101"],
        &["--bytes", "a5 c2 00 00 01 80 9d 81"],
        &["--bytes", "0x0000c2a5 0x819d8001"],
    ] {
        let run = isa_with(&[spelling, &["--json"]].concat(), b"");
        assert_eq!(run.records("word")[0]["value"], "0x819d80010000c2a5", "{spelling:?}");
    }
}

#[test]
fn bad_values_are_refused_with_the_cause() {
    let lines = [
        "0x01ld800100008365",
        "0x1ffffffffffffffff",
        "0x",
        "--bytes a5c2",
        "0x1 --os android",
        "encode --layout arm64 --class 0x100008364",
        "encode --layout arm64 --class 0x7fff00008360",
        "encode --layout x86_64 --class 0x100008360 --extra-rc 256",
        "encode --layout arm64e --class 0x100008360 --has-cxx-dtor",
        "encode --layout x86_64 --class 0x100008360 --os simulator",
        "encode --layout indexed --index 0",
    ];
    snapshot("refused_values", lines.map(isa));
}

#[test]
fn words_packed_by_the_compiler_decode_field_by_field() {
    for mut row in table("words/layouts.tsv") {
        let mut take = |key| row.remove(key).unwrap();
        let line =
            format!("{} --layout {} --os {} --json", take("value"), take("layout"), take("os"));
        let reading = &isa(&line).records("word")[0]["readings"][0];
        assert_eq!(
            number(reading["class_pointer"].clone()),
            number(take("class_pointer")),
            "{line}"
        );
        for (field, value) in row.iter().filter(|_| row["nonpointer"] == "1") {
            assert_eq!(
                number(reading["fields"][field].clone()),
                number(value.as_str()),
                "{line}: {field}"
            );
        }
    }
}

#[test]
fn words_seen_on_real_hardware_need_no_options() {
    for row in table("words/observed.tsv") {
        let reading = &isa(&format!("{} --json", row["value"])).records("word")[0]["readings"][0];
        assert_eq!(reading["layout"], row["layout"].replace('-', "raw"), "{row:?}");
        if let Some(class) = number(row["class_pointer"].as_str()) {
            assert_eq!(number(reading["class_pointer"].clone()), Some(class), "{row:?}");
        }
    }
}

#[test]
fn encode_shows_each_step() {
    let lines = [
        "encode --layout arm64 --class 0x100d88e38 --has-assoc",
        "encode --layout x86_64 --os macos10.15 --class 0x100002438 --json",
        "encode --layout indexed --index 5",
    ];
    snapshot("encode", lines.map(isa));
}

#[test]
fn verify_shows_its_arithmetic() {
    let lines = [
        "verify 0x000021a100d88e3b --class 0x100d88e38",
        "verify 0x000021a100d88e3b --class 0x100d88e40 --json",
        "verify 0x0000218100d88e3b --layout arm64",
        "verify 0x01000001f6304fa9",
        "verify 0x1000081c8 --class 0x1000081c8",
        "verify 0x86c8f7c495bce30f",
        "verify 0x0542a001f1a2c4d9 --class 0x1f1a2c4d8",
    ];
    snapshot("verify_word", lines.map(isa));
}

#[test]
fn layouts_are_listed() {
    snapshot("layouts", [isa("layouts")]);
}

#[test]
fn a_real_isa_that_ends_like_a_cache_word_is_still_one() {
    assert_eq!(
        decode(0x001d_8001_0000_3fff, Hints::default()).readings[0].class_pointer(),
        Some(0x1_0000_3ff8)
    );
}

#[test]
fn random_words_are_seldom_announced() {
    let words = std::iter::successors(Some(1u64), |word| {
        Some(word.wrapping_mul(0xd6e8_feb8_6659_fd93).rotate_left(29) ^ 1)
    });
    let readings = words
        .take(100_000)
        .filter_map(|word| decode(word, Hints::default()).readings.first().copied());
    assert!(readings.filter(|reading| reading.certainty == Certainty::Likely).count() < 60);
}

#[test]
fn colour_follows_the_environment() {
    let has_colour = |variables: &[(&str, &str)]| {
        command()
            .arg("0x000021a100d88e3b")
            .envs(variables.iter().copied())
            .output()
            .unwrap()
            .stdout
            .contains(&0x1b)
    };
    assert!(!has_colour(&[]));
    assert!(has_colour(&[("CLICOLOR_FORCE", "1")]));
    assert!(!has_colour(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

proptest! {
    #![proptest_config(seeded(512))]

    #[test]
    fn decode_gives_back_what_encode_was_given(layout in prop::sample::select(&Layout::ALL[..]), class: u64, bits: u64) {
        let hints = Hints { layout: Some(layout.family), os: layout.os.parse().ok() };
        let format = Format::select(layout.family, hints.os);
        let class = if layout.bits() == 32 { layout.class_field().get(class) } else { class & format.class_mask };
        let free = layout.fields.iter().filter(|field| field.mask & (layout.isa_mask | layout.magic_mask) == 0);
        let fields: Vec<(FieldName, u64)> = free.map(|field| (field.name, field.get(bits))).collect();

        let value = encode(format, class, &fields).unwrap().value;
        let reading = decode(value, hints).readings[0];
        prop_assert_eq!(reading.format.layout, layout);
        prop_assert_ne!(reading.magic_ok(), Some(false));
        prop_assert_eq!(reading.class_pointer().unwrap_or(layout.class_field().get(value)), class);
        for (name, expected) in fields {
            prop_assert_eq!(layout.field(name).unwrap().get(value), expected);
        }
    }
}

#[test]
fn a_decode_fits_80_columns() {
    for layout in Layout::ALL {
        let run = isa(&format!(
            "0xffffffffffffffff 0x809d80010000c2a5 --views --layout {} --os {}",
            layout.family.name(),
            layout.os
        ));
        assert_eq!(run.stdout.lines().find(|line| line.chars().count() > 80), None);
    }
}
