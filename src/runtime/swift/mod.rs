//! Swift class names. The runtime still uses the mangling of Swift 1 to 3 for them.

use std::borrow::Cow;

use crate::runtime::Reader;

const MAX_DEPTH: usize = 64;
/// Back-references can double a name with every few bytes.
const MAX_OUTPUT: usize = 1 << 16;

/// A class name as Swift spells it. A name that cannot be demangled comes back unchanged.
///
/// ```
/// use objc_isa::runtime::demangle;
///
/// assert_eq!(demangle("_TtC5MyApp3Foo"), "MyApp.Foo");
/// assert_eq!(demangle("NSKVONotifying__TtGC5MyApp3BoxSi_"), "NSKVONotifying_MyApp.Box<Swift.Int>");
/// ```
pub fn demangle(name: &str) -> Cow<'_, str> {
    let inner = ["NSKVONotifying_", "_NSZombie_"]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix))
        .unwrap_or(name);
    let Some(rest) = inner.strip_prefix("_Tt") else { return name.into() };
    let mut parser = Parser { rest, seen: Vec::new(), budget: MAX_OUTPUT };
    match parser.any_type(0) {
        Some(text) if parser.rest.is_empty() => {
            format!("{}{text}", &name[..name.len() - inner.len()]).into()
        }
        _ => name.into(),
    }
}

struct Parser<'a> {
    rest: &'a str,
    /// Modules and named types, which later parts refer back to by number.
    seen: Vec<String>,
    budget: usize,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self) -> Option<usize> {
        let (digits, rest) = self.rest.split_at(self.rest.find(|c: char| !c.is_ascii_digit())?);
        self.rest = rest;
        digits.parse().ok()
    }

    fn identifier(&mut self) -> Option<&'a str> {
        let length = self.number().filter(|&length| length > 0)?;
        let (name, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(name)
    }

    fn remember(&mut self, name: String) -> Option<String> {
        self.budget = self.budget.checked_sub(name.len())?;
        self.seen.push(name.clone());
        Some(name)
    }

    fn any_type(&mut self, depth: usize) -> Option<String> {
        if depth > MAX_DEPTH {
            None
        } else if self.eat("G") {
            let base = self.any_type(depth + 1)?;
            Some(format!("{base}<{}>", self.list(depth, Self::any_type)?.join(", ")))
        } else if self.eat("T") {
            Some(format!("({})", self.list(depth, Self::any_type)?.join(", ")))
        } else if self.eat("P") {
            let protocols = self.list(depth, Self::member)?;
            Some(if protocols.is_empty() { "Any".into() } else { protocols.join(" & ") })
        } else if self.eat("C") || self.eat("V") || self.eat("O") {
            self.member(depth + 1)
        } else {
            self.substitution()
        }
    }

    fn list(
        &mut self,
        depth: usize,
        item: fn(&mut Self, usize) -> Option<String>,
    ) -> Option<Vec<String>> {
        let mut items = Vec::new();
        while !self.eat("_") {
            items.push(item(self, depth + 1)?);
        }
        Some(items)
    }

    /// A context and a name in it.
    fn member(&mut self, depth: usize) -> Option<String> {
        let context = self.context(depth)?;
        // A private name follows a hash of its file's name.
        if self.eat("P") {
            self.identifier()?;
        }
        let name = self.identifier()?;
        self.remember(format!("{context}.{name}"))
    }

    fn context(&mut self, depth: usize) -> Option<String> {
        if self.eat("s") || self.eat("Ss") {
            Some("Swift".into())
        } else if self.eat("So") || self.eat("SC") {
            Some("__C".into())
        } else if depth <= MAX_DEPTH && self.eat("E") {
            // An extension: the module that declares it, then the type that it extends.
            self.context(depth + 1)?;
            self.context(depth + 1)
        } else if self.rest.starts_with(|c: char| c.is_ascii_digit()) {
            let module = self.identifier()?;
            self.remember(module.into())
        } else {
            self.any_type(depth + 1)
        }
    }

    fn substitution(&mut self) -> Option<String> {
        const STANDARD: [(&str, &str); 13] = [
            ("Sa", "Array"),
            ("Sb", "Bool"),
            ("Sc", "UnicodeScalar"),
            ("Sd", "Double"),
            ("Sf", "Float"),
            ("Si", "Int"),
            ("SP", "UnsafePointer"),
            ("Sp", "UnsafeMutablePointer"),
            ("Sq", "Optional"),
            ("SS", "String"),
            ("Su", "UInt"),
            ("SV", "UnsafeRawPointer"),
            ("Sv", "UnsafeMutableRawPointer"),
        ];
        if let Some((_, name)) = STANDARD.iter().find(|(code, _)| self.eat(code)) {
            return Some(format!("Swift.{name}"));
        }
        let index = if self.eat("S_") {
            0
        } else {
            self.eat("S").then(|| self.number())?.filter(|_| self.eat("_"))?.checked_add(1)?
        };
        let name = self.seen.get(index)?.clone();
        self.budget = self.budget.checked_sub(name.len())?;
        Some(name)
    }
}

/// The runtime name behind a top-level class's metadata (`N`) or metaclass (`Mm`) symbol.
pub(in crate::runtime) fn class_of_symbol(symbol: &str) -> Option<(String, bool)> {
    let mangled = symbol.strip_prefix("_$s")?;
    let mut parser = Parser { rest: mangled, seen: Vec::new(), budget: 0 };
    // A name that starts with 0 borrows words from earlier ones.
    let mut plain = || (!parser.rest.starts_with('0')).then(|| parser.identifier())?;
    let (module, name) = (plain()?, plain()?);
    let runtime_name = format!("_TtC{}{module}{}{name}", module.len(), name.len());
    matches!(parser.rest, "CN" | "CMm").then(|| (runtime_name, parser.rest == "CMm"))
}

/// The name in a type descriptor and its parents, without generic arguments.
pub(in crate::runtime) fn descriptor_name(reader: &Reader, descriptor: u64) -> Option<String> {
    const IS_GENERIC: u32 = 0x80;
    const MODULE: u32 = 0;
    const NAMED_TYPES: [u32; 3] = [16, 17, 18];
    let memory = reader.memory;
    let relative = |slot: u64| {
        let offset = memory.u32(slot).filter(|&offset| offset != 0)?;
        Some(slot.wrapping_add_signed(offset.cast_signed().into()))
    };
    // The low bit of a parent's offset says that it leads to a pointer.
    let parent = |&context: &u64| {
        relative(context + 4)
            .and_then(|to| if to & 1 == 0 { Some(to) } else { reader.follow(to - 1) })
    };
    let generic = if memory.u32(descriptor)? & IS_GENERIC != 0 { "<…>" } else { "" };
    let mut names = Vec::new();
    for context in std::iter::successors(Some(descriptor), |context| {
        memory.u32(*context).and_then(|_| parent(context))
    })
    .take(16)
    {
        let kind = memory.u32(context)? & 0x1f;
        if kind == MODULE || NAMED_TYPES.contains(&kind) {
            names.insert(0, memory.string(relative(context + 8)?)?);
        }
    }
    (!names.is_empty()).then(|| names.join(".") + generic)
}

/// A Swift heap object that has no class, or whose class the dump lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {}

use super::{Class, Count, Member, References, Value};

/// The count of the native Swift object at `address`, whose second word is `word`. `None` if that is no count.
pub(crate) fn count(_reader: Reader, _address: u64, _word: u64) -> Option<Count> {
    None
}

/// The side table of the native Swift object at `address`. Weak references point there.
pub(crate) fn side_table(_reader: Reader, _address: u64) -> Option<u64> {
    None
}

/// A global's symbol as Swift spells it.
pub fn symbol_name(_symbol: &str) -> Option<String> {
    None
}

/// The types of one process, each read once. Threads share it.
pub(crate) struct Types;

/// The stored properties of one class, inherited ones too.
#[derive(Debug)]
pub(crate) struct Layout;

/// Something that holds Swift values.
#[derive(Clone, Copy)]
pub(crate) enum Holder<'a> {
    Object(&'a Layout),
    Part(Part),
}

impl Types {
    pub fn new(_dump: &crate::memory::Dump) -> Self {
        Self
    }

    /// For the first of `lineage`, which goes on with its superclasses. `None` if none is Swift.
    pub fn layout(&self, _reader: Reader, _lineage: &[Class]) -> Option<Layout> {
        None
    }

    /// The closure context or box that starts at `address`, if its first two words show one.
    pub fn recognize(&self, _reader: Reader, _address: u64) -> Option<Part> {
        None
    }

    pub fn references(
        &self,
        _reader: Reader,
        _holder: Holder,
        _address: u64,
        _out: &mut References,
    ) {
    }

    /// Its stored properties or captures.
    pub fn members(&self, _reader: Reader, _holder: Holder, _address: u64) -> Vec<Member> {
        Vec::new()
    }

    /// What a collection's or a string's storage holds.
    pub fn value(&self, _reader: Reader, _holder: Holder, _address: u64) -> Option<Value> {
        None
    }

    /// The top-level property or capture that `slot` lies in, or a subscript such as `[2]` or `["key"]`.
    pub fn slot_name(
        &self,
        _reader: Reader,
        _holder: Holder,
        _address: u64,
        _slot: u64,
    ) -> Option<String> {
        None
    }

    /// The bytes that it takes, elements included.
    pub fn size(&self, _reader: Reader, _holder: Holder, _address: u64) -> Option<u64> {
        None
    }
}

impl Layout {
    /// Whether it is a collection's storage, which people do not think of as an object.
    pub fn is_storage(&self) -> bool {
        false
    }
}

impl Part {
    /// Such as `closure context`.
    pub fn name(self) -> &'static str {
        match self {}
    }

    /// Whether a path that a person reads should leave it out, as it does storage and boxes.
    pub fn is_storage(self) -> bool {
        match self {}
    }
}
