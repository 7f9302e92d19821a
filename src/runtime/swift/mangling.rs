//! Today's mangling, in reflection records and symbols. It is postfix, so it runs on a stack.

use super::abbreviations;
use super::cursor::Cursor;
use super::model::{Convention, Function, Kind, Sort, Type};
use super::stack::{Item, Stack};
use crate::runtime::Ownership;

/// The bytes that start a symbolic reference. Four more follow, with a relative address.
pub(super) const SYMBOLIC: std::ops::RangeInclusive<u8> = 1..=0x17;

/// Gives the type behind a symbolic reference, from its first byte and the position of the others.
pub(super) type Resolve<'a> = &'a dyn Fn(u8, usize) -> Option<Type>;

/// The type that a reflection record spells.
pub(super) fn parse_type(text: &[u8], resolve: Resolve) -> Option<Type> {
    // Only a protocol that has no descriptor is spelled out there.
    let (mut stack, end) = Parser::run(text, resolve, Sort::ObjcProtocol);
    stack.pop_type().filter(|_| stack.items.is_empty() && end == text.len())
}

/// The operands at the start of a symbol, and the rest from the first operator that makes no type.
pub(super) fn start_of_symbol(symbol: &str) -> Option<(Stack, &str)> {
    let text = symbol.strip_prefix('_').unwrap_or(symbol).strip_prefix("$s")?;
    let (stack, end) = Parser::run(text.as_bytes(), &|_, _| None, Sort::Protocol);
    Some((stack, text.get(end..)?))
}

struct Parser<'a> {
    cursor: Cursor<'a>,
    resolve: Resolve<'a>,
    stack: Stack,
    /// What later parts can refer back to by a letter.
    seen: Vec<Item>,
}

impl<'a> Parser<'a> {
    /// The operands, and where the text ends or the first operator that is not known starts.
    fn run(text: &'a [u8], resolve: Resolve<'a>, spelled_protocol: Sort) -> (Stack, usize) {
        let (cursor, stack) = (Cursor::new(text), Stack::new(spelled_protocol));
        let (mut parser, mut end) = (Self { cursor, resolve, stack, seen: Vec::new() }, 0);
        while parser.operator().and_then(|item| parser.stack.push(item, 1)).is_some() {
            end = parser.cursor.position;
        }
        (parser.stack, end)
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
            b'P' => return self.declare(self.stack.spelled_protocol),
            b'a' => return self.declare(Sort::Other),
            b'G' => return self.bound_generic(),
            b'Q' => return self.associated_type(),
            b's' => return Some(Item::Name("Swift".into())),
            b'y' => return Some(Item::EmptyList),
            b'_' => return Some(Item::First),
            b'd' => return Some(Item::Variadic),
            b'K' => return Some(Item::Throws),
            b'l' => return Some(Item::Signature),
            b'R' => return self.requirement(),
            b'r' => return self.parameter_counts(),
            b'B' => return self.builtin(),
            // An extension stands for the type that it extends.
            b'E' => return self.stack.pop_name().and_then(|_module| self.stack.items.pop()),
            // A private name is followed by a hash of its file's name.
            b'L' if self.cursor.eat(b'L') => {
                return self.stack.pop_name().and_then(|_| self.stack.items.pop());
            }
            b'X' => self.special()?,
            b'I' => self.lowered_function()?,
            b'c' => self.function(Convention::Swift)?,
            b't' => Kind::Tuple(self.stack.pop_list(Stack::pop_element)?),
            b'p' => Kind::Existential(self.stack.pop_list(Stack::pop_protocol)?),
            b'm' => Kind::Metatype(self.stack.pop_type()?),
            b'z' => Kind::Modified("inout", self.stack.pop_type()?),
            b'h' => Kind::Modified("__shared", self.stack.pop_type()?),
            b'n' => Kind::Modified("__owned", self.stack.pop_type()?),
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
            self.stack.push(item, number.unwrap_or(1).max(1))?;
            if letter.is_ascii_uppercase() {
                return self.stack.items.pop();
            }
        }
    }

    fn standard(&mut self) -> Option<Item> {
        if self.cursor.eat_any(b"oC").is_some() {
            return Some(Item::Name("__C".into()));
        }
        if self.cursor.eat(b'g') {
            let wrapped = self.stack.pop_type()?;
            return Some(self.remember_type(Type::standard(Sort::Enum, "Optional", vec![wrapped])));
        }
        let count = self.cursor.number().unwrap_or(1).max(1);
        use abbreviations::{concurrency, standard};
        let table = if self.cursor.eat(b'c') { concurrency } else { standard };
        let item = Item::Type(table(self.cursor.byte()?)?);
        self.stack.push(item.clone(), count - 1)?;
        Some(item)
    }

    /// After `Y`.
    fn annotation(&mut self) -> Option<Item> {
        let modified = |parser: &mut Self, keyword| {
            Some(Item::Type(Type::new(Kind::Modified(keyword, parser.stack.pop_type()?))))
        };
        match self.cursor.byte()? {
            b'a' => Some(Item::Async),
            b'b' => Some(Item::Sendable),
            b'A' | b'C' | b'T' => Some(Item::Attribute),
            b'c' => self.stack.pop_type().map(|_actor| Item::Attribute),
            b'K' => self.stack.pop_type().map(|_error| Item::Throws),
            b'i' => modified(self, "isolated"),
            b'u' => modified(self, "sending"),
            _ => None,
        }
    }

    /// After `X`.
    fn special(&mut self) -> Option<Kind> {
        Some(match self.cursor.byte()? {
            b'w' => Kind::Reference(Ownership::Weak, self.stack.pop_type()?),
            b'o' => Kind::Reference(Ownership::Unowned, self.stack.pop_type()?),
            b'u' => Kind::Reference(Ownership::Unmanaged, self.stack.pop_type()?),
            b'B' => self.function(Convention::Block)?,
            b'C' => self.function(Convention::C)?,
            b'f' => self.function(Convention::Thin)?,
            b'A' | b'E' | b'K' => self.function(Convention::Swift)?,
            b'p' => Kind::Metatype(self.stack.pop_type()?),
            // The letter says how it is stored. A thin one takes no room, so it cannot pass for one.
            b'M' | b'm' => {
                self.cursor.eat_any(b"To").and(self.stack.pop_type()).map(Kind::Metatype)?
            }
            b'D' => self.stack.pop_type()?.kind().clone(),
            b'l' => {
                let protocols = self.stack.pop_list(Stack::pop_protocol)?;
                Kind::Existential([protocols, vec![Type::any_object()]].concat())
            }
            b'c' => {
                let class = self.stack.pop_type()?;
                Kind::Existential([vec![class], self.stack.pop_list(Stack::pop_protocol)?].concat())
            }
            b'x' => {
                let variable = self.stack.pop_list(Stack::pop_type)?.pop()?;
                match variable.kind() {
                    Kind::Modified(_, inner) => Kind::Box(inner.clone()),
                    _ => Kind::Box(variable),
                }
            }
            // A generic box is a whole capture, so all that came before describes it.
            b'X' => {
                self.stack.items.clear();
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
        let letter = self.cursor.byte()?;
        let base = match letter.to_ascii_lowercase() {
            b'z' => Kind::Parameter { depth: 0, index: 0 },
            b'y' => self.parameter()?,
            _ => return None,
        };
        let name = |stack: &mut Stack| {
            // The protocol that declares it, if the name alone is ambiguous.
            stack.pop_type();
            stack.pop_name()
        };
        let path = if letter.is_ascii_uppercase() {
            self.stack.pop_list(name)?.join(".")
        } else {
            name(&mut self.stack)?
        };
        Some(self.remember_type(Type::new(Kind::Associated(Type::new(base), path))))
    }

    /// Only its length matters, as whatever has a signature drops all that came before.
    fn requirement(&mut self) -> Option<Item> {
        let letter = self.cursor.eat_any(b"bcCsStpPlmM");
        self.parameter()?;
        if matches!(letter, Some(b'l' | b'm' | b'M')) {
            self.cursor.eat_any(b"CDNRTU")?;
        }
        Some(Item::Signature)
    }

    fn parameter_counts(&mut self) -> Option<Item> {
        while !self.cursor.eat(b'l') {
            if !self.cursor.eat(b'z') {
                self.cursor.index()?;
            }
        }
        Some(Item::Signature)
    }

    fn builtin(&mut self) -> Option<Item> {
        let letter = self.cursor.byte()?;
        let width =
            if b"if".contains(&letter) { self.cursor.index()?.checked_sub(1) } else { None };
        abbreviations::builtin(letter, width).map(Item::Type)
    }

    fn declare(&mut self, sort: Sort) -> Option<Item> {
        let named = self.stack.pop_declaration(sort)?;
        Some(self.remember_type(named))
    }

    fn bound_generic(&mut self) -> Option<Item> {
        let mut lists = Vec::new();
        loop {
            let mut list = Vec::from_iter(std::iter::from_fn(|| self.stack.pop_type()));
            list.reverse();
            lists.push(list);
            if self.stack.pop_mark(Item::EmptyList) {
                break;
            }
            self.stack.pop_mark(Item::First).then_some(())?;
        }
        lists.reverse();
        let mut named = self.stack.pop_type()?.named()?.clone();
        // A descriptor has already said how many arguments each level takes.
        if named.descriptor.is_some() {
            named.bind(lists.into_iter().flatten());
        } else {
            named.bind_levels(lists);
        }
        Some(self.remember_type(named))
    }

    fn function(&mut self, convention: Convention) -> Option<Kind> {
        let attributes = self.stack.pop_attributes();
        let mut side = || match self.stack.pop_mark(Item::EmptyList) {
            true => Some(Type::tuple([])),
            false => self.stack.pop_type(),
        };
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

        let (parameters, result) = if is_generic || self.stack.items.contains(&Item::Signature) {
            self.stack.items.clear();
            (Type::tuple([Type::unknown()]), Type::unknown())
        } else {
            self.stack.pop_types(throws.into())?;
            let mut results = self.stack.pop_types(results)?;
            let result = if results.len() == 1 { results.pop()? } else { Type::tuple(results) };
            (Type::tuple(self.stack.pop_types(parameters)?), result)
        };
        let function = Function { convention, parameters, result, is_sendable, is_async, throws };
        Some(Kind::Function(function))
    }
}
