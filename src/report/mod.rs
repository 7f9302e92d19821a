//! Text, JSON and DOT views of the library's plain data. Nothing else prints.

pub mod crash;
pub mod heap;
pub mod image;
mod output;
pub mod value;
pub mod verify;
pub mod word;

pub use output::{Count, Hex, Output, Palette, Safe, wrap, write_json, write_record};
