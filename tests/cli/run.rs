//! Running the command, and snapshots of what it prints.

use std::io::Write;
use std::process::{Command, Stdio};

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
    let mut command = Command::new(env!("CARGO_BIN_EXE_isa"));
    command.args(args).env_remove("CLICOLOR_FORCE");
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
    /// The JSON records of one type.
    pub fn records(&self, kind: &str) -> Vec<Value> {
        let records = self.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        records.filter(|record| record["type"] == kind).collect()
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
pub fn table(name: &str) -> Vec<std::collections::HashMap<String, String>> {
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
