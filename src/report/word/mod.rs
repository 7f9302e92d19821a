//! Views of single words, typed or pasted.

pub mod decode;
pub mod decoded;
mod diagram;
pub mod encode;
mod explanation;
mod headline;
pub mod json;
pub mod layouts;
pub mod pasted;
pub mod tagged;
pub mod verify;
