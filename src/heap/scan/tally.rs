//! Counting the objects of each class, which also finds the classes that no link leads to.

use foldhash::HashSet;
use rayon::prelude::*;

use super::pass::Pass;
use super::recognizer::Hit;
use crate::heap::Heap;
use crate::heap::classes::{ClassId, follow_links};
use crate::heap::threads::PerThread;
use crate::runtime::State;
use crate::word::is_nonpointer;

/// Each pass can find one more generation of unlinked classes on the heap.
const MAX_PASSES: usize = 16;

pub struct Tallies {
    /// The classes that have an object in any state.
    pub classes: Vec<(ClassId, Tally)>,
    /// The classes on the heap that a pass must watch for to find all of those objects.
    pub watched: HashSet<u64>,
}

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub live: u64,
    /// The bytes of the live objects' malloc blocks.
    pub allocated: u64,
    /// Every bit that the isa of a live object has.
    pub isa_bits: u64,
    pub dead: u64,
    pub uncertain: u64,
    /// How many live objects are in no known malloc block.
    pub unallocated: u64,
    /// What the live objects have beyond the instance size: a block's captures.
    pub extra_bytes: u64,
}

impl Tally {
    fn add(&mut self, other: &Self) {
        self.live += other.live;
        self.allocated += other.allocated;
        self.isa_bits |= other.isa_bits;
        self.dead += other.dead;
        self.uncertain += other.uncertain;
        self.unallocated += other.unallocated;
        self.extra_bytes += other.extra_bytes;
    }
}

impl Heap {
    pub(in crate::heap) fn tallies(&self) -> &Tallies {
        self.tallies.get_or_init(|| {
            let mut watched = HashSet::default();
            if self.undescribed.is_empty() {
                return Tallies { classes: self.count(&Pass::new(self, &watched)), watched };
            }
            let (mut reached, mut classes) = (self.classes.linked.clone(), Vec::new());
            self.watch(&Vec::from_iter(reached.iter().copied()), &mut watched);
            for _ in 0..MAX_PASSES {
                let pass = Pass::new(self, &watched);
                classes = self.count(&pass);
                let counted = classes.iter().map(|&(id, _)| self.classes.get(id).class.address);
                let mut met = Vec::from_iter(counted.chain(pass.into_sightings()));
                met.retain(|address| !reached.contains(address));
                met.extend(follow_links(&self.process, met.clone(), &mut reached));
                if !self.watch(&met, &mut watched) {
                    break;
                }
            }
            Tallies { classes, watched }
        })
    }

    /// A pass over the same objects as were tallied.
    pub(in crate::heap) fn pass(&self) -> Pass<'_> {
        match self.undescribed.is_empty() {
            true => Pass::new(self, &HashSet::default()),
            false => Pass::new(self, &self.tallies().watched),
        }
    }

    /// Adds those of `addresses` that a pass would miss the instances of. Says if any is new.
    fn watch(&self, addresses: &[u64], watched: &mut HashSet<u64>) -> bool {
        let (process, classes, before) = (&self.process, &self.classes, watched.len());
        let watches_all = classes.image_data.is_empty() || !process.runtime.packs_isa;
        let (mut metaclasses, mut claimed) = (Vec::new(), HashSet::default());
        for &address in addresses.iter().filter(|&&it| !classes.image_data.contains(it)) {
            let Some(known) = classes.lookup(process, address).map(|id| classes.get(id)) else {
                metaclasses.push(address);
                continue;
            };
            claimed.extend(known.class.isa.address());
            // Every KVO class is on the heap. Watching those would let all heap pointers through.
            if watches_all || known.counting.may_be_raw() || known.is_absent() {
                watched.insert(address);
            }
        }
        // The isa of a class that is still to be found points to its metaclass.
        metaclasses.retain(|address| !claimed.contains(address) && process.is_metaclass(*address));
        if !metaclasses.is_empty() {
            let reader = process.reader();
            claimed.extend(classes.linked.iter().filter_map(|&class| reader.isa_of(class)));
            watched.extend(metaclasses.into_iter().filter(|address| !claimed.contains(address)));
        }
        watched.len() > before
    }

    fn count(&self, pass: &Pass) -> Vec<(ClassId, Tally)> {
        let shares = PerThread::new(Vec::<Tally>::new);
        pass.pieces.par_iter().for_each(|piece| {
            let tallies = &mut *shares.mine();
            pass.objects(piece, |hit| match tallies.get_mut(hit.class as usize) {
                Some(tally) if hit.state == State::Live && is_nonpointer(hit.isa) => {
                    count_live(tally, hit)
                }
                _ => self.count_other(tallies, hit),
            });
        });
        let mut total = Vec::new();
        for share in shares.into_all() {
            total.resize(total.len().max(share.len()), Tally::default());
            total.iter_mut().zip(&share).for_each(|(total, tally)| total.add(tally));
        }
        (0..).zip(total).filter(|(_, it)| it.live + it.dead + it.uncertain > 0).collect()
    }

    #[inline(never)]
    fn count_other(&self, tallies: &mut Vec<Tally>, hit: Hit) {
        tallies.resize(tallies.len().max(hit.class as usize + 1), Tally::default());
        let tally = &mut tallies[hit.class as usize];
        match hit.state {
            State::Dead => tally.dead += 1,
            State::Uncertain => tally.uncertain += 1,
            State::Live => {
                count_live(tally, hit);
                let known = self.classes.get(hit.class);
                let size = self.process.instance_size(known, hit.address, hit.isa).unwrap_or(0);
                tally.extra_bytes +=
                    u64::from(size.saturating_sub(known.class.instance_size.unwrap_or(size)));
            }
        }
    }
}

#[inline]
fn count_live(tally: &mut Tally, hit: Hit) {
    tally.live += 1;
    tally.allocated += hit.size;
    tally.unallocated += u64::from(hit.size == 0);
    tally.isa_bits |= hit.isa;
}
