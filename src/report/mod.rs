//! Text, JSON and DOT views of the library's plain data. Nothing else prints.

pub mod crash;
pub mod heap;
pub mod image;
mod output;
mod value;
pub mod verify;
pub mod word;

use output::{Count, Hex, Safe, write_json, write_record};
pub use output::{Output, Palette, wrap};
