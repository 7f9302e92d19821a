//! One object, as users see it.

use super::ClassId;
use crate::runtime::{Class, State};
use crate::word::RetainCount;

/// An object in a dump.
#[derive(Clone, Copy, Debug)]
pub struct Object<'h> {
    /// Where it starts.
    pub address: u64,
    /// Its first word. A memory graph lacks it.
    pub isa: Option<u64>,
    /// Its class.
    pub class: &'h Class,
    /// Whether it is alive.
    pub state: State,
    /// `None` when its class counts in an unknown way.
    pub retain_count: Option<RetainCount>,
    /// The size of its malloc block, if that is known and in use.
    pub size: Option<u64>,
    pub(crate) id: ClassId,
}
