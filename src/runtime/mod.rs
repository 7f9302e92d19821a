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
mod class;
mod flags;
mod graph;
mod infer;
mod ivars;
mod locate;
mod module;
mod process;
mod reader;
mod realized;
mod side_tables;
mod statics;
mod swift;
mod types;

pub(crate) use block::Block;
pub use class::{Class, ClassRef, Fault, Unreadable};
pub(crate) use graph::verify_dump;
pub use graph::{Finding, GraphReport, Problem, verify_modules};
pub(crate) use infer::Evidence;
pub use ivars::{Ivar, Ownership};
pub use locate::{Candidate, Locator, Placement};
pub use module::{ChainLink, Module};
pub use process::{Reason, Runtime};
pub(crate) use reader::ClassReader;
pub(crate) use realized::Instances;
pub(crate) use side_tables::SideTables;
pub use statics::{StaticObject, StaticValue};
pub(crate) use statics::{class_of, constant_string};
pub use swift::demangle;
pub use types::Type;
