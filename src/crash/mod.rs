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

use std::borrow::Cow;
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
    let text = String::from_utf8_lossy(&bytes);
    let reports: Vec<_> = if ips::is_intact(&text) {
        ips::split(&text).map(|raw| (raw.contains("\"bug_type\""), ips::parse(raw))).collect()
    } else {
        let lines: Vec<_> = text.split(['\n', '\r']).map(clean_line).collect();
        split(&lines)
            .map(|lines| (lines.iter().any(|line| ips::is_header(line)), parse(lines)))
            .collect()
    };
    let found =
        reports.into_iter().filter(|(has_header, report)| *has_header || !report.is_empty());
    Ok(found.map(|(_, report)| report.into()).collect())
}

/// Takes apart reports that were joined, as by `cat`. Console's copy has one report twice.
fn split<'a>(lines: &'a [Cow<'a, str>]) -> impl Iterator<Item = &'a [Cow<'a, str>]> {
    let (mut has_exception, mut awaits_json) = (false, false);
    lines.chunk_by(move |line, next| {
        has_exception |= line.starts_with("Exception Type:") || line.contains("\"exception\"");
        awaits_json |= line.starts_with("Full Report");
        let is_header = ips::is_header(next) && !std::mem::take(&mut awaits_json);
        let starts = is_header
            || ["Process:", "Incident Identifier:", "Translated Report"]
                .iter()
                .any(|start| next.starts_with(start));
        !(starts && std::mem::take(&mut has_exception))
    })
}

fn parse(lines: &[Cow<str>]) -> Report {
    let (json, text) = (ips::parse(&ips::repair(lines)), text::parse(lines));
    if json.registers.len() >= text.registers.len() && json.frame.is_some() {
        json.or(text)
    } else {
        text.or(json)
    }
}
