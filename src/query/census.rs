//! How many objects of each class are there?

use std::cmp::Reverse;

use fixedbitset::FixedBitSet;

use crate::graph::ClassId;
use crate::heap::Heap;
use crate::memgraph::Memgraph;
use crate::memory::LoadedImage;
use crate::runtime::Class;

/// A dump's objects by class.
#[derive(Clone, Debug)]
pub struct Census<'h> {
    /// Every class with an object in any state, the most live objects first.
    pub classes: Vec<ClassCount<'h>>,
    pub(super) of: Counted<'h>,
}

/// What a census is of.
#[derive(Clone, Copy, Debug)]
pub(super) enum Counted<'h> {
    Dump(&'h Heap),
    Memgraph(&'h Memgraph),
}

impl<'h> Census<'h> {
    pub(super) fn new(mut classes: Vec<ClassCount<'h>>, of: Counted<'h>) -> Self {
        classes.sort_by_key(|count| (Reverse(count.live), count.class.address));
        Self { classes, of }
    }

    pub(super) fn dump(&self) -> Option<&'h Heap> {
        if let Counted::Dump(heap) = self.of { Some(heap) } else { None }
    }

    /// How many live objects there are.
    pub fn live(&self) -> u64 {
        self.classes.iter().map(|count| count.live).sum()
    }

    /// Its classes, by their ids.
    pub(super) fn ids(&self) -> FixedBitSet {
        self.classes.iter().map(|count| count.id as usize).collect()
    }
}

/// The objects of one class.
#[derive(Clone, Copy, Debug)]
pub struct ClassCount<'h> {
    /// The class.
    pub class: &'h Class,
    /// The image that it lies in. A class made at run time has none.
    pub image: Option<&'h LoadedImage>,
    /// How many are alive.
    pub live: u64,
    /// How many are freed or being freed.
    pub dead: u64,
    /// How many may or may not be objects.
    pub uncertain: u64,
    /// The bytes of the live objects' malloc blocks, for those whose block is known.
    pub allocated: u64,
    /// How many live objects are in no known block.
    pub unallocated: u64,
    pub(super) extra_bytes: u64,
    pub(super) id: ClassId,
}

impl<'h> ClassCount<'h> {
    /// A class with no objects so far.
    pub(super) fn none(id: ClassId, class: &'h Class, image: Option<&'h LoadedImage>) -> Self {
        let [live, dead, uncertain, allocated, unallocated, extra_bytes] = [0; _];
        Self { class, image, live, dead, uncertain, allocated, unallocated, extra_bytes, id }
    }

    /// The live objects' instance sizes, added up. Their allocations are often larger.
    pub fn bytes(&self) -> Option<u64> {
        self.class.instance_size.map(|size| self.live * u64::from(size) + self.extra_bytes)
    }

    /// What the live objects take: their blocks, and the instance sizes of those in no known block.
    pub fn size(&self) -> Option<u64> {
        match self.unallocated {
            0 => Some(self.allocated),
            all if all == self.live => self.bytes(),
            some => Some(self.allocated + some * u64::from(self.class.instance_size?)),
        }
    }
}

impl Heap {
    /// Counts the objects of each class.
    pub fn census(&self) -> Census<'_> {
        let counts = self.tallies().classes.iter().map(|&(id, tally)| {
            let class = &self.classes.get(id).class;
            ClassCount {
                class,
                image: self.dump().image_at(class.address),
                live: tally.live,
                dead: tally.dead,
                uncertain: tally.uncertain,
                allocated: tally.allocated,
                unallocated: tally.unallocated,
                extra_bytes: tally.extra_bytes,
                id,
            }
        });
        Census::new(counts.collect(), Counted::Dump(self))
    }
}
