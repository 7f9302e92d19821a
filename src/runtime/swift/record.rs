//! The named values in an instance of a class, a closure context or a box.

use std::sync::Arc;

use foldhash::HashMap;

use super::count::HEADER_SIZE;
use super::descriptor::{FieldRecord, Records};
use super::layout::Shapes;
use super::model::{Kind, Type};
use super::shape::{Field, Form, Knowledge, MAX_SIZE, Shape};
use crate::runtime::{Class, Ivar};

/// Far more than a closure has, so that a damaged count takes little work.
const MAX_CAPTURES: u32 = 1 << 12;
const MAX_BINDINGS: u32 = 64;
/// For the names and types of the ivars of one class and its superclasses.
const IVAR_TEXT_BUDGET: usize = 1 << 20;

#[derive(Debug)]
pub(super) struct Record {
    /// In the order of their offsets.
    pub entries: Vec<Stored>,
    /// The whole block, with its header.
    pub shape: Shape,
}

/// A stored property or a capture.
#[derive(Debug)]
pub(super) struct Stored {
    pub name: Option<String>,
    pub declared_in: Arc<str>,
    pub declared: Type,
    pub offset: u64,
    /// More than that of `shape` if the type is not wholly known.
    pub size: u64,
    pub shape: Arc<Shape>,
}

impl Record {
    /// The first `header` bytes hold no reference.
    fn new(header: u64, mut entries: Vec<Stored>, size: u64) -> Self {
        entries.retain(|entry| {
            entry.offset >= header && entry.offset.saturating_add(entry.size) <= size
        });
        entries.sort_by_key(|entry| entry.offset);
        let header = (0, Arc::new(Shape::plain(Form::Bytes, header)));
        let fields = [header]
            .into_iter()
            .chain(entries.iter().map(|entry| (entry.offset, entry.shape.clone())));
        let fields = fields.map(|(offset, shape)| Field { name: String::new(), offset, shape });
        Self { shape: Shape::placed(fields.collect(), size), entries }
    }

    /// For an instance of the first of `lineage`. `None` if no class of it has a descriptor in sight.
    pub fn of_class(shapes: &Shapes, lineage: &[Class], header: u64) -> Option<Self> {
        let (mut entries, mut is_described, mut budget) = (Vec::new(), false, IVAR_TEXT_BUDGET);
        let reader = shapes.metadata.records.reader;
        let size =
            lineage.iter().find_map(|class| instance_size(shapes.metadata.records, class))?;
        for class in lineage.iter().rev().filter(|class| class.is_swift()) {
            let ivars = reader.ivars(class, &mut budget).unwrap_or_default();
            let declared = properties(shapes, class, &ivars);
            is_described |= declared.is_some() || !ivars.is_empty();
            entries.extend(declared.unwrap_or_else(|| untyped(class, ivars)));
        }
        is_described.then(|| Self::new(header, entries, size))
    }

    /// For a block that holds one value at `offset`, or as soon after it as its alignment allows.
    pub fn of_box(shapes: &Shapes, owner: &str, declared: &Type, offset: u64) -> Self {
        let shape = shapes.of(declared);
        let offset = offset.next_multiple_of(shape.alignment);
        let (name, declared_in, size) = (Some("value".into()), owner.into(), shape.size);
        let entry = Stored { name, declared_in, declared: declared.clone(), offset, size, shape };
        Self::new(HEADER_SIZE, vec![entry], offset + size)
    }

    /// For a closure context with this capture descriptor and these generic arguments.
    pub fn of_context(
        shapes: &Shapes,
        owner: &str,
        captures: Option<Captures>,
        bindings: &[u64],
    ) -> Self {
        let header = HEADER_SIZE + 8 * bindings.len() as u64;
        let types = captures.map_or_else(Vec::new, |captures| captures.types(shapes, bindings));
        let fields = [Arc::new(Shape::plain(Form::Bytes, header))].into_iter();
        let fields = fields.chain(types.iter().map(|declared| shapes.of(declared)));
        let whole = Shape::sequence(fields.map(|shape| (String::new(), shape)));
        let Form::Struct(placed) = whole.form else { return Self::new(header, Vec::new(), header) };
        let declared_in: Arc<str> = owner.into();
        let entries = placed.fields.into_iter().skip(1).zip(types).enumerate();
        let entries = entries.map(|(index, (Field { offset, shape, .. }, declared))| Stored {
            // The compiler records no names.
            name: Some(format!("capture {index}")),
            declared_in: declared_in.clone(),
            declared,
            offset,
            size: shape.size,
            shape,
        });
        Self::new(header, entries.collect(), whole.size)
    }
}

fn instance_size(records: &Records, class: &Class) -> Option<u64> {
    let size =
        if class.is_swift() { records.u32(class.address, 0x30) } else { class.instance_size };
    size.map(u64::from).filter(|&size| size <= MAX_SIZE)
}

/// The stored properties that `class` itself declares.
fn properties(shapes: &Shapes, class: &Class, ivars: &[Ivar]) -> Option<Vec<Stored>> {
    let named = shapes.metadata.class(class.address)?;
    let fields = shapes.fields(&named)?;
    let offsets =
        shapes.metadata.property_offsets(class.address, named.descriptor?, fields.len())?;
    let end = instance_size(shapes.metadata.records, class)?;
    let by_name: HashMap<_, _> =
        ivars.iter().filter_map(|ivar| Some((ivar.name.as_ref()?, ivar))).collect();
    let declared_in: Arc<str> = class.display_name().into();
    let entries = fields.into_iter().zip(&offsets).enumerate().map(|(index, (field, &offset))| {
        // An empty property may have any offset. Looking past only a few keeps this linear.
        let next = offsets[index + 1..].iter().take(16).find(|&&next| next >= offset);
        let room = next.unwrap_or(&end).saturating_sub(offset);
        let ivar = field.name.as_ref().and_then(|name| by_name.get(name));
        let ivar_size =
            ivar.map(|ivar| u64::from(ivar.size)).filter(|&size| size != 0 && size <= room);
        let mut shape = shapes.of(&field.declared);
        let is_sized = shape.knowledge > Knowledge::Start;
        // A layout that disagrees with the compiler's would invent references.
        if shape.size > ivar_size.unwrap_or(room)
            || is_sized && ivar_size.is_some_and(|size| size != shape.size)
        {
            shape = Shape::unknown().into();
        }
        let size =
            if shape.knowledge > Knowledge::Start { shape.size } else { ivar_size.unwrap_or(room) };
        let FieldRecord { name, declared, .. } = field;
        Stored { name, declared_in: declared_in.clone(), declared, offset, size, shape }
    });
    Some(entries.collect())
}

/// All that is left of the properties of a class that was compiled without reflection.
fn untyped(class: &Class, ivars: Vec<Ivar>) -> Vec<Stored> {
    let (declared_in, shape): (Arc<str>, _) =
        (class.display_name().into(), Arc::new(Shape::unknown()));
    let entries = ivars.into_iter().map(|ivar| Stored {
        name: ivar.name,
        declared_in: declared_in.clone(),
        declared: Type::unknown(),
        offset: ivar.offset.into(),
        size: ivar.size.into(),
        shape: shape.clone(),
    });
    entries.collect()
}

/// A capture descriptor. A context starts with `bindings` pointers to the metadata of generic
/// arguments, and its sources say which parameter each stands for.
#[derive(Clone, Copy)]
pub(super) struct Captures {
    address: u64,
    captures: u32,
    sources: u32,
    pub bindings: u32,
}

impl Captures {
    pub fn of(records: &Records, metadata: u64) -> Option<Self> {
        let address = records.reader.follow(metadata.checked_add(16)?)?;
        let count = |offset, limit| records.u32(address, offset).filter(|&count| count <= limit);
        let (captures, sources) = (count(0, MAX_CAPTURES)?, count(4, MAX_CAPTURES)?);
        Some(Self { address, captures, sources, bindings: count(8, MAX_BINDINGS)? })
    }

    fn types(self, shapes: &Shapes, bindings: &[u64]) -> Vec<Type> {
        let records = shapes.metadata.records;
        let first_source = 12 + 4 * u64::from(self.captures);
        let source = |index: u64| {
            let offset = first_source + 8 * index;
            let Kind::Parameter { depth, index } = *records.type_at(self.address, offset).kind()
            else {
                return None;
            };
            let text = records.string(records.relative(self.address, offset + 4)?)?;
            let binding = bindings.get(text.strip_prefix('B')?.parse::<usize>().ok()?)?;
            Some(((depth, index), shapes.metadata.type_of(*binding)))
        };
        let arguments: HashMap<_, _> = (0..self.sources.into()).filter_map(source).collect();
        let argument = |depth, index| arguments.get(&(depth, index)).cloned();
        let offsets = (12..first_source).step_by(4);
        let types =
            offsets.map(|offset| records.type_at(self.address, offset).substitute(&argument));
        types.take_while(|resolved| records.spend(resolved.length()).is_some()).collect()
    }
}
