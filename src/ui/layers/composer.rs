//! Where the user writes the task for an agent that they start by hand.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use crate::terminal::Press;
use crate::ui::widgets::editor::Editor;
use crate::ui::widgets::text::{self, Row};
use crate::ui::widgets::theme::Theme;
use crate::ui::{Action, AppState};

#[derive(Default)]
pub struct Composer {
    pub editor: Editor,
    /// The saved agent to start from.
    saved: Option<String>,
}

impl Composer {
    /// Gives what to do once it is finished with.
    pub fn key(&mut self, press: Press, app: &AppState, theme: &Theme) -> Option<Vec<Action>> {
        let submit = theme.binds("tui.input.submit", press.key);
        match press.key.bare() {
            Some(KeyCode::Esc) => return Some(Vec::new()),
            Some(KeyCode::Tab) => {
                let mut names = app.catalog.agents.iter().map(|agent| &agent.name);
                self.saved
                    .as_ref()
                    .map(|current| names.find(|name| *name == current));
                self.saved = names.next().cloned();
            }
            _ if submit
                && (self.editor.continue_line() || self.editor.text().trim().is_empty()) => {}
            _ if submit => {
                return Some(vec![Action::Start {
                    agent: self.saved.clone(),
                    prompt: self.editor.text(),
                }]);
            }
            _ => self.editor.key(press.typed, theme),
        }
        None
    }

    pub fn height(&self, columns: u16) -> u16 {
        self.editor.height(columns).max(2) + 2
    }

    pub fn draw(
        &mut self,
        area: Rect,
        buffer: &mut Buffer,
        app: &AppState,
        theme: &Theme,
    ) -> Option<Position> {
        let title = self
            .saved
            .as_ref()
            .map_or("New agent".into(), |saved| format!("New agent: {saved}"));
        text::draw([&theme.rule("border", &title, area.width)], area, buffer);
        let choose = if app.catalog.agents.is_empty() {
            ""
        } else {
            "tab"
        };
        let hints = theme.hints(
            &[("enter", "start"), (choose, "saved agent"), ("esc", "back")],
            area.width,
        );
        text::draw(
            [&Row::from(hints)],
            Rect {
                y: area.bottom().saturating_sub(1),
                height: 1,
                ..area
            },
            buffer,
        );
        self.editor.draw(
            "Its task. It knows nothing of the conversation",
            true,
            Rect {
                y: area.y + 1,
                height: area.height.saturating_sub(2),
                ..area
            },
            buffer,
            theme,
        )
    }
}
