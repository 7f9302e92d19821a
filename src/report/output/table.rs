//! Aligned columns.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::text::wrap;
use crate::report::{Output, Safe};

pub struct Table<const N: usize> {
    columns: [Column; N],
    /// Every cell's text, row by row, the heading first.
    text: String,
    /// Where each cell ends in the text, and its width.
    cells: Vec<(usize, usize)>,
}

struct Column {
    style: Style,
    is_right: bool,
    width: usize,
}

/// One longer cell pushes its own row out, and not every other.
const PADDING: &str = "                                            ";

impl<const N: usize> Table<N> {
    /// A heading that starts with `>` is aligned right.
    pub fn new(headings: [&str; N]) -> Self {
        let columns = headings.map(|heading| Column {
            style: Style::new(),
            is_right: heading.starts_with('>'),
            width: 0,
        });
        let mut table = Self { columns, text: String::new(), cells: Vec::new() };
        table.row(
            headings
                .map(|heading| heading.trim_start_matches('>'))
                .each_ref()
                .map(|heading| heading as _),
        );
        table
    }

    pub fn styled(mut self, column: usize, style: Style) -> Self {
        self.columns[column].style = style;
        self
    }

    pub fn row(&mut self, cells: [&dyn Display; N]) {
        for (cell, column) in cells.iter().zip(&mut self.columns) {
            let start = self.text.len();
            write!(self.text, "{cell}").expect("a string takes any text");
            if !Safe::is_inert(&self.text[start..]) {
                let raw = self.text.split_off(start);
                self.text += &Safe(&raw).to_string();
            }
            let width = self.text[start..].width();
            column.width = column.width.max(if width <= PADDING.len() { width } else { 0 });
            self.cells.push((self.text.len(), width));
        }
    }

    /// The columns' widths. On a terminal the widest gives way, to leave room for the last.
    fn widths(&self, terminal: Option<usize>) -> [usize; N] {
        const NARROWEST: usize = 16;
        let mut widths = self.columns.each_ref().map(|column| column.width);
        if let (Some(columns), Some((last, others))) = (terminal, widths.split_last_mut()) {
            let needed = others.iter().map(|width| width + 2).sum::<usize>()
                + least_room(columns).min(*last);
            if let Some(widest) = others.iter_mut().max().filter(|widest| **widest > NARROWEST) {
                *widest = widest.saturating_sub(needed.saturating_sub(columns)).max(NARROWEST);
            }
        }
        widths
    }

    /// On a terminal, a last cell that does not fit is folded at its spaces.
    pub fn write(&self, out: &mut Output) -> io::Result<()> {
        let (mut line, mut start, widths) = (String::new(), 0, self.widths(out.width));
        for (index, row) in self.cells.chunks(N).enumerate() {
            line.clear();
            let mut used = 0;
            for (at, (&(end, width), column)) in row.iter().zip(&self.columns).enumerate() {
                let cell = &self.text[std::mem::replace(&mut start, end)..end];
                let style = if index == 0 { out.palette.dim } else { column.style };
                if let Some(columns) =
                    out.width.filter(|&it| at + 1 == N && width > 0 && used + width > it)
                {
                    fold(&mut line, cell, style, used, columns);
                    break;
                }
                let padding = &PADDING[..widths[at].saturating_sub(width)];
                let (before, after) = if column.is_right { (padding, "") } else { ("", padding) };
                if style.is_plain() || cell.is_empty() {
                    line.extend([before, cell, after, "  "]);
                } else {
                    line += &format!("{before}{style}{cell}{style:#}{after}  ");
                }
                used += width + padding.len() + 2;
            }
            line.truncate(line.trim_ascii_end().len());
            if !line.is_empty() {
                line.push('\n');
                out.write_all(line.as_bytes())?;
            }
        }
        Ok(())
    }
}

/// How much of a terminal's `columns` a folded cell needs.
fn least_room(columns: usize) -> usize {
    columns / 4
}

/// Adds `cell` to a line that has `used` of its `columns`, or starts it below if little is left.
fn fold(line: &mut String, cell: &str, style: Style, used: usize, columns: usize) {
    const INDENT_BELOW: usize = 8;
    let longest_word = cell.split(' ').map(UnicodeWidthStr::width).max().unwrap_or(0);
    let fits_beside = used + longest_word.max(least_room(columns)) <= columns;
    let indent = if fits_beside { used } else { INDENT_BELOW };
    for (index, part) in wrap(cell, columns.saturating_sub(indent).max(20)).iter().enumerate() {
        if index > 0 || !fits_beside {
            line.truncate(line.trim_ascii_end().len());
            *line += &format!("\n{:indent$}", "");
        }
        *line += &format!("{style}{part}{style:#}");
    }
}

#[cfg(test)]
mod tests {
    use super::{Output, Table};

    #[test]
    fn a_last_cell_that_is_too_wide_is_folded() {
        let mut table = Table::new([">at", "class", "super"]);
        table.row([&"0x10", &"Dog", &"Animal"]);
        table.row([&"0x20", &"DogWalkingScheduleView", &"NSTableCellViewController"]);
        table.row([&"0x30", &"犬", &"struct {int a; int b; int c; int d;}"]);
        let mut text = Vec::new();
        table.write(&mut Output::new(&mut text, false).styled(Some(50), false)).unwrap();
        let expected = [
            "  at  class                   super",
            "0x10  Dog                     Animal",
            "0x20  DogWalkingScheduleView",
            "        NSTableCellViewController",
            "0x30  犬                      struct {int a; int",
            "                              b; int c; int d;}",
        ];
        assert_eq!(Vec::from_iter(str::from_utf8(&text).unwrap().lines()), expected);
    }
}
