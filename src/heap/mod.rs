//! The objects in a dump: the census, references and cycles.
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

mod census;
mod classes;
mod cycles;
mod diff;
mod inspect;
mod kernel;
mod liveness;
mod memo;
mod nodes;
mod objects;
mod pass;
mod per_thread;
mod refs;
mod rules;
mod scanner;
mod scc;
mod shapes;
mod survey;
mod value;
mod verify;

use std::sync::OnceLock;

pub use census::{Census, ClassCount};
pub use cycles::{Cycle, Cycles, Hop};
pub use diff::{Change, diff};
pub use inspect::{Inspection, Member, Target};
pub use liveness::State;
pub use objects::Object;
pub use refs::{Holder, Reference};
pub use value::Value;
pub use verify::DumpReport;

use crate::memory::Dump;
use crate::memory::Ranges;
use crate::runtime::{Class, Reader, Reason, Runtime, SideTables};
use crate::word::Hints;
use classes::Classes;
use pass::Progress;

/// A dump, with its runtime worked out. Scans run on rayon's thread pool.
pub struct Heap {
    dump: Dump,
    runtime: Runtime,
    classes: Classes,
    side_tables: OnceLock<Option<SideTables>>,
    progress: Option<Box<Progress>>,
}

impl Heap {
    /// Samples the dump to learn its runtime, and reads the classes that the sample leads to.
    pub fn new(dump: Dump, hints: Hints) -> Self {
        let mut evidence = survey::sample(&dump, 48);
        let mut runtime = Runtime::infer(&dump, hints, &evidence);
        // A magic shows in a few words. The retain-count rule is a vote, and needs many.
        if let Reason::Objects { .. } = runtime.rule_reason {
            evidence = survey::sample(&dump, 2048);
            runtime = Runtime::infer(&dump, hints, &evidence);
        }
        let classes = Classes::new(Ranges::new(dump.image_data()));
        let seeds = evidence.pairs.iter().map(|(class, _)| class.address).collect();
        classes.follow_links(&dump, runtime.reader(&dump.memory), seeds);
        Self { dump, runtime, classes, side_tables: OnceLock::new(), progress: None }
    }

    /// Has `report` called during each pass over the dump, with the bytes done and in all.
    pub fn on_progress(&mut self, report: impl Fn(u64, u64) + Send + Sync + 'static) {
        self.progress = Some(Box::new(report));
    }

    /// The dump.
    pub fn dump(&self) -> &Dump {
        &self.dump
    }

    /// Its runtime.
    pub fn runtime(&self) -> &Runtime {
        &self.runtime
    }

    /// `class` and its superclasses, nearest first.
    pub fn lineage(&self, class: &Class) -> Vec<Class> {
        let mut lineage = self.reader().lineage(class);
        lineage.iter_mut().for_each(|class| crate::runtime::name_by_symbol(&self.dump, class));
        lineage
    }

    fn reader(&self) -> Reader<'_> {
        self.runtime.reader(&self.dump.memory)
    }
}
