//! Puts the terminals' screens and our own drawing together into one frame. Rows that have not changed are reused.

use std::borrow::Cow;
use std::collections::HashMap;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Position, Rect};

use super::tiles::scrollback::Scrollback;
use super::widgets::image::VisibleImage;
use super::widgets::selection::Selection;
use super::widgets::text::Row;
use crate::terminal::{
    Cursor, Emulator, Emulators, Fit, Frame, Glyph, Pen, Size, Strip, TerminalId, cluster_width,
};

/// Our own part of a frame.
#[derive(Default)]
pub struct Drawing {
    pub buffer: Buffer,
    pub cursor: Option<Position>,
    pub bottom_bar: Option<Row>,
    pub images: Vec<VisibleImage>,
    /// What it leaves to each terminal, from left to right.
    pub terminals: Vec<(TerminalId, Rect)>,
}

/// A part of a row of the screen.
#[derive(Clone)]
enum Part {
    Own(Strip),
    Terminal(TerminalId, usize),
}

#[derive(Default)]
struct TerminalStrips {
    strips: Vec<Strip>,
    /// The top line and the area that they were made from, if they can be reused.
    view: Option<(usize, Rect)>,
}

#[derive(Default)]
pub struct Compositor {
    drawing: Drawing,
    rows: Vec<Vec<Part>>,
    terminals: HashMap<TerminalId, TerminalStrips>,
}

fn row(buffer: &Buffer, y: u16) -> Option<&[Cell]> {
    buffer
        .content
        .chunks(buffer.area.width.max(1).into())
        .nth(y.into())
}

fn parts(drawing: &Drawing, y: u16, columns: u16) -> Vec<Part> {
    let own = |from: u16, to: u16| {
        (from < to).then(|| {
            Part::Own(Strip::new(
                from,
                y,
                Fit::Anchored,
                glyphs(&drawing.buffer, from..to, y),
            ))
        })
    };
    let (mut parts, mut x) = (Vec::new(), 0);
    for (id, area) in drawing
        .terminals
        .iter()
        .filter(|(_, area)| (area.y..area.bottom()).contains(&y))
    {
        parts.extend(own(x, area.x));
        parts.push(Part::Terminal(*id, (y - area.y).into()));
        x = area.right();
    }
    parts.extend(own(x, columns));
    parts
}

impl Compositor {
    pub fn drawing(&self) -> &Drawing {
        &self.drawing
    }

    pub fn set_drawing(&mut self, drawing: Drawing, size: Size) {
        let last = &self.drawing;
        let row_parts = |y: u16| {
            let unchanged = last.terminals == drawing.terminals
                && row(&last.buffer, y) == row(&drawing.buffer, y);
            match self.rows.get(usize::from(y)) {
                Some(known) if unchanged => known.clone(),
                _ => parts(&drawing, y, size.columns),
            }
        };
        self.rows = (0..size.rows).map(row_parts).collect();
        self.terminals
            .retain(|id, _| drawing.terminals.iter().any(|(shown, _)| shown == id));
        self.drawing = drawing;
    }

    pub fn copy_terminal(
        &mut self,
        (id, area): (TerminalId, Rect),
        screen: &mut Emulator,
        scrollback: &Scrollback,
        selection: Option<Selection>,
    ) {
        let last = self.terminals.entry(id).or_default();
        let top = scrollback.top(screen);
        let changes = screen.take_changes();
        let view = (selection.is_none() && !scrollback.is_active()).then_some((top, area));
        let fit = if id == TerminalId::PI {
            Fit::Flowing
        } else {
            Fit::Anchored
        };
        let strip = |y: u16| {
            let at = usize::from(y - area.y);
            let unchanged = view.is_some() && view == last.view && changes.get(at) == Some(&false);
            match (last.strips.get(at), selection) {
                (Some(strip), _) if unchanged => strip.clone(),
                (_, None) => Strip::new(area.x, y, fit, screen.glyphs(top + at, area.width)),
                (_, Some(selection)) => Strip::new(
                    area.x,
                    y,
                    fit,
                    selection.highlight((top + at, 0), screen.glyphs(top + at, area.width)),
                ),
            }
        };
        *last = TerminalStrips {
            strips: (area.y..area.bottom()).map(strip).collect(),
            view,
        };
    }

    /// The cursor is that of `owner`, unless we have one. Ours is drawn into the buffer, so the terminal's is only
    /// placed there, for input methods.
    pub fn frame(
        &self,
        screens: &mut dyn Emulators,
        owner: TerminalId,
        has_keyboard: bool,
    ) -> Frame {
        let mut frame = Frame {
            images: self
                .drawing
                .images
                .iter()
                .map(VisibleImage::placement)
                .collect(),
            ..Frame::default()
        };
        for &(id, area) in &self.drawing.terminals {
            let Some(screen) = screens.get(id) else {
                continue;
            };
            if id == owner {
                let Cursor { x, y, visible } = screen.cursor();
                let at = Position::new(area.x + x, area.y + y);
                frame.cursor = Cursor {
                    x: at.x,
                    y: at.y,
                    visible: visible && has_keyboard && area.contains(at),
                };
            }
            let whole = screen.images().iter().filter(|image| {
                image.x.saturating_add(image.columns) <= area.width
                    && image.y.saturating_add(image.rows) <= area.height
            });
            frame.images.extend(whole.cloned().map(|mut image| {
                (image.x, image.y) = (image.x + area.x, image.y + area.y);
                image
            }));
        }
        if let Some(Position { x, y }) = self.drawing.cursor {
            frame.cursor = Cursor {
                x,
                y,
                visible: false,
            };
        }
        let strip = |part: &Part| match part {
            Part::Own(strip) => Some(strip.clone()),
            Part::Terminal(id, at) => self.terminals.get(id)?.strips.get(*at).cloned(),
        };
        frame.strips = self.rows.iter().flatten().filter_map(strip).collect();
        frame
    }
}

pub fn glyphs(
    buffer: &Buffer,
    mut columns: std::ops::Range<u16>,
    y: u16,
) -> impl Iterator<Item = Glyph<'_>> {
    std::iter::from_fn(move || {
        if columns.is_empty() {
            return None;
        }
        let cell = buffer.cell((columns.start, y))?;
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
