//! From a type to its shape, by the rules that the compiler and the runtime follow.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;

use super::builtin::Builtin;
use super::catalog::Catalog;
use super::descriptor::{ContextFlags, FieldRecord};
use super::extra_inhabitants::ExtraInhabitants;
use super::metadata::{Metadata, Witnesses};
use super::model::{Convention, Kind, MAX_DEPTH, Named, Sort, Type};
use super::shape::{Case, Enum, Field, Form, INLINE_SIZE, Knowledge, MAX_SIZE, Shape};
use super::standard::{self, Standard};
use super::tagging::Tagging;
use crate::runtime::Ownership;

/// Lays out types for one question. It shares no results with other questions, because a limit
/// may cut them short, and answers would then depend on their order.
pub(super) struct Shapes<'a> {
    pub metadata: Metadata<'a>,
    pub catalog: &'a Catalog,
    known: RefCell<HashMap<Type, Arc<Shape>>>,
}

impl<'a> Shapes<'a> {
    pub fn new(metadata: Metadata<'a>, catalog: &'a Catalog) -> Self {
        Self { metadata, catalog, known: RefCell::default() }
    }

    pub fn of(&self, declared: &Type) -> Arc<Shape> {
        let records = self.metadata.records;
        let known = self.known.borrow().get(declared).cloned();
        let shape = known.unwrap_or_else(|| {
            let shape = records.nested(|| self.lay_out(declared));
            let shape = shape.filter(|shape| shape.depth <= MAX_DEPTH && shape.size <= MAX_SIZE);
            let shape = Arc::new(shape.unwrap_or_else(Shape::unknown));
            self.known.borrow_mut().insert(declared.clone(), shape.clone());
            shape
        });
        // Whatever holds a struct copies its plan.
        let steps = if let Form::Struct(inner) = &shape.form { inner.plan.len() } else { 0 };
        records.spend(16 * steps).map_or_else(|| Shape::unknown().into(), |()| shape)
    }

    /// The fields of a class, struct or enum, with its generic arguments in place.
    pub fn fields(&self, named: &Named) -> Option<Vec<FieldRecord>> {
        let mut fields = self.metadata.records.fields(named.descriptor?)?;
        for field in &mut fields {
            let resolved = named.resolve(&field.declared);
            let is_affordable = self.metadata.records.spend(resolved.length()).is_some();
            field.declared = if is_affordable { resolved } else { Type::unknown() };
        }
        Some(fields)
    }

    fn lay_out(&self, declared: &Type) -> Option<Shape> {
        let code = |form, size| Shape::new(form, size, ExtraInhabitants::low_addresses(1));
        Some(match declared.kind() {
            Kind::Named(named) if named.sort == Sort::Class => self.reference(Ownership::Strong, 0),
            Kind::Named(named) => self.value_type(named)?,
            Kind::Tuple(elements) => {
                Shape::sequence(elements.iter().enumerate().map(|(index, (label, element))| {
                    (label.clone().unwrap_or_else(|| format!(".{index}")), self.of(element))
                }))
            }
            Kind::Function(function) => match function.convention {
                Convention::Swift => code(Form::Closure, 16),
                Convention::Block => self.reference(Ownership::Strong, 0),
                Convention::Thin | Convention::C => code(Form::Address, 8),
            },
            Kind::Existential(members) => self.existential(members, witness_tables(declared))?,
            Kind::Metatype(instance) => match instance.kind() {
                Kind::Existential(_) | Kind::Named(Named { sort: Sort::Class, .. }) => {
                    self.pointer_like(Form::Address, witness_tables(instance))
                }
                // It takes a word in generic code and none elsewhere, and the type does not say which.
                _ => return None,
            },
            Kind::Reference(ownership, referent) => self.non_owning(*ownership, referent),
            Kind::Box(_) => self.pointer_like(Form::Box(None), 0),
            Kind::Modified(..) | Kind::Parameter { .. } | Kind::Associated(..) | Kind::Unknown => {
                return None;
            }
        })
    }

    fn pointer_like(&self, form: Form, witness_tables: u64) -> Shape {
        Shape::new(form, 8 + 8 * witness_tables, self.catalog.reference_extras())
    }

    fn reference(&self, ownership: Ownership, witness_tables: u64) -> Shape {
        self.pointer_like(Form::Reference(ownership), witness_tables)
    }

    fn non_owning(&self, ownership: Ownership, referent: &Type) -> Shape {
        let optional = referent.named().filter(|named| named.bare_name() == "Swift.Optional");
        let object = optional.and_then(|named| named.arguments().next()).unwrap_or(referent);
        let tables = witness_tables(object);
        let shape = self.reference(ownership, tables);
        let extra = match ownership {
            Ownership::Weak => ExtraInhabitants::NONE,
            _ => shape.extra.without(optional.is_some().into()),
        };
        Shape { extra, is_movable: ownership != Ownership::Weak, ..shape }
    }

    fn existential(&self, members: &[Type], tables: u64) -> Option<Shape> {
        let is_error =
            |member: &Type| member.named().is_some_and(|named| named.bare_name() == "Swift.Error");
        let class_bound =
            Vec::from_iter(members.iter().map(|member| self.metadata.is_class_bound(member)));
        if class_bound.contains(&Some(true)) {
            Some(self.reference(Ownership::Strong, tables))
        } else if class_bound.contains(&None) {
            None
        } else if tables == 1 && members.iter().any(is_error) {
            Some(self.pointer_like(Form::Error, 0))
        } else {
            let extra = self.catalog.reference_extras().at(INLINE_SIZE);
            Some(Shape::new(Form::Existential, INLINE_SIZE + 8 + 8 * tables, extra))
        }
    }

    /// A struct or an enum, checked against the runtime's own layout where that is in sight.
    fn value_type(&self, named: &Named) -> Option<Shape> {
        let shape = match standard::describe(named, self.catalog) {
            Some(Standard::Shape(shape)) => Some(shape),
            Some(Standard::Fields(fields)) => Some(Shape::sequence(
                fields.into_iter().map(|(name, declared)| (name.into(), self.of(&declared))),
            )),
            Some(Standard::Cases(cases)) => {
                let cases = cases.into_iter().map(|(name, payload)| Case {
                    name: name.into(),
                    payload: payload.map(|payload| self.of(&payload)),
                });
                enumeration(named, cases.collect(), &[])
            }
            None if named.module() == "__C" => self.imported(named),
            None if named.sort == Sort::Enum => self.declared_enum(named),
            None if named.sort == Sort::Struct => self.struct_fields(named).map(Shape::sequence),
            None => None,
        };
        let reader = self.metadata.records.reader;
        let Some(witnesses) = named.metadata.and_then(|metadata| Witnesses::of(reader, metadata))
        else {
            return shape;
        };
        let agrees = |shape: &Shape| {
            shape.knowledge > Knowledge::Start
                && (shape.size, shape.alignment) == (witnesses.size, witnesses.alignment)
        };
        shape.filter(agrees).or_else(|| {
            let opaque = Shape::opaque(witnesses.size, witnesses.alignment);
            Some(self.placed_by_runtime(named, &opaque).unwrap_or(opaque))
        })
    }

    fn struct_fields(&self, named: &Named) -> Option<Vec<(String, Arc<Shape>)>> {
        let field = |field: FieldRecord| {
            (field.name.unwrap_or_else(|| "?".into()), self.of(&field.declared))
        };
        Some(self.fields(named)?.into_iter().map(field).collect())
    }

    /// A struct with a field of unknown type, at the offsets that its metadata gives.
    fn placed_by_runtime(&self, named: &Named, opaque: &Shape) -> Option<Shape> {
        let fields = self.struct_fields(named).filter(|_| named.sort == Sort::Struct)?;
        let offsets = self.metadata.field_offsets(named, fields.len())?;
        let fields = fields.into_iter().zip(offsets);
        let fields = fields.map(|((name, shape), offset)| Field { name, offset, shape });
        let placed = Shape::placed(fields.collect(), opaque.size);
        Some(Shape { alignment: opaque.alignment, knowledge: Knowledge::Size, ..placed })
    }

    /// A C struct or enum. Its field records leave out bitfields and unions, so they may not fill it.
    fn imported(&self, named: &Named) -> Option<Shape> {
        let builtin = self.catalog.builtins.get(self.metadata.records.reader, named)?;
        let fills_it = |shape: &Shape| shape.stride() == Some(builtin.size) && shape.size > 0;
        let by_fields =
            self.struct_fields(named).filter(|_| named.sort == Sort::Struct).map(Shape::sequence);
        let shape = by_fields.filter(fills_it).unwrap_or_else(|| Shape::opaque(builtin.size, 1));
        let knowledge = if builtin.extra_count == 0 { Knowledge::Whole } else { Knowledge::Size };
        let Builtin { size, alignment, .. } = *builtin;
        Some(Shape { size, alignment, extra: ExtraInhabitants::NONE, knowledge, ..shape })
    }

    fn declared_enum(&self, named: &Named) -> Option<Shape> {
        let (records, descriptor) = (self.metadata.records, named.descriptor?);
        let payloads = (records.u32(descriptor, 20)? & 0xff_ffff) as usize;
        let builtin = self.catalog.builtins.get(records.reader, named);
        if let Some(builtin) = builtin.filter(|builtin| payloads == 0 && builtin.size <= 8) {
            // An `@objc` enum holds its raw value, which the records do not list.
            return Some(Shape::plain(Form::Integer { is_signed: true }, builtin.size));
        }
        let cases = || {
            let cases = self.fields(named)?.into_iter().enumerate().map(|(index, case)| Case {
                payload: (index < payloads).then(|| self.payload(&case)),
                name: case.name.unwrap_or_else(|| format!("case {index}")),
            });
            Some(Vec::from_iter(cases)).filter(|cases| cases.len() >= payloads)
        };
        let flags = records.flags(descriptor)?;
        let is_laid_out_late =
            flags.is_generic() || flags.initialization() == ContextFlags::AT_RUN_TIME;
        let Some(builtin) = builtin else {
            return enumeration(named, cases()?, &[]).filter(|_| payloads < 2 || is_laid_out_late);
        };
        // The record has a mask even where the compiler chose not to use it.
        let by_mask = |mask: &[u8]| {
            records.spend(8 * mask.len())?;
            let shape = enumeration(named, cases()?, mask)?;
            ((shape.size, shape.extra.count) == (builtin.size, builtin.extra_count))
                .then_some(shape)
        };
        (by_mask(&builtin.mask(records.reader)).or_else(|| by_mask(&[])))
            .or_else(|| Some(Shape::opaque(builtin.size, builtin.alignment)))
    }

    fn payload(&self, case: &FieldRecord) -> Arc<Shape> {
        if case.is_indirect {
            self.pointer_like(Form::Box(Some(self.catalog.number(&case.declared))), 0).into()
        } else {
            self.of(&case.declared)
        }
    }
}

/// `None` unless every payload is wholly known.
fn enumeration(named: &Named, cases: Vec<Case>, mask: &[u8]) -> Option<Shape> {
    let payloads = Vec::from_iter(cases.iter().filter_map(|case| case.payload.as_deref()));
    let empty = (cases.len() - payloads.len()) as u64;
    let tagging = match payloads[..] {
        _ if payloads.iter().any(|payload| payload.knowledge != Knowledge::Whole) => return None,
        [] => Tagging::without_payload(empty),
        [payload] => Tagging::one_payload(payload.size, payload.extra.clone(), empty),
        _ => {
            let size = payloads.iter().map(|payload| payload.size).max()?;
            Tagging::several_payloads(size, payloads.len() as u64, empty, mask)
        }
    };
    let is_optional = named.bare_name() == "Swift.Optional";
    Some(Shape::enumeration(Enum { cases, tagging, is_optional }))
}

/// Each Swift protocol adds a word to an existential, except those that only mark a type.
fn witness_tables(declared: &Type) -> u64 {
    const MARKERS: [&str; 4] =
        ["Swift.Sendable", "Swift.Copyable", "Swift.Escapable", "Swift.BitwiseCopyable"];
    let Kind::Existential(members) = declared.kind() else { return 0 };
    let has_table =
        |named: &&Named| named.sort == Sort::Protocol && !MARKERS.contains(&&*named.bare_name());
    members.iter().filter_map(Type::named).filter(has_table).count() as u64
}
