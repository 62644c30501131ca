//! Puts Pi's screen and our own drawing together into one frame. Rows that have not changed are reused.

use std::borrow::Cow;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Position, Rect};

use super::tiles::scrollback::Scrollback;
use super::widgets::selection::Selection;
use super::widgets::text::Row;
use crate::terminal::{Cursor, Emulator, Fit, Frame, Glyph, Pen, Size, Strip, cluster_width};

/// Our own part of a frame.
#[derive(Default)]
pub struct Drawing {
    pub buffer: Buffer,
    pub cursor: Option<Position>,
    pub bottom_bar: Option<Row>,
    /// What it leaves to Pi, at the top left.
    pub pi_area: Rect,
}

/// Each row of the screen is a strip of Pi's, and then one of ours.
#[derive(Default)]
pub struct Compositor {
    drawing: Drawing,
    own_strips: Vec<Strip>,
    pi_strips: Vec<Strip>,
    /// The top line and the area that `pi_strips` were made from, if they can be reused.
    pi_view: Option<(usize, Rect)>,
}

fn width_at(area: Rect, y: u16) -> u16 {
    if y < area.height { area.width } else { 0 }
}

fn row(buffer: &Buffer, y: u16) -> Option<&[Cell]> {
    buffer
        .content
        .chunks(buffer.area.width.max(1).into())
        .nth(y.into())
}

impl Compositor {
    pub fn drawing(&self) -> &Drawing {
        &self.drawing
    }

    pub fn set_drawing(&mut self, drawing: Drawing, size: Size) {
        let last = &self.drawing;
        let strip = |y: u16| {
            let split = width_at(drawing.pi_area, y);
            let unchanged =
                last.pi_area == drawing.pi_area && row(&last.buffer, y) == row(&drawing.buffer, y);
            match self.own_strips.get(usize::from(y)).filter(|_| unchanged) {
                Some(strip) => strip.clone(),
                None => Strip::new(
                    split,
                    y,
                    Fit::Anchored,
                    glyphs(&drawing.buffer, split..size.columns, y),
                ),
            }
        };
        self.own_strips = (0..size.rows).map(strip).collect();
        self.drawing = drawing;
    }

    pub fn copy_pi(
        &mut self,
        pi: &mut Emulator,
        scrollback: &Scrollback,
        selection: Option<Selection>,
        rows: u16,
    ) {
        let (top, area, changes) = (scrollback.top(pi), self.drawing.pi_area, pi.take_changes());
        let view = (selection.is_none() && !scrollback.is_active()).then_some((top, area));
        let strip = |y: u16| {
            let (at, width) = (usize::from(y), width_at(area, y));
            let unchanged =
                view.is_some() && view == self.pi_view && changes.get(at) == Some(&false);
            match (self.pi_strips.get(at).filter(|_| unchanged), selection) {
                (Some(strip), _) => strip.clone(),
                (None, None) => Strip::new(0, y, Fit::Flowing, pi.glyphs(top + at, width)),
                (None, Some(selection)) => Strip::new(
                    0,
                    y,
                    Fit::Flowing,
                    selection.highlight((top + at, 0), pi.glyphs(top + at, width)),
                ),
            }
        };
        (self.pi_strips, self.pi_view) = ((0..rows).map(strip).collect(), view);
    }

    /// Our own cursor is drawn into the buffer. The terminal's is only placed there, for input methods.
    pub fn frame(&self, pi: &mut Emulator, pi_has_keyboard: bool) -> Frame {
        let area = self.drawing.pi_area;
        let cursor = match (self.drawing.cursor, pi.cursor()) {
            (Some(Position { x, y }), _) => Cursor {
                x,
                y,
                visible: false,
            },
            (None, cursor) => {
                let visible = cursor.visible
                    && pi_has_keyboard
                    && area.contains(Position::new(cursor.x, cursor.y));
                Cursor { visible, ..cursor }
            }
        };
        let whole_images = pi.images().iter().filter(|image| {
            image.x.saturating_add(image.columns) <= area.width
                && image.y.saturating_add(image.rows) <= area.height
        });
        let pairs = self.pi_strips.iter().zip(&self.own_strips);
        Frame {
            strips: pairs
                .flat_map(|(left, right)| [left.clone(), right.clone()])
                .collect(),
            cursor,
            images: whole_images.cloned().collect(),
        }
    }
}

pub fn glyphs(
    buffer: &Buffer,
    mut columns: std::ops::Range<u16>,
    y: u16,
) -> impl Iterator<Item = Glyph<'_>> {
    std::iter::from_fn(move || {
        let cell = buffer
            .cell((columns.start, y))
            .filter(|_| !columns.is_empty())?;
        let width = cluster_width(cell.symbol()).max(1);
        let fits = width <= columns.end - columns.start;
        let pen = Pen {
            fg: cell.fg,
            bg: cell.bg,
            modifier: cell.modifier,
            ..Pen::default()
        };
        let glyph = match cell.symbol() {
            text if fits && text != " " => Glyph {
                text,
                width,
                pen: Cow::Owned(pen),
            },
            _ => Glyph {
                text: "",
                width: 1,
                pen: Cow::Owned(pen),
            },
        };
        columns.start += glyph.width;
        Some(glyph)
    })
}
