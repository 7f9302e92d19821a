//! The numbers and identifiers of today's mangling.

/// An identifier can borrow this many earlier words, each by a letter.
const MAX_WORDS: usize = 26;
/// Each letter can add a long word, so a short text could make a huge name.
const MAX_IDENTIFIER: usize = 1 << 12;

/// A place in a mangled text.
pub(super) struct Cursor<'a> {
    text: &'a [u8],
    pub position: usize,
    words: Vec<&'a [u8]>,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, position: 0, words: Vec::new() }
    }

    pub fn peek(&self) -> Option<u8> {
        self.text.get(self.position).copied()
    }

    pub fn byte(&mut self) -> Option<u8> {
        self.take(1).map(|bytes| bytes[0])
    }

    pub fn eat(&mut self, byte: u8) -> bool {
        self.eat_any(&[byte]).is_some()
    }

    pub fn eat_any(&mut self, bytes: &[u8]) -> Option<u8> {
        self.peek().filter(|next| bytes.contains(next)).and_then(|_| self.byte())
    }

    pub fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        let bytes = self.text.get(self.position..)?.get(..length)?;
        self.position += length;
        Some(bytes)
    }

    /// `None` if no digit is next, or the number is absurd.
    pub fn number(&mut self) -> Option<usize> {
        let digits = self.text[self.position..].iter().take_while(|c| c.is_ascii_digit()).count();
        str::from_utf8(self.take(digits)?).ok()?.parse::<u16>().ok().map(usize::from)
    }

    /// `_` is 0, `0_` is 1, and so on.
    pub fn index(&mut self) -> Option<usize> {
        let index = if self.peek()? == b'_' { 0 } else { self.number()? + 1 };
        self.eat(b'_').then_some(index)
    }

    pub fn identifier(&mut self) -> Option<String> {
        let mut borrows = self.eat(b'0');
        if borrows && self.eat(b'0') {
            let length = self.number()?;
            self.eat(b'_');
            return punycode(self.take(length)?);
        }
        let mut name = Vec::new();
        loop {
            while borrows && self.peek()?.is_ascii_alphabetic() {
                let letter = self.byte()?;
                // A capital marks the last borrowed word.
                borrows = letter.is_ascii_lowercase();
                name.extend(*self.words.get(usize::from(letter.to_ascii_lowercase() - b'a'))?);
                if name.len() > MAX_IDENTIFIER {
                    return None;
                }
            }
            if self.eat(b'0') {
                break;
            }
            let length = self.number()?;
            let piece = self.take(length)?;
            self.note_words(piece);
            name.extend(piece);
            if !borrows {
                break;
            }
        }
        String::from_utf8(name).ok().filter(|name| !name.is_empty())
    }

    /// A word ends at an underscore, or before a capital that follows no capital.
    fn note_words(&mut self, piece: &'a [u8]) {
        let continues =
            |a: &u8, b: &u8| *b != b'_' && (a.is_ascii_uppercase() || !b.is_ascii_uppercase());
        let words = piece.chunk_by(continues).filter_map(|chunk| {
            let start = chunk.iter().position(|&c| c != b'_' && !c.is_ascii_digit())?;
            Some(&chunk[start..]).filter(|word| word.len() >= 2)
        });
        let room = MAX_WORDS - self.words.len();
        self.words.extend(words.take(room));
    }
}

/// RFC 3492, with `_` as the delimiter and `A` to `J` as the digits from 26 on.
fn punycode(text: &[u8]) -> Option<String> {
    let (plain, coded) = match text.iter().rposition(|&c| c == b'_') {
        Some(at) => (&text[..at], &text[at + 1..]),
        None => (&[][..], text),
    };
    let mut name: Vec<char> = plain.iter().map(|&c| char::from(c)).collect();
    let mut digits = coded.iter().peekable();
    let (mut code, mut place, mut bias, mut damping) = (128_u32, 0_u32, 72_u32, 700);
    while digits.peek().is_some() {
        let (mut delta, mut weight) = (0_u32, 1_u32);
        for step in (36_u32..).step_by(36) {
            let digit = u32::from(match digits.next()? {
                c @ b'a'..=b'z' => c - b'a',
                c @ b'A'..=b'J' => c - b'A' + 26,
                _ => return None,
            });
            delta = delta.checked_add(digit.checked_mul(weight)?)?;
            let threshold = step.saturating_sub(bias).clamp(1, 26);
            if digit < threshold {
                break;
            }
            weight = weight.checked_mul(36 - threshold)?;
        }
        let length = name.len() as u32 + 1;
        place = place.checked_add(delta)?;
        code = code.checked_add(place / length)?;
        place %= length;
        name.insert(place as usize, char::from_u32(code)?);
        place += 1;

        delta /= std::mem::replace(&mut damping, 2);
        delta += delta / length;
        bias = 0;
        while delta > 455 {
            delta /= 35;
            bias += 36;
        }
        bias += 36 * delta / (delta + 38);
    }
    Some(name.into_iter().collect())
}
