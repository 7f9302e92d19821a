//! A list of the signatures that are known, so that only a new fix fails a build.

use std::io::{self, Read};

use wildmatch::WildMatch;

use super::Fix;
use super::signature::one_line;
use crate::paste::decoded;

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
    /// The lines that match no fix, each with its number.
    pub unused: Vec<(usize, &'a str)>,
}

impl IgnoreList {
    /// Reads UTF-8, or UTF-16 with a BOM. Spaces and the kind of line ending do not matter.
    pub fn read(reader: impl Read) -> io::Result<Self> {
        let mut text = String::new();
        decoded(reader).read_to_string(&mut text)?;
        let text = text.replace("\r\n", "\n");
        let lines = (1..).zip(text.split(['\n', '\r']).map(one_line));
        Ok(Self {
            lines: lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')).collect(),
        })
    }

    /// Sorts `fixes` into the new and the known.
    pub fn sift<'a, 'h>(&'a self, fixes: &'a [Fix<'h>]) -> Sifted<'a, 'h> {
        let (mut is_known, mut unused) = (vec![false; fixes.len()], Vec::new());
        for (number, line) in &self.lines {
            let (pattern, mut is_used) = (WildMatch::new(line), false);
            for (_, is_known) in
                fixes.iter().zip(&mut is_known).filter(|(fix, _)| pattern.matches(&fix.signature))
            {
                (*is_known, is_used) = (true, true);
            }
            unused.extend((!is_used).then_some((*number, &**line)));
        }
        let new = Vec::from_iter(
            fixes.iter().zip(is_known).filter(|(_, known)| !known).map(|(fix, _)| fix),
        );
        Sifted { ignored: fixes.len() - new.len(), new, unused }
    }
}
