//! The composer, where the user writes the task for an agent that they start themselves.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::{Layer, LayerContext, Placement, Response};
use crate::catalog::arguments::{Start, generated_branch};
use crate::request::AgentRequest;
use crate::terminal::Press;
use crate::ui::widgets::editor::Editor;
use crate::ui::widgets::text::{self, Row};

const MODEL_KEY: &str = "shift+tab";
const WORKTREE_KEY: &str = "ctrl+t";

/// The composer's draft. It is kept until its agent has started.
#[derive(Default)]
pub struct NewTask {
    editor: Editor,
    /// The saved agent to start from.
    saved: Option<String>,
    model: Editor,
    in_worktree: bool,
    /// The keyboard is in the model's field, not the task's.
    is_editing_model: bool,
}

impl NewTask {
    pub fn text(&self) -> String {
        self.editor.text()
    }

    fn focused(&mut self) -> &mut Editor {
        if self.is_editing_model {
            &mut self.model
        } else {
            &mut self.editor
        }
    }

    fn title(&self) -> String {
        let model =
            Some(self.model.text()).filter(|model| !model.is_empty() && !self.is_editing_model);
        let choices: Vec<String> = [
            self.saved.clone(),
            model,
            self.in_worktree.then(|| "in a worktree".into()),
        ]
        .into_iter()
        .flatten()
        .collect();
        if choices.is_empty() {
            "New agent".into()
        } else {
            format!("New agent: {}", choices.join(" · "))
        }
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
        let task = &mut cx.drafts.new_task;
        let submit = cx.theme.binds("tui.input.submit", press.key);
        match press.key.to_string().as_str() {
            key if task.is_editing_model
                && (submit || [MODEL_KEY, "tab", "esc"].contains(&key)) =>
            {
                task.is_editing_model = false
            }
            MODEL_KEY => task.is_editing_model = true,
            WORKTREE_KEY => task.in_worktree ^= true,
            "esc" => return Response::CLOSE,
            "tab" => {
                let mut names = cx.app.catalog.agents.iter().map(|agent| &agent.name);
                if let Some(current) = &task.saved {
                    names.find(|name| *name == current);
                }
                task.saved = names.next().cloned();
            }
            _ if submit
                && (task.editor.continue_line() || task.editor.text().trim().is_empty()) => {}
            _ if submit => {
                let mut start = Start::typed(task.editor.text(), &task.model.text());
                start.agent.clone_from(&task.saved);
                if task.in_worktree {
                    start.isolate_on(generated_branch(&start.description));
                }
                return Response::Close(vec![AgentRequest::Start(Box::new(start)).into()]);
            }
            _ => task.focused().key(press.typed, cx.theme),
        }
        Response::HANDLED
    }

    fn paste(&mut self, text: &str, _raw: &[u8], cx: &mut LayerContext) -> Response {
        cx.drafts.new_task.focused().insert(text);
        Response::HANDLED
    }

    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut LayerContext) -> Option<Position> {
        let (task, theme) = (&mut cx.drafts.new_task, cx.theme);
        text::draw(
            [&theme.rule("border", &task.title(), area.width)],
            area,
            buffer,
        );
        let choose = if cx.app.catalog.agents.is_empty() {
            ""
        } else {
            "tab"
        };
        let (hints, placeholder) = if task.is_editing_model {
            (
                vec![("enter", "back to the task")],
                "Its model, such as provider/model. Leave it empty for the usual one",
            )
        } else {
            (
                vec![
                    ("enter", "start"),
                    (MODEL_KEY, "model"),
                    (WORKTREE_KEY, "worktree"),
                    (choose, "saved agent"),
                    ("esc", "back"),
                ],
                "Its task. The agent cannot see your conversation",
            )
        };
        let hints = theme.hints(&hints, area.width);
        text::draw([&Row::from(hints)], text::last_row(area), buffer);
        let between = Rect {
            y: area.y + 1,
            height: area.height.saturating_sub(2),
            ..area
        };
        task.focused()
            .draw(placeholder, true, between, buffer, theme)
    }
}
