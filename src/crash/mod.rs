//! Why objc_msgSend, objc_retain or objc_release crashed, from a crash report.
//!
//! ```
//! use objc_isa::crash::{Verdict, read};
//!
//! let text = "Exception Subtype: KERN_INVALID_ADDRESS at 0x0000000000000010
//!     0   libobjc.A.dylib   0x00000001a0c06e9d objc_msgSend + 32
//!     x0: 0x0000600002a1c040";
//! assert_eq!(read(text.as_bytes())?[0].verdict, Verdict::ZeroedObject);
//! # Ok::<(), std::io::Error>(())
//! ```

mod ips;
mod report;
mod text;
mod verdict;

use std::io::{self, Read};

pub use report::{Frame, Register, Report};
pub use verdict::{Crash, IsaRegister, Load, Verdict, Why};

use crate::paste::{clean_line, decoded};

/// Real reports stay under 2 MiB.
const MAX_SIZE: u64 = 32 << 20;

/// The crashes in `input`: `.ips`, `.crash`, Console's copy of both, or a fragment of any.
/// Empty if it holds nothing of a report.
pub fn read(input: impl Read) -> io::Result<Vec<Crash>> {
    let mut bytes = Vec::with_capacity(128 << 10);
    if decoded(input).take(MAX_SIZE + 1).read_to_end(&mut bytes)? as u64 > MAX_SIZE {
        return Err(io::Error::other("over 32 MiB, which is too large for a crash report"));
    }
    let text = String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    Ok(split(&text).filter_map(parse).map(Crash::from).collect())
}

/// Reports that were joined, as by `cat`, each start with one of these lines.
fn split(text: &str) -> impl Iterator<Item = &str> {
    let starts = |marker| memchr::memmem::find_iter(text.as_bytes(), marker).map(|at| at + 1);
    let is_console_copy = memchr::memmem::find(text.as_bytes(), b"Translated Report").is_some();
    let mut ends: Vec<_> = starts("\n{\"").filter(|_| !is_console_copy).collect();
    ends.retain(|&at| {
        text[at..]
            .lines()
            .next()
            .is_some_and(|line| line.contains("\"bug_type\"") && line.len() < 2048)
    });
    if ends.is_empty() {
        ends.extend(starts("\nProcess:").skip(usize::from(!text.starts_with("Process:"))));
    }
    ends.into_iter()
        .chain([text.len()])
        .scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}

fn parse(raw: &str) -> Option<Report> {
    if let Some(report) = ips::is_intact(raw).then(|| ips::parse(raw)) {
        return Some(report).filter(|report| !report.is_empty() || raw.contains("\"bug_type\""));
    }
    let lines: Vec<_> = raw.split(['\n', '\r']).map(clean_line).collect();
    let (json, text) = (ips::parse(&ips::repair(&lines)), text::parse(&lines));
    let report = if json.registers.len() >= text.registers.len() && json.frame.is_some() {
        json.or(text)
    } else {
        text.or(json)
    };
    (!report.is_empty() || raw.contains("\"bug_type\"")).then_some(report)
}
