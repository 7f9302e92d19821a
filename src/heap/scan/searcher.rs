//! Finding objects by their looks, in memory that malloc does not describe.

use std::ops::Range;

use super::chunk::{Chunk, STRIDE};
use super::recognizer::{Hit, Pointee, Recognizer};
use super::sieve::Sieve;
use crate::memory::Ranges;
use crate::runtime::{Keeper, Reader, Setting, State};
use crate::word::{is_nonpointer, is_usual_address};

/// How far into an object a word is still known to be one of its fields.
const REACH: u64 = 64 << 10;

pub struct Searcher<'h> {
    pub recognizer: Recognizer<'h>,
    memory: &'h Ranges,
    /// The classes and metaclasses that were seen lying on the heap.
    pub sightings: Vec<u64>,
    /// The last address that was looked back from, and what was found.
    looked_back: Option<(u64, Option<Hit>)>,
}

impl<'h> Searcher<'h> {
    pub fn new(recognizer: Recognizer<'h>, memory: &'h Ranges) -> Self {
        Self { recognizer, memory, sightings: Vec::new(), looked_back: None }
    }

    /// Calls `visit` with each object that starts in `range`, in address order. With no sieve it
    /// tries every word, which suits a few pages.
    pub fn search_range(
        &mut self,
        range: Range<u64>,
        sieve: Option<&Sieve>,
        mut visit: impl FnMut(Hit),
    ) {
        for chunk in self.chunks_in(range) {
            self.search(chunk, sieve, &mut visit);
        }
    }

    /// The same for one chunk.
    #[inline]
    pub fn search(&mut self, chunk: Chunk, sieve: Option<&Sieve>, visit: impl FnMut(Hit)) {
        self.search_after(None, chunk, sieve, visit);
    }

    fn chunks_in(&self, range: Range<u64>) -> impl Iterator<Item = Chunk<'h>> + use<'h> {
        let memory = &self.recognizer.process.dump.memory;
        self.memory.within(range).flat_map(|range| Chunk::all_in(memory, range, STRIDE as u64))
    }

    /// `previous` is the last sure object before the chunk, once that is known. Gives the same for
    /// the end of the chunk.
    #[inline]
    fn search_after(
        &mut self,
        mut previous: Option<Option<Hit>>,
        chunk: Chunk,
        sieve: Option<&Sieve>,
        mut visit: impl FnMut(Hit),
    ) -> Option<Option<Hit>> {
        let mut try_words = |indexes: &[u32]| {
            for &index in indexes {
                let (address, isa) = chunk.word(index);
                if let Some(hit) = self.recognizer.plain_hit(address, isa) {
                    previous = Some(Some(hit));
                    visit(hit);
                } else if let Some(hit) = self.examine(address, isa) {
                    let is_field = !is_packed_and_live(hit) && {
                        let owner =
                            previous.get_or_insert_with(|| self.look_back(chunk.address, sieve));
                        owner.is_some_and(|owner| self.covers(owner, address))
                    };
                    if !is_field {
                        previous = if self.is_sure(hit) { Some(Some(hit)) } else { previous };
                        visit(hit);
                    }
                }
            }
        };
        match sieve {
            Some(sieve) => sieve.find(chunk, &mut try_words),
            None => try_words(&Vec::from_iter(0..(chunk.bytes.len() as u32 + 8) / STRIDE as u32)),
        }
        previous
    }

    /// A doubtful hit may be a field that holds a class, and must not hide the object after it.
    fn is_sure(&self, hit: Hit) -> bool {
        let keeper = self.recognizer.classes.get(hit.class).counting.keeper;
        hit.state == State::Live && (is_nonpointer(hit.isa) || keeper == Keeper::Swift)
    }

    fn covers(&self, owner: Hit, address: u64) -> bool {
        let known = self.recognizer.classes.get(owner.class);
        let extent = || self.recognizer.process.extent(known, owner.address, owner.isa);
        address - owner.address < REACH
            && extent().is_some_and(|size| address - owner.address < size)
    }

    /// The last sure object before `end`, as a search from the start of the heap would have it.
    #[cold]
    fn look_back(&mut self, end: u64, sieve: Option<&Sieve>) -> Option<Hit> {
        let resumed = self.looked_back.filter(|&(from, _)| end.wrapping_sub(from) <= REACH);
        let mut found = None;
        for distance in [1 << 8, 1 << 12, REACH] {
            let (start, mut previous) = resumed.unwrap_or((end.saturating_sub(distance), None));
            // What lies before a packed isa has no bearing on what follows it.
            let mut is_settled = resumed.is_some();
            for chunk in self.chunks_in(start..end) {
                let mut visit = |hit| is_settled |= is_packed_and_live(hit);
                previous = self
                    .search_after(Some(previous), chunk, sieve, &mut visit as &mut dyn FnMut(_))
                    .flatten();
            }
            found = previous;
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
        if is_nonpointer(isa) {
            let is_worth_a_look =
                recognizer.packed().includes(isa) || recognizer.classes.is_expected_at(pointer);
            return is_worth_a_look.then(|| recognizer.examine(address, isa, Setting::Unknown))?;
        }
        if recognizer.pointee(pointer) == Pointee::Other || self.is_in_class(address) {
            return None;
        }
        let hit = self.recognizer.examine(address, isa, Setting::Unknown)?;
        (!self.is_link(hit)).then_some(hit)
    }

    /// Whether the word at `slot` is a field of a class. That finds the classes that no link leads to.
    fn is_in_class(&mut self, slot: u64) -> bool {
        let reader = self.recognizer.process.reader();
        let cursor = &mut self.recognizer.cursor;
        let candidates = reader.classes_around(slot, |address| cursor.word(address));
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
        Reader::may_be_link(|offset| cursor.word(hit.address.saturating_sub(offset)) as u32)
            && process.reader().is_link(&classes.get(hit.class).class, hit.address, may_lack)
    }
}

fn is_packed_and_live(hit: Hit) -> bool {
    is_nonpointer(hit.isa) && hit.state == State::Live
}
