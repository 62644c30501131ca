//! Puts Pi's screen and our own drawing together into one frame.

use std::borrow::Cow;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::text::Span;

use super::layout::SMALLEST;
use super::text::{self, Row};
use super::{Focus, Ui, World, prefix, status};
use crate::protocol::extension::PromptState;
use crate::terminal::{Cursor, Emulator, Frame, Glyph, Pen, Strip, cluster_width};

impl Ui {
    /// The layout is that of the last [`Ui::arrange`].
    pub fn frame(&mut self, pi: &mut Emulator, world: &World) -> Frame {
        let screen = Rect::new(0, 0, self.size.columns, self.size.rows);
        let mut shown = self.layout.pi;
        let message = self.message(world);
        // A message borrows the bottom row, so that Pi is not resized for it.
        shown.height = shown.height.min(screen.height.saturating_sub(message.is_some().into()));
        let too_small = screen.width < SMALLEST.columns || screen.height < SMALLEST.rows;
        let mut buffer = Buffer::empty(if shown == screen && !too_small { Rect::ZERO } else { screen });
        let mut cursor = None;
        if too_small {
            shown = Rect::ZERO;
            text::draw(&text::wrap(&[Span::raw("Window too small")], screen.width.into()), screen, &mut buffer);
        } else {
            cursor = self.draw(&mut buffer, world);
        }
        if let Some(message) = message.filter(|_| !too_small) {
            let bottom = Rect { y: screen.bottom() - 1, height: 1, ..screen };
            bottom.positions().for_each(|at| buffer[at].reset());
            text::draw([&message], bottom, &mut buffer);
        }

        let mut frame = Frame::default();
        for y in 0..screen.height {
            let split = if y < shown.height { shown.width } else { 0 };
            frame.strips.push(Strip::new(0, y, pi.glyphs(pi.history() + usize::from(y), split)));
            frame.strips.push(Strip::new(split, y, glyphs(&buffer, split..screen.width, y)));
        }
        frame.cursor = match cursor {
            Some(Position { x, y }) => Cursor { x, y, visible: false },
            None => {
                let cursor = pi.cursor();
                let ours = !matches!(self.focus, Focus::Pi) || !shown.contains(Position::new(cursor.x, cursor.y));
                Cursor { visible: cursor.visible && !ours, ..cursor }
            }
        };
        let fits = |x: u16, columns: u16, y: u16, rows: u16| {
            x.saturating_add(columns) <= shown.width && y.saturating_add(rows) <= shown.height
        };
        frame.images =
            pi.images().iter().filter(|image| fits(image.x, image.columns, image.y, image.rows)).cloned().collect();
        frame
    }

    /// Gives the position of our own cursor, if there is one.
    fn draw(&mut self, buffer: &mut Buffer, world: &World) -> Option<Position> {
        let focused = self.focused_pane().cloned();
        let mut cursor = None;
        for (id, area) in &self.layout.panes {
            if let Some(agent) = world.agents.get(id) {
                let pane = self.panes.entry(id.clone()).or_default();
                cursor = pane.draw(agent, focused.as_ref() == Some(id), *area, buffer, world, &self.theme).or(cursor);
            }
        }
        let bar = Row::from(self.theme.span("borderMuted", "│"));
        for divider in &self.layout.dividers {
            text::draw(std::iter::repeat(&bar), *divider, buffer);
        }
        if let Focus::Drawer(drawer) = &mut self.focus {
            drawer.draw(self.layout.drawer, buffer, world, &self.theme);
        }
        if !self.layout.status.is_empty() {
            let line = status::line(self.status_hint(world), self.layout.status.width, world, &self.theme);
            text::draw([&line], self.layout.status, buffer);
        }
        cursor
    }

    fn status_hint(&self, world: &World) -> Option<(String, &'static str)> {
        let prefix = world.config.prefix;
        match self.focus {
            Focus::Drawer(_) => None,
            Focus::Pi if self.prompt == PromptState::Empty => {
                Some((self.theme.key_for("tui.editor.cursorDown"), "to manage"))
            }
            _ if world.agents.active().any(|agent| agent.needs_you()) => Some((format!("{prefix} y"), "to answer")),
            _ => Some((format!("{prefix} a"), "to manage")),
        }
    }

    /// What takes the bottom row for a moment.
    fn message(&self, world: &World) -> Option<Row> {
        if self.after_prefix {
            let label = self.theme.span("accent", format!(" {} ", world.config.prefix));
            let hints = self.theme.hints(&prefix::HINTS, self.size.columns.saturating_sub(label.width() as u16));
            return Some(Row::from([vec![label], hints].concat()));
        }
        self.toast.as_ref().map(|(text, _)| Row::from(self.theme.span("warning", format!(" {text}"))))
    }
}

fn glyphs(buffer: &Buffer, mut columns: std::ops::Range<u16>, y: u16) -> impl Iterator<Item = Glyph<'_>> {
    std::iter::from_fn(move || {
        let cell = buffer.cell((columns.start, y)).filter(|_| !columns.is_empty())?;
        let width = if cell.symbol().len() == 1 { 1 } else { cluster_width(cell.symbol()).max(1) };
        let fits = width <= columns.end - columns.start;
        let pen = Pen { fg: cell.fg, bg: cell.bg, modifier: cell.modifier, ..Pen::default() };
        let glyph = match cell.symbol() {
            text if fits && text != " " => Glyph { text, width, pen: Cow::Owned(pen) },
            _ => Glyph { text: "", width: 1, pen: Cow::Owned(pen) },
        };
        columns.start += glyph.width;
        Some(glyph)
    })
}
