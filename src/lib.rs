//! Decode Objective-C `isa` words, and find the objects in Mach-O images and memory dumps.

#![warn(missing_docs)]

pub mod word;
