//! One address space over an image, a core, raw regions or a shared cache, and layers of them.
//!
//! Fixups end here: reading a pointer gives null, an address or an import.

mod address_space;
mod bytes;
mod cache;
mod container;
mod dump;
mod error;
mod fixups;
mod header;
mod image;
mod kind;
mod loader;
mod ranges;
mod relocations;
mod symbols;

pub(crate) use address_space::Region;
pub use address_space::{Import, Memory, Pointer};
pub(crate) use bytes::{Bytes, u32_at, u64_at};
pub use container::find_images;
pub use dump::{Dump, DumpOptions, LoadedImage, Place, Symbol, Thread};
pub use error::{Cause, Error};
pub use header::{Cpu, Header, Section, Segment};
pub use image::Image;
pub(crate) use ranges::Ranges;
