//! The JSON form. Each value is found by its key and parsed alone, so that a paste that is cut
//! short or spoiled elsewhere still gives it.

use std::borrow::Cow;

use memchr::memmem;
use serde::de::{Deserialize, IgnoredAny};
use serde_json::Deserializer;

use super::report::{Frame, Register, Report, first_hex, parse_os};
use crate::paste::NAMED_REGISTERS;

#[derive(serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Slot {
    value: Option<u64>,
    image_index: Option<usize>,
    symbol: Option<String>,
    symbol_location: Option<u64>,
    #[serde(rename = "objc-selector")]
    selector: Option<String>,
}

pub fn is_intact(text: &str) -> bool {
    text.starts_with('{')
        && Deserializer::from_str(text).into_iter::<IgnoredAny>().all(|document| document.is_ok())
}

/// The line of JSON that starts each report.
pub fn is_header(line: &str) -> bool {
    line.starts_with('{') && line.len() < 2048 && line.contains("\"bug_type\"")
}

/// Takes intact reports apart.
pub fn split(text: &str) -> impl Iterator<Item = &str> {
    let starts = memmem::find_iter(text.as_bytes(), "\n{\"").map(|at| at + 1);
    let headers = starts.filter(|&at| text[at..].lines().next().is_some_and(is_header));
    headers
        .chain([text.len()])
        .scan(0, |start, end| Some(&text[std::mem::replace(start, end)..end]))
}

/// Undoes hard wraps, and the links that phones make of long numbers.
pub fn repair(lines: &[Cow<str>]) -> String {
    let text = lines.concat();
    let mut parts = text.split("](tel:");
    let mut repaired = parts.next().unwrap_or_default().to_string();
    for part in parts {
        let digits = repaired.bytes().rev().take_while(u8::is_ascii_digit).count();
        if repaired[..repaired.len() - digits].ends_with('[') {
            repaired.remove(repaired.len() - digits - 1);
        }
        repaired += part.split_once(')').map_or(part, |(_, rest)| rest);
    }
    repaired
}

/// The text from the value of the first `key` on.
fn after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let quoted = format!("\"{key}\"");
    memmem::find_iter(text.as_bytes(), &quoted)
        .find_map(|at| Some(text[at + quoted.len()..].trim_start().strip_prefix(':')?.trim_start()))
}

fn value<'a, T: Deserialize<'a>>(text: &'a str, key: &str) -> Option<T> {
    T::deserialize(&mut Deserializer::from_str(after(text, key)?)).ok()
}

/// The value at the start of `text` and what follows it. A spoiled one runs to the end.
fn split_value(text: &str) -> (&str, &str) {
    let mut stream = Deserializer::from_str(text).into_iter::<IgnoredAny>();
    text.split_at(if matches!(stream.next(), Some(Ok(_))) {
        stream.byte_offset()
    } else {
        text.len()
    })
}

fn object<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    Some(split_value(after(text, key)?).0)
}

/// The text of each object in the array under `key`.
fn elements<'a>(text: &'a str, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    let mut rest = after(text, key).and_then(|array| array.strip_prefix('[')).unwrap_or_default();
    std::iter::from_fn(move || {
        let start = Some(rest.trim_start_matches([',', ' ', '\n', '\r', '\t']))
            .filter(|start| start.starts_with('{'))?;
        let element;
        (element, rest) = split_value(start);
        Some(element)
    })
}

fn slot(text: &str) -> Option<Slot> {
    Slot::deserialize(&mut Deserializer::from_str(text)).ok()
}

pub fn parse(text: &str) -> Report {
    const GENERAL_PROTECTION: u64 = 13;
    const SIMULATORS: [u8; 4] = [7, 8, 9, 12];
    let is_simulator =
        value(text, "platform").is_some_and(|platform| SIMULATORS.contains(&platform));
    let os: Option<String> = value(text, "os_version").or_else(|| value(text, "train"));
    let exception = object(text, "exception").unwrap_or_default();
    let subtype: String = value(exception, "subtype").unwrap_or_default();
    let codes: Vec<u64> = value(exception, "rawCodes").unwrap_or_default();
    let crashed = value::<usize>(text, "faultingThread");
    let (thread, default_state) = if after(text, "threads").is_some() {
        let mut threads = elements(text, "threads");
        let thread = match crashed {
            Some(index) => threads.nth(index),
            None => threads.find(|thread| value(thread, "triggered") == Some(true)),
        };
        (thread.unwrap_or_default(), "")
    } else {
        // A fragment may be one thread, or only its registers.
        (text, text)
    };
    let state = object(thread, "threadState").unwrap_or(default_state);

    let numbered = elements(state, "x")
        .enumerate()
        .map(|(index, element)| (format!("x{index}"), Some(element)));
    let named = NAMED_REGISTERS
        .into_iter()
        .chain(["r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15", "trap"]);
    let slots = numbered.take(29).chain(named.map(|name| (name.to_string(), after(state, name))));
    let slots: Vec<_> = slots.filter_map(|(name, text)| Some((name, slot(text?)?))).collect();
    let named = |wanted: &str| slots.iter().find(|(name, _)| name == wanted).map(|(_, slot)| slot);

    let image_of = |index| value(elements(text, "usedImages").nth(index)?, "name");
    let libobjc = elements(text, "usedImages").find(|image| image.contains("libobjc.A.dylib"));
    Report {
        process: value(text, "app_name").or_else(|| value(text, "procName")),
        os: parse_os(&os.unwrap_or_default(), is_simulator),
        libobjc_arch: libobjc.and_then(|image| value(image, "arch")),
        exception: value(exception, "type"),
        fault_address: codes.get(1).copied().or(first_hex(&subtype)),
        general_protection: subtype.contains("GPFLT")
            || codes.first() == Some(&GENERAL_PROTECTION)
            || named("trap").is_some_and(|trap| trap.value == Some(GENERAL_PROTECTION)),
        frame: elements(thread, "frames")
            .next()
            .and_then(slot)
            .map(|top| Frame { image: top.image_index.and_then(image_of), symbol: top.symbol }),
        // In any other register, a selector label is an accident.
        selector: named("x1").or(named("rsi")).and_then(|slot| slot.selector.clone()),
        registers: slots.iter().filter_map(register).collect(),
    }
}

fn register((name, slot): &(String, Slot)) -> Option<Register> {
    let value = slot.value?;
    let class = slot.symbol.as_deref().and_then(|symbol| {
        symbol.strip_prefix("OBJC_CLASS_$_").or(symbol.strip_prefix("OBJC_METACLASS_$_"))
    });
    let class_symbol =
        class.map(|class| (class.into(), value.wrapping_sub(slot.symbol_location.unwrap_or(0))));
    Some(Register { name: name.clone(), value, class_symbol })
}
