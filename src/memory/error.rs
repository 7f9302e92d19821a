//! Why an input, or a part of one, could not be read.

use std::fmt::Display;
use std::io;

/// A cause, and the file or part of a file that it applies to.
#[derive(Debug, thiserror::Error)]
#[error("{location}: {cause}")]
pub struct Error {
    /// The path, with the archive member and architecture where there is one.
    pub location: String,
    /// What is wrong.
    pub cause: Cause,
}

/// What is wrong with an input.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Cause {
    /// The system could not read it.
    #[error("{0}")]
    Io(#[from] io::Error),
    /// It contradicts its own format.
    #[error("damaged: {0}")]
    Damaged(String),
    /// It is not a kind of file that can be read. The text says what to do instead.
    #[error("{0}")]
    Unsupported(String),
    /// It is understood, and holds no classes or objects that can be read.
    #[error("{0}")]
    NothingToRead(&'static str),
    /// It has no known format. It may be raw memory, which is read only with a base address.
    #[error("not a Mach-O file, archive or core")]
    UnknownFormat,
    /// It is JSON, and so perhaps a crash report.
    #[error("this is JSON")]
    Json,
    /// It holds images, and a dump was wanted.
    #[error("this is a binary, not a dump")]
    NotADump,
    /// It is a dump of a 32-bit process.
    #[error("32-bit dumps are not read")]
    Dump32Bit,
    /// A base address was given for a core or a folder of regions.
    #[error("this dump has its own addresses")]
    NeedlessBase,
}

impl Cause {
    pub(crate) fn at(self, location: impl Display) -> Error {
        Error { location: location.to_string(), cause: self }
    }

    pub(crate) fn damaged(what: impl Display) -> Self {
        Self::Damaged(what.to_string())
    }
}

impl From<object::Error> for Cause {
    fn from(error: object::Error) -> Self {
        Self::damaged(error)
    }
}
