//! Running the command, and snapshots of what it prints.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

use proptest::test_runner::{Config as ProptestConfig, RngSeed};
use serde_json::Value;

pub struct Run {
    pub command: String,
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `isa` in the project's root, with arguments split at spaces.
pub fn isa(line: &str) -> Run {
    isa_with(&line.split_whitespace().collect::<Vec<_>>(), b"")
}

pub fn isa_with(args: &[&str], stdin: &[u8]) -> Run {
    run(command(), args, stdin)
}

pub fn command() -> Command {
    // Set when the tests are built for another CPU.
    let mut command = match std::env::var("ISA_TEST_RUNNER") {
        Ok(runner) => {
            let mut command = Command::new(runner);
            command.arg(env!("CARGO_BIN_EXE_isa"));
            command
        }
        Err(_) => Command::new(env!("CARGO_BIN_EXE_isa")),
    };
    command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
    command
}

/// A temporary folder to put inputs in and run from, so that snapshots hold no changing path.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with(name: &str, bytes: impl AsRef<[u8]>) -> Self {
        let folder = Self::new();
        folder.write(name, bytes);
        folder
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, bytes).unwrap();
    }

    pub fn isa(&self, line: impl AsRef<str>) -> Run {
        self.run(command(), line.as_ref())
    }

    /// With `home`, a path in this folder, as the home folder.
    pub fn isa_at_home(&self, home: &str, line: &str) -> Run {
        let mut command = command();
        command.env("HOME", self.path().join(home));
        self.run(command, line)
    }

    /// With 256 MiB of private memory, where the system enforces that.
    pub fn capped(&self, line: impl AsRef<str>) -> Run {
        let (mut shell, isa) = (Command::new("sh"), command());
        shell
            .args(["-c", "ulimit -d 262144; exec \"$@\"", "sh"])
            .arg(isa.get_program())
            .args(isa.get_args());
        shell.env("RAYON_NUM_THREADS", "4");
        self.run(if cfg!(target_os = "linux") { shell } else { isa }, line.as_ref())
    }

    fn run(&self, mut command: Command, line: &str) -> Run {
        command.current_dir(self.path());
        run(command, &Vec::from_iter(line.split_whitespace()), b"")
    }
}

pub fn testdata(name: &str) -> Vec<u8> {
    std::fs::read(format!("testdata/{name}")).unwrap()
}

/// A file that `testdata/` keeps with `.xz` after its name. Unpacking is slow, so it is done once.
pub fn unpacked(name: &str) -> Vec<u8> {
    type Slot = Arc<OnceLock<Vec<u8>>>;
    static FILES: Mutex<BTreeMap<String, Slot>> = Mutex::new(BTreeMap::new());
    let slot = FILES.lock().unwrap().entry(name.into()).or_default().clone();
    let unpack = || {
        let mut bytes = Vec::new();
        lzma_rs::xz_decompress(&mut &testdata(&format!("{name}.xz"))[..], &mut bytes).unwrap();
        bytes
    };
    slot.get_or_init(unpack).clone()
}

/// Property tests are seeded, so that a failure comes back.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

fn run(mut command: Command, args: &[&str], stdin: &[u8]) -> Run {
    command.args(args);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut pipe = child.stdin.take().unwrap();
    let output = std::thread::scope(|scope| {
        // The command may stop reading early.
        scope.spawn(move || pipe.write_all(stdin).ok());
        child.wait_with_output().unwrap()
    });
    Run {
        command: format!("isa {}", args.join(" ")),
        status: output.status.code().expect("no signal"),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

impl Run {
    /// The JSON records of one type, from a run that succeeded.
    pub fn records(&self, kind: &str) -> Vec<Value> {
        self.records_with_status(0, kind)
    }

    /// The same, from a run that must have ended with `status` and said something.
    pub fn records_with_status(&self, status: i32, kind: &str) -> Vec<Value> {
        assert_eq!(self.status, status, "{}", self.transcript());
        assert!(!self.stdout.is_empty() || !self.stderr.is_empty(), "{} was silent", self.command);
        let records = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        records.filter(|record| record["type"] == kind).collect()
    }

    /// Live objects by class name, from a census.
    pub fn counts(&self) -> BTreeMap<String, u64> {
        let mut counts = BTreeMap::new();
        for record in self.records("class_count").iter().filter(|record| record["count"] != 0) {
            let name = record["display_name"].as_str().unwrap_or("?");
            *counts.entry(name.into()).or_default() += record["count"].as_u64().unwrap();
        }
        counts
    }

    /// The run as a terminal would show it.
    pub fn transcript(&self) -> String {
        let stderr: String = self.stderr.lines().map(|line| format!("[stderr] {line}\n")).collect();
        let status =
            if self.status == 0 { String::new() } else { format!("[exit {}]\n", self.status) };
        format!("$ {}\n{}{stderr}{status}", self.command, self.stdout)
    }
}

/// Compares the runs with `snapshots/NAME.snap`.
pub fn snapshot(name: &str, runs: impl IntoIterator<Item = Run>) {
    let text = runs.into_iter().map(|run| run.transcript()).collect::<Vec<_>>().join("\n");
    let mut settings = insta::Settings::clone_current();
    settings.set_snapshot_path("../../snapshots");
    settings.set_prepend_module_to_snapshot(false);
    settings.set_omit_expression(true);
    settings.bind(|| insta::assert_snapshot!(name, text));
}

/// The rows of a tab-separated file in `testdata/`, by column name.
pub fn table(name: &str) -> Vec<HashMap<String, String>> {
    let text = std::fs::read_to_string(format!("testdata/{name}")).unwrap();
    let mut rows = text.lines().map(|line| line.split('\t').map(String::from));
    let header = rows.next().unwrap();
    rows.map(|row| header.clone().zip(row).collect()).collect()
}

/// A number from JSON or a table, where hex has `0x` and `-` is none.
pub fn number(value: impl Into<Value>) -> Option<u64> {
    match value.into() {
        Value::String(text) => match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).ok(),
            None => text.parse().ok(),
        },
        value => value.as_u64(),
    }
}

pub fn counts<const N: usize>(pairs: [(&str, u64); N]) -> BTreeMap<String, u64> {
    pairs.map(|(name, count)| (name.to_string(), count)).into()
}
