//! The system's types whose layout is fixed, so that no library is needed to read them.

use super::catalog::Catalog;
use super::extra_inhabitants::ExtraInhabitants;
use super::model::{Kind, Level, Named, Sort, Type};
use super::part::Collection;
use super::shape::{Form, Shape};
use crate::runtime::Ownership;

const ACTOR_STORAGE_SIZE: u64 = 96;

pub(super) enum Standard {
    Shape(Shape),
    /// A struct.
    Fields(Vec<(&'static str, Type)>),
    /// An enum, with the type of each payload.
    Cases(Vec<(&'static str, Option<Type>)>),
}

pub(super) fn describe(named: &Named, catalog: &Catalog) -> Option<Standard> {
    let [module, level] = &named.path[..] else { return None };
    let shape = match (&*module.name, &*level.name) {
        ("Swift", name) => {
            return shape(level, catalog).map(Standard::Shape).or_else(|| composite(name, level));
        }
        ("Builtin", name) => builtin(name, catalog)?,
        ("CoreGraphics" | "CoreFoundation", "CGFloat") => Shape::plain(Form::Float, 8),
        ("Foundation", "Date") => Shape::plain(Form::Date, 8),
        ("Foundation", "UUID") => Shape { alignment: 1, ..Shape::plain(Form::Bytes, 16) },
        _ => return None,
    };
    Some(Standard::Shape(shape))
}

fn argument(level: &Level, index: usize) -> Type {
    level.arguments.get(index).cloned().unwrap_or_else(Type::unknown)
}

/// `Int`, `UInt8` and their kin.
fn integer(name: &str) -> Option<Shape> {
    let size = match name.strip_prefix('U').unwrap_or(name).strip_prefix("Int")? {
        "8" => 1,
        "16" => 2,
        "32" => 4,
        "64" | "" => 8,
        "128" => 16,
        _ => return None,
    };
    let is_signed = !name.starts_with('U');
    Some(Shape { alignment: size, ..Shape::plain(Form::Integer { is_signed }, size) })
}

fn boolean() -> Shape {
    Shape::new(Form::Bool, 1, ExtraInhabitants::numbers_from(2, 1))
}

fn shape(level: &Level, catalog: &Catalog) -> Option<Shape> {
    let reference = |form| Shape::new(form, 8, catalog.reference_extras());
    let collection = |collection| reference(Form::Collection(collection));
    let element = |index| catalog.number(&argument(level, index));
    Some(match &*level.name {
        "Bool" => boolean(),
        "Float16" => Shape::plain(Form::Bytes, 2),
        "Float" => Shape::plain(Form::Float, 4),
        "Double" => Shape::plain(Form::Float, 8),
        "TaskPriority" => return integer("UInt8"),
        "String" | "Character" => Shape::new(Form::String, 16, catalog.reference_extras().at(8)),
        "Array" | "ContiguousArray" => collection(Collection::Array(element(0))),
        "Set" => collection(Collection::Set(element(0))),
        "Dictionary" => collection(Collection::Dictionary(element(0), element(1))),
        "Task" | "CheckedContinuation" => reference(Form::Reference(Ownership::Strong)),
        "Unmanaged" => reference(Form::Reference(Ownership::Unmanaged)),
        "ObjectIdentifier" => Shape::new(Form::Address, 8, ExtraInhabitants::NULL),
        "OpaquePointer"
        | "UnsafePointer"
        | "UnsafeMutablePointer"
        | "UnsafeRawPointer"
        | "UnsafeMutableRawPointer"
        | "AutoreleasingUnsafeMutablePointer"
        | "UnsafeContinuation" => Shape::new(Form::Pointer, 8, ExtraInhabitants::NULL),
        name => return integer(name),
    })
}

fn composite(name: &str, level: &Level) -> Option<Standard> {
    let of = |name| Type::standard(Sort::Struct, name, Vec::new());
    let nullable = || Type::standard(Sort::Enum, "Optional", vec![of("UnsafeRawPointer")]);
    let any = |protocol| Type::new(Kind::Existential(vec![protocol]));
    let first = || argument(level, 0);
    Some(match name {
        "Never" => Standard::Cases(Vec::new()),
        "Optional" => Standard::Cases(vec![("some", Some(first())), ("none", None)]),
        "Result" => {
            Standard::Cases(vec![("success", Some(first())), ("failure", Some(argument(level, 1)))])
        }
        "Range" | "ClosedRange" => {
            Standard::Fields(vec![("lowerBound", first()), ("upperBound", first())])
        }
        "UnsafeBufferPointer" | "UnsafeMutableBufferPointer" => {
            Standard::Fields(vec![("baseAddress", nullable()), ("count", of("Int"))])
        }
        "UnsafeRawBufferPointer" | "UnsafeMutableRawBufferPointer" => {
            Standard::Fields(vec![("start", nullable()), ("end", nullable())])
        }
        "Substring" => Standard::Fields(vec![
            ("startIndex", of("UInt64")),
            ("endIndex", of("UInt64")),
            ("base", of("String")),
        ]),
        "ArraySlice" => Standard::Fields(vec![
            ("owner", any(Type::any_object())),
            // It points into the owner, and keeps nothing alive itself.
            ("subscriptBaseAddress", of("ObjectIdentifier")),
            ("startIndex", of("Int")),
            ("endIndexAndFlags", of("UInt")),
        ]),
        "AnyHashable" => {
            let protocol = Type::standard(Sort::Protocol, "_AnyHashableBox", Vec::new());
            Standard::Fields(vec![("_box", any(protocol))])
        }
        _ => return None,
    })
}

fn builtin(name: &str, catalog: &Catalog) -> Option<Shape> {
    Some(match name {
        "Int1" => boolean(),
        "Word" => return integer("Int"),
        "FPIEEE32" => Shape::plain(Form::Float, 4),
        "FPIEEE64" => Shape::plain(Form::Float, 8),
        "RawPointer" | "RawUnsafeContinuation" | "Job" => {
            Shape::new(Form::Pointer, 8, ExtraInhabitants::NULL)
        }
        "BridgeObject" => Shape::new(Form::Pointer, 8, catalog.reference_extras()),
        "DefaultActorStorage" => Shape::opaque(ACTOR_STORAGE_SIZE, 16),
        _ => return integer(name),
    })
}
