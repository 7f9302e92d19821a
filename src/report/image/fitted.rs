//! A table with two columns of names, which may be too long to stand side by side.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use crate::report::output::text::wrap;
use crate::report::{Output, Safe};

/// One longer name pushes its own row out, and not every other.
const WIDEST_COLUMN: usize = 44;
const GAP: usize = 2;

/// Each row is two short cells, aligned right, and two names. On a terminal, a last name that
/// would run past the edge goes on a line of its own.
pub fn write(out: &mut Output, headings: [&str; 4], rows: &[[String; 4]]) -> io::Result<()> {
    let safe = |cell: &str| Safe(cell).to_string();
    let rows = rows.iter().map(|row| row.each_ref().map(|cell| safe(cell)));
    let rows = Vec::from_iter([headings.map(safe)].into_iter().chain(rows));
    let widest = |column: usize, limit: usize| {
        let widths = rows.iter().map(|row| row[column].width());
        widths.filter(|&width| width <= limit).max().unwrap_or(0)
    };
    let [first, second] = [0, 1].map(|column| widest(column, WIDEST_COLUMN));
    let margin = first + GAP + second + GAP;
    let room = out.width.unwrap_or(usize::MAX).saturating_sub(margin);
    let column = widest(2, WIDEST_COLUMN.min(room.saturating_sub(GAP + widest(3, room / 3))));

    for (index, [a, b, name, last]) in rows.iter().enumerate() {
        let row = if index == 0 { out.palette.dim } else { Default::default() };
        let style = if index == 0 { Default::default() } else { out.palette.class };
        write!(out, "{row}{a:>first$}  {b:>second$}  {style}{name}{style:#}")?;
        // Where the last name starts: in its column, or as near to that as lets it fit.
        let start = (column.max(name.width()) + GAP).min(room.saturating_sub(last.width()));
        match start.checked_sub(name.width()) {
            Some(gap @ GAP..) => writeln!(out, "{:gap$}{last}{row:#}", "")?,
            _ => {
                let indent = margin + start.clamp(GAP, column + GAP);
                for line in wrap(last, room.saturating_sub(GAP)) {
                    write!(out, "\n{:indent$}{line}", "")?;
                }
                writeln!(out, "{row:#}")?;
            }
        }
    }
    Ok(())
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
