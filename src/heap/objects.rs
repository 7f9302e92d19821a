//! Objects one by one, with their retain counts.

use rayon::prelude::*;

use super::liveness::{Kind, swift_count};
use super::scanner::{Hit, heap_chunks};
use super::{Census, Heap, State};
use crate::runtime::{Block, Class, SideTables};
use crate::word::{Format, RetainCount};

/// An object in a dump.
#[derive(Clone, Copy)]
pub struct Object<'h> {
    /// Where it starts.
    pub address: u64,
    /// Its first word.
    pub isa: u64,
    /// Its class.
    pub class: &'h Class,
    /// Whether it is alive.
    pub state: State,
    /// `None` when its class counts in a way of its own.
    pub retain_count: Option<RetainCount>,
    pub(super) hit: Hit,
}

/// Chunks whose results are held at once. One can give 16,384 objects.
const BATCH: usize = 16;

impl Heap {
    /// Streams the objects of the classes in `census`, in address order.
    ///
    /// `prepare` gets each run of objects on some thread. `consume` gets the results in order.
    pub fn objects<T: Send, E>(
        &self,
        census: &Census,
        prepare: impl Fn(&[Object]) -> T + Sync,
        mut consume: impl FnMut(T) -> Result<(), E>,
    ) -> Result<(), E> {
        let addresses: foldhash::HashSet<_> =
            census.classes.iter().map(|count| count.class.address).collect();
        let wanted: Vec<_> = self
            .classes
            .iter()
            .map(|(_, known)| addresses.contains(&known.class.address))
            .collect();
        let scanner = self.scanner();
        for batch in heap_chunks(&self.dump).chunks(BATCH) {
            let results = batch.par_iter().map_init(Vec::new, |objects, &chunk| {
                objects.clear();
                scanner.scan(chunk, |hit| {
                    if wanted.get(hit.class as usize) == Some(&true) {
                        objects.push(self.object(hit));
                    }
                });
                prepare(objects)
            });
            results.collect::<Vec<_>>().into_iter().try_for_each(&mut consume)?;
        }
        Ok(())
    }

    pub(super) fn object(&self, hit: Hit) -> Object<'_> {
        let Hit { address, isa, state, .. } = hit;
        let retain_count = match state {
            State::Live => self.retain_count(hit),
            State::Dead => Some(RetainCount::Deallocating),
            State::Uncertain => None,
        };
        Object { address, isa, class: &self.classes.get(hit.class).class, state, retain_count, hit }
    }

    fn retain_count(&self, hit: Hit) -> Option<RetainCount> {
        let known = self.classes.get(hit.class);
        let next = || self.dump.memory.u64(hit.address + 8);
        let inline = match known.kind {
            Kind::Swift => return swift_count(next()?)?.map(RetainCount::Exactly),
            _ if self.is_block(hit) => {
                return Block::retain_count(next()?).map(RetainCount::Exactly);
            }
            _ if !known.counted_by_runtime => return None,
            _ if hit.isa & 1 == 0 => RetainCount::AtLeast(1),
            _ => self.runtime.format.layout.retain_count(hit.isa),
        };
        let RetainCount::AtLeast(least) = inline else { return Some(inline) };
        let extra = self.side_tables().and_then(|tables| tables.extra(hit.address));
        Some(extra.map_or(inline, |extra| RetainCount::Exactly(least + extra)))
    }

    pub(super) fn is_block(&self, hit: Hit) -> bool {
        match self.classes.get(hit.class).kind {
            Kind::Unnamed => {
                hit.isa & 1 == 0
                    && self.dump.memory.u64(hit.address + 8).and_then(Block::retain_count).is_some()
            }
            kind => kind == Kind::Block,
        }
    }

    fn side_tables(&self) -> Option<&SideTables> {
        let on_device = self.runtime.format.class_mask != Format::MACOS_CLASS_MASK;
        self.side_tables
            .get_or_init(|| SideTables::read(self.reader(), self.runtime.side_tables?, on_device))
            .as_ref()
    }
}
