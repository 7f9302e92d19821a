//! What the symbol of a type, a variable or a piece of code stands for.

use foldhash::HashMap;

use super::mangling::start_of_symbol;
use super::model::{Sort, Type};
use super::stack::Item;
use crate::memory::Memory;
use crate::runtime::MemoryReader;

/// The type whose symbol this is, if it ends in `suffix`, such as `Mn` for a descriptor.
pub(super) fn type_of_symbol(symbol: &str, suffix: &str) -> Option<Type> {
    let (mut stack, _) = start_of_symbol(symbol).filter(|&(_, rest)| rest == suffix)?;
    let parsed = if suffix == "Mp" { stack.pop_protocol() } else { stack.pop_type() };
    parsed.filter(|_| stack.items.is_empty())
}

/// A variable's, function's or closure's symbol as Swift spells it, without any types:
/// `App.Store.shared`, or `closure #2 in App.Screen.reload`.
pub fn symbol_name(symbol: &str) -> Option<String> {
    let (stack, rest) = start_of_symbol(symbol)?;
    // Whatever the declaration's labels and type are, its scope and its name come first.
    let scope = match stack.items.first()? {
        Item::Name(module) => module.to_string(),
        Item::Type(scope) => scope.named()?.bare_name(),
        _ => return None,
    };
    let declaration = match (rest.as_bytes(), stack.items.get(1)) {
        ([b'f', b'c' | b'C', ..], _) => format!("{scope}.init"),
        ([b'f', b'd' | b'D', ..], _) => format!("{scope}.deinit"),
        // A closure in the top-level code of a program.
        ([b'f', b'U' | b'u', ..], _) => scope,
        ([b'F' | b'v', ..], Some(Item::Name(name))) => format!("{scope}.{name}"),
        _ => return None,
    };
    Some(match closures(rest)[..] {
        // `TA` is the entry point of a function that is stored together with its context.
        [] if ["vp", "vpZ", "F", "FZ", "fc", "fC", "fd", "fD"]
            .contains(&rest.trim_end_matches("TA")) =>
        {
            declaration
        }
        [] => return None,
        [Some(number)] => format!("closure #{number} in {declaration}"),
        _ => format!("a closure in {declaration}"),
    })
}

/// The closures that `rest` nests, each with its number unless the compiler made it up.
fn closures(rest: &str) -> Vec<Option<u32>> {
    let closure = |text: &str| {
        let (index, _) = text.strip_prefix(['U', 'u'])?.split_once('_')?;
        let number = if index.is_empty() { 1 } else { u32::from(index.parse::<u16>().ok()?) + 2 };
        Some(text.starts_with('U').then_some(number))
    };
    rest.split('f').skip(1).filter_map(closure).collect()
}

/// The runtime name behind a top-level class's metadata (`N`) or metaclass (`Mm`) symbol, and
/// whether it is the metaclass.
pub(in crate::runtime) fn class_of_symbol(symbol: &str) -> Option<(String, bool)> {
    let is_meta = symbol.ends_with("Mm");
    let class = type_of_symbol(symbol, if is_meta { "Mm" } else { "N" })?;
    let named = class.named().filter(|named| named.sort == Sort::Class)?;
    let [module, class] = &named.path[..] else { return None };
    let counted = |name: &str| format!("{}{name}", name.len());
    let module = if module.name == "Swift" { "s".into() } else { counted(&module.name) };
    class.arguments.is_empty().then(|| (format!("_TtC{module}{}", counted(&class.name)), is_meta))
}

/// Names for what lies in a library that the dump lacks:
/// the symbols that the given binaries import from Swift libraries, by where they were bound.
#[derive(Default)]
pub(super) struct Imports(HashMap<u64, String>);

impl Imports {
    pub fn new(reader: MemoryReader) -> Self {
        let binaries = reader.memory.beneath();
        let imports = binaries.iter().flat_map(Memory::imports).filter(|(_, import)| {
            let symbol = &import.symbol;
            symbol.starts_with("_$s") && ["N", "Mn", "Mp"].iter().any(|end| symbol.ends_with(end))
                || symbol.starts_with("__swiftEmpty")
        });
        let bound = imports
            .filter_map(|(slot, import)| Some((reader.follow(slot)?, import.symbol.clone())));
        Self(bound.collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether `address` is the storage that all empty arrays, sets or dictionaries share.
    pub fn is_empty_collection(&self, address: u64) -> bool {
        self.0.get(&address).is_some_and(|symbol| symbol.starts_with("__swiftEmpty"))
    }

    /// The type whose symbol was bound to `address`, if that ends in `suffix`.
    pub fn type_at(&self, address: u64, suffix: &str) -> Option<Type> {
        type_of_symbol(self.0.get(&address)?, suffix)
    }
}
