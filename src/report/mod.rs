//! Text, JSON and DOT views of the library's plain data. Nothing else prints.

pub mod census;
pub mod classes;
pub mod crash;
pub mod cycles;
mod diagram;
pub mod diff;
mod dot;
pub mod encode;
pub mod inspect;
pub mod layouts;
pub mod objects;
mod output;
pub mod pasted;
pub mod refs;
pub mod runtime;
pub mod statics;
mod table;
pub mod tagged;
mod target;
mod text;
pub mod verify_graph;
pub mod verify_word;
pub mod word;
pub mod word_json;

pub use output::{Hex, Output, Palette, error, hint, warn, write_record};
pub use text::{Count, Safe};
