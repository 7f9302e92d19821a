//! Times the command against a bare read and against other tools, and prints the ratios.
//!
//! `cargo bench` runs every row; `cargo bench -- WORD` only those whose name has that word.
//! `ISA_BENCH_IMAGE` may name a real Mach-O file to list as well.

#[path = "../../tests/builder/mod.rs"]
mod builder;
mod inputs;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use builder::Config;
use fearless_simd::{Level, dispatch};
use inputs::{Core, Filler, made};
use objc_isa::heap::Heap;
use objc_isa::memory::Dump;
use rayon::prelude::*;

/// A command, and the file on its standard input.
#[derive(Clone)]
struct Job(Vec<String>, Option<PathBuf>);

/// `FILE` in `arguments` stands for `file`.
fn job(program: &str, arguments: &str, file: &Path) -> Job {
    let arguments = arguments
        .split_whitespace()
        .map(|argument| argument.replace("FILE", file.to_str().unwrap()));
    Job([program.into()].into_iter().chain(arguments).collect(), None)
}

fn isa(arguments: &str, file: &Path) -> Job {
    job(env!("CARGO_BIN_EXE_isa"), arguments, file)
}

fn python(arguments: &str, file: &Path) -> Job {
    job("python3", &format!("benches/ratios/peers.py {arguments}"), file)
}

/// This program again, in one of its other roles.
fn myself(role: &str, file: &Path) -> Job {
    job(std::env::current_exe().unwrap().to_str().unwrap(), &format!("{role} FILE"), file)
}

impl Job {
    fn command(&self) -> Command {
        let mut command = Command::new(&self.0[0]);
        command
            .args(&self.0[1..])
            .stderr(Stdio::null())
            .stdin(self.1.as_ref().map_or(Stdio::null(), |path| File::open(path).unwrap().into()));
        command
    }

    /// `None` if the program is not installed.
    fn seconds(&self) -> Option<f64> {
        let start = Instant::now();
        let status = self.command().stdout(Stdio::null()).status().ok()?;
        assert!(status.success(), "{:?}: {status}", self.0);
        Some(start.elapsed().as_secs_f64())
    }

    fn reading(self, input: &Path) -> Self {
        Self(self.0, Some(input.into()))
    }

    /// Under a cap on private memory, which a mapped file does not count against.
    fn within_128_mib(self) -> Self {
        Self(
            ["prlimit".into(), format!("--data={}", 128 << 20)].into_iter().chain(self.0).collect(),
            self.1,
        )
    }
}

enum Target {
    /// Our time over theirs is at most this.
    Time(f64),
    /// Their time over ours is at least this.
    Speed(f64),
    None,
}

struct Bench(Option<String>);

impl Bench {
    /// Runs both in turn for about two seconds, and prints the median of the pairs' ratios.
    fn row(&self, name: &str, target: Target, jobs: impl FnOnce() -> [Job; 2]) {
        if self.0.as_ref().is_some_and(|word| !name.contains(word)) {
            return;
        }
        let (jobs, mut pairs) = (jobs(), Vec::new());
        let pair = || {
            let timed = jobs.each_ref().map(|job| {
                if name.contains("cold") {
                    self::job(
                        "dd",
                        "if=FILE iflag=nocache count=0",
                        job.0.last().unwrap().as_ref(),
                    )
                    .seconds();
                }
                job.seconds()
            });
            timed[0].zip(timed[1])
        };
        if pair().is_none() {
            return println!(
                "{name:52} skipped: {} or {} is not installed",
                jobs[0].0[0], jobs[1].0[0]
            );
        }
        let start = Instant::now();
        while pairs.len() < 3 || start.elapsed().as_secs() < 2 {
            pairs.extend(pair());
        }
        pairs.sort_by(|a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1)));
        let (ours, theirs) = pairs[pairs.len() / 2];
        let verdict = |met| if met { "met" } else { "MISSED" };
        let ratio = match target {
            Target::Time(most) => format!(
                "{:5.2}x the time, at most {most}: {}",
                ours / theirs,
                verdict(ours / theirs <= most)
            ),
            Target::Speed(least) => format!(
                "{:5.2}x the speed, at least {least}: {}",
                theirs / ours,
                verdict(theirs / ours >= least)
            ),
            Target::None => format!("{:5.2}x the time", ours / theirs),
        };
        println!("{name:52} {:8.1} ms {:8.1} ms  {ratio}", ours * 1e3, theirs * 1e3);
    }
}

/// The floor for any scan: add up a mapped file on every core, with the widest vectors.
fn bare_read(path: &str) {
    // SAFETY: the benchmark's own file, which nothing changes meanwhile.
    #[allow(unsafe_code)]
    let map = unsafe { memmap2::Mmap::map(&File::open(path).unwrap()).unwrap() };
    let words = map.as_chunks::<8>().0;
    let parts = words.par_chunks(words.len().div_ceil(rayon::current_num_threads()));
    let sums = parts.map(|part| dispatch!(Level::new(), _ => part.iter().fold(0u64, |sum, &word| sum.wrapping_add(u64::from_le_bytes(word)))));
    println!("{}", sums.reduce(|| 0, u64::wrapping_add));
}

fn main() {
    let arguments =
        Vec::from_iter(std::env::args().skip(1).filter(|argument| argument != "--bench"));
    match Vec::from_iter(arguments.iter().map(String::as_str))[..] {
        ["read", path] => bare_read(path),
        ["library", path] => println!(
            "{}",
            Heap::new(Dump::open(path.as_ref(), &Default::default()).unwrap(), Default::default())
                .census()
                .live()
        ),
        _ => {
            let bench = Bench(arguments.first().cloned());
            println!("{:52} {:>11} {:>11}", "", "isa", "other");
            dumps(&bench);
            others(&bench);
        }
    }
}

fn dumps(bench: &Bench) {
    let signed = Config { is_signed: true, ..Config::MAC };
    let sparse =
        Core { config: signed, mib: 1024, density: 30, filler: Filler::Mixed, is_scattered: false };
    let core = |name: &str, core: Core| made(&format!("{name}.core"), |path| core.write(path));
    let intel = || core("x86_64", Core { config: Config::INTEL, ..sparse });
    let dense = || core("dense", Core { density: 900, ..sparse });
    let against_read = |arguments, path: PathBuf| [isa(arguments, &path), myself("read", &path)];

    bench.row("census, x86_64, against a read", Target::Time(1.5), || {
        against_read("scan FILE", intel())
    });
    let against_ripgrep = |path: PathBuf| {
        [
            isa("scan FILE", &path),
            job("rg", r"-a -U --no-unicode --count-matches \x01\x80\x1d FILE", &path),
        ]
    };
    bench.row("census, x86_64, against ripgrep", Target::Speed(3.0), || against_ripgrep(intel()));
    // Linux caches a file in pages as large as the writes that made it.
    let small = || {
        made("small-pages.core", |path| {
            _ = job("dd", &format!("if={} of=FILE bs=4k conv=fsync", intel().display()), path)
                .seconds()
        })
    };
    bench.row("census, small pages, against a read", Target::Time(1.5), || {
        against_read("scan FILE", small())
    });
    bench.row("census, small pages, against ripgrep", Target::Speed(3.0), || {
        against_ripgrep(small())
    });
    bench.row("census, arm64e, against a read", Target::Time(1.5), || {
        against_read("scan FILE", core("arm64e", sparse))
    });
    bench.row("census as JSON, against a read", Target::Time(1.5), || {
        against_read("scan --json FILE", intel())
    });
    bench.row("census by the library, against a read", Target::Time(1.5), || {
        ["library", "read"].map(|role| myself(role, &intel()))
    });
    bench.row("census of 20 million, against a read", Target::Time(3.0), || {
        against_read("scan FILE", dense())
    });
    for (name, odd) in [
        ("scattered", Core { is_scattered: true, ..sparse }),
        ("zeros", Core { filler: Filler::Zeros, density: 1, ..sparse }),
        ("random", Core { filler: Filler::Random, ..sparse }),
        (
            "text",
            Core {
                filler: Filler::Text,
                config: Config { is_signed: true, ..Config::IPHONE },
                ..sparse
            },
        ),
        ("near-misses", Core { filler: Filler::NearMisses, ..sparse }),
    ] {
        bench.row(&format!("census, {name}, against a read"), Target::None, || {
            against_read("scan FILE", core(name, odd))
        });
    }
    bench.row("inspect in 20 million, against a read", Target::Time(1.0), || {
        against_read("inspect FILE 0x600004000000", dense())
    });
    bench.row("refs in 20 million, against a read", Target::Time(3.0), || {
        against_read("refs FILE 0x600004000000", dense())
    });
    bench.row("cycles in 20 million, against a read", Target::Time(60.0), || {
        against_read("cycles FILE", dense())
    });
    bench.row("verify of 20 million, against a read", Target::None, || {
        against_read("verify FILE", dense())
    });
    bench.row("20 million objects in 128 MiB, against a read", Target::None, || {
        [isa("scan FILE --objects --json", &dense()).within_128_mib(), myself("read", &dense())]
    });
    bench.row("objects as text, against JSON", Target::None, || {
        ["", "--json"].map(|option| isa(&format!("scan FILE --objects {option}"), &intel()))
    });
    bench.row("objects as JSON, against Python", Target::Speed(10.0), || {
        let core = core("small", Core { mib: 64, density: 900, ..sparse });
        let census = made("small.json", |path| {
            std::fs::write(path, isa("scan FILE --json", &core).command().output().unwrap().stdout)
                .unwrap()
        });
        let mut peer = python("objects FILE", &core);
        peer.0.push(census.display().to_string());
        [isa("scan FILE --objects --json", &core), peer]
    });
    bench.row("census, cold from disk, against a read", Target::None, || {
        against_read("scan FILE", core("cold", sparse))
    });
    bench.row("10 GiB in 128 MiB, against 1 GiB", Target::Time(11.0), || {
        [core("ten", Core { mib: 10 << 10, ..sparse }), core("arm64e", sparse)]
            .map(|path| isa("scan FILE", &path).within_128_mib())
    });
}

fn others(bench: &Bench) {
    let against_objdump = |path: &Path| {
        [
            isa("scan FILE", path),
            job("llvm-objdump-19", "--macho --objc-meta-data --arch all FILE", path),
        ]
    };
    let image = |fixups: &str| made(&format!("image{fixups}"), |path| inputs::image(path, fixups));
    bench.row("20,000 classes, against llvm-objdump", Target::Speed(5.0), || {
        against_objdump(&image("-no_fixup_chains"))
    });
    // With chained fixups llvm-objdump names no class, so it is no peer.
    bench.row("20,000 classes, chained against classic", Target::None, || {
        ["-fixup_chains", "-no_fixup_chains"].map(|fixups| isa("scan FILE", &image(fixups)))
    });
    if let Some(path) = std::env::var_os("ISA_BENCH_IMAGE") {
        bench.row("a real image, against llvm-objdump", Target::Speed(5.0), || {
            against_objdump(path.as_ref())
        });
    }
    let none = Path::new("");
    bench.row("one value, against /bin/true", Target::Time(3.0), || {
        [isa("0x000021a100d88e3b", none), job("/bin/true", "", none)]
    });
    let words = || made("words.txt", inputs::words);
    bench.row("a million words as JSON, against Python", Target::Speed(10.0), || {
        [isa("--json", none), python("words", none)].map(|job| job.reading(&words()))
    });
    bench.row("a million words as text, against JSON", Target::None, || {
        ["", "--json"].map(|option| isa(option, none).reading(&words()))
    });
    let reports = || made("reports", inputs::reports);
    bench.row("1,000 reports, against Python", Target::Speed(2.0), || {
        [isa("crash FILE", &reports()), python("reports FILE", &reports())]
    });
}
