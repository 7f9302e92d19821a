//! Today's mangling, in reflection records and symbols. It is postfix, so it runs on a stack.

use super::abbreviations;
use super::cursor::Cursor;
use super::model::{Convention, Function, Kind, Level, MAX_LENGTH, Named, Sort, Type};
use crate::runtime::Ownership;

/// The bytes that start a symbolic reference. Four more follow, with a relative address.
pub(super) const SYMBOLIC: std::ops::RangeInclusive<u8> = 1..=0x17;
const MAX_STACK: usize = 1 << 12;

/// Gives the type behind a symbolic reference, from its first byte and the position of the others.
pub(super) type Resolve<'a> = &'a dyn Fn(u8, usize) -> Option<Type>;

/// The type that a reflection record spells.
pub(super) fn parse_type(text: &[u8], resolve: Resolve) -> Option<Type> {
    // Only a protocol that has no descriptor is spelled out there.
    let mut parser = Parser::run(text, resolve, Sort::ObjcProtocol)?;
    parser.pop_type().filter(|_| parser.stack.is_empty())
}

/// The type whose symbol this is, if it ends in `suffix`, such as `Mn` for a descriptor.
pub(super) fn type_of_symbol(symbol: &str, suffix: &str) -> Option<Type> {
    let mut parser = Parser::for_symbol(symbol.strip_suffix(suffix)?)?;
    let parsed = if suffix == "Mp" { parser.pop_protocol() } else { parser.pop_type() };
    parsed.filter(|_| parser.stack.is_empty())
}

/// A global or static variable's symbol as Swift spells it, such as `App.Store.shared`.
pub fn symbol_name(symbol: &str) -> Option<String> {
    let mut parser = Parser::for_symbol(symbol.strip_suffix("vp").or(symbol.strip_suffix("vpZ"))?)?;
    parser.pop_type()?;
    // A variable that holds a function has an empty list of labels.
    parser.pop_mark(Item::EmptyList);
    let variable = parser.pop_declaration(Sort::Other)?;
    parser.stack.is_empty().then(|| variable.bare_name())
}

#[derive(Clone, PartialEq)]
enum Item {
    Type(Type),
    /// An identifier or a module.
    Name(std::rc::Rc<str>),
    EmptyList,
    /// Follows the first element of a list.
    First,
    Variadic,
    Throws,
    Async,
    Sendable,
    /// An attribute of a function that is not shown.
    Attribute,
    /// A generic signature, which only closures and boxes among captures have.
    Signature,
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    resolve: Resolve<'a>,
    /// What a protocol is if it is spelled out.
    spelled_protocol: Sort,
    stack: Vec<Item>,
    /// What later parts can refer back to by a letter.
    seen: Vec<Item>,
    /// The bytes of names that may still be copied.
    budget: usize,
}

impl<'a> Parser<'a> {
    fn for_symbol(symbol: &'a str) -> Option<Self> {
        let text = symbol.strip_prefix('_').unwrap_or(symbol).strip_prefix("$s")?;
        Self::run(text.as_bytes(), &|_, _| None, Sort::Protocol)
    }

    fn run(text: &'a [u8], resolve: Resolve<'a>, spelled_protocol: Sort) -> Option<Self> {
        let (stack, seen, budget) = (Vec::new(), Vec::new(), 16 * MAX_LENGTH);
        let cursor = Cursor::new(text);
        let mut parser = Self { cursor, resolve, spelled_protocol, stack, seen, budget };
        while parser.cursor.peek().is_some() {
            let item = parser.operator()?;
            parser.push(item, 1)?;
        }
        Some(parser)
    }

    fn push(&mut self, item: Item, count: usize) -> Option<()> {
        let length = match &item {
            Item::Type(pushed) => pushed.length(),
            Item::Name(name) => name.len(),
            _ => 0,
        };
        self.budget = self.budget.checked_sub(length * count)?;
        (self.stack.len() + count <= MAX_STACK)
            .then(|| self.stack.extend(std::iter::repeat_n(item, count)))
    }

    fn remember(&mut self, item: Item) -> Item {
        self.seen.push(item.clone());
        item
    }

    fn remember_type(&mut self, new: impl Into<Type>) -> Item {
        self.remember(Item::Type(new.into()))
    }

    fn operator(&mut self) -> Option<Item> {
        if self.cursor.peek()?.is_ascii_digit() {
            let name = self.cursor.identifier()?;
            return Some(self.remember(Item::Name(name.into())));
        }
        let kind = match self.cursor.byte()? {
            // Padding before a symbolic reference.
            0xff => return self.cursor.byte().and_then(|byte| self.symbolic(byte)),
            byte if SYMBOLIC.contains(&byte) => return self.symbolic(byte),
            b'A' => return self.back_references(),
            b'S' => return self.standard(),
            b'Y' => return self.annotation(),
            b'C' => return self.declare(Sort::Class),
            b'V' => return self.declare(Sort::Struct),
            b'O' => return self.declare(Sort::Enum),
            b'P' => return self.declare(self.spelled_protocol),
            b'a' => return self.declare(Sort::Other),
            b'G' => return self.bound_generic(),
            b'Q' => return self.associated_type(),
            b's' => return Some(Item::Name("Swift".into())),
            b'y' => return Some(Item::EmptyList),
            b'_' => return Some(Item::First),
            b'd' => return Some(Item::Variadic),
            b'K' => return Some(Item::Throws),
            b'l' => return Some(Item::Signature),
            b'r' => {
                while !self.cursor.eat(b'l') {
                    self.cursor.eat_any(b"z").map(usize::from).or_else(|| self.cursor.index())?;
                }
                return Some(Item::Signature);
            }
            b'B' => {
                let letter = self.cursor.byte()?;
                let width = if b"if".contains(&letter) {
                    self.cursor.index()?.checked_sub(1)
                } else {
                    None
                };
                return abbreviations::builtin(letter, width).map(Item::Type);
            }
            // An extension stands for the type that it extends.
            b'E' => return self.pop_name().and_then(|_module| self.stack.pop()),
            // A private name is followed by a hash of its file's name.
            b'L' if self.cursor.eat(b'L') => return self.pop_name().and_then(|_| self.stack.pop()),
            b'X' => self.special()?,
            b'I' => self.lowered_function()?,
            b'c' => self.function(Convention::Swift)?,
            b't' => Kind::Tuple(self.pop_list(Self::pop_element)?),
            b'p' => Kind::Existential(self.pop_list(Self::pop_protocol)?),
            b'm' => Kind::Metatype(self.pop_type()?),
            b'z' => Kind::Modified("inout", self.pop_type()?),
            b'h' => Kind::Modified("__shared", self.pop_type()?),
            b'n' => Kind::Modified("__owned", self.pop_type()?),
            b'x' => Kind::Parameter { depth: 0, index: 0 },
            b'q' => self.parameter()?,
            _ => return None,
        };
        Some(Item::Type(Type::new(kind)))
    }

    fn symbolic(&mut self, byte: u8) -> Option<Item> {
        let position = self.cursor.position;
        self.cursor.take(4)?;
        let resolved = (self.resolve)(byte, position)?;
        Some(self.remember_type(resolved))
    }

    /// Small letters go on, a capital ends the run, and a number repeats the next letter.
    fn back_references(&mut self) -> Option<Item> {
        loop {
            let number = self.cursor.number();
            let letter = self.cursor.byte()?;
            if letter == b'_' {
                return self.seen.get(number.map_or(26, |number| number + 27)).cloned();
            }
            let index =
                letter.to_ascii_lowercase().checked_sub(b'a').filter(|&index| index < 26)?;
            let item = self.seen.get(usize::from(index))?.clone();
            self.push(item, number.unwrap_or(1).max(1))?;
            if letter.is_ascii_uppercase() {
                return self.stack.pop();
            }
        }
    }

    fn standard(&mut self) -> Option<Item> {
        if self.cursor.eat_any(b"oC").is_some() {
            return Some(Item::Name("__C".into()));
        }
        if self.cursor.eat(b'g') {
            let wrapped = self.pop_type()?;
            return Some(self.remember_type(Type::standard(Sort::Enum, "Optional", vec![wrapped])));
        }
        let count = self.cursor.number().unwrap_or(1).max(1);
        let table = if self.cursor.eat(b'c') {
            abbreviations::concurrency
        } else {
            abbreviations::standard
        };
        let item = Item::Type(table(self.cursor.byte()?)?);
        self.push(item.clone(), count - 1)?;
        Some(item)
    }

    /// After `Y`.
    fn annotation(&mut self) -> Option<Item> {
        let modified = |parser: &mut Self, keyword| {
            Some(Item::Type(Type::new(Kind::Modified(keyword, parser.pop_type()?))))
        };
        match self.cursor.byte()? {
            b'a' => Some(Item::Async),
            b'b' => Some(Item::Sendable),
            b'A' | b'C' | b'T' => Some(Item::Attribute),
            b'c' => self.pop_type().map(|_actor| Item::Attribute),
            b'K' => self.pop_type().map(|_error| Item::Throws),
            b'i' => modified(self, "isolated"),
            b'u' => modified(self, "sending"),
            _ => None,
        }
    }

    /// After `X`.
    fn special(&mut self) -> Option<Kind> {
        Some(match self.cursor.byte()? {
            b'w' => Kind::Reference(Ownership::Weak, self.pop_type()?),
            b'o' => Kind::Reference(Ownership::Unowned, self.pop_type()?),
            b'u' => Kind::Reference(Ownership::Unmanaged, self.pop_type()?),
            b'B' => self.function(Convention::Block)?,
            b'C' => self.function(Convention::C)?,
            b'f' => self.function(Convention::Thin)?,
            b'A' | b'E' | b'K' => self.function(Convention::Swift)?,
            b'p' => Kind::Metatype(self.pop_type()?),
            // The letter says how it is stored. A thin one takes no room, so it cannot pass for one.
            b'M' | b'm' => self.cursor.eat_any(b"To").and(self.pop_type()).map(Kind::Metatype)?,
            b'D' => self.pop_type()?.kind().clone(),
            b'l' => {
                let protocols = self.pop_list(Self::pop_protocol)?;
                Kind::Existential([protocols, vec![Type::any_object()]].concat())
            }
            b'c' => {
                let class = self.pop_type()?;
                Kind::Existential([vec![class], self.pop_list(Self::pop_protocol)?].concat())
            }
            b'x' => {
                let variable = self.pop_list(Self::pop_type)?.pop()?;
                match variable.kind() {
                    Kind::Modified(_, inner) => Kind::Box(inner.clone()),
                    _ => Kind::Box(variable),
                }
            }
            // A generic box is a whole capture, so all that came before describes it.
            b'X' => {
                self.stack.clear();
                Kind::Box(Type::unknown())
            }
            _ => return None,
        })
    }

    fn parameter(&mut self) -> Option<Kind> {
        let (depth, index) = if self.cursor.eat(b'd') {
            (self.cursor.index()? + 1, self.cursor.index()?)
        } else if self.cursor.eat(b'z') {
            (0, 0)
        } else {
            (0, self.cursor.index()? + 1)
        };
        Some(Kind::Parameter { depth, index })
    }

    fn associated_type(&mut self) -> Option<Item> {
        let base = match self.cursor.byte()? {
            b'z' => Kind::Parameter { depth: 0, index: 0 },
            b'y' => self.parameter()?,
            _ => return None,
        };
        // The protocol that declares it, if the name alone is ambiguous.
        self.pop_type();
        let name = self.pop_name()?;
        Some(self.remember_type(Type::new(Kind::Associated(Type::new(base), name))))
    }

    fn declare(&mut self, sort: Sort) -> Option<Item> {
        let named = self.pop_declaration(sort)?;
        Some(self.remember_type(named))
    }

    fn bound_generic(&mut self) -> Option<Item> {
        let mut lists = Vec::new();
        loop {
            let mut list = Vec::from_iter(std::iter::from_fn(|| self.pop_type()));
            list.reverse();
            lists.push(list);
            if self.pop_mark(Item::EmptyList) {
                break;
            }
            self.pop_mark(Item::First).then_some(())?;
        }
        lists.reverse();
        let mut named = self.pop_type()?.named()?.clone();
        // A descriptor has already said how many arguments each level takes.
        if named.descriptor.is_some() {
            named.bind(lists.into_iter().flatten());
        } else {
            named.bind_levels(lists);
        }
        Some(self.remember_type(named))
    }

    fn function(&mut self, convention: Convention) -> Option<Kind> {
        let is_attribute = |item: &mut Item| {
            matches!(item, Item::Throws | Item::Async | Item::Sendable | Item::Attribute)
        };
        let attributes = Vec::from_iter(std::iter::from_fn(|| self.stack.pop_if(is_attribute)));
        let mut side =
            || if self.pop_mark(Item::EmptyList) { Some(Type::tuple([])) } else { self.pop_type() };
        Some(Kind::Function(Function {
            is_sendable: attributes.contains(&Item::Sendable),
            is_async: attributes.contains(&Item::Async),
            throws: attributes.contains(&Item::Throws),
            ..Function::new(convention, side()?, side()?)
        }))
    }

    /// A captured closure, which is spelled with a letter for how each value is passed.
    fn lowered_function(&mut self) -> Option<Kind> {
        let cursor = &mut self.cursor;
        let mut is_generic = false;
        while let Some(letter) = cursor.eat_any(b"sIPeA") {
            is_generic |= b"sIP".contains(&letter);
        }
        let is_thin = cursor.eat_any(b"ygxt")? == b't';
        let convention = match cursor.eat_any(b"BC") {
            Some(b'B') => Convention::Block,
            Some(_) => Convention::C,
            None if is_thin => Convention::Thin,
            None => Convention::Swift,
        };
        let (is_sendable, is_async) = (cursor.eat(b'h'), cursor.eat(b'H'));
        let mut count = |letters: &[u8]| std::iter::from_fn(|| cursor.eat_any(letters)).count();
        let (parameters, results) = (count(b"iclbnXxgeyvpm"), count(b"roduak"));
        let throws = cursor.eat(b'z') && cursor.byte().is_some();
        cursor.eat(b'_').then_some(())?;

        let (parameters, result) = if is_generic || self.stack.last() == Some(&Item::Signature) {
            self.stack.clear();
            (Type::unknown(), Type::unknown())
        } else {
            self.pop_types(throws.into())?;
            let mut results = self.pop_types(results)?;
            let result = if results.len() == 1 { results.pop()? } else { Type::tuple(results) };
            (Type::tuple(self.pop_types(parameters)?), result)
        };
        Some(Kind::Function(Function {
            convention,
            parameters,
            result,
            is_sendable,
            is_async,
            throws,
        }))
    }

    fn pop_mark(&mut self, mark: Item) -> bool {
        self.stack.pop_if(|item| *item == mark).is_some()
    }

    fn pop_type(&mut self) -> Option<Type> {
        let Item::Type(top) = self.stack.last()?.clone() else { return None };
        self.stack.pop().and(Some(top))
    }

    fn pop_types(&mut self, count: usize) -> Option<Vec<Type>> {
        let mut types = (0..count).map(|_| self.pop_type()).collect::<Option<Vec<_>>>()?;
        types.reverse();
        Some(types)
    }

    fn pop_name(&mut self) -> Option<String> {
        let Item::Name(top) = self.stack.last()?.clone() else { return None };
        self.stack.pop().map(|_| top.to_string())
    }

    /// A name, and the module or type that declares it.
    fn pop_declaration(&mut self, sort: Sort) -> Option<Named> {
        let name = self.pop_name()?;
        let mut path = match self.pop_name() {
            Some(module) => vec![Level::new(module)],
            None => self.pop_type()?.named()?.path.clone(),
        };
        path.push(Level::new(name));
        let is_swift_protocol = sort == Sort::ObjcProtocol && path[0].name == "Swift";
        Some(Named::new(if is_swift_protocol { Sort::Protocol } else { sort }, path))
    }

    fn pop_protocol(&mut self) -> Option<Type> {
        self.pop_type().or_else(|| self.pop_declaration(self.spelled_protocol).map(Type::from))
    }

    fn pop_element(&mut self) -> Option<(Option<String>, Type)> {
        self.pop_mark(Item::Variadic);
        Some((self.pop_name(), self.pop_type()?))
    }

    fn pop_list<T>(&mut self, pop: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut list = Vec::new();
        let mut is_done = self.pop_mark(Item::EmptyList);
        while !is_done {
            is_done = self.pop_mark(Item::First);
            list.push(pop(self)?);
        }
        list.reverse();
        Some(list)
    }
}
