//! The composer, where the user writes the task for an agent that they start themselves.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::{Layer, LayerContext, Placement, Response};
use crate::terminal::Press;
use crate::ui::AgentsAction;
use crate::ui::widgets::editor::Editor;
use crate::ui::widgets::text::{self, Row};

/// The composer's draft. It is kept until its agent has started.
#[derive(Default)]
pub struct NewTask {
    editor: Editor,
    /// The saved agent to start from.
    saved: Option<String>,
}

impl NewTask {
    pub fn is_empty(&self) -> bool {
        self.editor.is_empty()
    }
}

pub struct Composer;

impl Layer for Composer {
    fn placement(&mut self, columns: u16, cx: &LayerContext) -> Option<Placement> {
        Some(Placement::Below {
            rows: cx.drafts.new_task.editor.height(columns).max(2) + 2,
        })
    }

    fn key(&mut self, press: Press, _raw: &[u8], cx: &mut LayerContext) -> Response {
        let NewTask { editor, saved } = &mut cx.drafts.new_task;
        let submit = cx.theme.binds("tui.input.submit", press.key);
        match press.key.bare() {
            Some(KeyCode::Esc) => return Response::CLOSE,
            Some(KeyCode::Tab) => {
                let mut names = cx.app.catalog.agents.iter().map(|agent| &agent.name);
                if let Some(current) = saved {
                    names.find(|name| *name == current);
                }
                *saved = names.next().cloned();
            }
            _ if submit && (editor.continue_line() || editor.text().trim().is_empty()) => {}
            _ if submit => {
                return Response::Close(vec![
                    AgentsAction::Start {
                        agent: saved.clone(),
                        prompt: editor.text(),
                    }
                    .into(),
                ]);
            }
            _ => editor.key(press.typed, cx.theme),
        }
        Response::HANDLED
    }

    fn paste(&mut self, text: &str, _raw: &[u8], cx: &mut LayerContext) -> Response {
        cx.drafts.new_task.editor.insert(text);
        Response::HANDLED
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut LayerContext) -> Option<Position> {
        let (NewTask { editor, saved }, theme) = (&mut cx.drafts.new_task, cx.theme);
        let title = saved
            .as_ref()
            .map_or("New agent".into(), |saved| format!("New agent: {saved}"));
        text::draw([&theme.rule("border", &title, area.width)], area, buffer);
        let choose = if cx.app.catalog.agents.is_empty() {
            ""
        } else {
            "tab"
        };
        let hints = theme.hints(
            &[("enter", "start"), (choose, "saved agent"), ("esc", "back")],
            area.width,
        );
        let last_row = Rect {
            y: area.bottom().saturating_sub(1),
            height: 1,
            ..area
        };
        text::draw([&Row::from(hints)], last_row, buffer);
        let between = Rect {
            y: area.y + 1,
            height: area.height.saturating_sub(2),
            ..area
        };
        editor.draw(
            "Its task. It knows nothing of the conversation",
            true,
            between,
            buffer,
            theme,
        )
    }
}
