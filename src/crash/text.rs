//! The text form, and fragments from lldb and third-party reporters. Pastes are re-wrapped, so
//! this reads words in order and never columns.

use std::borrow::Cow;

use super::report::{Frame, Register, Report, first_hex, parse_os};
use crate::paste::is_register;

pub fn parse(lines: &[Cow<str>]) -> Report {
    let field = |name: &str| {
        lines
            .iter()
            .find_map(|line| Some(line.split_once(name)?.1.trim()))
            .filter(|value| !value.is_empty())
    };
    let first_word = |text: &str| text.split([' ', '\t']).next().map(String::from);
    let words: Vec<&str> = lines.iter().flat_map(|line| line.split_ascii_whitespace()).collect();
    let mentions = |text: &str| words.iter().any(|word| word.contains(text));
    let crashed = field("Crashed Thread:").or(field("Triggered by Thread:")).and_then(first_word);
    let selector = words.windows(3).find_map(|words| match words {
        ["selector", "name:", selector] | ["argument", "registers:", selector] => {
            Some(selector.to_string())
        }
        _ => None,
    });
    // lldb shows the text that a register points to.
    let quoted = words
        .windows(4)
        .find(|words| matches!(words, ["x1" | "rsi", "=", _, text] if text.starts_with('"')));
    let selector = selector.or(quoted.map(|words| words[3].trim_matches('"').into()));
    let libobjc_arch = words.windows(2).find(|words| {
        words[0] == "libobjc.A.dylib"
            && (words[1].starts_with("arm") || words[1].starts_with("x86"))
    });
    let exception = field("Exception Type:").and_then(first_word).or_else(|| {
        let name = words.iter().find(|word| word.starts_with("EXC_"))?;
        Some(name.trim_end_matches(|c: char| !c.is_ascii_alphanumeric()).into())
    });
    Report {
        process: field("Process:")
            .filter(|_| lines.iter().any(|line| line.starts_with("Process:")))
            .and_then(|value| Some(value.split(" [").next()?.into())),
        os: parse_os(field("OS Version:").unwrap_or_default(), mentions("/CoreSimulator/")),
        libobjc_arch: libobjc_arch.map(|words| words[1].into()),
        exception,
        fault_address: fault_address(&words),
        general_protection: mentions("GPFLT")
            || field("Exception Codes:").and_then(first_hex) == Some(0xd)
            || words.windows(3).any(|words| words == ["Trap", "Number:", "13"]),
        frame: top_frame(&words, crashed.as_deref()),
        registers: registers(&words),
        selector,
    }
}

/// With `A -> B`, the first is the real address.
fn fault_address(words: &[&str]) -> Option<u64> {
    words.iter().enumerate().find_map(|(at, word)| {
        if word.starts_with("address=") {
            return first_hex(word);
        }
        let is_code =
            ["KERN_", "SEGV_", "BUS_", "EXC_ARM_DA_"].iter().any(|prefix| word.starts_with(prefix));
        first_hex(words[at + 1..].iter().find(|word| **word != "at").filter(|_| is_code)?)
    })
}

fn top_frame(words: &[&str], crashed: Option<&str>) -> Option<Frame> {
    let is_header = |words: &[&str]| {
        words[0] == "Thread" && words[1].trim_end_matches(':').parse::<u32>().is_ok()
    };
    let marked = words.iter().position(|word| word.starts_with("Crashed:"));
    let numbered = || {
        words
            .windows(2)
            .position(|words| is_header(words) && Some(words[1].trim_end_matches(':')) == crashed)
    };
    // Of several threads with none marked, any may be a bystander.
    let only = || {
        (words.windows(2).filter(|words| is_header(words) && words[1].ends_with(':')).count() <= 1)
            .then_some(0)
    };
    let words = &words[marked.or_else(numbered).or_else(only)?..];
    let end = words.windows(2).skip(1).position(is_header).map_or(words.len(), |at| at + 1);
    let words = &words[..end];
    (0..words.len()).find_map(|at| match words[at..] {
        // lldb's `#0: 0x… image`symbol`, and Breakpad's `0 image!symbol`.
        ["#0:", _, place, ..] | ["0", place, ..] if place.contains(['`', '!']) => {
            place.split_once(['`', '!']).map(|(image, symbol)| frame(image, symbol))
        }
        ["0", ref rest @ ..] => {
            match rest.iter().take(5).position(|word| word.starts_with("0x") || *word == "+")? {
                address @ 1.. if rest[address] != "+" => {
                    Some(frame(&rest[..address].join(" "), rest.get(address + 1).unwrap_or(&"0x")))
                }
                plus @ 2.. => Some(frame(&rest[..plus - 1].join(" "), rest[plus - 1])),
                _ => None,
            }
        }
        _ => None,
    })
}

fn frame(image: &str, symbol: &str) -> Frame {
    let is_symbol = !symbol.starts_with(|c: char| c.is_ascii_digit() || c == '<' || c == '(')
        && symbol != image;
    Frame { image: Some(image.into()), symbol: is_symbol.then(|| symbol.into()) }
}

fn registers(words: &[&str]) -> Vec<Register> {
    let start = words.windows(2).position(|words| words == ["crashed", "with"]).unwrap_or(0);
    let parts: Vec<_> = words[start..]
        .iter()
        .flat_map(|word| word.split([':', '=', ',']))
        .filter(|part| !part.is_empty())
        .collect();
    let mut registers: Vec<Register> = Vec::new();
    for pair in parts.windows(2).filter(|pair| is_register(pair[0]) && pair[1].starts_with("0x")) {
        // A name that comes again belongs to another thread.
        if let Some(value) =
            first_hex(pair[1]).filter(|_| registers.iter().all(|register| register.name != pair[0]))
        {
            registers.push(Register { name: pair[0].into(), value, class_symbol: None });
        }
    }
    registers
}
