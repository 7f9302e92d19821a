//! Named values, and numbers in prose.

use super::{Item, Pasted};
use crate::word::{
    Base, Family, FieldName, Hints, Layout, LookAlike, decode, is_likely_isa, parse_value,
};

pub struct Prose {
    hints: Hints,
    /// A name that ended the last line, whose value may start this one.
    dangling: Option<String>,
    /// The debugger's last `$0` that was an isa, for a later `$0 & mask`.
    last_result: Option<(String, u64)>,
}

/// A run of letters and digits, and the text on either side.
#[derive(Clone, Copy)]
struct Token<'a> {
    before: &'a str,
    text: &'a str,
    after: &'a str,
}

fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

impl<'a> Token<'a> {
    /// The first token at or after byte `from`. A minus sign and groups of bits are part of it.
    fn find(line: &'a str, from: usize) -> Option<Self> {
        let bytes = line.as_bytes();
        let mut start = from + bytes[from..].iter().position(|&byte| is_token_byte(byte))?;
        let length = bytes[start..]
            .iter()
            .position(|&byte| !is_token_byte(byte))
            .unwrap_or(line.len() - start);
        let end = start + grouped_bits(&line[start..]).unwrap_or(length);
        if matches!(
            bytes[..start],
            [b'-']
                | [
                    ..,
                    b' ' | b'\t' | b'=' | b'(' | b':' | b'"' | b')' | b'[' | b'`' | b'|' | b',',
                    b'-'
                ]
        ) {
            start -= 1;
        }
        Some(Self { before: &line[..start], text: &line[start..end], after: &line[end..] })
    }

    /// The name in `name = …`, `name: …` or `"name": …`, or a register's before a space.
    fn label(self) -> Option<&'a str> {
        let before = self.before.trim_end_matches([' ', '\t', '"']);
        let named =
            before.strip_suffix(['=', ':']).map(|before| before.trim_end_matches([' ', '\t', '"']));
        Some(last_token(named.unwrap_or(before)))
            .filter(|name| !name.is_empty() && (named.is_some() || is_register(name)))
    }

    /// Part of a time, a version, a fraction or a UUID.
    fn is_fragment(self) -> bool {
        matches!(self.before.as_bytes(), [.., b'0'..=b'9', b'.'] | [.., b'0'..=b'9' | b'a'..=b'f' | b'A'..=b'F', b'-'])
            || matches!(self.after.as_bytes(), [b'.', b'0'..=b'9', ..])
    }
}

fn last_token(text: &str) -> &str {
    &text
        [text.len() - text.bytes().rev().take(64).take_while(|&byte| is_token_byte(byte)).count()..]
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

pub fn is_register(name: &str) -> bool {
    const NAMED: [&str; 17] = [
        "fp", "lr", "sp", "pc", "far", "esr", "cpsr", "rax", "rbx", "rcx", "rdx", "rdi", "rsi",
        "rbp", "rsp", "rip", "cr2",
    ];
    NAMED.contains(&name)
        || name
            .strip_prefix(['x', 'r'])
            .is_some_and(|number| number.parse::<u8>().is_ok_and(|number| number < 31))
}

/// Lines whose numbers are all addresses: a memory command, a fault, a frame or an image's range.
fn has_only_addresses(line: &str) -> bool {
    let mut words = line.split_ascii_whitespace();
    match [words.next(), words.next(), words.next()].map(Option::unwrap_or_default) {
        [_, "", _] => false,
        ["(lldb)" | "(gdb)", command, _] => {
            ["x", "memory", "mem", "image"].contains(&command.split('/').next().unwrap_or_default())
        }
        ["frame", ..] => true,
        [start, "-", end] => start.starts_with("0x") && end.starts_with("0x"),
        [index, _, address] if index.len() <= 3 && index.parse::<u16>().is_ok() => {
            address.starts_with("0x") && line.contains(" + ")
        }
        _ => line.contains("KERN_") || line.contains("EXC_BAD_ACCESS"),
    }
}

impl Prose {
    pub fn new(hints: Hints) -> Self {
        Self { hints, dangling: None, last_result: None }
    }

    /// The words after a dump row's address. What does not start with one is an instruction or text.
    pub fn read_row(&mut self, body: &str, number: u64, items: &mut Vec<Item>) {
        let mut from = 0;
        while let Some(token) = Token::find(body, from) {
            let is_number =
                token.text.trim_start_matches('-').starts_with(|c: char| c.is_ascii_digit());
            // `x/a` follows a word with what it points to.
            let is_note = token.before.ends_with([')', '+'])
                || token.before.ends_with("+ ")
                || token.after.starts_with(':');
            if is_number
                && !is_note
                && (from == 0
                    || token.text.len() > 8
                    || token.before.ends_with('\t')
                    || body.bytes().all(|byte| !byte.is_ascii_alphabetic()))
            {
                items.extend(match self.value(token.text, true) {
                    Ok(value) => {
                        value.map(|value| Item::Word(Pasted { value, address: None, label: None }))
                    }
                    Err(why) => Some(Item::Unreadable(number, why)),
                });
            } else if from == 0 {
                return;
            }
            from = body.len() - token.after.len();
        }
    }

    pub fn read(&mut self, line: &str, number: u64, items: &mut Vec<Item>) {
        let dangling = self.dangling.take();
        if line.contains([' ', '\t']) && has_only_addresses(line) {
            return;
        }
        let (mut from, mut address, mut mask, mut last) = (0, None, None, None::<u64>);
        let mut isa = self
            .last_result
            .as_ref()
            .filter(|(name, _)| line.contains(&format!("{name} ")))
            .map(|(_, value)| *value);
        while let Some(token) = Token::find(line, from) {
            from = line.len() - token.after.len();
            let label = if token.before.is_empty() { dangling.as_deref() } else { token.label() };
            let alone = token.after.len() <= 2 && token.before.len() <= 2;
            let announced = alone
                || label.is_some_and(announces_word)
                || token.before.trim_end().ends_with("long)");
            if token.is_fragment() || label.is_some_and(is_no_word) {
                continue;
            }
            let value = match self.value(token.text, announced) {
                Ok(Some(value)) => value,
                Ok(None) => continue,
                Err(why) => {
                    items.push(Item::Unreadable(number, why));
                    continue;
                }
            };
            let follows = token.after.trim_start();
            if LookAlike::of(value) == Some(LookAlike::Mask) {
                mask = Some(value);
            } else if ["dq ", "DCQ ", ".quad "]
                .iter()
                .any(|directive| follows.starts_with(directive))
            {
                address = Some(value);
            } else if (token.after.starts_with(':') && !is_likely_isa(value, self.hints))
                || (last == Some(value) && label.is_none() && !token.text.starts_with("0x"))
            {
                // An address, or the last value again in another base.
            } else {
                if (label.is_some_and(|label| label.starts_with('$')) || !alone)
                    && is_likely_isa(value, self.hints)
                {
                    isa = Some(value);
                    self.last_result = label
                        .filter(|label| label.starts_with('$'))
                        .map(|label| (label.into(), value));
                }
                last = Some(value);
                items.push(Item::Word(Pasted {
                    value,
                    address: address.take(),
                    label: label.map(String::from),
                }));
            }
        }
        if let (Some(value), Some(mask), true) = (isa, mask, line.contains('&')) {
            items
                .extend(self.is_wrong_mask(value, mask).then_some(Item::WrongMask { value, mask }));
        }
        if line.ends_with([':', '=']) {
            self.dangling = Token { before: line, text: "", after: "" }
                .label()
                .filter(|label| is_register(label))
                .map(String::from);
        }
    }

    /// Text is full of numbers. One counts if its spelling, its name or its bits say that it is a word.
    fn value(&self, token: &str, announced: bool) -> Result<Option<u64>, String> {
        let text = token.trim_start_matches('-');
        let is_prefixed =
            text.len() > 2 && ["0x", "0X"].iter().any(|prefix| text.starts_with(prefix));
        let has_digit = text.bytes().take(16).any(|byte| byte.is_ascii_digit());
        // Frida's ruler.
        if !has_digit
            || (text.len() < 9 && !announced)
            || text.eq_ignore_ascii_case("0123456789abcdef")
        {
            return Ok(None);
        }
        let number = match parse_value(token, self.hints) {
            Ok(number) => number,
            Err(why) if is_prefixed && text.len() < 32 => {
                return Err(format!("{token} is not a value: {why}"));
            }
            Err(_) => return Ok(None),
        };
        let is_decimal = text.bytes().all(|byte| byte.is_ascii_digit()) && !text.starts_with('0');
        let spelled_as_word = is_prefixed
            || (number.base == Base::Binary && text.len() > 32)
            || (text.len() > 8 && text.ends_with(['h', 'H']))
            || (text.len() == 16 && !is_decimal);
        Ok(match number.otherwise {
            _ if spelled_as_word || is_likely_isa(number.value, self.hints) => Some(number.value),
            // Nothing prints a bare number in hex and leaves out the zeros.
            Some((Base::Decimal, decimal)) if announced && text.len() != 16 => Some(decimal),
            _ => {
                (announced && (is_decimal || text == "0" || text.len() > 8)).then_some(number.value)
            }
        })
    }

    fn is_wrong_mask(&self, value: u64, mask: u64) -> bool {
        let reading = decode(value, self.hints).readings[0];
        let layout = reading.format.layout;
        let is_class_mask = Layout::ALL.iter().any(|other| other.isa_mask == mask);
        // On arm64e, each platform has its own mask.
        let is_its_own = mask == layout.isa_mask || layout.family == Family::Arm64e;
        is_class_mask && !(is_its_own && Some(value & mask) == reading.class_pointer())
    }
}

fn announces_word(label: &str) -> bool {
    label.starts_with('$')
        || is_register(label)
        || matches!(label, "isa" | "bits" | "cls" | "value")
}

/// A field of a printed `isa_t`, or a number that crash reports keep beside a value.
fn is_no_word(label: &str) -> bool {
    let fields =
        [FieldName::Shiftcls, FieldName::ShiftclsAndSig, FieldName::Magic, FieldName::ExtraRc];
    fields.iter().any(|field| field.as_str() == label)
        || matches!(label, "symbolLocation" | "address" | "base" | "imageOffset")
}
