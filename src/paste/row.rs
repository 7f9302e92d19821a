//! Dump rows: an address, then groups of hex digits, then perhaps the same bytes as text.

use super::prose::Prose;
use super::{Item, Pasted};
use crate::word::{Family, Hints, is_likely_isa};

/// Joins the bytes of consecutive rows into words.
pub struct Rows {
    hints: Hints,
    /// The start of a word that the next row may complete.
    partial: Vec<u8>,
    /// The address after the last row, if it had one.
    next: Option<u64>,
    /// The line of the last row, while rows follow each other.
    open: Option<u64>,
    /// Whether the last row that could tell had its groups in memory order.
    memory_order: bool,
}

/// Equally wide groups of hex digits.
struct Groups<'a> {
    /// As written: each group's highest byte first.
    bytes: Vec<u8>,
    size: usize,
    prefixed: bool,
    /// What follows them.
    rest: &'a str,
}

impl Rows {
    pub fn new(hints: Hints) -> Self {
        Self { hints, partial: Vec::new(), next: None, open: None, memory_order: false }
    }

    /// Takes `line` if it belongs to a dump.
    pub fn read(&mut self, line: &str, number: u64, items: &mut Vec<Item>) -> bool {
        let (first, rest) = line.split_at(
            line.bytes().position(|byte| !byte.is_ascii_alphanumeric()).unwrap_or(line.len()),
        );
        let (digits, prefixed) = without_0x(first);
        let address = hex_value(digits).filter(|_| prefixed || digits.len() >= 6).map(|hex| {
            // od counts in octal unless told otherwise.
            u64::from_str_radix(digits, 8)
                .ok()
                .filter(|&octal| !prefixed && self.next == Some(octal))
                .unwrap_or(hex)
        });
        // hexdump and od mark repeats with a star, and end with a lone offset.
        if self.open.is_some()
            && (line == "*"
                || (rest.is_empty()
                    && !prefixed
                    && digits.len() <= 8
                    && address >= self.next
                    && self.next.is_some()))
        {
            return true;
        }

        let after_colon = after_symbol(rest)
            .strip_prefix(':')
            .filter(|_| address.is_some_and(|address| !is_likely_isa(address, self.hints)));
        let row = match (address, after_colon) {
            (Some(_), Some(body)) => {
                match Groups::read(body).filter(|groups| groups.size < 8 || !groups.prefixed) {
                    Some(groups) => Some((address, self.in_memory_order(groups, true))),
                    None => {
                        self.finish(items);
                        return self.words(address, body, number, items);
                    }
                }
            }
            (Some(_), None) if !rest.is_empty() => {
                // With no colon, only a different width sets the address apart.
                let is_row = |groups: &Groups| {
                    2 * groups.size != digits.len()
                        && groups.bytes.len() >= 8
                        && (!prefixed || groups.size == 1)
                };
                Groups::read(rest)
                    .filter(is_row)
                    .map(|groups| (address, self.in_memory_order(groups, false)))
            }
            (Some(_), None) if prefixed => None,
            _ => self.bare_bytes(line).map(|bytes| (None, bytes)),
        };
        let Some((address, bytes)) = row else {
            self.finish(items);
            return false;
        };
        if address != self.next {
            self.finish(items);
        }
        self.add(address, &bytes, items);
        self.open = Some(number);
        true
    }

    /// A row of whole words, which may be in any base and have notes between them.
    fn words(
        &self,
        mut address: Option<u64>,
        body: &str,
        number: u64,
        items: &mut Vec<Item>,
    ) -> bool {
        let start = items.len();
        Prose::new(self.hints).read_row(body, number, items);
        for item in &mut items[start..] {
            if let Item::Word(word) = item {
                (word.address, word.label) = (address, None);
            }
            address = address.map(|address| address.wrapping_add(8));
        }
        true
    }

    /// Bytes with no address: spaced out, or run together as `xxd -p` prints them.
    fn bare_bytes(&self, line: &str) -> Option<Vec<u8>> {
        let continues = self.open.is_some() && self.next.is_none();
        let is_number = line.bytes().all(|byte| byte.is_ascii_digit())
            && (line.len() <= 20 || (line.len() <= 68 && line.bytes().all(|byte| byte <= b'1')));
        if continues || (line.len() > 16 && !is_number) {
            let spaced = || {
                Groups::read(line)
                    .filter(|groups| groups.size == 1 && (continues || groups.bytes.len() >= 8))
            };
            hex::decode(line).ok().or_else(|| Some(spaced()?.bytes))
        } else {
            None
        }
    }

    /// Debuggers print each group as a number. xxd prints bytes in memory order, unless given `-e`.
    fn in_memory_order(&mut self, groups: Groups, has_colon: bool) -> Vec<u8> {
        let Groups { bytes, size, prefixed, rest } = groups;
        let swapped: Vec<u8> =
            bytes.chunks(size).flat_map(|group| group.iter().rev()).copied().collect();
        if size == 1 || prefixed || !has_colon {
            return swapped;
        }
        let merit = |bytes: &[u8]| {
            let isas = bytes
                .as_chunks()
                .0
                .iter()
                .filter(|&&word| is_likely_isa(u64::from_le_bytes(word), self.hints))
                .count();
            (is_gutter(rest, bytes), if size == 2 { 0 } else { isas })
        };
        self.memory_order = match merit(&bytes).cmp(&merit(&swapped)) {
            std::cmp::Ordering::Equal if self.open.is_none() => size == 2,
            std::cmp::Ordering::Equal => self.memory_order,
            order => order.is_gt(),
        };
        if self.memory_order { bytes } else { swapped }
    }

    fn add(&mut self, address: Option<u64>, bytes: &[u8], items: &mut Vec<Item>) {
        let size = if self.hints.layout == Some(Family::Indexed) { 4 } else { 8 };
        let start = address.map(|address| address.wrapping_sub(self.partial.len() as u64));
        self.partial.extend(bytes);
        items.extend((0..).step_by(size).zip(self.partial.chunks_exact(size)).map(
            |(offset, word)| {
                let value = word.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
                Item::Word(Pasted {
                    value,
                    address: start.map(|start| start.wrapping_add(offset)),
                    label: None,
                })
            },
        ));
        self.partial.drain(..self.partial.len() / size * size);
        self.next = address.map(|address| address.wrapping_add(bytes.len() as u64));
    }

    pub fn finish(&mut self, items: &mut Vec<Item>) {
        if let (Some(line), count @ 1..) = (self.open.take(), self.partial.len()) {
            items.push(Item::Unreadable(
                line,
                format!("the dump ends after {count} of a word's 8 bytes"),
            ));
        }
        self.partial.clear();
        self.next = None;
    }
}

impl<'a> Groups<'a> {
    fn read(text: &'a str) -> Option<Self> {
        const MAX_GUTTER: usize = 80;
        let mut groups = Self { bytes: Vec::new(), size: 0, prefixed: false, rest: text };
        loop {
            let text = groups.rest.trim_start_matches([' ', '\t', ',']);
            let (token, rest) = text.split_at(text.find([' ', '\t', ',']).unwrap_or(text.len()));
            let (digits, prefixed) = without_0x(token);
            if groups.bytes.is_empty() {
                (groups.size, groups.prefixed) = (digits.len() / 2, prefixed);
            }
            let fits = matches!(groups.size, 1 | 2 | 4 | 8)
                && (digits.len(), prefixed) == (2 * groups.size, groups.prefixed);
            // The text at the end of a row can itself look like hex.
            match hex_value(digits)
                .filter(|_| fits && !(text.len() <= MAX_GUTTER && is_gutter(text, &groups.bytes)))
            {
                Some(value) => groups.bytes.extend(&value.to_be_bytes()[8 - groups.size..]),
                None => return (!groups.bytes.is_empty()).then_some(groups),
            }
            groups.rest = rest;
        }
    }
}

/// Whether `text` shows `bytes` as characters. Web pages squeeze spaces, so those do not count.
fn is_gutter(text: &str, bytes: &[u8]) -> bool {
    let shown = bytes.iter().map(|&byte| if matches!(byte, b' '..=b'~') { byte } else { b'.' });
    let counts = |byte: &u8| !matches!(byte, b' ' | b'|');
    !bytes.is_empty() && text.bytes().filter(counts).eq(shown.filter(counts))
}

/// Steps over gdb's `<symbol+8>`.
fn after_symbol(text: &str) -> &str {
    let text = text.trim_start();
    text.strip_prefix('<').and_then(|symbol| symbol.find(">:")).map_or(text, |end| &text[end + 2..])
}

fn without_0x(token: &str) -> (&str, bool) {
    token
        .strip_prefix("0x")
        .or_else(|| token.strip_prefix("0X"))
        .map_or((token, false), |digits| (digits, true))
}

fn hex_value(digits: &str) -> Option<u64> {
    u64::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}
