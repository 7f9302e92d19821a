//! The objects in a dump, what they refer to, and what keeps them alive.
//!
//! ```
//! use objc_isa::heap::Heap;
//! use objc_isa::memory::{Dump, DumpOptions};
//!
//! let dump = Dump::open("testdata/gallery/after.core".as_ref(), &DumpOptions::default())?;
//! let heap = Heap::new(dump, Default::default());
//! let largest = &heap.census().classes[0];
//! assert_eq!((largest.class.name.as_deref(), largest.live), (Some("Photo"), 143));
//! # Ok::<(), objc_isa::memory::Error>(())
//! ```

mod classes;
mod gaps;
mod graph;
mod index;
mod object;
mod query;
mod scan;
mod target;
mod threads;

use std::fmt;
use std::sync::OnceLock;

pub use gaps::Gaps;
pub use graph::hop::{Hop, Label, Occupant};
pub use graph::proof::Proof;
pub use graph::roots::Root;
pub use object::Object;
pub use query::census::{Census, ClassCount};
pub use query::cycles::{Cycle, CycleGroup, Cycles};
pub use query::diff::{Change, diff};
pub use query::export::{Snapshot, SnapshotEdge, SnapshotNode};
pub use query::holders::{Holder, Reference, ReferenceKind};
pub use query::inspect::{Inspection, Register};
pub use query::leaks::{Leak, LeakGroup, LeakedBlock, Leaks};
pub use query::refs::{LikeReferences, References};
pub use query::retained::Retained;
pub use query::verify::DumpReport;
pub use query::why::{Path, PathGroup, Why, WhyClass};
pub use scan::survey::UnreadableKind;
pub use target::Target;

pub use crate::runtime::State;

use crate::malloc::{Malloc, Status};
use crate::memory::{Dump, Ranges, Symbol};
use crate::runtime::{Class, Process, Reason, Runtime};
use crate::word::Hints;
use classes::Classes;
use graph::parts::Parts;
use scan::recognizer::Hit;
use scan::tally::Tallies;
use threads::{Meter, Progress};

/// A dump, with its runtime and its malloc zones worked out. Scans run on rayon's thread pool.
///
/// No answer depends on which questions came before it.
pub struct Heap {
    process: Process,
    malloc: Malloc,
    /// The heap memory that malloc's records do not describe. Objects there are found by their looks.
    undescribed: Ranges,
    classes: Classes,
    /// Objects from all over the heap. Their states are from before the forms of counts were known.
    sample: Vec<Hit>,
    tallies: OnceLock<Tallies>,
    parts: OnceLock<Parts>,
    progress: Option<Box<Progress>>,
}

impl Heap {
    /// Reads the malloc zones, and samples the objects to learn the runtime.
    pub fn new(dump: Dump, hints: Hints) -> Self {
        let malloc = Malloc::read(&dump);
        let undescribed = match malloc.status {
            Status::Read => Ranges::new([]),
            _ => dump.heap().without(&malloc.owned),
        };
        let sample = |size| scan::sample::sample(&dump, &malloc, &undescribed, size);
        let mut evidence = sample(48);
        let mut runtime = Runtime::infer(&dump, hints, &evidence);
        // A magic shows in a few words. The retain-count rule is a vote, and needs many.
        if let Reason::Objects { .. } = runtime.rule_reason {
            evidence = sample(2048);
            runtime = Runtime::infer(&dump, hints, &evidence);
        }
        let process = Process::new(dump, runtime);
        let sampled = evidence.pairs.iter().map(|(class, _)| class.address);
        let seeds = sampled.chain(process.listed_classes()).collect();
        let classes = Classes::new(&process, &malloc, seeds);
        let (tallies, parts) = (OnceLock::new(), OnceLock::new());
        let (sample, progress) = (Vec::new(), None);
        let mut heap =
            Self { process, malloc, undescribed, classes, sample, tallies, parts, progress };
        heap.survey();
        heap
    }

    /// Has `report` called during each pass over the dump, with the bytes done and in all.
    pub fn on_progress(&mut self, report: impl Fn(u64, u64) + Send + Sync + 'static) {
        self.progress = Some(Box::new(report));
    }

    /// The dump.
    pub fn dump(&self) -> &Dump {
        &self.process.dump
    }

    /// Its runtime.
    pub fn runtime(&self) -> &Runtime {
        &self.process.runtime
    }

    /// What its malloc zones say.
    pub fn malloc(&self) -> &Malloc {
        &self.malloc
    }

    /// `class` and its superclasses, nearest first.
    pub fn lineage(&self, class: &Class) -> Vec<Class> {
        self.process.lineage(class)
    }

    /// The name of the function or global that starts at `address`, if a symbol gives it.
    pub fn symbol_at(&self, address: u64) -> Option<String> {
        self.symbol_before(address).filter(|symbol| symbol.offset == 0).map(|symbol| symbol.name)
    }

    /// The nearest one at or before `address`. In a stripped image the address may belong to a
    /// later variable that has no symbol.
    pub fn symbol_before(&self, address: u64) -> Option<Symbol> {
        self.process.symbol_before(address)
    }

    /// Where blocks and objects can be.
    fn block_memory(&self) -> Ranges {
        let spans = self.malloc.blocks.spans.iter().map(|span| span.range());
        Ranges::new(spans.chain(self.undescribed.iter()))
    }

    fn meter(&self, total: u64) -> Meter<'_> {
        Meter::start(self.progress.as_deref(), total)
    }
}

impl fmt::Debug for Heap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Heap").field("path", &self.dump().path).finish_non_exhaustive()
    }
}

/// A question needs malloc's blocks, and no zone could be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("malloc's records could not be read, so it is not known which memory is in use")]
pub struct MallocUnknown;
