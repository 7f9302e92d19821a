//! Tests that run the real command.

mod run;
mod words;
