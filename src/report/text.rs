//! Small pieces of the text views.

use std::fmt::{self, Display};
use std::io::{self, Write};

/// Text from a file, with whatever a terminal would act on spelled out.
pub struct Safe<'a>(pub &'a str);

impl Display for Safe<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let reorders = |c| matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        let acts = |c: char| c.is_control() || reorders(c);
        if !self.0.contains(acts) {
            return f.pad(self.0);
        }
        let spell = |c: char| if acts(c) { c.escape_default().to_string() } else { c.to_string() };
        f.pad(&self.0.chars().map(spell).collect::<String>())
    }
}

/// A number with thousands separators, and a noun to agree with it unless that is empty.
pub struct Count(pub u64, pub &'static str);

impl Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let number = indicatif::HumanCount(self.0);
        f.pad(&match *self {
            Self(_, "") => number.to_string(),
            Self(1, noun) => format!("1 {noun}"),
            Self(_, noun) if noun.ends_with('s') => format!("{number} {noun}es"),
            Self(_, noun) => format!("{number} {noun}s"),
        })
    }
}

/// Writes prose folded to 80 columns, with every line indented.
pub fn paragraph(out: &mut impl Write, indent: usize, text: &str) -> io::Result<()> {
    let mut line = String::new();
    for word in text.split(' ') {
        if !line.is_empty() && indent + line.chars().count() + word.chars().count() > 80 {
            writeln!(out, "{:indent$}{}", "", Safe(line.trim_end()))?;
            line.clear();
        }
        line.extend([word, " "]);
    }
    writeln!(out, "{:indent$}{}", "", Safe(line.trim_end()))
}
