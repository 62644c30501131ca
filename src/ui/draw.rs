//! Lays out the screen, and draws our own part of it: panes, borders, the open layer and the status line.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Modifier;
use ratatui::text::Span;

use super::compositor::Drawing;
use super::layout::{Layout, MIN_SIZE};
use super::mouse::Drag;
use super::widgets::text::{self, Row};
use super::widgets::{badge, status};
use super::{AppState, Ui};
use crate::agents::Millis;
use crate::config::keymap::Command;
use crate::protocol::extension::PromptState;
use crate::terminal::{Emulator, Frame, Size};

impl Ui {
    /// Lays the screen out for the state as it is now, and returns the size that Pi's terminal should have.
    pub fn arrange(&mut self, app: &AppState) -> Size {
        self.toast.take_if(|(_, until)| *until <= app.now);
        self.tab.open_new_agents(app.agents);
        let columns = self.size.columns;
        let placement = self.with_layer(app, |layer, cx| layer.placement(columns, cx));
        if let Some(None) = placement {
            self.focus_pi(app.now);
        }
        let status = self.status_hidden_until <= app.now
            && (status::is_shown(app) || self.pi.exit().is_some());
        self.layout = Layout::new(
            self.size,
            &self.tab.layout_request(placement.flatten(), status),
        );
        self.layout.pi_size
    }

    /// When the screen will next change by itself.
    pub fn next_change(&self, app: &AppState) -> Option<Millis> {
        let all_wait = app.agents.active().all(|agent| agent.needs_you());
        let step = if all_wait { 1_000 } else { badge::SPINNER_STEP };
        let spinner = app.agents.is_busy().then(|| (app.now / step + 1) * step);
        let status = status::visible_until(app.agents)
            .filter(|_| !self.layout.status.is_empty() && spinner.is_none());
        [
            spinner,
            status,
            self.toast.as_ref().map(|(_, until)| *until),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// The layout is that of the last [`Ui::arrange`]. With `only_pi`, our own part stays as it was last drawn.
    pub fn frame(&mut self, only_pi: bool, pi: &mut Emulator, app: &AppState) -> Frame {
        if pi.is_fullscreen() {
            self.pi.scrollback = Default::default();
        }
        let bottom_bar = self.bottom_bar(pi, app);
        if !only_pi || bottom_bar != self.compositor.drawing().bottom_bar {
            let drawing = self.draw(bottom_bar, app);
            self.compositor.set_drawing(drawing, self.size);
        }
        let selection = match self.drag {
            Some(Drag::OverPi(dragged)) if dragged.anchor != dragged.head => Some(dragged),
            _ => self.pi.scrollback.selection(),
        };
        self.compositor
            .copy_pi(pi, &self.pi.scrollback, selection, self.size.rows);
        self.compositor.frame(pi, self.is_plain())
    }

    fn draw(&mut self, bottom_bar: Option<Row>, app: &AppState) -> Drawing {
        let screen = Rect::new(0, 0, self.size.columns, self.size.rows);
        if screen.width < MIN_SIZE.columns || screen.height < MIN_SIZE.rows {
            let mut buffer = Buffer::empty(screen);
            text::draw(
                &text::wrap(&[Span::raw("Window too small")], screen.width.into()),
                screen,
                &mut buffer,
            );
            return Drawing {
                buffer,
                cursor: None,
                bottom_bar,
                pi_area: Rect::ZERO,
            };
        }
        // The bar covers the bottom row, so that Pi is not resized for it.
        let mut pi_area = self.layout.pi;
        pi_area.height = pi_area
            .height
            .min(screen.height - u16::from(bottom_bar.is_some()));
        let mut buffer = Buffer::empty(if pi_area == screen {
            Rect::ZERO
        } else {
            screen
        });

        let pane_cursor = self.draw_panes(&mut buffer, app);
        let area = if self.layout.drawer.is_empty() {
            self.layout.main
        } else {
            self.layout.drawer
        };
        let layer_cursor = self.with_layer(app, |layer, cx| layer.draw(area, &mut buffer, cx));
        if !self.layout.status.is_empty() {
            text::draw([&self.status_line(app)], self.layout.status, &mut buffer);
        }
        if let Some(bar) = &bottom_bar {
            let bottom = Rect {
                y: screen.bottom() - 1,
                height: 1,
                ..screen
            };
            bottom.positions().for_each(|at| buffer[at].reset());
            text::draw([bar], bottom, &mut buffer);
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
        Drawing {
            buffer,
            cursor: layer_cursor.unwrap_or(pane_cursor),
            bottom_bar,
            pi_area,
        }
    }

    /// Returns the position of the focused pane's cursor.
    fn draw_panes(&mut self, buffer: &mut Buffer, app: &AppState) -> Option<Position> {
        let mut cursor = None;
        for (id, area) in &self.layout.panes {
            if let Some(agent) = app.agents.get(id) {
                let focused = self.tab.focused() == Some(id);
                cursor = self
                    .drafts
                    .pane(id)
                    .draw(agent, focused, *area, buffer, app, &self.theme)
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
        cursor
    }

    fn status_line(&self, app: &AppState) -> Row {
        let hidden_panes = match self.layout.panes.len() {
            shown if shown > 0 && !self.tab.is_zoomed() => {
                self.tab.panes().len().saturating_sub(shown)
            }
            _ => 0,
        };
        status::line(
            self.status_hint(app),
            hidden_panes,
            self.layout.status.width,
            app,
            &self.theme,
        )
    }

    fn status_hint(&self, app: &AppState) -> Option<(String, &'static str)> {
        let prefixed = |command| {
            format!(
                "{} {}",
                app.config.prefix,
                app.config.keys.key("prefix", command)
            )
        };
        if self.is_list_open() {
            None
        } else if self.tab.is_zoomed() {
            Some((prefixed(Command::Zoom), "to zoom out"))
        } else if self.is_pi_focused() && self.pi.prompt == PromptState::Empty {
            Some((self.theme.key_for("tui.editor.cursorDown"), "to manage"))
        } else if app.agents.active().any(|agent| agent.needs_you()) {
            Some((prefixed(Command::Approval), "to answer"))
        } else {
            Some((prefixed(Command::Drawer), "to manage"))
        }
    }
}
