//! Puts Pi's screen and our own drawing together into one frame.

use std::borrow::Cow;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Modifier;
use ratatui::text::Span;

use super::layout::SMALLEST;
use super::mouse::Drag;
use super::text::{self, Row};
use super::{Focus, Ui, World, prefix, scrollback, status};
use crate::protocol::extension::PromptState;
use crate::terminal::{Cursor, Emulator, Fit, Frame, Glyph, Pen, Strip, cluster_width};

impl Ui {
    /// The layout is that of the last [`Ui::arrange`].
    pub fn frame(&mut self, pi: &mut Emulator, world: &World) -> Frame {
        let screen = Rect::new(0, 0, self.size.columns, self.size.rows);
        let mut shown = self.layout.pi;
        if pi.is_fullscreen() {
            self.scrollback = Default::default();
        }
        let message = self.message(pi, world);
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

        let mut selection = self.scrollback.selection();
        match self.drag {
            Some(Drag::OverPi(dragged)) if dragged.anchor != dragged.head => selection = Some(dragged),
            Some(Drag::OverPane(area, dragged)) if dragged.anchor != dragged.head => {
                for at in area.intersection(buffer.area).positions().filter(|at| dragged.contains((at.y.into(), at.x)))
                {
                    buffer[at].modifier.toggle(Modifier::REVERSED);
                }
            }
            _ => {}
        }

        let mut frame = Frame::default();
        let top = self.scrollback.top(pi);
        for y in 0..screen.height {
            let (line, split) = (top + usize::from(y), if y < shown.height { shown.width } else { 0 });
            frame.strips.push(match selection {
                Some(selection) => {
                    Strip::new(0, y, Fit::Flowing, selection.highlight((line, 0), pi.glyphs(line, split)))
                }
                None => Strip::new(0, y, Fit::Flowing, pi.glyphs(line, split)),
            });
            frame.strips.push(Strip::new(split, y, Fit::Anchored, glyphs(&buffer, split..screen.width, y)));
        }
        self.canvas = buffer;
        frame.cursor = match cursor {
            Some(Position { x, y }) => Cursor { x, y, visible: false },
            None => {
                let cursor = pi.cursor();
                let ours = !self.is_plain() || !shown.contains(Position::new(cursor.x, cursor.y));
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
    fn message(&self, pi: &Emulator, world: &World) -> Option<Row> {
        let bar = |label: String, hints: &[(&str, &str)]| {
            let label = self.theme.span("accent", format!(" {label} "));
            let hints = self.theme.hints(hints, self.size.columns.saturating_sub(label.width() as u16));
            Some(Row::from([vec![label], hints].concat()))
        };
        let place = || format!("Scrolled back {}/{}", pi.history() - self.scrollback.top(pi), pi.history());
        match &self.toast {
            _ if self.after_prefix => bar(world.config.prefix.to_string(), &prefix::HINTS),
            _ if self.scrollback.has_keyboard() => bar(place(), &scrollback::HINTS),
            Some((text, _)) => bar(text.clone(), &[]),
            None if self.scrollback.is_active() => bar(place(), &[("drag", "copy"), ("type", "return")]),
            None => None,
        }
    }
}

pub fn glyphs(buffer: &Buffer, mut columns: std::ops::Range<u16>, y: u16) -> impl Iterator<Item = Glyph<'_>> {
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
