//! The system's objects that hold the program's: timers, observers, queues and the like.

mod offsets;
mod table;

pub(crate) use offsets::Inside;
use table::HOLDERS;

use super::Value;

/// One way in which the system holds an object.
#[derive(Debug)]
pub struct HolderKind {
    /// Their subclasses count too.
    classes: &'static [&'static str],
    /// The ivars that it goes through, without underscores, or the names that checked offsets give.
    /// With none, it is any reference that no earlier row has.
    members: &'static [&'static str],
    /// The ivars that say which one it is.
    pub(crate) details: &'static [DetailIvar],
    /// What to call the reference, such as `target`. Empty if nothing is known of it.
    pub member: &'static str,
    /// What the held thing is to the holder, such as `the target of a timer`.
    pub role: &'static str,
    /// What frees it, in sentences.
    pub advice: &'static str,
    /// What it means for the held thing's life.
    pub tenure: Tenure,
}

/// What a holder means for the life of what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tenure {
    /// It keeps it until the program does something, which is easily forgotten.
    UntilTold,
    /// It owns it as a view does its subviews, which is seldom the mistake.
    Structural,
    /// It carries it for another holder, as an invocation does for a timer.
    Wrapper,
    /// It only points to it.
    Unowned,
}

/// Something that tells one holder from others of its kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Detail {
    /// A notification's or a thread's name, or a queue's label.
    Name(String),
    /// The name of the queue that it is in.
    Queue(String),
    /// The method that it calls.
    Selector(String),
    /// The function that it calls.
    Function(String),
    /// Whether a timer fires more than once.
    Repeats(bool),
    /// The time between a timer's firings.
    Interval(std::time::Duration),
    /// Whether it is on a run loop.
    Scheduled(bool),
    /// A symbol shows that run loop to be the main one.
    OnMainRunLoop,
    /// The `CFRunLoopActivity` bits that an observer is called for.
    Activities(u64),
    /// A queue that starts nothing until it is resumed.
    Suspended,
}

/// The ivars that lead from a holder to some text, and what that text is.
pub(crate) type DetailIvar = (&'static [&'static str], fn(String) -> Detail);

/// The part that a class plays between a holder and what it holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    /// A class of the table.
    Holder(&'static str),
    View,
    Layer,
    LayerArray,
    /// An object that a holder makes for its own use.
    Helper,
}

impl Family {
    /// For the class with exactly this name, which may have a module and generic arguments.
    pub fn of(name: &str) -> Option<Self> {
        let name = name.split('<').next()?;
        let name = ["Swift.", "Combine.", "Foundation.", "_Concurrency."]
            .iter()
            .find_map(|module| name.strip_prefix(module))
            .unwrap_or(name);
        Some(match name {
            "UIView" | "NSView" => Self::View,
            "CALayer" => Self::Layer,
            "CALayerArray" => Self::LayerArray,
            "_NSTimerBlockTarget" => Self::Helper,
            _ => Self::Holder(HOLDERS.iter().flat_map(|it| it.classes).find(|it| **it == name)?),
        })
    }

    /// The row for a reference through `member`. The ivars that a subclass adds are in no row.
    pub fn kind(self, member: Option<&str>, is_subclass: bool) -> Option<&'static HolderKind> {
        let class = match self {
            Self::Holder(class) => class,
            Self::View => "UIView",
            _ => return None,
        };
        let is_member = |name: &&str| {
            member.is_some_and(|it| it.split(['.', '+']).any(|part| plain(part) == *name))
        };
        let mut rows = HOLDERS.iter().filter(|row| row.classes.contains(&class));
        rows.find(|row| row.members.iter().any(is_member) || row.is_general() && !is_subclass)
    }
}

impl HolderKind {
    /// Whether it says nothing of which reference it is.
    pub(crate) fn is_general(&self) -> bool {
        self.members.is_empty()
    }

    /// Whether another holder on the same path would be the better explanation.
    pub(crate) fn is_incidental(&self) -> bool {
        matches!(self.tenure, Tenure::Structural | Tenure::Wrapper)
    }

    pub(crate) fn subview() -> Option<&'static Self> {
        Family::View.kind(Some("subviews"), false)
    }
}

/// An ivar's name without what changes between releases.
fn plain(name: &str) -> &str {
    name.trim_start_matches('_').trim_end_matches("_ivar")
}

/// The value of the ivar called `wanted`, or of such a member of a struct.
pub(crate) fn ivar_in<'v>(name: &str, value: &'v Value, wanted: &str) -> Option<&'v Value> {
    match value {
        _ if plain(name) == wanted => Some(value),
        Value::Fields(fields) => fields.iter().find_map(|(name, it)| ivar_in(name, it, wanted)),
        _ => None,
    }
}
