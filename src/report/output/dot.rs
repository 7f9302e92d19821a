//! Graphviz pictures.

use std::io::{self, Write};

use crate::report::{Output, Safe};

/// Writes a graph whose nodes and edges `body` adds.
pub fn graph(out: &mut Output, body: impl FnOnce(&mut Output) -> io::Result<()>) -> io::Result<()> {
    writeln!(
        out,
        "digraph {{\n  rankdir=LR\n  node [shape=box, style=rounded, fontname=Helvetica]\n  edge [fontname=Helvetica, fontsize=11]"
    )?;
    body(out)?;
    writeln!(out, "}}")
}

pub fn node(out: &mut Output, id: &str, lines: &[&str], attributes: &str) -> io::Result<()> {
    writeln!(out, "  {} [label={}{attributes}]", quoted(&[id]), quoted(lines))
}

pub fn edge(
    out: &mut Output,
    from: &str,
    to: &str,
    label: &str,
    is_strong: bool,
) -> io::Result<()> {
    let style = if is_strong { "" } else { ", style=dashed" };
    writeln!(out, "  {} -> {} [label={}{style}]", quoted(&[from]), quoted(&[to]), quoted(&[label]))
}

/// Graphviz acts on backslashes and on HTML entities inside a string.
fn quoted(lines: &[&str]) -> String {
    let escape = |line: &&str| {
        Safe(line).to_string().replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
    };
    format!("\"{}\"", Vec::from_iter(lines.iter().map(escape)).join("\\n"))
}
