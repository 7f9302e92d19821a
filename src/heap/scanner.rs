//! From the words that pass the kernel to the objects that they start.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::classes::{ClassId, Classes, Entry};
use super::kernel::{Chunk, Filter, Found, PIECE, STRIDE, cover};
use super::liveness::Kind;
use super::{Heap, State};
use crate::memory::{Dump, Place};
use crate::runtime::{ClassReader, Runtime};
use crate::word::{Family, Layout, is_usual_address};

/// An object, before its class is looked up.
#[derive(Clone, Copy)]
pub struct Hit {
    pub address: u64,
    pub isa: u64,
    pub class: ClassId,
    pub state: State,
}

/// Which words can be an isa.
#[derive(Clone, Copy)]
pub struct Rules {
    pub layout: &'static Layout,
    /// A packed isa has `magic_value` in these bits.
    pub magic_mask: u64,
    pub magic_value: u64,
    pub packs_isa: bool,
}

impl Rules {
    pub fn of(runtime: &Runtime) -> Self {
        let layout = runtime.format.layout;
        Self {
            layout,
            magic_mask: layout.magic_mask | runtime.unsigned_bits,
            magic_value: layout.magic_value,
            packs_isa: runtime.packs_isa,
        }
    }

    /// Any odd word, and any pointer, that leads to a class.
    pub fn lenient() -> Self {
        Self {
            layout: Layout::select(Family::Arm64e, None),
            magic_mask: 1,
            magic_value: 1,
            packs_isa: false,
        }
    }
}

/// What the threads of one scan share.
///
/// A packed isa may lead anywhere, and is validated when first met. A raw one looks like any
/// pointer, so it counts only if it leads into an image's data or to a class already known.
pub struct Scanner<'h> {
    dump: &'h Dump,
    reader: ClassReader<'h>,
    classes: &'h Classes,
    rules: Rules,
    known: HashMap<u64, Entry>,
    filter: Filter,
    /// Where an unknown raw pointer is worth validating: sorted, and then roughly.
    class_data: Vec<Range<u64>>,
    class_windows: Vec<Range<u64>>,
}

impl Heap {
    pub(super) fn scanner(&self) -> Scanner<'_> {
        self.scanner_with(Rules::of(&self.runtime))
    }

    pub(super) fn scanner_with(&self, rules: Rules) -> Scanner<'_> {
        Scanner::new(
            &self.dump,
            self.reader(),
            &self.classes,
            rules,
            self.dump.image_data().collect(),
        )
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
    pub fn new(
        dump: &'h Dump,
        reader: ClassReader<'h>,
        classes: &'h Classes,
        rules: Rules,
        class_data: Vec<Range<u64>>,
    ) -> Self {
        let class_data = cover(class_data, usize::MAX);
        let mut scanner = Self {
            dump,
            reader,
            classes,
            rules,
            known: classes.snapshot(),
            filter: Filter::new(0, Vec::new(), Vec::new()),
            class_windows: cover(class_data.clone(), 3),
            class_data,
        };
        let watched =
            scanner.watched(&scanner.known).into_iter().map(|address| address..address + 1);
        let even: Vec<_> = watched.chain(scanner.class_data.iter().cloned()).collect();
        let odd = dump
            .memory
            .regions()
            .iter()
            .map(|region| region.range())
            .chain(even.iter().cloned())
            .collect();
        scanner.filter = Filter::new(reader.class_mask, even, odd);
        scanner
    }

    /// The known classes that a scan would miss words for, if it had not known them.
    fn watched(&self, known: &HashMap<u64, Entry>) -> Vec<u64> {
        let outside = known.iter().filter(|&(&address, entry)| {
            entry.kind == Kind::Absent || !self.in_class_data(address)
        });
        let mut claimed = None;
        // Every KVO class is on the heap. Watching those would let all heap pointers through.
        let needed = outside.filter(|(address, entry)| match entry.kind {
            _ if self.class_data.is_empty() => true,
            Kind::Ordinary | Kind::Unnamed => !self.rules.packs_isa,
            // Its class is still to be found, by the pointer to it.
            Kind::Metaclass => {
                let of_known_classes = || {
                    self.classes
                        .iter()
                        .filter_map(|(_, known)| known.class.isa.address())
                        .collect::<HashSet<_>>()
                };
                !claimed.get_or_insert_with(of_known_classes).contains(address)
            }
            _ => true,
        });
        needed.map(|(&address, _)| address).collect()
    }

    /// Whether classes have turned up that call for another scan.
    pub fn is_outdated(&self) -> bool {
        let new = self
            .classes
            .iter()
            .map(|(_, known)| known.class.address)
            .filter(|address| !self.known.contains_key(address));
        self.classes.add_connected(self.dump, self.reader, new);
        let mut now = self.classes.snapshot();
        now.retain(|address, _| !self.known.contains_key(address));
        !self.watched(&now).is_empty()
    }

    fn in_class_data(&self, address: u64) -> bool {
        self.class_windows.iter().any(|window| window.contains(&address)) && {
            let after = self.class_data.partition_point(|range| range.start <= address);
            self.class_data[after - 1].contains(&address)
        }
    }

    pub fn worker(&self) -> Worker<'_> {
        Worker { scanner: self, found: [0; _], recent: Vec::new() }
    }
}

/// One thread's part in a scan.
pub struct Worker<'s> {
    scanner: &'s Scanner<'s>,
    found: Found,
    /// The verdicts on recent pointers that were not known when the scan began.
    recent: Vec<(u64, Option<Entry>)>,
}

impl Worker<'_> {
    /// Calls `visit` with each object that starts in `chunk`, in address order.
    #[inline]
    pub fn scan(&mut self, chunk: Chunk, mut visit: impl FnMut(Hit)) {
        let Self { scanner, found, recent } = self;
        let Rules { layout, magic_mask, magic_value, .. } = scanner.rules;
        let class_mask = scanner.reader.class_mask;
        for piece in chunk.split(PIECE) {
            for &index in scanner.filter.find(piece.bytes, found) {
                let (address, isa) = piece.word(index);
                let (packed, pointer) = (isa & magic_mask == magic_value, isa & class_mask);
                if !packed && isa & !layout.isa_mask != 0 {
                    continue;
                }
                let entry = match scanner.known.get(&pointer) {
                    Some(&entry) => entry,
                    None if !packed && !scanner.in_class_data(pointer) => continue,
                    None => match scanner.validate(pointer, recent) {
                        Some(entry) => entry,
                        None => continue,
                    },
                };
                let state = if packed && !matches!(entry.kind, Kind::Zombie | Kind::Metaclass) {
                    Some(if layout.is_deallocating(isa) { State::Dead } else { State::Live })
                } else {
                    scanner.other_state(chunk, address, entry.kind)
                };
                if let Some(state) = state {
                    visit(Hit { address, isa, class: entry.id, state });
                }
            }
        }
    }

    /// The nearest object that starts at `address` or up to `reach` bytes before it.
    pub fn at_or_before(&mut self, address: u64, reach: u64) -> Option<Hit> {
        let dump = self.scanner.dump;
        let (mut end, mut step) =
            ((address & !(STRIDE as u64 - 1)).checked_add(STRIDE as u64)?, 64);
        let lowest = address.saturating_sub(reach);
        while end > lowest {
            // Steps stay within a page, which a dump has whole or not at all.
            let start = end.saturating_sub(step).max((end - 1) & !0xfff);
            let mut last = None;
            let chunk =
                Chunk { address: start, bytes: &dump.memory.bytes(start, (end - start) as usize) };
            self.scan(chunk, |hit| last = Some(hit));
            if let Some(hit) = last {
                return matches!(dump.place(hit.address), Place::Heap).then_some(hit);
            }
            (end, step) = (start, 4096);
        }
        None
    }
}

impl Scanner<'_> {
    fn lookup(&self, address: u64) -> Option<Entry> {
        self.known
            .get(&address)
            .copied()
            .or_else(|| self.classes.lookup(self.dump, self.reader, address))
    }

    #[inline(never)]
    fn validate(&self, pointer: u64, recent: &mut Vec<(u64, Option<Entry>)>) -> Option<Entry> {
        const SLOTS: usize = 4093;
        recent.resize(SLOTS, (0, None));
        let slot = &mut recent[pointer as usize % SLOTS];
        if slot.0 != pointer {
            *slot = (pointer, self.classes.lookup(self.dump, self.reader, pointer));
        }
        slot.1
    }

    /// The state for a raw isa, a zombie or a metaclass. Looking at the neighbours of such words
    /// also finds the classes on the heap that no link leads to.
    #[inline(never)]
    fn other_state(&self, chunk: Chunk, address: u64, kind: Kind) -> Option<State> {
        let word = |offset| chunk.u64(&self.dump.memory, address.wrapping_add_signed(offset));
        let is_pointer = |offset| {
            word(offset).is_some_and(|word| is_usual_address(word & self.reader.class_mask))
        };
        // A class is an isa, a superclass, a method cache, one more word and `bits`.
        let starts_class = |offset: i64| {
            [0, 0x20].iter().all(|field| is_pointer(offset + field))
                && self.lookup(address.wrapping_add_signed(offset)).is_some()
        };
        if starts_class(-8) || (kind == Kind::Metaclass && starts_class(0)) {
            return None;
        }
        let state = kind.raw_state(word(8), self.rules.packs_isa)?;
        let may_lack = |ro| {
            if self.class_data.is_empty() { is_usual_address(ro) } else { self.in_class_data(ro) }
        };
        let is_link = ClassReader::RW_LINKS
            .iter()
            .filter(|&&offset| offset % STRIDE as u64 == 0)
            .any(|&offset| {
                word(-offset.cast_signed())
                    .is_some_and(|flags| ClassReader::are_rw_flags(flags as u32))
                    && self.reader.is_rw(address - offset, may_lack)
            });
        (!is_link).then_some(state)
    }
}
