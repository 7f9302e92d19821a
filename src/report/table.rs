//! Aligned columns.

use std::io::{self, Write};

use anstyle::Style;

use super::{Output, Safe};

pub struct Table {
    /// Each column's style, and whether it is aligned right.
    columns: Vec<(Style, bool)>,
    /// The heading comes first.
    rows: Vec<Vec<String>>,
}

/// One long cell pushes its own row out, and not every other.
const MAX_WIDTH: usize = 44;

impl Table {
    /// A heading that starts with `>` is aligned right.
    pub fn new<const N: usize>(headings: [&str; N]) -> Self {
        Self {
            columns: headings.map(|heading| (Style::new(), heading.starts_with('>'))).into(),
            rows: vec![headings.map(|heading| heading.trim_start_matches('>').to_string()).into()],
        }
    }

    pub fn styled(mut self, column: usize, style: Style) -> Self {
        self.columns[column].0 = style;
        self
    }

    pub fn row<const N: usize>(&mut self, cells: [String; N]) {
        self.rows.push(cells.map(Safe::owned).into());
    }

    pub fn write(&self, out: &mut Output) -> io::Result<()> {
        let width = |column: usize| {
            let widths = self.rows.iter().map(|row| row[column].chars().count());
            widths.filter(|&width| width <= MAX_WIDTH).max().unwrap_or(0)
        };
        let widths: Vec<_> = (0..self.columns.len()).map(width).collect();
        for (index, row) in self.rows.iter().enumerate() {
            let used = row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
            for (column, cell) in row[..used].iter().enumerate() {
                let ((style, right), width) = (self.columns[column], widths[column]);
                let style = if index == 0 { out.palette.dim } else { style };
                match (right, column + 1 == used) {
                    (true, true) => writeln!(out, "{style}{cell:>width$}{style:#}")?,
                    (true, false) => write!(out, "{style}{cell:>width$}{style:#}  ")?,
                    (false, true) => writeln!(out, "{style}{cell}{style:#}")?,
                    (false, false) => write!(out, "{style}{cell:width$}{style:#}  ")?,
                }
            }
        }
        Ok(())
    }
}
