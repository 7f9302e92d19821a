//! Following the shifts and masks with which someone takes an isa apart in a debugger.

use super::item::Item;
use super::token::{Token, is_register};
use crate::word::{Hints, History, Operation, parse_hex};

/// More operations than this on one line are no work done by hand.
const MAX_OPERATIONS: usize = 8;

pub struct Steps {
    history: History,
    /// Those of the last line, whose result a debugger prints on this one.
    typed: Vec<Operation>,
}

impl Steps {
    pub fn new(hints: Hints) -> Self {
        Self { history: History::new(hints), typed: Vec::new() }
    }

    /// Says which of `items`, the finds on `line`, were worked out from earlier words.
    pub fn read(&mut self, line: &str, items: &mut [Item]) {
        let here = operations(line);
        let typed = if here.is_empty() { &self.typed } else { &here };
        for item in items {
            let Item::Word(word) = item else { continue };
            if word.address.is_some() || word.label.as_deref().is_some_and(is_register) {
                self.history.remember(word.value);
            } else {
                word.derivation = self.history.derive(word.value, typed).map(Box::new);
            }
        }
        self.typed = here;
    }
}

fn operations(line: &str) -> Vec<Operation> {
    if memchr::memchr3(b'>', b'<', b'&', line.as_bytes()).is_none() {
        return Vec::new();
    }
    let operation = |token: Token| {
        let number = || token.text.parse().or_else(|_| parse_hex(token.text)).ok();
        let shift = || number().filter(|&by| by < 64).map(|by| by as u32);
        match token.before.trim_end_matches([' ', '(']).as_bytes() {
            [.., b'>', b'>'] => shift().map(Operation::ShiftRight),
            [.., b'<', b'<'] => shift().map(Operation::ShiftLeft),
            [.., b'&'] => number().map(Operation::Mask),
            [.., b'&', b' ', b'~'] | [.., b'&', b'~'] => {
                number().map(|bits| Operation::Mask(!bits))
            }
            _ => None,
        }
    };
    Token::all(line).filter(Token::is_number).filter_map(operation).take(MAX_OPERATIONS).collect()
}
