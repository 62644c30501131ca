//! Puts Pi's screen and our own drawing together into one frame.

use std::borrow::Cow;

use ratatui::buffer::{Buffer, Cell};
use ratatui::layout::{Position, Rect};
use ratatui::style::Modifier;
use ratatui::text::Span;

use crate::agents::figures;
use crate::config::keymap::{Binding, Command};
use crate::protocol::extension::PromptState;
use crate::terminal::{Cursor, Emulator, Fit, Frame, Glyph, Pen, Strip, cluster_width};
use crate::ui::layers::help;
use crate::ui::layout::{Layout, SMALLEST};
use crate::ui::mouse::Drag;
use crate::ui::prefix::Prefix;
use crate::ui::tiles::scrollback;
use crate::ui::widgets::status;
use crate::ui::widgets::text::{self, Row};
use crate::ui::{AppState, Focus, Ui};

/// Our own part of a frame.
#[derive(Default)]
pub struct Canvas {
    pub buffer: Buffer,
    cursor: Option<Position>,
    message: Option<Row>,
    /// What it leaves to Pi.
    hole: Rect,
    strips: Vec<Strip>,
}

/// Pi's part of the last frame, with its top line and its area unless a selection lay over it.
#[derive(Default)]
pub struct PiRows {
    view: Option<(usize, Rect)>,
    strips: Vec<Strip>,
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

impl Ui {
    /// The layout is that of the last [`Ui::arrange`]. With `only_pi`, our own part stays as it was last drawn.
    pub fn frame(&mut self, only_pi: bool, pi: &mut Emulator, app: &AppState) -> Frame {
        if pi.is_fullscreen() {
            self.scrollback = Default::default();
        }
        let message = self.message(pi, app);
        if !only_pi || message != self.canvas.message {
            self.canvas = self.draw_canvas(message, app);
        }
        self.copy_pi(pi);
        let shown = self.canvas.hole;
        let pairs = self.pi_rows.strips.iter().zip(&self.canvas.strips);
        let strips = pairs
            .flat_map(|(left, right)| [left.clone(), right.clone()])
            .collect();
        let cursor = match self.canvas.cursor {
            Some(Position { x, y }) => Cursor {
                x,
                y,
                visible: false,
            },
            None => {
                let cursor = pi.cursor();
                let ours = !self.is_plain() || !shown.contains(Position::new(cursor.x, cursor.y));
                Cursor {
                    visible: cursor.visible && !ours,
                    ..cursor
                }
            }
        };
        let fits = |x: u16, columns: u16, y: u16, rows: u16| {
            x.saturating_add(columns) <= shown.width && y.saturating_add(rows) <= shown.height
        };
        let images = pi
            .images()
            .iter()
            .filter(|image| fits(image.x, image.columns, image.y, image.rows))
            .cloned()
            .collect();
        Frame {
            strips,
            cursor,
            images,
        }
    }

    fn copy_pi(&mut self, pi: &mut Emulator) {
        let selection = match self.drag {
            Some(Drag::OverPi(dragged)) if dragged.anchor != dragged.head => Some(dragged),
            _ => self.scrollback.selection(),
        };
        let (top, area, changes) = (self.scrollback.top(pi), self.canvas.hole, pi.take_changes());
        let view = (selection.is_none() && !self.scrollback.is_active()).then_some((top, area));
        let last = std::mem::take(&mut self.pi_rows);
        let strip = |y: u16| {
            let (at, width) = (usize::from(y), width_at(area, y));
            let unchanged = view.is_some() && view == last.view && changes.get(at) == Some(&false);
            match (last.strips.get(at).filter(|_| unchanged), selection) {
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
        self.pi_rows = PiRows {
            view,
            strips: (0..self.size.rows).map(strip).collect(),
        };
    }

    fn draw_canvas(&mut self, message: Option<Row>, app: &AppState) -> Canvas {
        let screen = Rect::new(0, 0, self.size.columns, self.size.rows);
        let mut hole = self.layout.pi;
        // A message borrows the bottom row, so that Pi is not resized for it.
        hole.height = hole
            .height
            .min(screen.height.saturating_sub(message.is_some().into()));
        let too_small = screen.width < SMALLEST.columns || screen.height < SMALLEST.rows;
        let mut buffer = Buffer::empty(if hole == screen && !too_small {
            Rect::ZERO
        } else {
            screen
        });
        let mut cursor = None;
        if too_small {
            hole = Rect::ZERO;
            text::draw(
                &text::wrap(&[Span::raw("Window too small")], screen.width.into()),
                screen,
                &mut buffer,
            );
        } else {
            cursor = self.draw(&mut buffer, app);
        }
        if let Some(message) = message.as_ref().filter(|_| !too_small) {
            let bottom = Rect {
                y: screen.bottom() - 1,
                height: 1,
                ..screen
            };
            bottom.positions().for_each(|at| buffer[at].reset());
            text::draw([message], bottom, &mut buffer);
        }
        if let Some(Drag::OverPane(area, dragged)) = self.drag
            && dragged.anchor != dragged.head
        {
            for at in area
                .intersection(buffer.area)
                .positions()
                .filter(|at| dragged.contains((at.y.into(), at.x)))
            {
                buffer[at].modifier.toggle(Modifier::REVERSED);
            }
        }
        let last = &self.canvas;
        let strip = |y: u16| {
            let split = width_at(hole, y);
            let unchanged = last.hole == hole && row(&last.buffer, y) == row(&buffer, y);
            let kept = last
                .strips
                .get(usize::from(y))
                .filter(|_| unchanged)
                .cloned();
            kept.unwrap_or_else(|| {
                Strip::new(
                    split,
                    y,
                    Fit::Anchored,
                    glyphs(&buffer, split..screen.width, y),
                )
            })
        };
        Canvas {
            strips: (0..screen.height).map(strip).collect(),
            buffer,
            cursor,
            message,
            hole,
        }
    }

    /// Gives the position of our own cursor, if there is one.
    fn draw(&mut self, buffer: &mut Buffer, app: &AppState) -> Option<Position> {
        let focused = self.focused_pane().cloned();
        let mut cursor = None;
        for (id, area) in &self.layout.panes {
            if let Some(agent) = app.agents.get(id) {
                let pane = self.panes.entry(id.clone()).or_default();
                cursor = pane
                    .draw(
                        agent,
                        focused.as_ref() == Some(id),
                        *area,
                        buffer,
                        app,
                        &self.theme,
                    )
                    .or(cursor);
            }
        }
        let bar = Row::from(self.theme.span("borderMuted", "│"));
        for (_, divider, _) in self
            .layout
            .borders
            .iter()
            .filter(|(border, ..)| border.row.is_none())
        {
            text::draw(std::iter::repeat(&bar), *divider, buffer);
        }
        let Layout {
            main,
            drawer: below,
            ..
        } = self.layout;
        match &mut self.focus {
            Focus::Drawer(drawer) => drawer.draw(below, buffer, app, &self.theme),
            Focus::Composer => cursor = self.composer.draw(below, buffer, app, &self.theme),
            Focus::Dashboard(dashboard) => cursor = dashboard.draw(main, buffer, app, &self.theme),
            Focus::Help(scrolled) => help::draw(scrolled, main, buffer, app, &self.theme),
            Focus::Review(id, _) => {
                cursor = app.agents.get(id).and_then(|agent| {
                    self.reviews
                        .get_mut(id)?
                        .draw(agent, main, buffer, app, &self.theme)
                });
            }
            Focus::Pi | Focus::Pane(_) => {}
        }
        if !self.layout.status.is_empty() {
            let shown = self.layout.panes.len();
            let hidden = if self.zoomed || shown == 0 {
                0
            } else {
                self.open.len().saturating_sub(shown)
            };
            let line = status::line(
                self.status_hint(app),
                hidden,
                self.layout.status.width,
                app,
                &self.theme,
            );
            text::draw([&line], self.layout.status, buffer);
        }
        cursor
    }

    fn status_hint(&self, app: &AppState) -> Option<(String, &'static str)> {
        let prefixed = |command| {
            format!(
                "{} {}",
                app.config.prefix,
                app.config.keys.key("prefix", command)
            )
        };
        match self.focus {
            Focus::Drawer(_) | Focus::Dashboard(_) => None,
            _ if self.zoomed => Some((prefixed(Command::Zoom), "to zoom out")),
            Focus::Pi if self.prompt == PromptState::Empty => {
                Some((self.theme.key_for("tui.editor.cursorDown"), "to manage"))
            }
            _ if app.agents.active().any(|agent| agent.needs_you()) => {
                Some((prefixed(Command::Approval), "to answer"))
            }
            _ => Some((prefixed(Command::Drawer), "to manage")),
        }
    }

    /// What takes the bottom row for a moment.
    fn message(&self, pi: &Emulator, app: &AppState) -> Option<Row> {
        let bar = |label: String, hints: &[(&str, &str)]| {
            let label = self.theme.span("accent", format!(" {label} "));
            let hints = self.theme.hints(
                hints,
                self.size.columns.saturating_sub(label.width() as u16),
            );
            Some(Row::from([vec![label], hints].concat()))
        };
        let place = || {
            format!(
                "Scrolled back {}/{}",
                pi.history() - self.scrollback.top(pi),
                pi.history()
            )
        };
        match &self.toast {
            _ if self.prefix != Prefix::Idle => {
                let offered = |binding: &&Binding| {
                    self.prefix == Prefix::Pressed || matches!(binding.command, Command::Resize(_))
                };
                let bindings: Vec<_> = app
                    .config
                    .keys
                    .of("prefix")
                    .filter(offered)
                    .map(|binding| (binding.keys[0].to_string(), binding.meaning))
                    .collect();
                bar(
                    app.config.prefix.to_string(),
                    &bindings
                        .iter()
                        .map(|(key, meaning)| (key.as_str(), *meaning))
                        .collect::<Vec<_>>(),
                )
            }
            _ if self.scrollback.has_keyboard() => bar(place(), &scrollback::HINTS),
            _ if self.stopping => bar(
                "Stop the agents and quit?".into(),
                &[("enter", "confirm"), ("esc", "cancel")],
            ),
            Some((text, _)) => bar(text.clone(), &[]),
            None if self.scrollback.is_active() => {
                bar(place(), &[("drag", "copy"), ("type", "return")])
            }
            None => {
                let why = self
                    .absence
                    .as_ref()
                    .filter(|_| matches!(self.focus, Focus::Pi))?;
                let keys = [
                    ("enter", "restart Pi"),
                    ("d", "detach"),
                    ("s", "stop and quit"),
                ];
                let full = format!(
                    "{why} {} at work.",
                    figures::count(app.agents.active().count(), "agent")
                );
                // The keys matter more than the reason, which Pi's own last words above may give.
                bar(
                    figures::excerpt(
                        &full,
                        usize::from(self.size.columns).saturating_sub(50).max(12),
                    ),
                    &keys,
                )
            }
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
