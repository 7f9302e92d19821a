//! The benchmark's inputs. Each is written once and then kept.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use crate::builder::{APP, Class, Config, Own, Process, Style};

pub fn made(name: &str, make: impl FnOnce(&Path)) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if !path.exists() {
        let partial = path.with_extension("partial");
        make(&partial);
        fs::rename(partial, &path).unwrap();
    }
    path
}

struct Random(u64);

impl Random {
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0xa076_1d64_78bd_642f);
        let product = u128::from(self.0) * u128::from(self.0 ^ 0xe703_7ed1_a0b4_28db);
        (product >> 64) as u64 ^ product as u64
    }

    fn below(&mut self, limit: u64) -> u64 {
        self.next() % limit
    }
}

/// What lies between the objects.
#[derive(Clone, Copy)]
pub enum Filler {
    /// Zeros, heap pointers, small integers, random words and a few class pointers.
    Mixed,
    Zeros,
    Random,
    Text,
    /// Every word is a well-formed isa that points just beside a class.
    NearMisses,
}

#[derive(Clone, Copy)]
pub struct Core {
    pub config: Config,
    pub mib: u64,
    /// Objects in each thousand 48-byte places.
    pub density: u64,
    pub filler: Filler,
    /// Classes in 400 images and on the heap, and 64 KiB segments.
    pub is_scattered: bool,
}

const CLASSES: u64 = 5000;

impl Core {
    pub fn write(self, path: &Path) {
        let mut process = Process::new(Config {
            segment_size: if self.is_scattered { 0x8000 } else { 4 << 20 },
            ..self.config
        });
        let images = if self.is_scattered { 400 } else { 0 };
        (0..images).for_each(|index| {
            _ = process.add_image(&format!("/Library/Lib{index}"), index % 10 != 0)
        });
        let (size, first_heap) =
            (if self.is_scattered { 64 << 10 } else { 32 << 20 }, process.heap);
        let segments = Vec::from_iter(
            (0..(self.mib << 20) / size)
                .map(|index| (first_heap + (64 << 20) + index * size * 5 / 4, size)),
        );
        let classes = Vec::from_iter((0..CLASSES as usize).map(|index| {
            // Swift's generic classes lie in small pools all over the heap.
            let on_heap = self.is_scattered && index % 25 == 24;
            if on_heap {
                process.heap = segments[index * segments.len() / CLASSES as usize].0 + size;
                process.map(process.heap, 0x4000, true);
            }
            let (name, image) =
                (format!("Class{index}"), index % (images + 1) + if images == 0 { APP } else { 2 });
            let (ivars, needs_raw_isa) =
                (&[("_next", "@", 8, Own::Strong)], on_heap || index % 100 == 99);
            let class = process.define(Class {
                name: &name,
                ivars,
                image,
                on_heap,
                needs_raw_isa,
                ..Class::default()
            });
            process.heap = first_heap;
            (class, needs_raw_isa)
        }));

        let mut out = BufWriter::with_capacity(32 << 20, File::create(path).unwrap());
        process.write_core(Style::Full, &[], &segments, &mut out).unwrap();
        let mut random = Random(1);
        for &(base, size) in &segments {
            let mut filler = |_| match (self.filler, random.below(1000)) {
                (Filler::Zeros, _) | (Filler::Mixed, ..500) => 0,
                (Filler::Mixed, ..750) => {
                    segments[random.below(segments.len() as u64) as usize].0
                        + 16 * random.below(size / 16)
                }
                (Filler::Mixed, ..900) => random.below(1 << 16),
                (Filler::Mixed, 999) => classes[random.below(24) as usize].0,
                (Filler::Mixed | Filler::Random, _) => random.next(),
                (Filler::Text, _) => {
                    u64::from_le_bytes(random.next().to_le_bytes().map(|byte| b'a' + byte % 26))
                }
                (Filler::NearMisses, _) => process
                    .pack(classes[random.below(CLASSES) as usize].0 + 8 + 8 * random.below(8), 1),
            };
            let mut words = Vec::from_iter((0..size / 8).map(&mut filler));
            let mut previous = 0;
            for (place, address) in words.chunks_exact_mut(6).zip((base..).step_by(48)) {
                if random.below(1000) < self.density {
                    // A few classes have most of the objects.
                    let (class, is_raw) = classes[(CLASSES as f64)
                        .powf(random.below(1 << 20) as f64 / f64::from(1 << 20))
                        as usize
                        - 1];
                    place[0] =
                        if is_raw { class } else { process.pack(class, random.below(50).min(2)) };
                    place[1] = std::mem::replace(&mut previous, address);
                }
            }
            out.write_all(Vec::from_iter(words.into_iter().map(u64::to_le_bytes)).as_flattened())
                .unwrap();
        }
        out.into_inner().unwrap().sync_all().unwrap();
    }
}

/// 20,000 classes, each with an ivar, a method and a string. Needs clang 19 and its linker.
pub fn image(path: &Path, fixups: &str) {
    let class = |index: usize| {
        let superclass = if index < 50 { "NSObject".into() } else { format!("C{}", index / 8) };
        format!(
            "@interface C{index} : {superclass} {{ int v{index}; }} @end @implementation C{index} - (id)m {{ return @\"s{index}\"; }} @end\n"
        )
    };
    let root = "__attribute__((objc_root_class)) @interface NSObject { Class isa; } @end int main(void) { return 0; }\n";
    let source = made("image.m", |path| {
        fs::write(path, root.to_string() + &(0..20_000).map(class).collect::<String>()).unwrap()
    });
    let object = made("image.o", |path| {
        let compile = ["-w", "-target", "arm64-apple-macos13", "-c", "-o"];
        assert!(
            Command::new("clang-19")
                .args(compile)
                .args([path, &source])
                .status()
                .unwrap()
                .success()
        );
    });
    let link = [
        "-arch",
        "arm64",
        "-platform_version",
        "macos",
        "13.0",
        "13.0",
        fixups,
        "testdata/images/src/system.tbd",
        "-o",
    ];
    assert!(
        Command::new("ld64.lld-19").args(link).args([path, &object]).status().unwrap().success()
    );
}

pub fn words(path: &Path) {
    let mut random = Random(2);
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
