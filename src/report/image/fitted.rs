//! A table with two columns of names, which may be too long to stand side by side.

use std::borrow::Cow;
use std::io::{self, Write};

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use crate::report::output::text::wrap;
use crate::report::{Output, Safe};

/// One longer name pushes its own row out, and not every other.
const WIDEST_COLUMN: usize = 44;
const GAP: usize = 2;

/// Each row is two short cells, aligned right, and two names. On a terminal, a last name that
/// would run past the edge goes on a line of its own.
pub fn write(out: &mut Output, headings: [&str; 4], rows: &[[String; 4]]) -> io::Result<()> {
    let rows = rows.iter().map(|row| row.each_ref().map(|cell| Cell::new(cell)));
    let rows = Vec::from_iter([headings.map(Cell::new)].into_iter().chain(rows));
    let widest = |column: usize, limit: usize| {
        let widths = rows.iter().map(|row| row[column].width);
        widths.filter(|&width| width <= limit).max().unwrap_or(0)
    };
    let [first, second] = [0, 1].map(|column| widest(column, WIDEST_COLUMN));
    let margin = first + GAP + second + GAP;
    let room = out.width.unwrap_or(usize::MAX).saturating_sub(margin);
    let column = widest(2, WIDEST_COLUMN.min(room.saturating_sub(GAP + widest(3, room / 3))));

    let styles = [(out.palette.dim, Style::new()), (Style::new(), out.palette.class)];
    let codes = styles.map(|(row, name)| {
        [format!("{row}"), format!("{name}"), format!("{name:#}"), format!("{row:#}\n")]
    });
    let (spaces, mut line) = (" ".repeat(margin + column + GAP), String::new());
    for (index, [a, b, name, last]) in rows.iter().enumerate() {
        let [start_row, start_name, end_name, end_row] = &codes[index.min(1)];
        line.clear();
        line += start_row;
        for (cell, width) in [(a, first), (b, second)] {
            line.extend([&spaces[..width.saturating_sub(cell.width)], &cell.text, &spaces[..GAP]]);
        }
        line.extend([start_name.as_str(), &name.text, end_name]);
        // Where the last name starts: in its column, or as near to that as lets it fit.
        let start = (column.max(name.width) + GAP).min(room.saturating_sub(last.width));
        match start.checked_sub(name.width) {
            Some(gap @ GAP..) => line.extend([&spaces[..gap], &last.text]),
            _ => {
                let indent = &spaces[..margin + start.clamp(GAP, column + GAP)];
                for part in wrap(&last.text, room.saturating_sub(GAP)) {
                    line.extend(["\n", indent, &part]);
                }
            }
        }
        line += end_row;
        out.write_all(line.as_bytes())?;
    }
    Ok(())
}

/// Text that is safe to print, and the columns that it takes.
struct Cell<'a> {
    text: Cow<'a, str>,
    width: usize,
}

impl<'a> Cell<'a> {
    fn new(raw: &'a str) -> Self {
        let text = if Safe::is_inert(raw) { Cow::from(raw) } else { Safe(raw).to_string().into() };
        Self { width: if text.is_ascii() { text.len() } else { text.width() }, text }
    }
}

#[cfg(test)]
mod tests {
    use crate::report::Output;

    #[test]
    fn a_row_that_is_too_wide_breaks_between_its_names() {
        let rows = [
            ["0x10", "8", "Dog", "Animal"],
            ["0x20", "16", "AnimalShelterManager", "NSObject"],
            ["0x30", "≥8", "DogWalkingScheduleView", "NSTableCellView"],
            ["0x40", "8", "犬", "struct {int a; int b; int c; int d;}"],
        ];
        let mut text = Vec::new();
        let mut out = Output::new(&mut text, false);
        out.width = Some(44);
        let rows = rows.map(|row| row.map(String::from));
        super::write(&mut out, ["at", "size", "class", "super"], &rows).unwrap();
        drop(out);
        let expected = [
            "  at  size  class                   super",
            "0x10     8  Dog                     Animal",
            "0x20    16  AnimalShelterManager    NSObject",
            "0x30    ≥8  DogWalkingScheduleView",
            "                             NSTableCellView",
            "0x40     8  犬",
            "              struct {int a; int b; int c;",
            "              int d;}",
        ];
        assert_eq!(Vec::from_iter(str::from_utf8(&text).unwrap().lines()), expected);
    }
}
