//! Wraps a screen's lines again for a new width. The bottom of the screen stays at the bottom.

use super::grid::{Grid, StoredCell};
use super::styles::StyleTable;
use crate::terminal::Size;

pub fn resize(grid: &mut Grid, size: Size, looks: &mut StyleTable) {
    let old = grid.size();
    if old.columns == size.columns {
        return;
    }
    // A change of height alone would move the cursor off the right margin.
    let (_, column) = grid.cursor();
    grid.resize(Size {
        rows: size.rows,
        ..old
    });
    let cursor_line = grid.history() + usize::from(grid.cursor().0);
    let mut new = grid.emptied(size);
    let mut writer = Writer {
        columns: new.size().columns,
        grid: &mut new,
        looks,
        line: 0,
        column: 0,
    };
    let mut cursor = (0, 0);
    let lines = grid.history() + usize::from(grid.size().rows);
    for line in 0..lines {
        let (mut cells, wraps) = (grid.stored_cells(line), grid.wraps(line));
        let mut x = 0;
        let is_needed = |cell: &StoredCell| {
            x += cell.width;
            *cell != StoredCell::EMPTY || (line == cursor_line && x <= column)
        };
        let needed = Vec::from_iter(cells.iter().map(is_needed));
        let length = needed.iter().rposition(|&needed| needed);
        cells.truncate(if wraps {
            usize::MAX
        } else {
            length.map_or(0, |last| last + 1)
        });
        let mut x = 0;
        for cell in &cells {
            writer.put(*cell);
            if line == cursor_line && x == column {
                cursor = (writer.line, writer.column.saturating_sub(cell.width));
            }
            x += cell.width;
        }
        if line == cursor_line && x <= column {
            cursor = (writer.line, writer.column);
        }
        if !wraps && line + 1 < lines {
            writer.new_line();
        }
    }
    let above_screen = (writer.line + 1).saturating_sub(new.size().rows.into());
    new.move_to(cursor.0.saturating_sub(above_screen) as u16, cursor.1);
    new.flush();
    *grid = new;
}

/// Counts the lines that it writes, since the grid drops its oldest ones.
struct Writer<'a> {
    grid: &'a mut Grid,
    looks: &'a mut StyleTable,
    columns: u16,
    line: usize,
    column: u16,
}

impl Writer<'_> {
    fn put(&mut self, cell: StoredCell) {
        if self.looks.is_filler(cell.look) {
            return;
        }
        if self.column + cell.width > self.columns {
            if self.column < self.columns {
                self.grid.fill_last_column(self.looks);
            }
            (self.line, self.column) = (self.line + 1, 0);
        }
        self.grid.put(cell);
        self.column += cell.width;
    }

    fn new_line(&mut self) {
        self.grid.send_with(0, format_args!("\r\n"));
        (self.line, self.column) = (self.line + 1, 0);
    }
}
