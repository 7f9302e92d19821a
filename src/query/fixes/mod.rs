//! Which changes to the program would free what has leaked?

mod culprit;
mod finder;
mod ignore;
pub(crate) mod signature;

pub use culprit::Evidence;
pub(super) use finder::{Findings, leak_shape, steps_of};
pub use ignore::{IgnoreList, Sifted};

use super::Held;
use crate::graph::{Frame, Hop, Occupant, Proof};
use crate::runtime::Class;

/// One change to the program, with all the leaks that it would free.
#[derive(Clone, Debug)]
pub struct Fix<'h> {
    /// Its name in one line, which is the same in every run of the program.
    pub signature: String,
    /// What is wrong.
    pub mistake: Mistake,
    /// Whether the leaks involve any of the program's own classes or code.
    pub is_own: bool,
    /// `Counts` only if they prove every one of the leaks.
    pub proof: Proof,
    /// The addresses of each leak's blocks.
    pub leaks: Vec<Vec<u64>>,
    /// The bytes of those and of what they hold. What several fixes hold counts for the first.
    pub bytes: u64,
    /// One of the leaks: the block itself, or one short loop, cut at 64 hops.
    pub path: Vec<Hop<'h>>,
    /// How many hops that has in all.
    pub length: usize,
    /// One of the program's classes that the leaks hold, if none is on that path.
    pub holds: Option<&'h Class>,
    /// The line to change, as `File.m:12`, if that is known.
    pub source: Option<String>,
    /// The program's own innermost calls that allocated the first hop, if those were recorded.
    pub allocated_in: Vec<Frame>,
}

impl Fix<'_> {
    /// Whether its path has a class of the program's own whose name the dump lacks.
    pub fn lacks_names(&self) -> bool {
        let mut own = self.path.iter().filter(|hop| hop.is_own);
        own.any(
            |hop| matches!(hop.occupant, Occupant::Object(class) if class.known_name().is_none()),
        )
    }

    /// The system's holder that its loop runs through, if one does.
    pub fn held(&self) -> Option<Held<'_>> {
        Held::in_loop(&self.path)
    }
}

/// Why something has leaked.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mistake {
    /// A reference closes a retain cycle.
    Cycle {
        /// The index of its hop.
        culprit: usize,
        /// Why it is that one.
        evidence: Evidence,
    },
    /// A retain cycle in which nothing shows the culprit, with the index of each hop that the
    /// program could break.
    CycleThrough(Vec<usize>),
    /// An object that nothing holds, with its retain count if that is known.
    OverRetained(Option<u64>),
    /// Other memory that nothing points to.
    Unreferenced,
}

impl Mistake {
    /// `cycle`, `over-retained` or `unreferenced`.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Cycle { .. } | Self::CycleThrough(_) => "cycle",
            Self::OverRetained(_) => "over-retained",
            Self::Unreferenced => "unreferenced",
        }
    }
}
