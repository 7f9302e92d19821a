//! From the words that pass the kernel to the objects that they start.

use foldhash::HashMap;

use super::classes::{ClassId, Classes, Entry};
use super::kernel::{Chunk, Filter, STRIDE};
use super::liveness::Kind;
use super::memo::{Memo, hash};
use super::per_thread::PerThread;
use super::rules::Rules;
use super::{Heap, State};
use crate::memory::Ranges;
use crate::memory::{Dump, Place};
use crate::runtime::Reader;
use crate::word::is_usual_address;

/// An object, before its class is looked up.
#[derive(Clone, Copy)]
pub struct Hit {
    pub address: u64,
    pub isa: u64,
    pub class: ClassId,
    pub state: State,
}

impl Hit {
    /// Whether an object surely starts here. Most raw isas could be a field that holds a class.
    pub fn is_solid(self, classes: &Classes) -> bool {
        self.isa & 1 != 0
            || (self.state == State::Live && classes.get(self.class).kind == Kind::Swift)
    }
}

/// One scan of a dump, shared by its threads.
///
/// A packed isa may lead anywhere, and is validated when first met. A raw one looks like any
/// pointer, so it counts only if it leads into an image's data or to a class that is watched for.
pub struct Scanner<'h> {
    dump: &'h Dump,
    reader: Reader<'h>,
    classes: &'h Classes,
    rules: Rules,
    filter: Filter,
    watched: HashMap<u64, Entry>,
    /// Has the bit for the hash of each watched class.
    sieve: Vec<u64>,
    memos: PerThread<Memo>,
}

/// The bits of the filter for watched classes.
const SIEVE_BITS: usize = 1 << 17;

impl Heap {
    pub(super) fn scanner(&self) -> Scanner<'_> {
        Scanner::new(&self.dump, self.reader(), &self.classes, Rules::of(&self.runtime))
    }
}

/// The memory outside images and stacks, in address order.
pub fn heap_chunks(dump: &Dump) -> Vec<Chunk<'_>> {
    let ranges = dump.heap().into_iter();
    ranges
        .flat_map(|(address, bytes)| Chunk::aligned(address, bytes, STRIDE).split(Chunk::SIZE))
        .collect()
}

impl<'h> Scanner<'h> {
    pub fn new(dump: &'h Dump, reader: Reader<'h>, classes: &'h Classes, rules: Rules) -> Self {
        let watched = classes.watched(rules.packs_isa);
        let even = Ranges::new(
            watched.keys().map(|&address| address..address + 1).chain(classes.image_data.iter()),
        );
        let odd = Ranges::new(
            dump.memory.regions().iter().map(|region| region.range()).chain(even.iter()),
        );
        let filter = Filter::new(reader.class_mask, &even, &odd);
        let mut sieve = vec![0; if watched.is_empty() { 0 } else { SIEVE_BITS / 64 }];
        watched
            .keys()
            .map(|&address| hash(address) % SIEVE_BITS)
            .for_each(|bit| sieve[bit / 64] |= 1 << (bit % 64));
        Self {
            dump,
            reader,
            classes,
            rules,
            filter,
            watched,
            sieve,
            memos: PerThread::new(Memo::default),
        }
    }

    /// Whether classes have turned up whose objects this scan could not see.
    pub fn is_outdated(&self) -> bool {
        let found = self.classes.iter().map(|(_, known)| known.class.address);
        self.classes.follow_links(self.dump, self.reader, found.collect());
        self.classes
            .watched(self.rules.packs_isa)
            .keys()
            .any(|address| !self.watched.contains_key(address))
    }

    /// Calls `visit` with each object that starts in `chunk`, in address order.
    #[inline]
    pub fn scan(&self, chunk: Chunk, mut visit: impl FnMut(Hit)) {
        let memo = &mut *self.memos.mine();
        let ordinary = self.classes.iter().filter(|(_, known)| known.kind != Kind::Zombie);
        memo.start(ordinary.map(|(id, known)| (id, known.class.address | self.rules.magic_value)));
        let key_mask = self.reader.class_mask | self.rules.magic_mask | self.rules.unsigned_bits;
        let mut previous = None;
        let (dead_mask, dead_value) = self.rules.layout.deallocating_bits();
        self.filter.find(chunk, |found| {
            let mut indexes = self.sift(chunk, found);
            loop {
                // This inner loop calls nothing, which keeps all that it needs in registers.
                let recall = memo.recall();
                while let [index, rest @ ..] = indexes {
                    let (address, isa) = chunk.word(*index);
                    let Some(class) = recall(isa & key_mask) else { break };
                    let state =
                        if isa & dead_mask == dead_value { State::Dead } else { State::Live };
                    visit(*previous.insert(Hit { address, isa, class, state }));
                    indexes = rest;
                }
                let Some(&index) = indexes.split_off_first() else { return };
                let (address, isa) = chunk.word(index);
                if let Some(hit) = self
                    .examine(memo, chunk, address, isa)
                    .filter(|&hit| !self.is_field(hit, previous))
                {
                    visit(*previous.insert(hit));
                }
            }
        });
    }

    /// Watched classes may lie all over the heap, and then the kernel passes every heap pointer.
    /// This drops those with no branch.
    #[inline]
    fn sift<'f>(&self, chunk: Chunk, found: &'f mut [u32]) -> &'f [u32] {
        let Some(sieve) = self.sieve.first_chunk::<{ SIEVE_BITS / 64 }>() else { return found };
        let (mut kept, class_mask, image_data) =
            (0, self.reader.class_mask, self.classes.image_data.outline());
        for at in 0..found.len() {
            let (index, (_, word)) = (found[at], chunk.word(found[at]));
            let bit = hash(word & class_mask) % SIEVE_BITS;
            found[kept] = index;
            kept += usize::from(
                ((word | sieve[bit / 64] >> (bit % 64)) & 1 != 0)
                    | image_data.contains(word & class_mask),
            );
        }
        &found[..kept]
    }

    /// Whether a raw isa is only a field that holds a class, in the live object before it.
    fn is_field(&self, hit: Hit, previous: Option<Hit>) -> bool {
        hit.isa & 1 == 0
            && previous.is_some_and(|owner| {
                let size = self.classes.get(owner.class).class.instance_size;
                owner.state == State::Live
                    && owner.is_solid(self.classes)
                    && size.is_some_and(|size| hit.address - owner.address < size.into())
            })
    }

    #[inline(never)]
    fn examine(&self, memo: &mut Memo, chunk: Chunk, address: u64, isa: u64) -> Option<Hit> {
        let Rules { layout, magic_mask, magic_value, .. } = self.rules;
        let (packed, pointer) = (isa & magic_mask == magic_value, isa & self.reader.class_mask);
        let entry = match packed {
            false if isa & !layout.isa_mask != 0 => return None,
            false if !self.classes.image_data.contains(pointer) => *self.watched.get(&pointer)?,
            _ => memo.entry(pointer, || {
                self.watched
                    .get(&pointer)
                    .copied()
                    .or_else(|| self.classes.lookup(self.dump, self.reader, pointer))
            })?,
        };
        let state = if packed && !matches!(entry.kind, Kind::Zombie | Kind::Metaclass) {
            memo.remember(entry.id, pointer | magic_value);
            // A runtime can be built to sign only Swift classes.
            let is_odd_one_out =
                isa & self.rules.unsigned_bits != 0 && !self.classes.get(entry.id).class.is_swift();
            match layout.is_deallocating(isa) {
                true => State::Dead,
                false if is_odd_one_out => State::Uncertain,
                false => State::Live,
            }
        } else {
            self.other_state(chunk, address, entry)?
        };
        Some(Hit { address, isa, class: entry.id, state })
    }

    /// The state for a raw isa, a zombie or a metaclass. Looking at the neighbours of such words
    /// also finds the classes on the heap that no link leads to.
    fn other_state(&self, chunk: Chunk, address: u64, Entry { id, kind }: Entry) -> Option<State> {
        let word = |offset| chunk.u64(&self.dump.memory, address.wrapping_add_signed(offset));
        let is_pointer = |offset| {
            word(offset).is_some_and(|word| is_usual_address(word & self.reader.class_mask))
        };
        // A class is an isa, a superclass, a method cache, one more word and `bits`.
        let starts_class = |offset: i64| {
            is_pointer(offset)
                && is_pointer(offset + 0x20)
                && self
                    .classes
                    .lookup(self.dump, self.reader, address.wrapping_add_signed(offset))
                    .is_some()
        };
        let Some(state) = kind.raw_state(word(8), self.rules.packs_isa) else {
            // Only Swift puts a class at an odd multiple of 8, and it sets a low bit of `bits`.
            let is_swift = word(0x18).is_some_and(|bits| bits & 3 != 0);
            // This is no object, but `starts_class` records the class that it is part of.
            if !(kind == Kind::Metaclass && starts_class(0))
                && (is_swift || kind == Kind::Metaclass)
            {
                starts_class(-8);
            }
            return None;
        };
        if starts_class(-8) {
            return None;
        }
        let image_data = &self.classes.image_data;
        let may_lack =
            |ro| if image_data.is_empty() { is_usual_address(ro) } else { image_data.contains(ro) };
        let is_link =
            Reader::may_be_link(|offset| word(-offset.cast_signed()).map(|word| word as u32))
                && self.reader.is_link(&self.classes.get(id).class, address, may_lack);
        (!is_link).then_some(state)
    }

    /// The nearest object that starts at `address` or up to `reach` bytes before it.
    pub fn at_or_before(&self, address: u64, reach: u64) -> Option<Hit> {
        let (mut end, mut step) =
            ((address & !(STRIDE as u64 - 1)).checked_add(STRIDE as u64)?, 64);
        while end > address.saturating_sub(reach) {
            // Steps stay within a page, which a dump has whole or not at all.
            let start = end.saturating_sub(step).max((end - 1) & !0xfff);
            let mut last = None;
            self.scan(
                Chunk {
                    address: start,
                    bytes: &self.dump.memory.bytes(start, (end - start) as usize),
                },
                |hit| last = Some(hit),
            );
            if let Some(hit) = last {
                return matches!(self.dump.place(hit.address), Place::Heap).then_some(hit);
            }
            (end, step) = (start, 4096);
        }
        None
    }
}
