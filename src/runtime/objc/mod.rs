//! The Objective-C runtime's own records: classes, ivars and tables.

pub mod associations;
pub mod class;
mod class_graph;
pub mod class_list;
mod disguise;
pub mod flags;
pub mod ivars;
pub mod lost;
pub mod pool;
pub mod problem;
pub mod read;
pub mod realized;
pub mod side_tables;
pub mod symbols;
mod table_budget;
pub mod types;
pub mod verify;
pub mod weak;

pub(crate) use disguise::undisguise;
pub(crate) use table_budget::TableBudget;
