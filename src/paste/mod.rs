//! The words in text that people paste: debugger output, hex dumps, logs and prose.
//!
//! ```
//! use objc_isa::paste::{Item, Reader};
//!
//! let text = "(lldb) x pet\n0x1006a4c10: a5 c2 00 00 01 80 1d 01  ........\n";
//! let items = Reader::new(text.as_bytes(), Default::default()).next().unwrap()?;
//! let [Item::Word(word)] = &items[..] else { panic!() };
//! assert_eq!((word.value, word.address), (0x011d_8001_0000_c2a5, Some(0x1_006a_4c10)));
//! # Ok::<(), std::io::Error>(())
//! ```

mod clean;
mod groups;
mod prose;
mod row;
mod token;

use std::io::{self, BufRead, BufReader, Read};

pub(crate) use clean::{clean_line, decoded};
pub(crate) use token::{NAMED_REGISTERS, is_register};

use crate::word::Hints;

/// A word in the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pasted {
    /// Its 64 bits.
    pub value: u64,
    /// Its address, if it is in a dump row.
    pub address: Option<u64>,
    /// The register or variable that the text gives it.
    pub label: Option<String>,
}

/// Something found in the text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// A word, isa or not.
    Word(Pasted),
    /// The text masks an isa with another layout's mask.
    WrongMask {
        /// The isa.
        value: u64,
        /// The mask in the text.
        mask: u64,
    },
    /// The text is a crash report, of which `crash` can say more.
    CrashReport,
    /// Something on this line starts as a word and is none, for this reason.
    Unreadable(u64, String),
}

/// Longer lines are cut at a space, so that memory does not grow with the input.
const MAX_LINE: usize = 256 << 10;

/// Yields the items of each run of lines as it arrives. Takes UTF-8, or UTF-16 with a BOM.
pub struct Reader<'a> {
    input: BufReader<Box<dyn Read + Send + 'a>>,
    /// The start of a line whose end has not come yet.
    pending: Vec<u8>,
    line: u64,
    rows: row::Rows,
    prose: prose::Prose,
    finished: bool,
}

impl<'a> Reader<'a> {
    /// `hints` help with digits that fit two bases or byte orders.
    pub fn new(input: impl Read + Send + 'a, hints: Hints) -> Self {
        Self {
            input: BufReader::with_capacity(MAX_LINE, Box::new(decoded(input))),
            pending: Vec::new(),
            line: 0,
            rows: row::Rows::new(hints),
            prose: prose::Prose::new(hints),
            finished: false,
        }
    }

    fn read_batch(&mut self) -> io::Result<Vec<Item>> {
        let arrived = self.input.fill_buf()?;
        self.pending.extend(arrived);
        let count = arrived.len();
        self.input.consume(count);
        self.finished = count == 0;

        let length = self.pending.len();
        let end = match memchr::memrchr2(b'\n', b'\r', &self.pending) {
            _ if self.finished => length,
            Some(at) => at + 1,
            None if length < MAX_LINE => 0,
            None => memchr::memrchr2(b' ', b',', &self.pending).map_or(length, |at| at + 1),
        };
        let mut items = Vec::new();
        for line in String::from_utf8_lossy(&self.pending[..end]).split_inclusive('\n') {
            for part in line.split('\r').map(clean_line).filter(|part| !part.is_empty()) {
                if !self.rows.read(&part, self.line + 1, &mut items) {
                    self.prose.read(&part, self.line + 1, &mut items);
                }
            }
            self.line += u64::from(line.ends_with('\n'));
        }
        self.pending.drain(..end);
        if self.finished {
            self.rows.finish(&mut items);
        }
        Ok(items)
    }
}

impl Iterator for Reader<'_> {
    type Item = io::Result<Vec<Item>>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut batches = std::iter::from_fn(|| {
            (!self.finished).then(|| self.read_batch().inspect_err(|_| self.finished = true))
        });
        batches.find(|batch| !batch.as_ref().is_ok_and(Vec::is_empty))
    }
}
