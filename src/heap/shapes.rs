//! What an object holds, by its class's layouts or its block descriptor.

use foldhash::HashMap;

use super::classes::ClassId;

use super::scanner::{Hit, Scanner};
use super::{Heap, State};
use crate::runtime::{Block, Class, Ivar, Ownership};

/// What following references needs to know of an object. A scan asks this of every class.
#[derive(Default)]
pub struct Shape {
    /// The offsets that it retains, sorted.
    pub strong: Vec<u32>,
    pub size: Option<u32>,
    /// Whether it may hold references that no layout describes.
    pub is_opaque: bool,
}

/// What naming a word in an object needs. Only objects that are shown are asked.
#[derive(Clone, Default)]
pub struct Members {
    /// Each ivar with the name of the class that declares it, the root's first.
    pub ivars: Vec<(String, Ivar)>,
    /// The classes whose ivar lists the dump lacks.
    pub unread: Vec<String>,
}

impl Heap {
    /// The classes that can give an instance of `class` ivars, the root first.
    fn declaring_classes(&self, class: &Class) -> Vec<Class> {
        let mut lineage = self.lineage(class);
        // A class whose own ivars start right after the isa inherits none, readable or not.
        let first = lineage
            .iter()
            .position(|class| self.reader().instance_start(class).is_some_and(|start| start <= 8));
        lineage.truncate(first.map_or(usize::MAX, |first| first + 1));
        lineage.reverse();
        lineage
    }

    fn block(&self, hit: Hit) -> Option<Option<Block>> {
        self.is_block(hit).then(|| Block::read(self.reader(), hit.address))
    }

    fn shape(&self, hit: Hit) -> Shape {
        if let Some(block) = self.block(hit) {
            let size = block.as_ref().map(|block| block.size);
            let Some(captures) = block.and_then(|block| block.captures) else {
                return Shape { size, is_opaque: true, strong: Vec::new() };
            };
            let with = |ownership| {
                captures.iter().filter(move |capture| capture.ownership == Some(ownership))
            };
            return Shape {
                strong: with(Ownership::Strong).map(|capture| capture.offset).collect(),
                size,
                is_opaque: with(Ownership::ByRef).count() > 0,
            };
        }
        let (reader, class) = (self.reader(), &self.classes.get(hit.class).class);
        let mut shape = Shape { size: class.instance_size, ..Shape::default() };
        for class in self.declaring_classes(class) {
            let adds_ivars = reader
                .instance_start(&class)
                .is_none_or(|start| Some(start.max(8)) < class.instance_size);
            match reader.strong_offsets(&class) {
                Some(offsets) => shape.strong.extend(offsets),
                None => shape.is_opaque |= adds_ivars,
            }
        }
        shape.strong.sort_unstable();
        shape.strong.dedup();
        shape
    }

    fn members(&self, hit: Hit) -> Members {
        let mut members = Members::default();
        let mut add = |owner: &str, ivars: Option<Vec<Ivar>>| match ivars {
            Some(ivars) => members.ivars.extend(
                ivars.into_iter().filter(|ivar| ivar.offset >= 8).map(|ivar| (owner.into(), ivar)),
            ),
            None => members.unread.push(owner.into()),
        };
        match self.block(hit) {
            Some(block) => add("the block", block.map(|block| block.captures.unwrap_or_default())),
            None => {
                let mut budget = MAX_IVAR_TEXT;
                for class in self.declaring_classes(&self.classes.get(hit.class).class) {
                    add(&class.display_name(), self.reader().ivars(&class, &mut budget));
                }
            }
        }
        members
    }
}

/// The bytes of names and type encodings that are read for one object.
const MAX_IVAR_TEXT: usize = 256 << 10;
/// How far an object of unknown size is taken to reach, if no other starts sooner.
const UNKNOWN_SIZE: u32 = 512;

/// A class, and for a block its descriptor.
type Key = (ClassId, Option<u64>);

/// One thread's shapes and members, each read once.
pub struct Shapes<'h> {
    heap: &'h Heap,
    /// For packed isas, which are most, and are never blocks.
    by_class: Vec<Option<Box<Shape>>>,
    shapes: HashMap<Key, Shape>,
    members: HashMap<Key, Members>,
    /// The size of the largest object that there can be.
    reach: Option<u64>,
    /// The last address that was searched back from, and the nearest object.
    last_search: Option<(u64, Option<Hit>)>,
}

impl<'h> Shapes<'h> {
    pub fn new(heap: &'h Heap) -> Self {
        Self {
            heap,
            by_class: Vec::new(),
            shapes: HashMap::default(),
            members: HashMap::default(),
            reach: None,
            last_search: None,
        }
    }

    fn key(&self, hit: Hit) -> Key {
        (
            hit.class,
            self.heap.is_block(hit).then(|| self.heap.reader().follow(hit.address + 24)).flatten(),
        )
    }

    #[inline]
    pub fn of(&mut self, hit: Hit) -> &Shape {
        match self.by_class.get(hit.class as usize) {
            Some(Some(_)) if hit.isa & 1 != 0 => {
                self.by_class[hit.class as usize].as_ref().expect("just seen")
            }
            _ => self.read(hit),
        }
    }

    fn read(&mut self, hit: Hit) -> &Shape {
        let (heap, id) = (self.heap, hit.class as usize);
        if hit.isa & 1 == 0 || heap.is_block(hit) {
            return self.shapes.entry(self.key(hit)).or_insert_with(|| heap.shape(hit));
        }
        self.by_class.resize_with(self.by_class.len().max(id + 1), || None);
        self.by_class[id].insert(heap.shape(hit).into())
    }

    pub fn members(&mut self, hit: Hit) -> &Members {
        const MOST_KEPT: usize = 256;
        if self.members.len() > MOST_KEPT {
            self.members.clear();
        }
        let heap = self.heap;
        self.members.entry(self.key(hit)).or_insert_with(|| heap.members(hit))
    }

    /// The ivar that holds `offset`, as `_name` or `_name+8`.
    pub fn name_at(&mut self, hit: Hit, offset: u32) -> Option<String> {
        let (_, ivar) = self
            .members(hit)
            .ivars
            .iter()
            .find(|(_, ivar)| offset.wrapping_sub(ivar.offset) < ivar.size)?;
        let name = ivar.name.as_ref()?;
        Some(if offset == ivar.offset {
            name.clone()
        } else {
            format!("{name}+{}", offset - ivar.offset)
        })
    }

    /// The same, or else the offset.
    pub fn label_at(&mut self, hit: Hit, offset: u32) -> String {
        self.name_at(hit, offset).unwrap_or_else(|| format!("+{offset}"))
    }

    pub fn ownership_at(&mut self, hit: Hit, offset: u32) -> Ownership {
        if hit.state != State::Live {
            Ownership::Unknown
        } else if self.of(hit).strong.binary_search(&offset).is_ok() {
            Ownership::Strong
        } else {
            let declared = self.members(hit).ivars.iter().find(|(_, ivar)| ivar.offset == offset);
            declared.and_then(|(_, ivar)| ivar.ownership).unwrap_or(Ownership::Unknown)
        }
    }

    /// The object whose ivars or captures include `address`, or may if its size is unknown.
    pub fn owner(&mut self, scanner: &Scanner, address: u64) -> Option<Hit> {
        let nearest = self.nearest(scanner, address)?;
        // A raw isa may be only a field that holds a class, in an object that starts earlier.

        let earlier = std::iter::successors(Some(nearest), |hit| {
            scanner.at_or_before(hit.address.checked_sub(16)?, UNKNOWN_SIZE.into())
        });
        let solid = earlier
            .take(8)
            .find(|hit| hit.is_solid(&self.heap.classes))
            .filter(|hit| hit.state == State::Live);
        let mut covers = |hit: &Hit, unknown: u32| {
            address - hit.address < self.of(*hit).size.unwrap_or(unknown).max(8).into()
        };
        solid
            .filter(|hit| covers(hit, 0))
            .or_else(|| Some(nearest).filter(|hit| covers(hit, UNKNOWN_SIZE)))
    }

    /// Asked in address order, this reads no memory twice.
    fn nearest(&mut self, scanner: &Scanner, address: u64) -> Option<Hit> {
        let sizes = || self.heap.classes.iter().filter_map(|(_, known)| known.class.instance_size);
        let reach = *self
            .reach
            .get_or_insert_with(|| sizes().fold(16 << 10, u32::max).min(16 << 20).into());
        let nearest = match self.last_search.filter(|(last, _)| address.wrapping_sub(*last) < reach)
        {
            Some((last, found)) => scanner.at_or_before(address, address - last).or(found),
            None => scanner.at_or_before(address, reach),
        };
        self.last_search = Some((address, nearest));
        nearest
    }
}
