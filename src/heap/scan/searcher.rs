//! Finding objects by their looks, in memory that malloc does not describe.

use std::ops::Range;

use fearless_simd::{Level, dispatch};

use super::batch::Batch;
use super::isa_filter::IsaFilter;
use super::recognizer::{Hit, Pointee, Recognizer};
use super::slice::{STRIDE, Slice};
use super::verdicts::Verdict;
use crate::memory::Ranges;
use crate::runtime::{Keeper, MemoryReader, Setting, State};
use crate::word::{is_nonpointer, is_usual_address};

/// How far into an object a word is still known to be one of its fields. Each piece may look back
/// this far, so it is a small part of one.
const REACH: u64 = 64 << 10;

pub struct Searcher<'h> {
    pub recognizer: Recognizer<'h>,
    memory: &'h Ranges,
    /// The classes and metaclasses that were seen lying on the heap.
    pub sightings: Vec<u64>,
    /// The last address that was looked back from, and what was found.
    looked_back: Option<(u64, Option<Hit>)>,
    /// A search may look back in the middle of a batch, and then needs another.
    spare_batches: Vec<Box<Batch>>,
    level: Level,
}

impl<'h> Searcher<'h> {
    pub fn new(recognizer: Recognizer<'h>, memory: &'h Ranges) -> Self {
        Self {
            recognizer,
            memory,
            sightings: Vec::new(),
            looked_back: None,
            spare_batches: Vec::new(),
            level: Level::new(),
        }
    }

    /// Calls `visit` with each object that starts in `range`, in address order. It tries every word,
    /// which suits a few pages.
    pub fn search_range(&mut self, range: Range<u64>, mut visit: impl FnMut(Hit)) {
        for slice in self.slices_in(range) {
            self.search(slice, None, |batch| batch.hits().for_each(&mut visit));
        }
    }

    fn slices_in(&self, range: Range<u64>) -> impl Iterator<Item = Slice<'h>> + use<'h> {
        let memory = &self.recognizer.process.dump.memory;
        self.memory.within(range).flat_map(|range| Slice::all_in(memory, range, STRIDE as u64))
    }

    /// Calls `visit` with batches that have each object of `slice`, and gives the last sure one.
    /// With no `filter`, it tries every word.
    #[inline]
    pub fn search(
        &mut self,
        slice: Slice,
        filter: Option<&IsaFilter>,
        mut visit: impl FnMut(&Batch),
    ) -> Option<Hit> {
        let mut last_sure = None;
        let mut batch = self.spare_batches.pop().unwrap_or_else(Batch::new);
        let mut judge = |places: &[u32]| {
            dispatch!(self.level, _ => batch.of_words(&self.recognizer, slice, places));
            let mut done = 0;
            batch.settle(|batch, index| {
                let hit = self.examine(batch.address(index), batch.isas()[index])?;
                if is_nonpointer(hit.isa) {
                    return Some(hit);
                }
                // A raw isa inside the object before it is a field that holds a class.
                last_sure = self.last_sure(batch, done..index).or(last_sure);
                done = index;
                let owner = last_sure.or_else(|| self.look_back(slice.address, filter));
                owner.is_none_or(|owner| !self.covers(owner, hit.address)).then_some(hit)
            });
            last_sure = self.last_sure(&batch, done..batch.len()).or(last_sure);
            visit(&batch);
        };
        match filter {
            Some(filter) => filter.find(slice, &mut judge),
            None => Vec::from_iter(0..(slice.len() as u32 + 8) / STRIDE as u32)
                .chunks(Batch::SIZE)
                .for_each(judge),
        }
        self.spare_batches.push(batch);
        last_sure
    }

    #[inline]
    fn last_sure(&self, batch: &Batch, among: Range<usize>) -> Option<Hit> {
        among.rev().filter_map(|index| batch.hit(index)).find(|&hit| self.is_sure(hit))
    }

    /// A doubtful hit may be a field that holds a class, and must not hide the object after it.
    #[inline]
    fn is_sure(&self, hit: Hit) -> bool {
        let is_swift = || self.recognizer.classes.get(hit.class).counting.keeper == Keeper::Swift;
        hit.state == State::Live && (is_nonpointer(hit.isa) || is_swift())
    }

    fn covers(&self, owner: Hit, address: u64) -> bool {
        let known = self.recognizer.classes.get(owner.class);
        let extent = || self.recognizer.process.extent(known, owner.address, owner.isa);
        address - owner.address < REACH
            && extent().is_some_and(|size| address - owner.address < size)
    }

    /// The last sure object before `end`, as a search from the start of the heap would have it.
    fn look_back(&mut self, end: u64, filter: Option<&IsaFilter>) -> Option<Hit> {
        if let Some((_, found)) = self.looked_back.filter(|&(from, _)| from == end) {
            return found;
        }
        let resumed = self.looked_back.filter(|&(from, _)| end.wrapping_sub(from) <= REACH);
        let mut found = None;
        for distance in [1 << 8, 1 << 12, REACH] {
            let start;
            (start, found) = resumed.unwrap_or((end.saturating_sub(distance), None));
            // What lies before a packed isa has no bearing on what follows it.
            let mut is_settled = resumed.is_some();
            for slice in self.slices_in(start..end) {
                // So that this search looks no further back.
                self.looked_back = Some((slice.address, found));
                // Through `dyn`, because `search` and this call each other.
                let visit: &mut dyn FnMut(&Batch) =
                    &mut |batch| is_settled |= batch.hits().any(is_packed_and_live);
                found = self.search(slice, filter, visit).or(found);
            }
            if is_settled {
                break;
            }
        }
        self.looked_back = Some((end, found));
        found
    }

    #[inline(never)]
    fn examine(&mut self, address: u64, isa: u64) -> Option<Hit> {
        let recognizer = &mut self.recognizer;

        let pointer = recognizer.class_pointer(isa)?;
        let is_expected = || recognizer.classes.is_expected_at(pointer);
        if is_nonpointer(isa) && !recognizer.packed().includes(isa) && !is_expected() {
            return None;
        }
        let pointee = recognizer.pointee(pointer);
        if pointee == Pointee::Other {
            // A pointer into an image, such as to a C++ vtable, comes again and again.
            if recognizer.classes.image_data.contains(pointer) {
                recognizer.settle(isa, Verdict::NO_OBJECT);
            }
            return None;
        }
        if is_nonpointer(isa) {
            return recognizer.examine(address, isa, Setting::Unknown);
        }
        if self.is_in_class(address, pointee) {
            return None;
        }
        let hit = self.recognizer.examine(address, isa, Setting::Unknown)?;
        (!self.is_link(hit)).then_some(hit)
    }

    /// Whether the word at `slot` is a field of a class. That finds the classes that no link leads to.
    fn is_in_class(&mut self, slot: u64, pointee: Pointee) -> bool {
        let Recognizer { process, classes, cursor, .. } = &mut self.recognizer;
        let mut word = |address| cursor.word(address);
        let as_isa = Some(slot).filter(|_| pointee == Pointee::Metaclass);
        // Outside the images, only Swift puts a class at an odd multiple of 8.
        let may_be_compiled = classes.image_data.is_empty();
        let as_superclass =
            MemoryReader::class_with_superclass_at(slot, may_be_compiled, &mut word);
        let reader = process.reader();
        let candidates =
            [as_isa, as_superclass].map(|it| it.filter(|&it| reader.may_be_class(it, &mut word)));
        let class = candidates
            .into_iter()
            .flatten()
            .find(|&it| self.recognizer.pointee(it) != Pointee::Other);
        self.sightings.extend(class);
        class.is_some()
    }

    fn is_link(&mut self, hit: Hit) -> bool {
        let Recognizer { process, classes, cursor, .. } = &mut self.recognizer;
        let image_data = &classes.image_data;
        let may_lack =
            |ro| if image_data.is_empty() { is_usual_address(ro) } else { image_data.contains(ro) };
        MemoryReader::may_be_link(|offset| cursor.word(hit.address.saturating_sub(offset)) as u32)
            && process.reader().is_link(&classes.get(hit.class).class, hit.address, may_lack)
    }
}

fn is_packed_and_live(hit: Hit) -> bool {
    is_nonpointer(hit.isa) && hit.state == State::Live
}
