//! Text, JSON and DOT views of the library's plain data. Nothing else prints.

mod diagram;
pub mod encode;
pub mod layouts;
mod output;
mod text;
pub mod verify_word;
pub mod word;
pub mod word_json;

pub use output::{Hex, Output, Palette, error, warn};
pub use text::{Count, Safe};
