//! What an object owns, by its class's layouts or its block descriptor.

use super::Heap;

use super::scanner::{Hit, Scanner};
use crate::runtime::{Block, Class, Ivar, Ownership};

/// What a class and its superclasses say about their instances.
#[derive(Default)]
pub struct Shape {
    /// Sorted.
    pub strong: Vec<u32>,
    pub weak: Vec<u32>,
    /// Each ivar with the name of the class that declares it, the root's first.
    pub ivars: Vec<(String, Ivar)>,
    /// 0 if the dump does not say.
    pub size: u32,
    /// Whether it may hold references that no layout describes.
    pub is_opaque: bool,
    /// The classes whose ivar lists the dump lacks.
    pub unread: Vec<String>,
}

impl Shape {
    /// The ivar that holds `offset`, as `_name` or `_name+8`.
    pub fn name_at(&self, offset: u32) -> Option<String> {
        let (_, ivar) =
            self.ivars.iter().find(|(_, ivar)| offset.wrapping_sub(ivar.offset) < ivar.size)?;
        let name = ivar.name.as_ref()?;
        Some(if offset == ivar.offset {
            name.clone()
        } else {
            format!("{name}+{}", offset - ivar.offset)
        })
    }

    pub fn ownership_at(&self, offset: u32) -> Ownership {
        let declared = || self.ivars.iter().find(|(_, ivar)| ivar.offset == offset)?.1.ownership;
        if self.strong.binary_search(&offset).is_ok() {
            Ownership::Strong
        } else if self.weak.contains(&offset) {
            Ownership::Weak
        } else {
            declared().unwrap_or(Ownership::Unknown)
        }
    }
}

impl Heap {
    pub(super) fn class_shape(&self, class: &Class) -> Shape {
        let reader = self.reader();
        let mut shape = Shape { size: class.instance_size.unwrap_or(0), ..Shape::default() };
        let mut lineage = self.lineage(class);
        // A class whose own ivars start right after the isa inherits none, readable or not.
        let first = lineage
            .iter()
            .position(|class| reader.instance_start(class).is_some_and(|start| start <= 8));
        lineage.truncate(first.map_or(usize::MAX, |first| first + 1));
        for class in lineage.iter().rev() {
            let (strong, ivars) = (reader.strong_offsets(class), reader.ivars(class));
            shape.is_opaque |= strong.is_none()
                && reader
                    .instance_start(class)
                    .is_none_or(|start| Some(start.max(8)) < class.instance_size);
            shape.strong.extend(strong.into_iter().flatten());
            shape.weak.extend(reader.weak_offsets(class).into_iter().flatten());
            let name = class.display_name();
            shape.unread.extend(ivars.is_none().then(|| name.to_string()));
            shape.ivars.extend(
                ivars
                    .into_iter()
                    .flatten()
                    .filter(|ivar| ivar.offset >= 8)
                    .map(|ivar| (name.to_string(), ivar)),
            );
        }
        shape.strong.sort_unstable();
        shape.strong.dedup();
        shape
    }

    fn block_shape(&self, hit: Hit) -> Shape {
        let Some(Block { size, captures }) = Block::read(self.reader(), hit.address) else {
            return Shape { size: 32, is_opaque: true, ..Shape::default() };
        };
        let is_opaque = captures.as_ref().is_none_or(|all| {
            all.iter().any(|capture| capture.ownership == Some(Ownership::ByRef))
        });
        let captures = captures.unwrap_or_default();
        let strong = captures
            .iter()
            .filter(|capture| capture.ownership == Some(Ownership::Strong))
            .map(|capture| capture.offset)
            .collect();
        let ivars =
            captures.into_iter().map(|capture| ("the block".to_string(), capture)).collect();
        Shape { strong, ivars, size, is_opaque, ..Shape::default() }
    }
}

/// Shapes, each read once: by class, and for blocks by descriptor.
pub struct Shapes<'h> {
    heap: &'h Heap,
    by_class: Vec<Option<Box<Shape>>>,
    by_descriptor: foldhash::HashMap<Option<u64>, Shape>,
    /// The size of the largest object that there can be.
    reach: Option<u64>,
}

impl<'h> Shapes<'h> {
    pub fn new(heap: &'h Heap) -> Self {
        Self { heap, by_class: Vec::new(), by_descriptor: Default::default(), reach: None }
    }

    #[inline]
    pub fn of(&mut self, hit: Hit) -> &Shape {
        // A block never has an entry here, unless its class has no name; and then its isa is raw.
        match self.by_class.get(hit.class as usize) {
            Some(Some(_)) if hit.isa & 1 != 0 => {
                self.by_class[hit.class as usize].as_ref().expect("just seen")
            }
            _ => self.read(hit),
        }
    }

    fn read(&mut self, hit: Hit) -> &Shape {
        let (heap, id) = (self.heap, hit.class as usize);
        if heap.is_block(hit) {
            return self
                .by_descriptor
                .entry(heap.reader().follow(hit.address + 24))
                .or_insert_with(|| heap.block_shape(hit));
        }
        self.by_class.resize_with(self.by_class.len().max(id + 1), || None);
        self.by_class[id]
            .get_or_insert_with(|| heap.class_shape(&heap.classes.get(hit.class).class).into())
    }

    /// The object whose ivars or captures include `address`.
    pub fn owner(&mut self, scanner: &Scanner, address: u64) -> Option<Hit> {
        let sizes = || self.heap.classes.iter().filter_map(|(_, known)| known.class.instance_size);
        let reach = *self
            .reach
            .get_or_insert_with(|| sizes().fold(16 << 10, u32::max).min(16 << 20).into());
        scanner
            .at_or_before(address, reach)
            .filter(|&hit| address - hit.address < self.of(hit).size.max(8).into())
    }
}
