//! An agent's pane: its live transcript, and a place to steer it and answer its questions.

pub mod commands;
mod completion;
mod dialog;
mod draw;
mod history;
mod search;
mod viewport;

use ratatui::layout::Rect;

use self::commands::Typed;
use self::completion::Completion;
use self::dialog::{DialogView, Reply};
use self::history::History;
use self::search::Search;
use self::viewport::{RowPosition, Viewport};
use crate::agents::{Agent, Form, When};
use crate::config::keymap::Command;
use crate::request::AgentAction;
use crate::terminal::Press;
use crate::transcript::Transcript;
use crate::ui::widgets::editor::Editor;
use crate::ui::widgets::image::VisibleImage;
use crate::ui::widgets::text::Row;
use crate::ui::widgets::theme::Theme;
use crate::ui::{Action, AppState, ShellAction};

/// Kept while the pane is closed, so that a draft is never lost.
#[derive(Default)]
pub struct Pane {
    draft: Editor,
    /// The question that was waiting when the user began the draft. The draft is no answer to a later one.
    draft_answers: Option<String>,
    history: History,
    completion: Completion,
    /// The draft starts with this word, which is not a command here. The user is asked before it is sent as text.
    unknown_command: Option<(String, When)>,
    viewport: Viewport,
    /// What the last drawing has in view, until it is taken.
    images: Vec<VisibleImage>,
    /// The transcript's rows as last drawn, and their area.
    drawn: (Vec<Row>, Rect),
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
    Act(Action),
    /// A question has been answered, or left for later.
    Answered(Option<AgentAction>),
    FocusPi,
    Close,
}

impl Pane {
    pub fn show_dialog(&mut self, agent: &Agent) {
        self.unknown_command = None;
        self.settle(agent);
        self.answering = self
            .answering
            .take()
            .or_else(|| agent.dialog().map(DialogView::new));
        // An answer that was left for later goes back into the question.
        let is_answer = self.draft_is_answer(agent) && !self.draft.is_empty();
        if let Some(answering) = &mut self.answering
            && is_answer
            && answering.is_agents_own()
        {
            answering.paste(&self.draft.take());
        }
    }

    /// Drops a question that the agent is no longer asking.
    fn settle(&mut self, agent: &Agent) {
        let is_gone = |answering: &DialogView| {
            agent
                .dialog()
                .is_none_or(|dialog| dialog.id != answering.dialog.id)
        };
        if self.answering.as_ref().is_some_and(is_gone) {
            self.leave_dialog();
        }
        if self.draft.is_empty() {
            self.draft_answers = agent.run.question().map(|question| question.id.clone());
        }
    }

    /// The transcript's row that was last drawn on this row of the screen.
    pub fn row_at(&self, y: u16) -> Option<&Row> {
        let (rows, area) = &self.drawn;
        rows.get(usize::from(y.checked_sub(area.y)?))
    }

    pub fn is_scrolled_up(&self) -> bool {
        !self.viewport.is_following()
    }

    pub fn has_draft(&self) -> bool {
        !self.draft.is_empty()
    }

    pub fn draft_text(&self) -> String {
        self.draft.text()
    }

    /// The rows that the open question needs. `None` if none is open.
    pub fn rows_to_answer(&self, columns: u16) -> Option<usize> {
        Some(self.answering.as_ref()?.rows_needed(columns))
    }

    /// Whether sending the draft would answer the agent's question.
    fn draft_is_answer(&self, agent: &Agent) -> bool {
        agent
            .run
            .question()
            .is_some_and(|question| Some(&question.id) == self.draft_answers.as_ref())
    }

    /// Takes the text from the user's editor. What they have typed here since it opened on `before` is kept.
    pub fn draft_edited(&mut self, before: &str, text: &str) {
        if self.draft.text() == before {
            self.set_draft(text)
        } else {
            self.recall(vec![text.into()])
        }
    }

    pub fn is_confirming(&self) -> bool {
        self.answering
            .as_ref()
            .is_some_and(|answering| matches!(answering.dialog.form, Form::Confirm { .. }))
    }

    /// An answer that the user has begun becomes the draft.
    pub fn leave_dialog(&mut self) {
        if let Some(text) = self
            .answering
            .take()
            .and_then(|answering| answering.own_words())
        {
            self.recall(vec![text]);
        }
    }

    pub fn scroll(&mut self, rows: isize) {
        self.viewport.scroll(rows);
    }

    pub fn show_block(&mut self, block: usize) {
        self.viewport.show_block(block);
    }

    /// Whether the last draw has left a search unfinished.
    pub fn take_is_seeking(&mut self) -> bool {
        self.search
            .as_mut()
            .is_some_and(|search| std::mem::take(&mut search.is_unfinished))
    }

    pub fn take_images(&mut self) -> Vec<VisibleImage> {
        std::mem::take(&mut self.images)
    }

    fn set_draft(&mut self, text: &str) {
        self.draft.set(text);
        self.completion = Completion::default();
    }

    pub fn files_listed(&mut self, files: Vec<String>) {
        self.completion.set_files(files);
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
        if let (Some(search), None) = (&mut self.search, &self.answering) {
            search.query.insert(text.lines().next().unwrap_or_default());
            search.restart();
        } else if self
            .answering
            .as_mut()
            .is_none_or(|answering| matches!(answering.paste(text), Reply::Typing))
        {
            (self.answering, self.unknown_command, self.completion) = Default::default();
            self.draft.insert(text);
        }
    }

    pub fn key(
        &mut self,
        press: Press,
        agent: &Agent,
        app: &AppState,
        theme: &Theme,
    ) -> PaneResponse {
        self.settle(agent);
        let (key, id) = (press.key, agent.id.clone());
        let keys = &app.config.keys;
        let command = keys.find("pane", key);
        if let Some((_, when)) = self.unknown_command.take() {
            match keys.find("confirm", key) {
                Some(Command::Yes) => return self.send(when, agent),
                Some(_) => return PaneResponse::Handled,
                None => {}
            }
        }
        if self.answering.is_none()
            && self.search.is_none()
            && self.completion.key(key, &mut self.draft, theme)
        {
            return PaneResponse::Handled;
        }
        if command == Some(Command::ToPi) {
            return PaneResponse::FocusPi;
        }
        if self.search.is_some() && self.answering.is_none() {
            self.search
                .take_if(|search| !search.key(press.typed, theme));
            return PaneResponse::Handled;
        }
        if let Some(mut answering) = self.answering.take() {
            match answering.key(press, keys, theme) {
                Reply::Pending => {
                    self.answering = Some(answering);
                    return PaneResponse::Handled;
                }
                Reply::Chosen(choice) => {
                    let answer = AgentAction::Answer(answering.dialog.id, choice);
                    return PaneResponse::Answered(Some(answer));
                }
                Reply::Left => {
                    self.answering = Some(answering);
                    self.leave_dialog();
                    return PaneResponse::Answered(None);
                }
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
            _ if bound("app.message.followUp") => return self.submit(When::AfterRun, agent),
            _ if bound("tui.input.submit") && self.draft.continue_line() => {}
            _ if bound("tui.input.submit") => return self.submit(When::NextStep, agent),
            _ if bound("app.message.dequeue") => {
                return PaneResponse::Act(AgentAction::Recall.on(&id).into());
            }
            _ if command == Some(Command::Interrupt) && self.draft.is_empty() => {
                return PaneResponse::Act(AgentAction::Interrupt.on(&id).into());
            }
            _ if command == Some(Command::Interrupt) => self.draft = Editor::default(),
            _ if bound("app.tools.expand") => self.expanded ^= true,
            _ if bound("app.thinking.toggle") => self.thinking_toggled ^= true,
            _ if bound("tui.altScreen.top") => self.viewport.show(Some(RowPosition::default())),
            _ if bound("tui.altScreen.bottom") => self.viewport.show(None),
            _ if bound("app.editor.external") => {
                return PaneResponse::Act(
                    ShellAction::EditDraft {
                        agent: id,
                        text: self.draft.text(),
                    }
                    .into(),
                );
            }
            _ if bound("app.message.copy") => {
                let answer = app.transcripts.get(&id).and_then(Transcript::last_answer);
                return answer.map_or(PaneResponse::Handled, |text| {
                    PaneResponse::Act(Action::Copy(text.into()))
                });
            }
            _ if bound("tui.editor.historyPrevious") => return self.browse(true, agent),
            _ if bound("tui.editor.historyNext") => return self.browse(false, agent),
            _ if bound("tui.editor.cursorUp") || bound("tui.editor.cursorDown") => {
                let is_up = bound("tui.editor.cursorUp");
                // As in Pi, the first `↑` in a draft goes to the start of its line.
                let has_moved = self.draft.move_row(is_up)
                    || (is_up && !self.history.is_browsing() && self.draft.move_to_line_start());
                if !has_moved {
                    return self.browse(is_up, agent);
                }
            }
            _ => self.draft.key(
                if press.typed.text().is_some() {
                    press.typed
                } else {
                    key
                },
                theme,
            ),
        }
        if self.completion.follow(&self.draft) {
            PaneResponse::Act(AgentAction::Files.on(&id).into())
        } else {
            PaneResponse::Handled
        }
    }

    fn browse(&mut self, is_back: bool, agent: &Agent) -> PaneResponse {
        if let Some(text) = self.history.step(is_back, self.draft.text(), agent) {
            self.set_draft(&text);
        }
        PaneResponse::Handled
    }

    fn submit(&mut self, when: When, agent: &Agent) -> PaneResponse {
        self.completion = Completion::default();
        match commands::parse(self.draft.text().trim()) {
            Typed::Message => return self.send(when, agent),
            Typed::Command(command) => {
                self.take_draft(agent);
                return PaneResponse::Act(AgentAction::Command(command).on(&agent.id).into());
            }
            Typed::Unknown(word) => self.unknown_command = Some((word, when)),
        }
        PaneResponse::Handled
    }

    fn send(&mut self, when: When, agent: &Agent) -> PaneResponse {
        let when = if when == When::NextStep && !self.draft_is_answer(agent) {
            When::NextStepAsSteer
        } else {
            when
        };
        let send = |text| PaneResponse::Act(AgentAction::send(text, when).on(&agent.id).into());
        self.take_draft(agent).map_or(PaneResponse::Handled, send)
    }

    fn take_draft(&mut self, agent: &Agent) -> Option<String> {
        self.viewport.show(None);
        let text = Some(self.draft.take().trim().to_owned()).filter(|text| !text.is_empty())?;
        self.history.add(&text, agent);
        Some(text)
    }
}
