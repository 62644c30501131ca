//! The list of the repository's changes, where several are reviewed, landed together, discarded and taken back.

mod draw;

use std::collections::BTreeSet;

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::review::{self, Origin};
use super::{Destination, Layer, LayerContext, Response};
use crate::agents::figures::{count, short_list};
use crate::agents::{AgentId, When};
use crate::changes::landing::{Method, Options, Report};
use crate::config::keymap::Command;
use crate::request::{AgentAction, AgentRequest, ReviewRequest};
use crate::terminal::Press;
use crate::ui::drafts::Drafts;
use crate::ui::{Action, AppState, ShellAction};
use crate::workspace::landing::{LandRequest, Which};
use crate::workspace::listing::{Listed, State};
use crate::workspace::operations::Operation;

/// The first is the default.
const METHODS: [(char, &str, Method); 3] = [
    ('s', "squash each", Method::OwnChangesOnly),
    ('m', "merge each", Method::Merge),
    ('f', "rebase", Method::Rebase),
];

enum Question {
    Land(Which),
    Discard(Vec<AgentId>),
    Undo,
}

/// What the user has asked for in the drawer.
pub enum Decision {
    Land,
    Discard,
}

/// It is kept while a review is open.
#[derive(Default)]
pub struct Selection {
    cursor: Option<AgentId>,
    marked: BTreeSet<AgentId>,
    /// The user has marked all changes before they were read.
    wants_all: bool,
    question: Option<Question>,
    /// What has last happened. Each is a theme token, and the text in its colour.
    news: Vec<(&'static str, String)>,
    /// The changes that the news calls landed.
    landed: Vec<AgentId>,
    /// The model's question is about the marked changes, and waits in Pi.
    is_for_question: bool,
    /// What the user has asked for in the drawer, until the changes have been read.
    handed_over: Option<Decision>,
    /// If they cancel its question, they go back there.
    is_question_from_drawer: bool,
}

impl Selection {
    pub fn for_question(changes: Vec<AgentId>) -> Self {
        Self {
            marked: changes.into_iter().collect(),
            is_for_question: true,
            ..Self::default()
        }
    }

    pub fn from_drawer(decision: Decision, changes: Vec<AgentId>) -> Self {
        Self {
            cursor: changes.first().cloned(),
            marked: changes.into_iter().collect(),
            handed_over: Some(decision),
            ..Self::default()
        }
    }

    /// A question that the user has walked away from must not take a later key.
    pub fn drop_question(&mut self) {
        (
            self.question,
            self.handed_over,
            self.is_question_from_drawer,
        ) = Default::default();
    }

    pub fn landed(&mut self, report: &Report) {
        self.marked.clear();
        self.cursor = report
            .left_out()
            .next()
            .map(|(outcome, _)| outcome.id.clone());
        self.news = Vec::from_iter(report.success().map(|text| ("success", text)));
        self.landed = Vec::from_iter(report.landed().map(|outcome| outcome.id.clone()));
        // A change's own reason is shown with its row.
        let left_out = Vec::from_iter(report.left_out().map(|(outcome, _)| outcome.name.clone()));
        if !left_out.is_empty() {
            self.news
                .push(("warning", format!("Left out: {}.", short_list(&left_out))));
        }
        let failure = report.failure.iter();
        self.news.extend(
            failure.map(|reason| ("error", format!("Nothing has landed: {}", reason.in_full()))),
        );
    }

    pub fn say(&mut self, token: &'static str, text: String) {
        (self.news, self.landed) = (vec![(token, text)], Vec::new());
    }

    /// The user may take a landing back elsewhere, such as in a shell.
    fn forget_undone_landing(&mut self, app: &AppState) {
        let is_ready = |id| (app.changes.get(id)).is_some_and(|row| row.state == State::Ready);
        if !self.landed.is_empty() && self.landed.iter().all(is_ready) {
            self.landed.clear();
            self.news.retain(|(token, _)| *token != "success");
        }
    }

    fn position(&self, rows: &[&Listed]) -> usize {
        let is_it = |row: &&Listed| match &self.cursor {
            Some(id) => row.change.id == *id,
            None => self.marked.contains(&row.change.id),
        };
        rows.iter().position(is_it).unwrap_or(0)
    }

    fn step(&mut self, by: isize, rows: &[&Listed]) {
        let at = self
            .position(rows)
            .saturating_add_signed(by)
            .min(rows.len().saturating_sub(1));
        self.cursor = rows.get(at).map(|row| row.change.id.clone());
    }

    fn mark_all(&mut self, rows: &[&Listed], app: &AppState) {
        let is_idle = |id| {
            app.agents
                .get(id)
                .is_none_or(|agent| !agent.run.is_active())
        };
        let ready = rows
            .iter()
            .filter(|row| row.reason_to_skip().is_none() && is_idle(&row.change.id));
        let ready = BTreeSet::from_iter(ready.map(|row| row.change.id.clone()));
        if ready.is_empty() {
            let text = "No change is ready for this branch. You can still mark one with space.";
            self.say("muted", text.into());
        }
        self.cursor = rows
            .get(self.position(rows))
            .map(|row| row.change.id.clone());
        self.marked = if self.marked == ready {
            BTreeSet::new()
        } else {
            ready
        };
    }

    fn catch_up(&mut self, app: &AppState) {
        self.forget_undone_landing(app);
        if app.changes.rows.is_some() && std::mem::take(&mut self.wants_all) {
            self.mark_all(&app.changes.shown(), app);
        }
        if let Some(decision) = self.handed_over.take_if(|_| app.changes.rows.is_some()) {
            self.ask_for_drawer(&decision, app);
        }
    }

    fn ask_for_drawer(&mut self, decision: &Decision, app: &AppState) {
        let mut rows = app.changes.shown();
        rows.retain(|row| self.marked.contains(&row.change.id));
        // The drawer does not show why a change is set aside, so only one that is chosen alone lands all the same.
        if matches!(decision, Decision::Land) && self.marked.len() > 1 {
            for row in &rows {
                if let Some(reason) = row.reason_to_skip() {
                    self.marked.remove(&row.change.id);
                    self.news.push((
                        "warning",
                        format!("{} is not marked, because {reason}.", row.change.name),
                    ));
                }
            }
            rows.retain(|row| self.marked.contains(&row.change.id));
        }
        match decision {
            _ if app.changes.progress.is_some() => self.say(
                "warning",
                "Another landing is under way. Ask again when it has ended.".into(),
            ),
            // The list shows the error, or the news has the reasons.
            _ if matches!(app.changes.rows, Some(Err(_)))
                || (rows.is_empty() && !self.news.is_empty()) => {}
            _ if rows.is_empty() => self.say(
                "muted",
                "That work is not among the changes of this repository.".into(),
            ),
            Decision::Land => self.ask_to_land(rows),
            Decision::Discard => self.ask_to_discard(&rows),
        }
        self.is_question_from_drawer = self.question.is_some();
    }

    fn ask_to_land(&mut self, mut rows: Vec<&Listed>) {
        rows.retain(|row| row.state == State::Ready);
        if rows.is_empty() {
            return self.say("muted", "Only a change that is ready can land.".into());
        }
        let names = rows.iter().map(|row| row.change.id.to_string());
        self.question = Some(Question::Land(Which::Named(names.collect())));
    }

    fn ask_to_discard(&mut self, rows: &[&Listed]) {
        let ids = rows.iter().map(|row| row.change.id.clone());
        self.question = Some(Question::Discard(ids.collect()));
    }

    /// The marked changes, or else the one at the cursor.
    fn chosen<'a>(&self, rows: &[&'a Listed]) -> Vec<&'a Listed> {
        let marked = Vec::from_iter(
            rows.iter()
                .copied()
                .filter(|row| self.marked.contains(&row.change.id)),
        );
        if marked.is_empty() {
            Vec::from_iter(rows.get(self.position(rows)).copied())
        } else {
            marked
        }
    }

    fn answer(&mut self, question: Question, key: Option<KeyCode>) -> Vec<Action> {
        match (question, key) {
            (Question::Land(which), Some(key)) => {
                let is_it = |(letter, ..): &(char, &str, Method)| {
                    key == KeyCode::Enter || key == KeyCode::Char(*letter)
                };
                let land = |(.., method): (char, &str, Method)| LandRequest {
                    which,
                    options: Options {
                        method,
                        ..Options::default()
                    },
                };
                Vec::from_iter(
                    METHODS
                        .into_iter()
                        .find(is_it)
                        .map(|method| AgentRequest::Land(Box::new(land(method))).into()),
                )
            }
            (Question::Discard(ids), Some(KeyCode::Char('y'))) => {
                self.marked.clear();
                let discard = |id: &AgentId| {
                    AgentAction::Review(ReviewRequest::Perform(Operation::Discard))
                        .on(id)
                        .into()
                };
                ids.iter().map(discard).collect()
            }
            (Question::Undo, Some(KeyCode::Enter | KeyCode::Char('y'))) => {
                vec![AgentRequest::Undo(None).into()]
            }
            _ => Vec::new(),
        }
    }

    fn send_reasons(&mut self, rows: &[&Listed], app: &AppState) -> Vec<Action> {
        let (mut actions, mut names) = (Vec::new(), Vec::new());
        for row in self.chosen(rows) {
            if let Some(text) = row.message_for_agent(app.agents) {
                actions.push(
                    AgentAction::send(text, When::NextStepAsSteer)
                        .on(&row.change.id)
                        .into(),
                );
                names.push(row.change.name.clone());
            }
        }
        if !names.is_empty() {
            self.say(
                "success",
                format!("Sent the reason to {}.", short_list(&names)),
            );
        }
        actions
    }
}

#[derive(Default)]
pub struct ChangesLayer {
    top: usize,
}

impl Layer for ChangesLayer {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut LayerContext) -> Option<Position> {
        cx.drafts.changes.catch_up(cx.app);
        self.draw_page(area, buffer, cx);
        None
    }

    fn key(&mut self, press: Press, _raw: &[u8], cx: &mut LayerContext) -> Response {
        let (app, own) = (cx.app, &mut cx.drafts.changes);
        own.catch_up(app);
        if let Some(question) = own.question.take() {
            let actions = own.answer(question, press.key.bare());
            if std::mem::take(&mut own.is_question_from_drawer) && actions.is_empty() {
                *own = Selection::default();
                return Response::Show(Destination::Drawer);
            }
            own.news.clear();
            if !actions.is_empty() {
                cx.drafts.agents.clear_marks();
            }
            return Response::Handled(actions);
        }
        let (rows, is_landing) = (app.changes.shown(), app.changes.progress.is_some());
        let current = rows
            .get(own.position(&rows))
            .map(|row| row.change.id.clone());
        let command = app.config.keys.find("changes", press.key);
        if !matches!(command, None | Some(Command::Move(_) | Command::Review)) {
            own.news.clear();
        }
        match (command, current) {
            (Some(Command::Close), _) => {
                *own = Selection::default();
                return Response::CLOSE;
            }
            _ if own.handed_over.is_some() => {}
            (Some(Command::Stop), _) if is_landing => {
                return Response::Handled(vec![AgentRequest::CancelLanding.into()]);
            }
            (Some(Command::Move(direction)), _) => own.step(direction.sign(), &rows),
            (Some(Command::Page(direction)), _) => own.step(direction.sign() * 10, &rows),
            (Some(Command::Review), Some(id)) => {
                own.cursor = Some(id.clone());
                return review::open(id, Origin::Changes);
            }
            (Some(Command::Shell), Some(id)) => {
                return Response::Close(vec![ShellAction::for_agent(id).into()]);
            }
            _ if is_landing || own.is_for_question => {}
            (Some(Command::Select), Some(id)) => {
                own.cursor = Some(id.clone());
                if !own.marked.remove(&id) {
                    own.marked.insert(id);
                }
                own.step(1, &rows);
            }
            (Some(Command::SelectAll), _) if app.changes.rows.is_none() => own.wants_all = true,
            (Some(Command::SelectAll), _) => own.mark_all(&rows, app),
            (Some(Command::Land), _) if std::mem::take(&mut own.wants_all) => {
                own.question = Some(Question::Land(Which::All));
            }
            (Some(Command::Land), Some(_)) => own.ask_to_land(own.chosen(&rows)),
            (Some(Command::Discard), Some(_)) => own.ask_to_discard(&own.chosen(&rows)),
            (Some(Command::Undo), _) => own.question = Some(Question::Undo),
            (Some(Command::Send), _) => return Response::Handled(own.send_reasons(&rows, app)),
            _ => {}
        }
        Response::HANDLED
    }

    fn wheel(&mut self, _at: Position, notches: isize, cx: &mut LayerContext) {
        cx.drafts.changes.step(notches, &cx.app.changes.shown());
    }

    fn is_loading(&self, drafts: &mut Drafts) -> bool {
        drafts.changes.handed_over.is_some()
    }

    fn selected_agent(&self, drafts: &Drafts, app: &AppState) -> Option<AgentId> {
        let rows = app.changes.shown();
        Some(rows.get(drafts.changes.position(&rows))?.change.id.clone())
    }

    fn shows_changes(&self) -> bool {
        true
    }
}

impl Question {
    fn text(&self, app: &AppState) -> String {
        let describe = |ids: &[AgentId]| {
            let rows = ids.iter().filter_map(|id| app.changes.get(id));
            let names = Vec::from_iter(rows.map(|row| row.change.name.clone()));
            format!("{} ({})", count(ids.len(), "change"), short_list(&names))
        };
        match self {
            Self::Land(which) => {
                let what = match which {
                    Which::All => "all changes that are ready".into(),
                    Which::Named(ids) => describe(&Vec::from_iter(ids.iter().map(AgentId::new))),
                };
                format!("Land {what}? The result is verified first, and what fails is left out.")
            }
            Self::Discard(ids) => format!(
                "Discard {}? Each worktree and branch is removed, with its ignored files. Work that has not landed is kept under a git ref.",
                describe(ids)
            ),
            Self::Undo => "Take back the last landing in this branch? Your own edits stay.".into(),
        }
    }
}
