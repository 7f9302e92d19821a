//! Tests that run the real command.

#[path = "../builder/mod.rs"]
mod builder;
mod crashes;
mod damage;
mod dumps;
mod emulated;
mod foundation;
mod foundation_forms;
mod graph;
mod images;
mod layers;
mod lldb;
mod malloc;
mod manual;
mod pasted;
mod run;
mod swift;
mod tagged;
mod words;
