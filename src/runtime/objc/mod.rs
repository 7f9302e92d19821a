//! The Objective-C runtime's own records: classes, ivars and tables.

pub mod class;
pub mod flags;
pub mod ivars;
pub mod read;
pub mod realized;
pub mod side_tables;
pub mod symbols;
pub mod types;
pub mod verify;
