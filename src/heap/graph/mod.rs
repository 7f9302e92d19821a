//! The heap as a graph: edges, roots, components, paths and dominators. Nothing here recurses.

pub mod build;
pub mod components;
pub mod dominators;
pub mod edges;
mod frontier;
pub mod hop;
pub mod links;
pub mod loops;
pub mod nodes;
pub mod parts;
pub mod proof;
pub mod roots;
pub mod routes;
pub mod shortest;
pub mod unreached;
