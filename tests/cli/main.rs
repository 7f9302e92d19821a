//! Tests that run the real command.

mod allocated;
mod buffers;
#[path = "../builder/mod.rs"]
mod builder;
mod cases;
mod changed_forms;
mod class_names;
mod crashes;
mod damage;
mod dumps;
mod emulated;
mod export;
mod faults;
mod fixes;
mod foundation;
mod foundation_forms;
mod gaps;
mod graph;
mod images;
mod layers;
mod leaks;
mod lldb;
mod malloc;
mod manual;
mod memgraph;
mod pasted;
mod recipe;
mod retain_counts;
mod retained;
mod run;
mod source_lines;
mod swift;
mod tagged;
mod why;
mod words;
mod zone_roots;
