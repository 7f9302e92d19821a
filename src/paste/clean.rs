//! Undoing what editors, browsers and chat do to text.

use std::borrow::Cow;
use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// UTF-8, from UTF-8 or from whatever a BOM says.
pub fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// A line with ASCII punctuation and spaces, and without markup or a quote or comment prefix.
pub fn clean_line(line: &str) -> Cow<'_, str> {
    let is_plain = |byte: u8| byte.is_ascii() && !matches!(byte, b'<' | b'&' | b'*' | b'\\' | 0x1b);
    if line.bytes().fold(true, |plain, byte| plain & is_plain(byte)) {
        return without_prefix(line).into();
    }
    let (mut clean, mut rest) = (String::new(), line);
    while let Some(c) = rest.chars().next() {
        let (length, replacement) = markup(rest).unwrap_or((c.len_utf8(), ascii_form(c)));
        clean.extend(replacement);
        rest = &rest[length..];
    }
    without_prefix(&clean).to_string().into()
}

fn without_prefix(mut line: &str) -> &str {
    loop {
        line = line.trim();
        match line
            .strip_prefix(['>', '/', '#', '`'])
            .or_else(|| line.strip_prefix("- "))
            .or_else(|| line.strip_prefix("* "))
        {
            Some(rest) => line = rest,
            None => return line.trim_end_matches('`'),
        }
    }
}

/// `None` for a character that does not show.
pub fn ascii_form(c: char) -> Option<char> {
    match c {
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}' | '\u{feff}' => {
            None
        }
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(c) - 0xfee0),
        '\u{2010}'..='\u{2015}' | '\u{2212}' => Some('-'),
        '“' | '”' => Some('"'),
        // Blog engines turn the x of 0x into a times sign.
        '×' => Some('x'),
        _ if c.is_whitespace() && !c.is_ascii() => Some(' '),
        _ => Some(c),
    }
}

/// The length of the markup or terminal colour code at the start of `text`, and what it stands for.
fn markup(text: &str) -> Option<(usize, Option<char>)> {
    const ENTITIES: [(&str, char); 5] =
        [("&nbsp;", ' '), ("&amp;", '&'), ("&lt;", '<'), ("&gt;", '>'), ("&quot;", '"')];
    const TAGS: [&str; 14] = [
        "b", "i", "p", "br", "em", "li", "td", "tr", "div", "pre", "code", "font", "span", "strong",
    ];
    let through = |end: u8| text.bytes().take(256).position(|byte| byte == end).map(|at| at + 1);
    if text.starts_with("\u{1b}[") {
        through(b'm').map(|length| (length, None))
    } else if let [b'\\', escaped @ (b'_' | b'*' | b'[' | b']' | b'$' | b'#' | b'<' | b'>'), ..] =
        text.as_bytes()
    {
        Some((2, Some(char::from(*escaped))))
    } else if text.starts_with("**") && !text.starts_with("**)") {
        Some((2, None))
    } else if let Some(tag) = text.strip_prefix('<') {
        let tag = tag.trim_start_matches('/');
        let is_known = TAGS.iter().any(|name| {
            tag.strip_prefix(name).is_some_and(|rest| rest.starts_with([' ', '>', '/']))
        });
        through(b'>').filter(|_| is_known).map(|length| (length, Some(' ')))
    } else {
        ENTITIES
            .iter()
            .find(|(entity, _)| text.starts_with(entity))
            .map(|&(entity, c)| (entity.len(), Some(c)))
    }
}
