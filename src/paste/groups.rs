//! Equally wide groups of hex digits, and the text that a dump shows beside them.

pub struct Groups<'a> {
    /// As written: each group's highest byte first.
    pub bytes: Vec<u8>,
    pub size: usize,
    pub prefixed: bool,
    /// What follows them.
    pub rest: &'a str,
}

impl<'a> Groups<'a> {
    pub fn read(text: &'a str) -> Option<Self> {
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
            match u64::from_str_radix(digits, 16)
                .ok()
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
pub fn is_gutter(text: &str, bytes: &[u8]) -> bool {
    let shown = bytes.iter().map(|&byte| if matches!(byte, b' '..=b'~') { byte } else { b'.' });
    let counts = |byte: &u8| !matches!(byte, b' ' | b'|');
    !bytes.is_empty() && text.bytes().filter(counts).eq(shown.filter(counts))
}

pub fn without_0x(token: &str) -> (&str, bool) {
    token
        .strip_prefix("0x")
        .or_else(|| token.strip_prefix("0X"))
        .map_or((token, false), |digits| (digits, true))
}
