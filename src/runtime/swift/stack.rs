//! The operands of today's mangling, which come before the operator that takes them.

use super::model::{Level, MAX_LENGTH, Named, Sort, Type};

/// A few bytes can repeat an operand thousands of times.
const MAX_STACK: usize = 1 << 12;

#[derive(Clone, PartialEq)]
pub(super) enum Item {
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

pub(super) struct Stack {
    /// The oldest first.
    pub items: Vec<Item>,
    /// What a protocol is if it is spelled out.
    pub spelled_protocol: Sort,
    /// The bytes of names that may still be copied.
    budget: usize,
}

impl Stack {
    pub fn new(spelled_protocol: Sort) -> Self {
        Self { items: Vec::new(), spelled_protocol, budget: 16 * MAX_LENGTH }
    }

    pub fn push(&mut self, item: Item, count: usize) -> Option<()> {
        let length = match &item {
            Item::Type(pushed) => pushed.length(),
            Item::Name(name) => name.len(),
            _ => 0,
        };
        self.budget = self.budget.checked_sub(length.checked_mul(count)?)?;
        (self.items.len().saturating_add(count) <= MAX_STACK)
            .then(|| self.items.extend(std::iter::repeat_n(item, count)))
    }

    /// What says how a function is called, and is not its parameters or its result.
    pub fn pop_attributes(&mut self) -> Vec<Item> {
        let is_attribute = |item: &mut Item| {
            matches!(item, Item::Throws | Item::Async | Item::Sendable | Item::Attribute)
        };
        std::iter::from_fn(|| self.items.pop_if(is_attribute)).collect()
    }

    pub fn pop_mark(&mut self, mark: Item) -> bool {
        self.items.pop_if(|item| *item == mark).is_some()
    }

    pub fn pop_type(&mut self) -> Option<Type> {
        let Item::Type(top) = self.items.last()?.clone() else { return None };
        self.items.pop().and(Some(top))
    }

    pub fn pop_types(&mut self, count: usize) -> Option<Vec<Type>> {
        let mut types = (0..count).map(|_| self.pop_type()).collect::<Option<Vec<_>>>()?;
        types.reverse();
        Some(types)
    }

    pub fn pop_name(&mut self) -> Option<String> {
        let Item::Name(top) = self.items.last()?.clone() else { return None };
        self.items.pop().map(|_| top.to_string())
    }

    /// A name, and the module or type that declares it.
    pub fn pop_declaration(&mut self, sort: Sort) -> Option<Named> {
        let name = self.pop_name()?;
        let mut path = match self.pop_name() {
            Some(module) => vec![Level::new(module)],
            None => self.pop_type()?.named()?.path.clone(),
        };
        path.push(Level::new(name));
        let is_swift_protocol = sort == Sort::ObjcProtocol && path[0].name == "Swift";
        Some(Named::new(if is_swift_protocol { Sort::Protocol } else { sort }, path))
    }

    pub fn pop_protocol(&mut self) -> Option<Type> {
        self.pop_type().or_else(|| self.pop_declaration(self.spelled_protocol).map(Type::from))
    }

    pub fn pop_element(&mut self) -> Option<(Option<String>, Type)> {
        self.pop_mark(Item::Variadic);
        Some((self.pop_name(), self.pop_type()?))
    }

    pub fn pop_list<T>(&mut self, pop: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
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
