//! Which classes grew between two dumps?

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::census::Counted;
use super::{Census, ClassCount};
use crate::heap::index::Index;
use crate::heap::{Gaps, Heap};
use crate::runtime::{CF_TYPE, Class, State, demangle};

/// A class whose live objects changed in number or in size.
#[derive(Clone, Debug)]
pub struct Change<'h> {
    /// The class as the later dump has it, or the earlier if only that names it.
    pub class: ClassCount<'h>,
    /// The class as the earlier dump has it, named or not. `None` if it has no objects there.
    pub earlier: Option<&'h Class>,
    /// The class as the later dump has it, named or not. `None` if it has no objects there.
    pub later: Option<&'h Class>,
    /// Live objects, before and after.
    pub counts: [u64; 2],
    /// Their instance sizes, before and after. 0 if the size is unknown.
    pub bytes: [u64; 2],
    /// What they take, before and after: their malloc blocks if both dumps show those, and else
    /// their instance sizes. `None` if the size is unknown.
    pub sizes: Option<[u64; 2]>,
    /// Whether those are the sizes of malloc blocks.
    pub is_allocated: bool,
    /// Whether another class has the same name.
    pub is_ambiguous: bool,
}

impl Change<'_> {
    /// How many more objects there are.
    pub fn growth(&self) -> i128 {
        i128::from(self.counts[1]) - i128::from(self.counts[0])
    }

    /// How many more bytes they take.
    pub fn growth_in_bytes(&self) -> i128 {
        self.sizes.map_or(0, |[before, after]| i128::from(after) - i128::from(before))
    }
}

/// Where a class lies: the UUID of its image, and its offset from that image's header.
type Location = (Option<[u8; 16]>, u64);

/// Addresses differ between runs, so a class goes by its name, and by more only if it must.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identity<'h> {
    Name { name: Cow<'h, str>, image: Option<String>, runtime_name: Option<&'h str> },
    Location(Location),
}

fn location(count: &ClassCount) -> Location {
    let base = count.image.map_or(0, |image| image.address);
    (count.image.and_then(|image| image.uuid), count.class.address.wrapping_sub(base))
}

fn image_name(count: &ClassCount) -> Option<String> {
    count.image.filter(|image| image.path.is_some()).map(|image| image.name())
}

/// The names for which `detail` gives two different answers. One dump may give none.
fn ambiguous<'h, T: PartialEq>(
    classes: &[ClassCount<'h>],
    detail: impl Fn(&ClassCount<'h>) -> Option<T>,
) -> HashSet<Cow<'h, str>> {
    let (mut first, mut ambiguous) = (HashMap::default(), HashSet::default());
    for (name, detail) in
        classes.iter().filter_map(|it| Some((it.class.known_name()?, detail(it)?)))
    {
        match first.get(&name) {
            None => _ = first.insert(name, detail),
            Some(other) if *other != detail => _ = ambiguous.insert(name),
            Some(_) => {}
        }
    }
    ambiguous
}

/// The objects of `other` whose blocks are in use in the dump of `census` too, which cannot show
/// them because it lacks their pages or their classes'.
fn unseen<'h>(census: &Census, other: &Census<'h>) -> Vec<ClassCount<'h>> {
    let Some((heap, fuller)) = of_one_process(census, other) else { return Vec::new() };
    let missing = fuller.dump().data.without(&heap.dump().data);
    if missing.is_empty() {
        return Vec::new();
    }
    let whole = census.classes.iter().filter(|count| !count.class.is_lost && count.uncertain == 0);
    let counted = HashSet::from_iter(whole.map(|count| count.class.address));
    let classes = HashMap::from_iter(other.classes.iter().map(|count| (count.id, *count)));
    let pass = fuller.pass();
    let found = pass.pieces.par_iter().flat_map_iter(|piece| {
        let (mut index, mut found) = (Index::new(heap), Vec::new());
        pass.objects(piece, |hit| {
            let Some(count) = classes.get(&hit.class).filter(|_| hit.state == State::Live) else {
                return;
            };
            let is_same = missing.contains(hit.address)
                || (!counted.contains(&count.class.address)
                    && heap.dump().memory.u64(hit.address) == Some(hit.isa));
            let cell = is_same.then(|| index.cell_at(hit.address)).flatten();
            let is_unseen = cell.is_some_and(|cell| {
                (cell.block.address, cell.block.size) == (hit.address, hit.size)
                    && !cell.is_free
                    && cell.live_object().is_none()
            });
            found.extend(is_unseen.then(|| {
                let none = ClassCount::none(count.id, count.class, count.image);
                ClassCount { live: 1, allocated: hit.size, ..none }
            }));
        });
        found
    });
    found.collect()
}

impl<'h> Census<'h> {
    /// What its dump lacks, with what shows only beside `other`: a zone that has lost a page can
    /// look like one of another make.
    pub fn gaps_beside(&self, other: &Census) -> Gaps<'h> {
        let mut gaps = self.gaps();
        if let Some((heap, other)) = of_one_process(self, other) {
            let missing = other.dump().data.without(&heap.dump().data);
            gaps.malloc_records |= heap.malloc().rejections.len() > other.malloc().rejections.len()
                && !missing.and(&other.malloc().owned).is_empty();
        }
        gaps
    }
}

/// Their heaps, if both are dumps of one process. Each run loads the program at another address.
fn of_one_process<'a>(first: &Census<'a>, second: &Census<'a>) -> Option<(&'a Heap, &'a Heap)> {
    let program = |heap: &Heap| heap.dump().images.first().map(|it| (it.address, it.uuid));
    first.dump().zip(second.dump()).filter(|(first, second)| program(first) == program(second))
}

/// The name by which a class of a dump meets its twin in a memory graph. The graph may leave out a
/// Swift class's module, and then a type that it is nested in looks like one. It also tells apart
/// the types that are all `__NSCFType` to the runtime.
fn common_name<'h>(census: &Census, count: &ClassCount<'h>) -> Option<Cow<'h, str>> {
    if let Counted::Memgraph(memgraph) = census.of
        && memgraph.classes.classes[count.id as usize].is_cf_type
    {
        return Some(CF_TYPE.into());
    }
    let name = demangle(count.class.any_name()?);
    let before_arguments = name.split('<').next().unwrap_or_default();
    Some(name[before_arguments.rfind('.').map_or(0, |dot| dot + 1)..].to_string().into())
}

/// The classes that grew or shrank, the most bytes gained first.
pub fn diff<'h>(before: &Census<'h>, after: &Census<'h>) -> Vec<Change<'h>> {
    let all = [&before.classes[..], &after.classes].concat();
    let by_image = ambiguous(&all, image_name);
    // Private Swift classes of two files can share a name.
    let by_runtime_name = ambiguous(&all, |count| count.class.name.as_deref());
    let named = all.iter().filter(|count| count.class.known_name().is_some());
    let named: HashMap<_, _> = named.map(|count| (location(count), *count)).collect();

    let is_mixed = before.dump().is_some() != after.dump().is_some();
    let mut sides = BTreeMap::<_, (ClassCount, [Vec<ClassCount>; 2])>::new();
    for (side, (census, other)) in [(before, after), (after, before)].into_iter().enumerate() {
        for count in census.classes.iter().copied().chain(unseen(census, other)) {
            // A generic class is named from records that one of the dumps may lack.
            let needs_twin = count.class.known_name().is_none()
                || (count.class.name.is_none() && of_one_process(before, after).is_some());
            let twin = named.get(&location(&count)).filter(|_| needs_twin);
            let class = *twin.unwrap_or(&count);
            let identity = match class.class.known_name() {
                Some(name) if is_mixed => {
                    let name = common_name(census, &class).unwrap_or(name);
                    Identity::Name { name, image: None, runtime_name: None }
                }
                Some(name) => Identity::Name {
                    image: image_name(&class).filter(|_| by_image.contains(&name)),
                    runtime_name: class
                        .class
                        .name
                        .as_deref()
                        .filter(|_| by_runtime_name.contains(&name)),
                    name,
                },
                None => Identity::Location(location(&count)),
            };
            let entry = sides.entry(identity).or_insert((class, Default::default()));
            // All of the graph's CF types may be in this one entry, and only the dump has a name for that.
            if !is_mixed || census.dump().is_some() {
                entry.0 = class;
            }
            entry.1[side].push(count);
        }
    }
    let changes = sides.into_iter().map(|(identity, (class, sides))| {
        let is_ambiguous = match identity {
            Identity::Name { image, runtime_name, .. } => image.is_some() || runtime_name.is_some(),
            Identity::Location(_) => false,
        };
        change(class, &sides, is_ambiguous)
    });
    let mut changes =
        Vec::from_iter(changes.filter(|it| it.growth() != 0 || it.growth_in_bytes() != 0));
    changes.sort_by_key(|change| Reverse((change.growth_in_bytes(), change.growth())));
    changes
}

fn change<'h>(
    class: ClassCount<'h>,
    sides: &[Vec<ClassCount<'h>>; 2],
    is_ambiguous: bool,
) -> Change<'h> {
    let total = |part: &dyn Fn(&ClassCount) -> u64| {
        sides.each_ref().map(|side| side.iter().map(part).sum())
    };
    // A dump that lacks the class's size takes it from the other.
    let instance_size = class.class.instance_size.map(u64::from);
    let bytes = total(&|count| count.bytes().unwrap_or(count.live * instance_size.unwrap_or(0)));
    let is_allocated = total(&|count| count.unallocated) == [0, 0];
    let sizes = if is_allocated {
        Some(total(&|count| count.allocated))
    } else {
        instance_size.map(|_| bytes)
    };
    let [earlier, later] = sides.each_ref().map(|side| side.first().map(|count| count.class));
    Change {
        class,
        earlier,
        later,
        counts: total(&|count| count.live),
        bytes,
        sizes,
        is_allocated,
        is_ambiguous,
    }
}
