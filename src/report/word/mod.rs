//! Views of single words, typed or pasted.

pub(super) mod decode;
mod decoded;
mod diagram;
mod encode;
mod explanation;
mod headline;
pub(super) mod json;
mod layouts;
mod pasted;
pub(super) mod tagged;
pub(super) mod verify;

pub use decoded::decoded;
pub use encode::encoding;
pub use layouts::layouts;
pub use pasted::{PastedList, WORDS_PER_THREAD};
pub use tagged::tagged;
pub use verify::verification;
