//! A Swift type. Both manglings and the runtime's metadata are read into this one form.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;

use crate::runtime::Ownership;

/// How deeply types may nest.
pub(super) const MAX_DEPTH: usize = 100;
/// About how long a type's name may be. Back-references can double it with every few bytes.
pub(super) const MAX_LENGTH: usize = 1 << 16;

/// A type, cheap to clone. None exceeds the limits above, so any walk over one is bounded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Type(Arc<Node>);

#[derive(Debug, PartialEq, Eq)]
struct Node {
    hash: u64,
    depth: usize,
    length: usize,
    is_known: bool,
    kind: Kind,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    Named(Named),
    /// Its elements, with their labels.
    Tuple(Vec<(Option<String>, Type)>),
    Function(Function),
    /// `any` of these protocols, of which one may be a class or `AnyObject`.
    Existential(Vec<Type>),
    Metatype(Type),
    /// A property or capture that is `weak`, `unowned` or `unowned(unsafe)`.
    Reference(Ownership, Type),
    /// A function's parameter with a keyword, such as `inout`.
    Modified(&'static str, Type),
    /// The heap cell of a captured variable.
    Box(Type),
    /// A generic parameter. `depth` counts the generic types around the one that declares it.
    Parameter {
        depth: usize,
        index: usize,
    },
    /// An associated type, which only running code can resolve.
    Associated(Type, String),
    Unknown,
}

/// A class, struct, enum or protocol.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Named {
    pub sort: Sort,
    /// The module, any enclosing types, and the type itself. Empty if its name is out of sight.
    pub path: Vec<Level>,
    pub descriptor: Option<u64>,
    pub metadata: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Sort {
    Class,
    Struct,
    Enum,
    Protocol,
    ObjcProtocol,
    /// A C typedef, or one of the compiler's own types.
    Other,
}

/// One name in a path, with its own generic arguments.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Level {
    pub name: String,
    pub arguments: Vec<Type>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Function {
    pub convention: Convention,
    /// A tuple, even of one, which may itself be a tuple once its generic type is known.
    pub parameters: Type,
    pub result: Type,
    pub is_sendable: bool,
    pub is_async: bool,
    pub throws: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Convention {
    Swift,
    Block,
    Thin,
    C,
}

impl Type {
    /// The unknown type, if `kind` would exceed the limits.
    pub fn new(kind: Kind) -> Self {
        let (mut depth, mut length) = (1, 4 + kind.own_length());
        let mut is_known = match &kind {
            Kind::Named(named) => !named.path.is_empty(),
            other => *other != Kind::Unknown,
        };
        for child in kind.children() {
            depth = depth.max(child.0.depth + 1);
            length += child.0.length;
            is_known &= child.0.is_known;
        }
        if depth > MAX_DEPTH || length > MAX_LENGTH {
            return Self::unknown();
        }
        let hash = foldhash::fast::FixedState::default().hash_one(&kind);
        Self(Arc::new(Node { hash, depth, length, is_known, kind }))
    }

    pub fn unknown() -> Self {
        Self::new(Kind::Unknown)
    }

    /// A type of the standard library.
    pub fn standard(sort: Sort, name: &str, arguments: Vec<Self>) -> Self {
        let path = vec![Level::new("Swift"), Level { name: name.into(), arguments }];
        Named::new(sort, path).into()
    }

    pub fn any_object() -> Self {
        Self::standard(Sort::ObjcProtocol, "AnyObject", Vec::new())
    }

    pub fn tuple(elements: impl IntoIterator<Item = Self>) -> Self {
        Self::new(Kind::Tuple(elements.into_iter().map(|element| (None, element)).collect()))
    }

    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub fn named(&self) -> Option<&Named> {
        if let Kind::Named(named) = self.kind() { Some(named) } else { None }
    }

    /// Whether no part of it is unknown.
    pub fn is_known(&self) -> bool {
        self.0.is_known
    }

    /// About how long its name is.
    pub fn length(&self) -> usize {
        self.0.length
    }

    /// The same type, with `argument(depth, index)` for each generic parameter.
    pub fn substitute(&self, argument: &impl Fn(usize, usize) -> Option<Self>) -> Self {
        if let Kind::Parameter { depth, index } = *self.kind() {
            return argument(depth, index).unwrap_or_else(Self::unknown);
        }
        let mut kind = self.kind().clone();
        for child in kind.children_mut() {
            *child = child.substitute(argument);
        }
        Self::new(kind)
    }
}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl From<Named> for Type {
    fn from(named: Named) -> Self {
        Self::new(Kind::Named(named))
    }
}

impl From<Function> for Type {
    fn from(function: Function) -> Self {
        Self::new(Kind::Function(function))
    }
}

/// The types directly inside a `Kind`, by shared or by mutable reference.
macro_rules! children {
    ($kind:expr, $iter:ident) => {
        match $kind {
            Kind::Named(named) => {
                named.path.$iter().flat_map(|level| level.arguments.$iter()).collect()
            }
            Kind::Tuple(elements) => elements.$iter().map(|(_, element)| element).collect(),
            Kind::Function(Function { parameters, result, .. }) => vec![parameters, result],
            Kind::Existential(members) => members.$iter().collect(),
            Kind::Metatype(inner)
            | Kind::Reference(_, inner)
            | Kind::Modified(_, inner)
            | Kind::Box(inner)
            | Kind::Associated(inner, _) => vec![inner],
            Kind::Parameter { .. } | Kind::Unknown => Vec::new(),
        }
    };
}

impl Kind {
    fn children(&self) -> Vec<&Type> {
        children!(self, iter)
    }

    fn children_mut(&mut self) -> Vec<&mut Type> {
        children!(self, iter_mut)
    }

    fn own_length(&self) -> usize {
        match self {
            Self::Named(named) => named.path.iter().map(|level| level.name.len() + 1).sum(),
            Self::Tuple(elements) => {
                elements.iter().flat_map(|(label, _)| label).map(String::len).sum()
            }
            Self::Associated(_, name) => name.len(),
            _ => 0,
        }
    }
}

impl Named {
    pub fn new(sort: Sort, path: Vec<Level>) -> Self {
        Self { sort, path, descriptor: None, metadata: None }
    }

    pub fn module(&self) -> &str {
        self.path.first().map_or("", |level| &level.name)
    }

    /// Its path, without generic arguments.
    pub fn bare_name(&self) -> String {
        Vec::from_iter(self.path.iter().map(|level| &*level.name)).join(".")
    }

    /// Its generic arguments, those of enclosing types first.
    pub fn arguments(&self) -> impl Iterator<Item = &Type> {
        self.path.iter().flat_map(|level| &level.arguments)
    }

    /// Replaces its arguments, in the same order.
    pub fn bind(&mut self, mut arguments: impl Iterator<Item = Type>) {
        for argument in self.path.iter_mut().flat_map(|level| &mut level.arguments) {
            *argument = arguments.next().unwrap_or_else(Type::unknown);
        }
    }

    /// Gives each of the innermost levels one of `lists` as its arguments.
    pub fn bind_levels(&mut self, lists: Vec<Vec<Type>>) {
        for (level, list) in self.path.iter_mut().rev().zip(lists.into_iter().rev()) {
            level.arguments = list;
        }
    }

    /// The type of one of its fields, with its arguments in place of its parameters.
    pub fn resolve(&self, field: &Type) -> Type {
        field.substitute(&|depth, index| {
            let mut generic = self.path.iter().filter(|level| !level.arguments.is_empty());
            generic.nth(depth)?.arguments.get(index).cloned()
        })
    }
}

impl Level {
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), arguments: Vec::new() }
    }
}

impl Function {
    /// `parameters` is a tuple, or the only parameter, as manglings have it.
    pub fn new(convention: Convention, parameters: Type, result: Type) -> Self {
        let is_list = matches!(parameters.kind(), Kind::Tuple(_));
        let parameters = if is_list { parameters } else { Type::tuple([parameters]) };
        Self { convention, parameters, result, is_sendable: false, is_async: false, throws: false }
    }
}
