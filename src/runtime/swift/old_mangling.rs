//! The prefix mangling of Swift 1 to 3, which the runtime still uses for the names of classes.

use std::borrow::Cow;

use super::model::{Convention, Function, Kind, Level, MAX_DEPTH, MAX_LENGTH, Named, Sort, Type};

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
    match parse(inner) {
        Some(parsed) => format!("{}{parsed}", &name[..name.len() - inner.len()]).into(),
        None => name.into(),
    }
}

/// Whether `name` is that of a class that is neither generic nor local, which it spells in full.
pub(super) fn is_plain_class(name: &str) -> bool {
    name.strip_prefix("_TtC").is_some_and(|rest| {
        rest.trim_start_matches(['C', 'V', 'O'])
            .starts_with(|c: char| c == 's' || c.is_ascii_digit())
    })
}

fn parse(name: &str) -> Option<Type> {
    let rest = name.strip_prefix("_Tt")?;
    let mut parser = Parser { rest, seen: Vec::new(), depth: 0, budget: 16 * MAX_LENGTH };
    // The standard library's generic classes end in `$`.
    parser.any_type().filter(|parsed| matches!(parser.rest, "" | "$") && parsed.is_known())
}

struct Parser<'a> {
    rest: &'a str,
    /// Modules and named types, which later parts refer back to by number.
    seen: Vec<Scope>,
    depth: usize,
    /// The bytes of names that may still be copied.
    budget: usize,
}

/// A module, a type or a piece of code: whatever can declare a type.
#[derive(Clone)]
struct Scope {
    named: Named,
    /// How many of its levels are types that take a list of generic arguments.
    nesting: usize,
    /// Code and what it declares read from the inside out: `Local #1 in App.main() -> ()`.
    is_local: bool,
}

impl Scope {
    fn module(name: &str) -> Self {
        Self { named: Named::new(Sort::Other, vec![Level::new(name)]), nesting: 0, is_local: false }
    }

    fn code(description: String) -> Self {
        Self { is_local: true, ..Self::module(&description) }
    }

    fn declare(mut self, sort: Sort, name: &str) -> Self {
        if self.is_local {
            self.named.path = vec![Level::new(format!("{name} in {}", self.named.bare_name()))];
        } else {
            self.named.path.push(Level::new(name));
        }
        self.named.sort = sort;
        self.nesting += 1;
        self
    }
}

impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn eat_one_of<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        table.iter().find(|(code, _)| self.eat(code)).map(|&(_, meaning)| meaning)
    }

    fn at_digit(&self) -> bool {
        self.rest.starts_with(|c: char| c.is_ascii_digit())
    }

    fn number(&mut self) -> Option<usize> {
        let (digits, rest) = self.rest.split_at(self.rest.find(|c: char| !c.is_ascii_digit())?);
        self.rest = rest;
        digits.parse().ok()
    }

    /// `_` is 0, `0_` is 1, and so on.
    fn index(&mut self) -> Option<u64> {
        let index =
            if self.at_digit() { u64::from(u32::try_from(self.number()?).ok()?) + 1 } else { 0 };
        self.eat("_").then_some(index)
    }

    fn identifier(&mut self) -> Option<&'a str> {
        let length = self.number().filter(|&length| length > 0)?;
        let (name, rest) = self.rest.split_at_checked(length)?;
        self.rest = rest;
        Some(name)
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.depth += 1;
        let parsed = if self.depth <= MAX_DEPTH { parse(self) } else { None };
        self.depth -= 1;
        parsed
    }

    fn copy(&mut self, scope: &Scope) -> Option<Scope> {
        let size = scope.named.path.iter().map(|level| 16 + level.name.len()).sum();
        self.budget = self.budget.checked_sub(size)?;
        Some(scope.clone())
    }

    fn remember(&mut self, scope: Scope) -> Option<Scope> {
        let copy = self.copy(&scope)?;
        self.seen.push(copy);
        Some(scope)
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat("_") {
            items.push(item(self)?);
        }
        Some(items)
    }

    fn any_type(&mut self) -> Option<Type> {
        self.nested(Self::type_here)
    }

    fn type_here(&mut self) -> Option<Type> {
        use Convention::{Block, C, Swift, Thin};
        let functions = [("F", Swift), ("f", Swift), ("b", Block), ("c", C), ("Xf", Thin)];
        let kind = if let Some(convention) = self.eat_one_of(&functions) {
            let throws = self.eat("z");
            Kind::Function(Function {
                throws,
                ..Function::new(convention, self.any_type()?, self.any_type()?)
            })
        } else if self.eat("G") {
            let mut base = self.scope()?;
            let lists = (0..base.nesting).map(|_| self.list(Self::any_type));
            base.named.bind_levels(lists.collect::<Option<_>>()?);
            Kind::Named(base.named)
        } else if self.eat("T") {
            Kind::Tuple(self.list(|parser| {
                let label =
                    if parser.at_digit() { Some(parser.identifier()?.into()) } else { None };
                Some((label, parser.any_type()?))
            })?)
        } else if self.eat("M") || self.eat("PM") {
            Kind::Metatype(self.any_type()?)
        } else if self.eat("P") {
            Kind::Existential(self.list(Self::protocol)?)
        } else if self.eat("R") {
            Kind::Modified("inout", self.any_type()?)
        } else {
            Kind::Named(self.scope().filter(|scope| scope.nesting > 0)?.named)
        };
        Some(Type::new(kind))
    }

    fn protocol(&mut self) -> Option<Type> {
        let mut scope = self.scope()?;
        // A back-reference may stand for the protocol itself, or only for its module.
        if scope.named.sort != Sort::Protocol {
            scope = self.declaration(scope, Sort::Protocol)?;
        }
        Some(scope.named.into())
    }

    fn scope(&mut self) -> Option<Scope> {
        self.nested(Self::scope_here)
    }

    fn scope_here(&mut self) -> Option<Scope> {
        let sorts = [("C", Sort::Class), ("V", Sort::Struct), ("O", Sort::Enum)];
        let modules = [("s", "Swift"), ("Ss", "Swift"), ("So", "__C"), ("SC", "__C")];
        if let Some(sort) = self.eat_one_of(&sorts) {
            let parent = self.scope()?;
            self.declaration(parent, sort)
        } else if let Some(module) = self.eat_one_of(&modules) {
            Some(Scope::module(module))
        } else if self.eat("E") {
            // An extension: the module that declares it, then the type that it extends.
            self.scope()?;
            Some(Scope { nesting: 0, ..self.scope()? })
        } else if self.eat("F") {
            self.code().map(Scope::code)
        } else if self.eat("ZF") {
            Some(Scope::code(format!("static {}", self.code()?)))
        } else if self.eat("S") {
            self.substitution()
        } else {
            let module = Scope::module(self.identifier()?);
            self.remember(module)
        }
    }

    fn declaration(&mut self, parent: Scope, sort: Sort) -> Option<Scope> {
        let name = self.declared_name()?;
        self.remember(parent.declare(sort, &name))
    }

    fn declared_name(&mut self) -> Option<String> {
        if self.eat("L") {
            let number = self.index()? + 1;
            return Some(format!("{} #{number}", self.identifier()?));
        }
        // A private name follows a hash of its file's name.
        if self.eat("P") {
            self.identifier()?;
        }
        self.identifier().map(String::from)
    }

    /// A function, an accessor or a closure.
    fn code(&mut self) -> Option<String> {
        let accessors = [("g", "getter"), ("s", "setter"), ("w", "willset"), ("W", "didset")];
        let parent = self.scope()?;
        let member = |name: &str| parent.clone().declare(Sort::Other, name).named.bare_name();
        let text = if let Some(accessor) = self.eat_one_of(&accessors) {
            member(&format!("{}.{accessor} : {}", self.declared_name()?, self.any_type()?))
        } else if let Some(closure) =
            self.eat_one_of(&[("U", "closure"), ("u", "implicit closure")])
        {
            let (number, signature) = (self.index()? + 1, self.any_type()?);
            format!("{closure} #{number} {signature} in {}", parent.named.bare_name())
        } else if let Some(name) = self.eat_one_of(&[("c", "init"), ("C", "__allocating_init")]) {
            member(&format!("{name}{}", self.any_type()?))
        } else if self.eat("d") {
            member("deinit")
        } else {
            member(&format!("{}{}", self.declared_name()?, self.any_type()?))
        };
        self.budget = self.budget.checked_sub(text.len())?;
        Some(text)
    }

    fn substitution(&mut self) -> Option<Scope> {
        const STANDARD: [(&str, &str); 16] = [
            ("a", "Array"),
            ("b", "Bool"),
            ("c", "UnicodeScalar"),
            ("d", "Double"),
            ("f", "Float"),
            ("i", "Int"),
            ("P", "UnsafePointer"),
            ("p", "UnsafeMutablePointer"),
            ("Q", "ImplicitlyUnwrappedOptional"),
            ("q", "Optional"),
            ("R", "UnsafeBufferPointer"),
            ("r", "UnsafeMutableBufferPointer"),
            ("S", "String"),
            ("u", "UInt"),
            ("V", "UnsafeRawPointer"),
            ("v", "UnsafeMutableRawPointer"),
        ];
        if let Some(name) = self.eat_one_of(&STANDARD) {
            let sort = if name.ends_with("Optional") { Sort::Enum } else { Sort::Struct };
            return Some(Scope::module("Swift").declare(sort, name));
        }
        let index = usize::try_from(self.index()?).ok()?;
        let scope = self.seen.get(index)?.clone();
        self.copy(&scope)
    }
}
