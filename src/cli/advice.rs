//! What to type next, for the errors that an option or another command answers.

use objc_isa::memory::{Cause, Error};

/// The error's own words, and the advice if there is any.
pub fn with_advice(error: &Error) -> String {
    let advice = match error.cause {
        Cause::UnknownFormat => "for raw memory, give its address with --base",
        Cause::Json => "`isa crash` reads crash reports",
        Cause::NotADump => "`isa scan` lists its classes",
        Cause::Dump32Bit => "`isa decode` takes their words",
        Cause::NeedlessBase => "leave out --base",
        _ => return error.to_string(),
    };
    format!("{error}; {advice}")
}
