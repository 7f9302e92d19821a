//! The numbers and names in a line, each with what surrounds it.

/// A run of letters and digits. A minus sign and further groups of bits are part of it.
#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub before: &'a str,
    pub text: &'a str,
    pub after: &'a str,
}

fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

impl<'a> Token<'a> {
    pub fn all(line: &'a str) -> impl Iterator<Item = Self> {
        std::iter::successors(Self::find(line, 0), move |token| {
            Self::find(line, line.len() - token.after.len())
        })
    }

    pub fn at_end(line: &'a str) -> Self {
        Self { before: line, text: "", after: "" }
    }

    fn find(line: &'a str, from: usize) -> Option<Self> {
        let bytes = line.as_bytes();
        let mut start = from + bytes[from..].iter().position(|&byte| is_token_byte(byte))?;
        let length = bytes[start..]
            .iter()
            .position(|&byte| !is_token_byte(byte))
            .unwrap_or(line.len() - start);
        let end = start + grouped_bits(&line[start..]).unwrap_or(length);
        if matches!(bytes[..start], [.., b'-'])
            && bytes[..start - 1].last().is_none_or(|&byte| !is_token_byte(byte) && byte != b'-')
        {
            start -= 1;
        }
        Some(Self { before: &line[..start], text: &line[start..end], after: &line[end..] })
    }

    /// The name in `name = …`, `name: …` or `"name": …`, or a register's before a space.
    pub fn label(self) -> Option<&'a str> {
        let before = self.before.trim_end_matches([' ', '\t', '"']);
        let named =
            before.strip_suffix(['=', ':']).map(|before| before.trim_end_matches([' ', '\t', '"']));
        let text = named.unwrap_or(before);
        let name = &text[text.len()
            - text.bytes().rev().take(64).take_while(|&byte| is_token_byte(byte)).count()..];
        (!name.is_empty() && (named.is_some() || is_register(name))).then_some(name)
    }

    /// Whether it has its line to itself, but for quotes and a comma.
    pub fn is_alone(self) -> bool {
        self.before.len() <= 2 && self.after.len() <= 2
    }

    pub fn is_number(&self) -> bool {
        self.text.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit())
    }

    /// Part of a time, a version, a fraction or a UUID.
    pub fn is_fragment(self) -> bool {
        let ends_uuid = self.text.len() == 12 && self.before.ends_with('-');
        ends_uuid
            || matches!(self.before.as_bytes(), [.., b'0'..=b'9', b'.'])
            || matches!(self.after.as_bytes(), [b'.', b'0'..=b'9', ..])
    }

    /// Inside brackets, or part of what `x/a` says that a word points to.
    pub fn is_in_note(self) -> bool {
        let bracket = self.before.bytes().rev().take(64).find(|byte| b"()<>".contains(byte));
        matches!(bracket, Some(b'(' | b'<'))
            || self.before.ends_with("*)")
            || self.before.trim_end().ends_with('+')
            || self.after.starts_with(':')
    }
}

/// The length of a whole word's bits in groups, as calculators show them.
fn grouped_bits(text: &str) -> Option<usize> {
    let digits = text.strip_prefix("0b").map_or(text, str::trim_start);
    let is_group = |group: &str| {
        matches!(group.len(), 4 | 8 | 16 | 32)
            && group.bytes().all(|byte| matches!(byte, b'0' | b'1'))
    };
    let (mut rest, mut end, mut bits) = (digits, 0, 0);
    while let length = rest.bytes().take(33).take_while(|&byte| is_token_byte(byte)).count()
        && is_group(&rest[..length])
        && bits < 64 + 4 * usize::from(digits.starts_with("0000 "))
    {
        (end, bits) = (text.len() - rest.len() + length, bits + length);
        rest = rest[length..].trim_start_matches(' ');
    }
    (bits >= 36).then_some(end)
}

/// The registers that are not a letter and a number.
pub const NAMED_REGISTERS: [&str; 17] = [
    "fp", "lr", "sp", "pc", "far", "esr", "cpsr", "rax", "rbx", "rcx", "rdx", "rdi", "rsi", "rbp",
    "rsp", "rip", "cr2",
];

pub fn is_register(name: &str) -> bool {
    NAMED_REGISTERS.contains(&name)
        || name
            .strip_prefix(['x', 'r'])
            .is_some_and(|number| number.parse::<u8>().is_ok_and(|number| number < 31))
}
