//! An agent's pane: its live transcript, and a place to steer it and answer its questions.

mod dialog;
mod draw;
mod search;
mod viewport;

use self::dialog::{DialogView, Reply};
use self::search::Search;
use self::viewport::{Place, Viewport};
use crate::agents::{Agent, Event, Form, When};
use crate::config::keymap::{Command, Keymap};
use crate::terminal::Press;
use crate::ui::widgets::editor::Editor;
use crate::ui::widgets::theme::Theme;

/// Kept while the pane is closed, so that a draft is never lost.
#[derive(Default)]
pub struct Pane {
    draft: Editor,
    viewport: Viewport,
    /// Only the user opens a question, so that a question never takes keys meant for the draft.
    answering: Option<DialogView>,
    search: Option<Search>,
    expanded: bool,
    /// Thinking is shown or hidden contrary to the user's setting in Pi.
    thinking_toggled: bool,
    page: u16,
}

pub enum PaneResponse {
    Handled,
    Event(Event),
    Send(String, When),
    /// A question has been answered, or left for later.
    Answered(Option<Event>),
    FocusPi,
    Close,
}

impl Pane {
    pub fn show_dialog(&mut self, agent: &Agent) {
        self.settle(agent);
        self.answering = self
            .answering
            .take()
            .or_else(|| agent.dialog().map(DialogView::new));
    }

    /// Drops a question that the agent is no longer asking.
    fn settle(&mut self, agent: &Agent) {
        self.answering.take_if(|answering| {
            agent
                .dialog()
                .is_none_or(|dialog| dialog.id != answering.dialog.id)
        });
    }

    pub fn has_draft(&self) -> bool {
        !self.draft.is_empty()
    }

    pub fn is_confirming(&self) -> bool {
        self.answering
            .as_ref()
            .is_some_and(|answering| matches!(answering.dialog.form, Form::Confirm { .. }))
    }

    pub fn leave_dialog(&mut self) {
        self.answering = None;
    }

    pub fn scroll(&mut self, rows: isize) {
        self.viewport.scroll(rows);
    }

    /// Drops the layouts, which are large and can be made again.
    pub fn closed(&mut self) {
        (self.viewport, self.search) = Default::default();
    }

    pub fn recall(&mut self, texts: Vec<String>) {
        let draft = Some(self.draft.take()).filter(|draft| !draft.is_empty());
        self.draft.insert(
            &texts
                .into_iter()
                .chain(draft)
                .collect::<Vec<_>>()
                .join("\n\n"),
        );
    }

    pub fn paste(&mut self, text: &str, agent: &Agent) {
        self.settle(agent);
        if let Some(search) = self.search.as_mut().filter(|_| self.answering.is_none()) {
            search.query.insert(text.lines().next().unwrap_or_default());
            (search.found, search.step) = (None, Some(true));
        } else if self
            .answering
            .as_mut()
            .is_none_or(|answering| matches!(answering.paste(text), Reply::Typing))
        {
            self.answering = None;
            self.draft.insert(text);
        }
    }

    pub fn key(
        &mut self,
        press: Press,
        agent: &Agent,
        keys: &Keymap,
        theme: &Theme,
    ) -> PaneResponse {
        self.settle(agent);
        let (key, id) = (press.key, agent.id.clone());
        let command = keys.find("pane", key);
        if command == Some(Command::ToPi) {
            return PaneResponse::FocusPi;
        }
        if self.search.is_some() && self.answering.is_none() {
            self.search
                .take_if(|search| !search.key(press.typed, theme));
            return PaneResponse::Handled;
        }
        if let Some(mut answering) = self.answering.take() {
            match answering.key(press, theme) {
                Reply::Pending => {
                    self.answering = Some(answering);
                    return PaneResponse::Handled;
                }
                Reply::Chosen(choice) => {
                    return PaneResponse::Answered(Some(Event::Choose {
                        agent: id,
                        dialog: answering.dialog.id,
                        choice,
                    }));
                }
                Reply::Left => return PaneResponse::Answered(None),
                Reply::Typing => {}
            }
        }
        let bound = |action: &str| theme.binds(action, key);
        let page = self.page.saturating_sub(1).max(1) as isize;
        let scrolls = [("page", page), ("halfPage", page / 2), ("line", 1)];
        let scroll = scrolls.into_iter().find_map(|(unit, rows)| {
            [("Up", -rows), ("Down", rows)]
                .into_iter()
                .find(|(direction, _)| bound(&format!("tui.altScreen.{unit}{direction}")))
        });
        match scroll {
            Some((_, rows)) => self.viewport.scroll(rows),
            _ if command == Some(Command::Close) => return PaneResponse::Close,
            _ if bound("tui.altScreen.search") => self.search = Some(Search::default()),
            _ if bound("app.message.followUp") => return self.send(When::AfterRun),
            _ if bound("tui.input.submit") && self.draft.continue_line() => {}
            _ if bound("tui.input.submit") => return self.send(When::NextStep),
            _ if bound("app.message.dequeue") => return PaneResponse::Event(Event::Recall(id)),
            _ if command == Some(Command::Interrupt) && self.draft.is_empty() => {
                return PaneResponse::Event(Event::Interrupt(id));
            }
            _ if command == Some(Command::Interrupt) => self.draft = Editor::default(),
            _ if bound("app.tools.expand") => self.expanded ^= true,
            _ if bound("app.thinking.toggle") => self.thinking_toggled ^= true,
            _ if bound("tui.altScreen.top") => self.viewport.show(Some(Place::default())),
            _ if bound("tui.altScreen.bottom") => self.viewport.show(None),
            _ => self.draft.key(
                if press.typed.text().is_some() {
                    press.typed
                } else {
                    key
                },
                theme,
            ),
        }
        PaneResponse::Handled
    }

    fn send(&mut self, when: When) -> PaneResponse {
        let text = self.draft.take().trim().to_owned();
        self.viewport.show(None);
        if text.is_empty() {
            PaneResponse::Handled
        } else {
            PaneResponse::Send(text, when)
        }
    }
}
