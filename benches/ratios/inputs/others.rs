//! Inputs that are not dumps.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::random::Random;
use crate::job::job;

/// 20,000 classes, each with an ivar, a method and a string. Needs clang 19.
pub fn object_file(path: &Path) {
    let class = |index: usize| {
        let superclass = if index < 50 { "NSObject".into() } else { format!("C{}", index / 8) };
        format!(
            "@interface C{index} : {superclass} {{ int v{index}; }} @end @implementation C{index} - (id)m {{ return @\"s{index}\"; }} @end\n"
        )
    };
    let root = "__attribute__((objc_root_class)) @interface NSObject { Class isa; } @end int main(void) { return 0; }\n";
    let source = path.with_extension("m");
    fs::write(&source, root.to_string() + &(0..20_000).map(class).collect::<String>()).unwrap();
    job("clang-19", "-w -target arm64-apple-macos13 -c -o FILE", path).and(&source).run();
    fs::remove_file(source).unwrap();
}

/// Needs lld 19.
pub fn image(path: &Path, object_file: &Path, fixups: &str) {
    let target = "-arch arm64 -platform_version macos 13.0 13.0 testdata/images/src/system.tbd";
    job("ld64.lld-19", &format!("{target} {fixups} -o FILE"), path).and(object_file).run();
}

pub fn words(path: &Path) {
    let mut random = Random::new(2);
    let line = |_| {
        format!(
            "{:#018x}\n",
            (1 + random.below(3)) << 56 | 1 << 32 | random.below(1 << 28) << 3 | 1
        )
    };
    fs::write(path, (0..1_000_000).map(line).collect::<String>()).unwrap();
}

/// A thousand copies of a fixture, filled out to the 16 threads and 60 images of a usual report.
pub fn reports(folder: &Path) {
    let fixture = fs::read_to_string("testdata/crashes/release-garbage.ips").unwrap();
    let (header, body) = fixture.split_once('\n').unwrap();
    let mut body: Value = serde_json::from_str(body).unwrap();
    let frame = json!({"imageOffset": 32788, "symbol": "__CFRunLoopServiceMachPort", "symbolLocation": 16, "imageIndex": 1});
    let idle = json!({"id": 1, "threadState": body["threads"][0]["threadState"], "frames": vec![frame; 14]});
    let image = json!({"source": "P", "arch": "arm64e", "base": 6_599_458_816u64, "size": 327_680, "uuid": "01234567-89ab-cdef-0123-456789abcdef", "path": "/usr/lib/libExample.dylib", "name": "libExample.dylib"});
    body["threads"].as_array_mut().unwrap().extend(vec![idle; 15]);
    body["usedImages"].as_array_mut().unwrap().extend(vec![image; 59]);
    fs::create_dir_all(folder).unwrap();
    (0..1000).for_each(|index| {
        fs::write(folder.join(format!("{index}.ips")), format!("{header}\n{body}")).unwrap()
    });
}
