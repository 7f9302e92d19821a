//! The retain count of an object whose class keeps it, not the runtime.

/// What an object's own count word says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Count {
    Live(u64),
    /// It is never freed, or its count is out of sight.
    Uncounted,
    /// Freed, or being freed.
    Dead,
    /// It could be this count, but other data often looks the same.
    Doubtful(u64),
}
