//! A command to time.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

#[derive(Clone, Debug, Default)]
pub struct Job {
    words: Vec<OsString>,
    input: Option<PathBuf>,
    /// A file to drop from the page cache first.
    cold: Option<PathBuf>,
    status: i32,
    times_itself: bool,
}

/// `FILE` in `arguments` stands for `file`.
pub fn job(program: &str, arguments: &str, file: impl AsRef<Path>) -> Job {
    let file = file.as_ref().to_str().unwrap();
    let arguments = arguments.split_whitespace().map(|it| it.replace("FILE", file).into());
    Job { words: [program.into()].into_iter().chain(arguments).collect(), ..Job::default() }
}

pub fn isa(arguments: &str, file: impl AsRef<Path>) -> Job {
    job(env!("CARGO_BIN_EXE_isa"), arguments, file)
}

pub fn python(arguments: &str, file: impl AsRef<Path>) -> Job {
    job("python3", &format!("benches/ratios/peers.py {arguments}"), file)
}

/// This program again, in one of its other roles.
pub fn myself(role: &str, file: impl AsRef<Path>) -> Job {
    job(std::env::current_exe().unwrap().to_str().unwrap(), &format!("{role} FILE"), file)
}

impl Job {
    /// With one more argument.
    pub fn and(mut self, argument: impl Into<OsString>) -> Self {
        self.words.push(argument.into());
        self
    }

    /// The same job for another build of the command. `None` if it is not the command's.
    pub fn for_build(&self, program: &OsStr) -> Option<Self> {
        let mut job = self.clone();
        *job.words.iter_mut().find(|word| *word == env!("CARGO_BIN_EXE_isa"))? = program.into();
        Some(job)
    }

    pub fn reading(self, input: PathBuf) -> Self {
        Self { input: Some(input), ..self }
    }

    pub fn uncached(self, file: PathBuf) -> Self {
        Self { cold: Some(file), ..self }
    }

    pub fn exiting_with(self, status: i32) -> Self {
        Self { status, ..self }
    }

    /// It prints the seconds that count, which leave out its preparation.
    pub fn timing_itself(self) -> Self {
        Self { times_itself: true, ..self }
    }

    /// Under a cap on private memory, which a mapped file does not count against.
    pub fn within_mib(mut self, mib: u64) -> Self {
        self.words.splice(..0, ["prlimit".into(), format!("--data={}", mib << 20).into()]);
        self
    }

    fn command(&self) -> Command {
        let input = self.input.as_ref().map(|path| File::open(path).unwrap());
        let mut command = Command::new(&self.words[0]);
        command.args(&self.words[1..]).stdin(input.map_or(Stdio::null(), Stdio::from));
        command.stderr(Stdio::null());
        command
    }

    pub fn works(&self) -> bool {
        self.seconds().is_ok()
    }

    pub fn run(&self) {
        self.seconds().unwrap();
    }

    pub fn save_to(&self, path: &Path) {
        assert!(self.command().stdout(File::create(path).unwrap()).status().unwrap().success());
    }

    pub fn seconds(&self) -> Result<f64, String> {
        self.cold.iter().for_each(|file| job("dd", "if=FILE iflag=nocache count=0", file).run());
        let stdout = if self.times_itself { Stdio::piped() } else { Stdio::null() };
        let (start, failure) = (Instant::now(), |why| format!("{:?}: {why}", self.words));
        let output =
            self.command().stdout(stdout).output().map_err(|it| failure(it.to_string()))?;
        match (output.status.code() == Some(self.status), self.times_itself) {
            (false, _) => Err(failure(output.status.to_string())),
            (true, false) => Ok(start.elapsed().as_secs_f64()),
            (true, true) => Ok(String::from_utf8_lossy(&output.stdout).trim().parse().unwrap()),
        }
    }
}
