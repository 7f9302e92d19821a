//! A list of the signatures that are known, so that only a new fix fails a build.

use std::io::{self, Read};

use foldhash::HashSet;
use wildmatch::WildMatch;

use super::Fix;
use super::signature::one_line;
use crate::paste::decoded;

/// A larger file is something else, such as a dump.
const LARGEST_LIST: u64 = 16 << 20;

/// A signature on each line, in which `*` and `?` match. A line that starts with `#` is a comment.
#[derive(Clone, Debug, Default)]
pub struct IgnoreList {
    /// Each with its number.
    lines: Vec<(usize, String)>,
}

/// Fixes, less those on a list.
#[derive(Clone, Debug)]
pub struct Sifted<'a, 'h> {
    /// Those that match no line.
    pub new: Vec<&'a Fix<'h>>,
    /// How many others there are.
    pub ignored: usize,
    /// How many of those lack names, so that a new mistake could have the same signature.
    pub nameless: usize,
    /// The lines that match no fix, each with its number.
    pub unused: Vec<(usize, &'a str)>,
}

impl IgnoreList {
    /// Reads UTF-8, or UTF-16 with a BOM. Spaces and the kind of line ending do not matter.
    pub fn read(reader: impl Read) -> io::Result<Self> {
        let mut text = String::new();
        if decoded(reader).take(LARGEST_LIST).read_to_string(&mut text)? as u64 == LARGEST_LIST {
            return Err(io::Error::other("too large to be a list of signatures"));
        }
        let text = text.replace("\r\n", "\n");
        let lines = (1..).zip(text.split(['\n', '\r']).map(one_line));
        Ok(Self {
            lines: lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).collect(),
        })
    }

    /// Sorts `fixes` into the new and the known.
    pub fn sift<'a, 'h>(&'a self, fixes: &'a [Fix<'h>]) -> Sifted<'a, 'h> {
        let signatures = HashSet::from_iter(fixes.iter().map(|fix| &*fix.signature));
        let (mut known, mut unused) = (HashSet::<&str>::default(), Vec::new());
        for (number, line) in &self.lines {
            let matching = matching(line, &signatures);
            unused.extend(matching.is_empty().then_some((*number, &**line)));
            known.extend(matching);
        }
        let (ignored, new): (Vec<_>, _) =
            fixes.iter().partition(|fix| known.contains(&*fix.signature));
        let nameless = ignored.iter().filter(|fix| fix.lacks_names()).count();
        Sifted { new, ignored: ignored.len(), nameless, unused }
    }
}

fn matching<'a>(line: &str, signatures: &HashSet<&'a str>) -> Vec<&'a str> {
    if !line.contains(['*', '?']) {
        return Vec::from_iter(signatures.get(line).copied());
    }
    let pattern = WildMatch::new(line);
    signatures.iter().copied().filter(|signature| pattern.matches(signature)).collect()
}
