//! Views of single words, typed or pasted.

pub mod decode;
mod diagram;
pub mod encode;
pub mod json;
pub mod layouts;
pub mod pasted;
pub mod tagged;
pub mod verify;
