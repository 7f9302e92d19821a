//! What an ivar, a static object, a tagged pointer, or a Foundation or Swift object holds.

use super::Ownership;
use crate::word::tagged::Payload;

/// A value, cut to a size that can be shown. Pointers in it are not followed.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// An empty Swift `Optional`.
    Nil,
    /// Swift's `Bool`, or a boolean `NSNumber`.
    Bool(bool),
    /// An integer, a `BOOL` or a bitfield.
    Integer(i128),
    /// An `unsigned __int128` that is too large for that.
    Unsigned(u128),
    /// A `float` or `double`.
    Float(f64),
    /// The start of a string.
    String {
        /// At most [`Value::MAX_TEXT`] characters.
        text: String,
        /// Whether the string goes on.
        is_cut: bool,
    },
    /// The start of a URL's text.
    Url(String),
    /// Seconds since 2001-01-01 UTC.
    Date(f64),
    /// Data, or something whose type does not say more.
    Bytes {
        /// How many bytes there are.
        length: u64,
        /// At most [`Value::MAX_BYTES`] of them.
        first: Vec<u8>,
    },
    /// A word that is declared to be an object: nil, an address or a tagged pointer.
    Object(u64),
    /// Any other pointer.
    Pointer(u64),
    /// A word of unknown type.
    Word(u64),
    /// A selector or C string: the stored word, and the start of its text.
    CString(u64, Option<String>),
    /// A struct, a tuple or a C array's first elements, with their names or indexes.
    Fields(Vec<(String, Value)>),
    /// An array or a set.
    Elements {
        /// How many it has.
        count: u64,
        /// At most [`Value::MAX_ELEMENTS`] of them.
        first: Vec<Value>,
    },
    /// A dictionary.
    Pairs {
        /// How many keys it has.
        count: u64,
        /// At most [`Value::MAX_ELEMENTS`] keys, each with its value.
        first: Vec<(Value, Value)>,
    },
    /// A case of a Swift enum, with its payload if it has one.
    Case(String, Option<Box<Value>>),
    /// A Swift closure, or a global block.
    Closure {
        /// The address of its code.
        function: u64,
        /// What holds its captures, or 0.
        context: u64,
    },
    /// The dump lacks that memory.
    Missing,
    /// What Apple's scanner wrote of an object, in a memory graph.
    Description(String),
    /// A memory graph has no scalars, and no pointers that lead out of the heap.
    Unrecorded,
}

impl Value {
    /// The characters of a string that are read.
    pub const MAX_TEXT: usize = 1024;
    /// The bytes of data that are read.
    pub const MAX_BYTES: usize = 32;
    /// The elements of a collection that are read.
    pub const MAX_ELEMENTS: usize = 16;

    /// Goes through its shortest text, so that `0.1f` does not become 0.10000000149.
    pub(crate) fn from_f32(number: f32) -> Self {
        Self::Float(number.to_string().parse().unwrap_or(number.into()))
    }

    pub(crate) fn from_u128(number: u128) -> Self {
        i128::try_from(number).map_or(Self::Unsigned(number), Self::Integer)
    }

    /// Calls `visit` with this value and with each value inside it.
    pub(crate) fn walk(&self, visit: &mut impl FnMut(&Self)) {
        visit(self);
        match self {
            Self::Fields(fields) => fields.iter().for_each(|(_, value)| value.walk(visit)),
            Self::Elements { first, .. } => first.iter().for_each(|value| value.walk(visit)),
            Self::Pairs { first, .. } => first.iter().for_each(|(key, value)| {
                key.walk(visit);
                value.walk(visit);
            }),
            Self::Case(_, Some(payload)) => payload.walk(visit),
            _ => {}
        }
    }
}

/// One ivar, stored property or capture of one object.
#[derive(Clone, Debug)]
pub struct Member {
    /// Its name, unless the dump lacks it.
    pub name: Option<String>,
    /// The class that declares it.
    pub declared_in: String,
    /// Its type, as its language spells it. `?` if that is unknown.
    pub declared_type: String,
    /// Its offset in the object.
    pub offset: u32,
    /// Its size in bytes.
    pub size: u32,
    /// `None` unless it holds a reference.
    pub ownership: Option<Ownership>,
    /// What it holds.
    pub value: Value,
}

impl From<&Payload> for Value {
    fn from(payload: &Payload) -> Self {
        match payload {
            Payload::String(text) => Self::String { text: text.clone(), is_cut: false },
            Payload::Number(number, _) => Self::Integer((*number).into()),
            Payload::Date(seconds, _) => Self::Date(*seconds),
            Payload::IndexPath(indexes) => Self::Elements {
                count: indexes.len() as u64,
                first: indexes.iter().map(|&index| Self::Integer(index.into())).collect(),
            },
            Payload::ConstantString(address) => Self::Object(*address),
        }
    }
}
