//! Crash reports.

use objc_isa::crash::{Verdict, read};
use serde_json::json;

use crate::pasted::as_saved;
use crate::run::{isa, isa_with, snapshot, testdata};

fn text(name: &str) -> String {
    String::from_utf8(testdata(&format!("crashes/{name}"))).unwrap()
}

fn verdict(report: impl AsRef<[u8]>) -> (Verdict, Option<u64>) {
    let [crash] = &read(report.as_ref()).unwrap()[..] else { panic!("one crash") };
    (crash.verdict, crash.receiver.as_ref().map(|(_, value)| *value))
}

const KNOWN: [(&str, Verdict, u64); 5] = [
    ("release-garbage.ips", Verdict::GarbageIsa, 0xc_ae22_ed00),
    ("release-zeroed.ips", Verdict::ZeroedObject, 0x1_387d_49f0),
    ("release-freed.ips", Verdict::FreedObject, 0x7fd9_49b7_3960),
    ("msgsend-zeroed.crash", Verdict::ZeroedObject, 0x7fe7_98f5_5320),
    ("msgsend-small-receiver.crash", Verdict::BadReceiver, 1),
];

#[test]
fn a_folder_gives_each_verdict_and_a_tally() {
    snapshot(
        "crashes",
        [isa("crash testdata/crashes"), isa("crash testdata/crashes/release-freed.ips --json")],
    );
}

#[test]
fn a_verdict_does_not_depend_on_how_the_report_was_saved() {
    for (name, expected, receiver) in KNOWN {
        for saved in as_saved(&text(name)) {
            assert_eq!(verdict(saved), (expected, Some(receiver)), "{name}");
        }
    }
}

#[test]
fn spoiled_json_still_gives_its_verdict() {
    let report = text("release-garbage.ips");
    let compact: Vec<char> = report.replace("\n", "").replace("  ", "").chars().collect();
    for spoiled in [
        report.replacen('{', "(", 1),
        report.replace('_', "\\_"),
        report
            .replace("54428758272", "[54428758272](tel:54428758272)")
            .replace("2732032869495431070", "[2732032869495431070](tel:2732032869495431070)"),
        compact.chunks(37).map(|line| String::from_iter(line) + "\n").collect(),
        report[..report.find("\"usedImages\"").unwrap()].into(),
    ] {
        assert_eq!(verdict(&spoiled), (Verdict::GarbageIsa, Some(0xc_ae22_ed00)), "{spoiled}");
    }
}

#[test]
fn text_is_read_when_rewrapped_or_beside_json() {
    let (report, json) = (text("msgsend-zeroed.crash"), text("release-zeroed.ips"));
    let header = json.lines().next().unwrap();
    for variant in [report.replace(": 0x", ":\n0x"), format!("{header}\n{report}")] {
        assert_eq!(verdict(variant), (Verdict::ZeroedObject, Some(0x7fe7_98f5_5320)));
    }
    let console = format!(
        "Translated Report (Full Report Below)\n\nProcess: ExampleApp [1]\n\nFull Report\n-----\n{json}"
    );
    assert_eq!(verdict(console), (Verdict::ZeroedObject, Some(0x1_387d_49f0)));
}

#[test]
fn joined_reports_are_taken_apart() {
    for names in [
        ["release-freed.ips", "release-zeroed.ips"],
        ["msgsend-small-receiver.crash", "msgsend-zeroed.crash"],
        ["release-freed.ips", "msgsend-zeroed.crash"],
        ["msgsend-small-receiver.crash", "release-zeroed.ips"],
    ] {
        let crashes = read(names.map(text).join("\n").as_bytes()).unwrap();
        assert_eq!((crashes.len(), crashes[1].verdict), (2, Verdict::ZeroedObject));
    }
}

#[test]
fn no_verdict_is_given_without_its_evidence() {
    let report = text("msgsend-zeroed.crash");
    for (expected, variant) in [
        (Verdict::Unrelated, report.replace("EXC_BAD_ACCESS", "EXC_CRASH")),
        (
            Verdict::Unrelated,
            report
                .replace("libobjc.A.dylib  ", "ExampleApp")
                .replace("objc_msgSend + 29", "main + 29"),
        ),
        (Verdict::Unrelated, report.replace("at 0x0000000000000018", "at 0x00007ffeef9c6210")),
        (
            Verdict::Unknown,
            report.replace("KERN_INVALID_ADDRESS at 0x0000000000000018", "EXC_I386_GPFLT"),
        ),
        (Verdict::Unknown, report[..report.find("Thread 0 crashed with").unwrap()].into()),
        (Verdict::Unknown, report.replace("at 0x0000000000000018", "at 0x0000000123456789")),
        (
            Verdict::Unknown,
            report.replace(
                "KERN_INVALID_ADDRESS at 0x0000000000000018",
                "0x000000000000000d, 0x0000000000000000",
            ),
        ),
        (Verdict::Unknown, report.replace("0   libobjc.A.dylib", "")),
        (Verdict::Unknown, report.replace("objc_msgSend + 29", "objc_storeStrong + 29")),
        (Verdict::ZeroedObject, report.replace('_', "\\_")),
        (
            Verdict::ZeroedObject,
            report
                .replace("objc_msgSend + 29", "objc_object::release() + 8")
                .replace("0018", "0020"),
        ),
        (Verdict::ZeroedObject, report.replace("objc_msgSend + 29", "0x7fff69fe4000 + 28317")),
    ] {
        assert_eq!(verdict(&variant).0, expected, "{variant}");
    }
}

#[test]
fn only_the_crashed_thread_counts() {
    let report = text("msgsend-zeroed.crash").replace("Thread 0 Crashed:", "Thread 0:").replace(
        "Thread 0 crashed with",
        "Thread 1 Crashed:\n0   ExampleApp   0x0000000100239f10 main + 4\n\nThread 1 crashed with",
    );
    assert_eq!(verdict(report).0, Verdict::Unrelated);
    let report = text("msgsend-zeroed.crash")
        .replace("Thread 0 Crashed:", "Thread 0 Crashed:\n0 ExampleApp main + 20\n\nThread 1:");
    assert_eq!(verdict(report).0, Verdict::Unrelated);
}

#[test]
fn a_stop_in_lldb_is_a_report_too() {
    let stop = "* thread #1, stop reason = EXC_BAD_ACCESS (code=1, address=0x46a1b2c3d49c28)
          * frame #0: 0x00000001a0c06e20 libobjc.A.dylib`objc_msgSend + 32
           x0 = 0x0000600002a1c040
          x14 = 0x12c6a1b2c3d49c1d";
    assert_eq!(verdict(stop), (Verdict::GarbageIsa, Some(0x6000_02a1_c040)));
}

#[test]
fn registers_get_class_names_and_the_layout_is_libobjcs() {
    let mut x = vec![json!({"value": 0}); 29];
    x[0] = json!({"value": 0x2_8000_0040u64});
    x[1] = json!({"value": 8_513_771_234u64, "objc-selector": "reloadData"});
    x[8] = json!({"value": 0x0100_0001_f1a2_c4d9u64, "symbolLocation": 0x0100_0000_0000_0001u64, "symbol": "OBJC_CLASS_$_NSLock"});
    x[9] = json!({"value": 0x2_0000_0000u64, "symbolLocation": 24, "symbol": "OBJC_METACLASS_$_Accident"});
    let body = json!({
        "exception": {"type": "EXC_BAD_ACCESS", "rawCodes": [1, 16]},
        "threads": [{"frames": []}, {"triggered": true, "threadState": {"x": x}, "frames": [{"imageIndex": 1, "symbol": "objc_msgSend"}]}],
        "usedImages": [{"name": "ExampleApp", "arch": "arm64"}, {"name": "libobjc.A.dylib", "arch": "arm64e"}],
    });
    let report =
        format!("{}\n{body}", json!({"bug_type": "309", "os_version": "iPhone OS 16.0 (20A362)"}));
    let record = &isa_with(&["crash", "--json"], report.as_bytes()).records("crash")[0];
    assert_eq!((&record["layout"], &record["selector"]), (&json!("arm64e"), &json!("reloadData")));
    assert_eq!(
        record["registers"],
        json!([{"name": "x8", "isa": "0x1000001f1a2c4d9", "class_pointer": "0x1f1a2c4d8", "class": "NSLock"}])
    );
}

#[test]
fn the_arithmetic_must_be_that_of_the_function() {
    let stop = |fault: &str, registers: &str| {
        verdict(format!("KERN_INVALID_ADDRESS at {fault}\n0 libobjc.A.dylib 0x1a0c06e9c objc_msgSend + 32\nx0: 0x280a1c040 {registers}")).0
    };
    assert_eq!(stop("0x20", "x14: 0x11"), Verdict::GarbageIsa);
    assert_eq!(
        stop("0x300000040", "x13: 0x300000030 x14: 0x01000001f1a2c4d9 x16: 0x1f1a2c4d8"),
        Verdict::Unknown
    );
    assert_eq!(
        verdict("Thread 0 crashed with ARM Thread State (64-bit):\nx0: 0x10004005").0,
        Verdict::Unknown
    );
}
