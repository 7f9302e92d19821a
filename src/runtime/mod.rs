//! Classes, ivars, names and the isa graph's rules, written once for files and dumps alike.
//!
//! ```
//! use objc_isa::{memory::find_images, runtime::Module};
//!
//! let mut names = Vec::new();
//! find_images("testdata/images/chained-arm64".as_ref(), &mut |image| {
//!     let module = image.and_then(Module::load).unwrap();
//!     names.extend(module.classes().filter_map(|class| class.ok()?.name));
//! });
//! assert!(names.contains(&"Dog".to_string()));
//! ```

mod block;
mod count;
pub(crate) mod foundation;
mod image;
mod infer;
mod objc;
mod process;
mod reader;
mod references;
pub(crate) mod swift;
mod tagged;
mod value;
mod words;

pub(crate) use block::{Block, ByRef};
pub(crate) use count::Count;
pub use image::Module;
pub use image::declarations::{Declaration, Declarations};
pub use image::locate::{Candidate, Locator, Placement};
pub use image::module_set::{ChainLink, Duplicate, ModuleSet};
pub use image::statics::{StaticKind, StaticObject};
pub(crate) use image::statics::{class_of, constant_string};
pub use image::swift_lineage::SwiftLineages;
pub(crate) use infer::Evidence;
pub use objc::class::{Class, ClassRef, Fault, Unreadable};
pub use objc::ivars::Ivar;
pub(crate) use objc::realized::Instances;
pub(crate) use objc::side_tables::SideTables;
pub(crate) use objc::symbols::name_by_symbol;
pub use objc::types::Type;
pub(crate) use objc::verify::verify_dump;
pub use objc::verify::{Finding, GraphReport, Problem, verify_modules};
pub(crate) use objc::{associations, pool, undisguise, weak};
pub use process::{Reason, Runtime};
pub(crate) use reader::Reader;
pub use references::Ownership;
pub(crate) use references::{Edge, Part, References, Via};
pub use swift::{Property, SwiftClass, demangle};
pub use value::{Member, Value};
