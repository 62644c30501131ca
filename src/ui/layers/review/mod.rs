//! The review: an agent's changes, notes on their lines, and what becomes of the work.

mod diff_view;
mod draw;
mod draw_diff;
mod landing;
mod layer;
mod pull_request;
mod question;
mod steps;

use std::collections::BTreeSet;
use std::path::PathBuf;

use crossterm::event::KeyCode;

pub use self::layer::{Origin, open};

use self::diff_view::DiffView;
use self::pull_request::NoteList;
use self::question::{Question, ReviewChoice};
use self::steps::StepList;
use super::race;
use crate::agents::{Agent, AgentId, ReviewNote, When};
use crate::changes::diffs::{Range, WorkDiff};
use crate::changes::landing::{Options, Report};
use crate::changes::steps::Step;
use crate::config::keymap::Command;
use crate::git::diff::{Kind, Line};
use crate::request::{AgentAction, AgentRequest, ReviewRequest, SeenNotes};
use crate::terminal::Press;
use crate::ui::widgets::editor::Editor;
use crate::ui::widgets::theme::Theme;
use crate::ui::{Action, AppState, ShellAction};
use crate::view::highlight::Highlights;
use crate::workspace::operations::{Operation, OperationResult};

const ROWS_PER_PAGE_OF_QUESTION: isize = 10;

pub enum ReviewResult {
    Loaded {
        asked: String,
        diff: Box<Result<WorkDiff, String>>,
        colors: Highlights,
    },
    FileLoaded {
        path: String,
        /// `None` if the whole diff has to be read again.
        file: Option<(Vec<Line>, Highlights)>,
    },
    Steps(Vec<Step>),
    Performed(Result<OperationResult, String>),
    Landed(Box<Report>),
    /// The new agent has started.
    Rewound,
}

/// What the text in the editor is for.
enum Writing {
    Note(ReviewNote),
    CommitMessage,
    Search,
    /// The message for the agent that starts from this step.
    Rewind(usize),
}

/// Kept while the review is closed.
#[derive(Default)]
pub struct Review {
    view: DiffView,
    /// The steps, while they are listed or one of them is shown.
    steps: Option<StepList>,
    /// The notes from the pull request, while they are shown in full.
    note_list: Option<NoteList>,
    page: usize,
    writing: Option<(Writing, Editor)>,
    question: Option<Question>,
    /// An operation is under way, and the user has not pressed Esc.
    is_waiting: bool,
    /// Whether the last plan was for a push, and not for a landing.
    plans_push: bool,
    /// The user's own commit message.
    message: Option<String>,
    /// The commit message that we gave the user to edit. While it is unchanged, it is no draft of theirs.
    proposed_message: Option<String>,
    left_out: BTreeSet<String>,
    /// The landing that is under way, and the commit message that was shown for it.
    landing: Option<(Options, String)>,
    last_search: String,
    /// The message of a rewind that has not happened.
    rewind_message: String,
}

impl Review {
    /// What could be lost. Finished notes are in the journal.
    pub fn unsent_texts(&self) -> Vec<String> {
        let (mut commit, mut rewind) = (self.message.clone(), self.rewind_message.clone());
        let mut note = None;
        match &self.writing {
            Some((Writing::Note(_), editor)) => note = Some(editor.text()),
            Some((Writing::CommitMessage, editor)) => commit = Some(editor.text()),
            Some((Writing::Rewind(_), editor)) => rewind = editor.text(),
            Some((Writing::Search, _)) | None => {}
        }
        commit.take_if(|text| Some(text.trim()) == self.proposed_message.as_deref());
        Vec::from_iter([note, commit, Some(rewind)].into_iter().flatten())
    }

    pub fn load(&mut self) -> Option<ReviewRequest> {
        if self.listed_steps().is_some() {
            return Some(ReviewRequest::Steps);
        }
        self.view.load()
    }

    /// `None` while a diff is shown.
    fn listed_steps(&self) -> Option<&StepList> {
        let shows_step = matches!(self.view.range(), Range::Step(_));
        self.steps.as_ref().filter(|_| !shows_step)
    }

    fn key_in_steps(
        &mut self,
        command: Option<Command>,
        key: Option<KeyCode>,
    ) -> Option<ReviewRequest> {
        let page = self.page.max(1) as isize;
        let steps = self.steps.as_mut()?;
        match (command, key) {
            (Some(Command::Move(direction)), _) => steps.scroll(direction.sign()),
            (_, Some(KeyCode::PageUp)) => steps.scroll(-page),
            (_, Some(KeyCode::PageDown)) => steps.scroll(page),
            (_, Some(KeyCode::Enter)) => {
                return self.view.show(Range::Step(steps.selected()?.step));
            }
            (Some(Command::Close | Command::Steps), _) => {
                self.steps = None;
                return self.view.load();
            }
            _ => {}
        }
        None
    }

    pub fn update(
        &mut self,
        result: ReviewResult,
        agent: &Agent,
        app: &AppState,
    ) -> Option<ReviewRequest> {
        let outcome = match result {
            ReviewResult::Loaded {
                asked,
                diff,
                colors,
            } => return self.view.loaded(&asked, *diff, colors),
            ReviewResult::FileLoaded { path, file } => return self.view.file_loaded(&path, file),
            ReviewResult::Steps(steps) => {
                let number = (self.steps.as_ref()).and_then(|old| Some(old.selected()?.step));
                if self.steps.is_some() || std::mem::take(&mut self.is_waiting) {
                    self.steps = Some(StepList::new(steps, number));
                }
                return None;
            }
            ReviewResult::Rewound => {
                (self.is_waiting, self.rewind_message) = Default::default();
                return None;
            }
            ReviewResult::Landed(report) => return self.landed(&report, agent, app),
            ReviewResult::Performed(outcome) => outcome,
        };
        self.is_waiting = false;
        // The next push has other work, which needs another message.
        if let Ok(OperationResult::Pushed(_)) = outcome {
            self.message = None;
        }
        self.question = Some(match outcome {
            Ok(outcome) => Question::about(outcome, agent, self.message.as_ref()),
            Err(error) => Question::report("error", &error),
        });
        self.view.show(self.view.range().clone())
    }

    fn landed(&mut self, report: &Report, agent: &Agent, app: &AppState) -> Option<ReviewRequest> {
        let race = agent.spec.race.as_ref();
        let mut rivals = race.map_or(Vec::new(), |id| race::entries(id, app));
        rivals.retain(|rival| {
            rival.id != agent.id && rival.fate().is_none() && rival.spec.worktree.is_some()
        });
        self.is_waiting = false;
        let (options, message) = self.landing.take()?;
        self.question = Some(landing::after(report, agent, options, message, &rivals));
        if !report.is_complete() {
            return self.view.show(self.view.range().clone());
        }
        (self.message, self.left_out) = Default::default();
        self.view.show(Range::Whole)
    }

    pub fn scroll(&mut self, lines: isize) {
        if self
            .question
            .as_mut()
            .is_some_and(|asked| asked.scroll(lines))
        {
            return;
        }
        match (self.listed_steps().is_some(), &mut self.steps) {
            _ if let Some(list) = &mut self.note_list => list.scroll(lines),
            (true, Some(steps)) => steps.scroll(lines),
            _ => self.view.scroll(lines),
        }
    }

    pub fn paste(&mut self, text: &str) {
        self.writing
            .iter_mut()
            .for_each(|(_, editor)| editor.insert(text));
    }

    /// `None` closes the review.
    pub fn key(
        &mut self,
        press: Press,
        agent: &Agent,
        app: &AppState,
        theme: &Theme,
    ) -> Option<Vec<Action>> {
        let is_esc = press.key.bare() == Some(KeyCode::Esc);
        self.view.stop_search();
        if let Some((_, editor)) = &mut self.writing {
            let submit = theme.binds("tui.input.submit", press.key);
            if is_esc || (submit && !editor.continue_line()) {
                return Some(self.finish_writing(is_esc, agent));
            } else if !submit {
                editor.key(press.typed, theme);
            }
            return Some(Vec::new());
        }
        self.is_waiting &= !is_esc;
        if self.is_waiting
            && self.landing.is_some()
            && app.config.keys.find("changes", press.key) == Some(Command::Stop)
        {
            return Some(vec![AgentRequest::CancelLanding.into()]);
        }
        if self.is_waiting {
            return Some(Vec::new());
        }
        let command = app.config.keys.find("review", press.key);
        let rows = match (command, press.key.bare()) {
            (Some(Command::Move(direction)), _) => direction.sign(),
            (_, Some(KeyCode::PageUp)) => -ROWS_PER_PAGE_OF_QUESTION,
            (_, Some(KeyCode::PageDown)) => ROWS_PER_PAGE_OF_QUESTION,
            _ => 0,
        };
        if rows != 0
            && self
                .question
                .as_mut()
                .is_some_and(|asked| asked.scroll(rows))
        {
            return Some(Vec::new());
        }
        if let Some(question) = self.question.take() {
            let pressed = press.key.to_string();
            if let Some(choice) = question
                .choices
                .into_iter()
                .find(|choice| choice.key == pressed || (choice.is_default && pressed == "enter"))
            {
                return Some(self.answer(choice.answer, agent, app));
            } else if !question.is_report || command == Some(Command::Close) {
                return Some(Vec::new());
            }
        }
        let job = match (command, press.key.bare()) {
            (Some(command), _)
                if needs_the_agent(command) && app.agents.get(&agent.id).is_none() =>
            {
                self.question = Some(Question::report(
                    "warning",
                    "Its agent is in another conversation. Resume that one first.",
                ));
                None
            }
            (Some(Command::Send), _) if self.listed_steps().is_none() => {
                return Some(self.send_notes(agent, app));
            }
            (command, key) if let Some(list) = &mut self.note_list => {
                let actions = list.key(command, key, &agent.id, app);
                self.note_list.take_if(|_| actions.is_none());
                return Some(actions.unwrap_or_default());
            }
            (Some(Command::PullRequestNotes), _) if self.steps.is_none() => {
                let has_notes = !pull_request::unsent(&agent.id, app).is_empty();
                self.note_list = has_notes.then(NoteList::default);
                None
            }
            (Some(Command::Rewind), _) => {
                if let Some(step) = self.steps.as_ref().and_then(StepList::selected) {
                    self.write(Writing::Rewind(step.step), &self.rewind_message.clone());
                }
                None
            }
            (command, key) if self.listed_steps().is_some() => self.key_in_steps(command, key),
            (Some(Command::Close | Command::Steps), _) if self.steps.is_some() => {
                self.view.show(Range::Whole)
            }
            // These are about the whole work, which is not on screen.
            (Some(command), _) if self.steps.is_some() && !applies_to_a_step(command) => None,
            (Some(Command::Close), _) => return None,
            (Some(Command::Shell), _) => {
                return Some(vec![ShellAction::for_agent(agent.id.clone()).into()]);
            }
            (Some(command), _) => self.handle_command(command, agent),
            (None, Some(page @ (KeyCode::PageUp | KeyCode::PageDown))) => {
                self.view
                    .scroll(self.page as isize * if page == KeyCode::PageUp { -1 } else { 1 });
                None
            }
            _ => None,
        };
        Some(actions(&agent.id, job))
    }

    fn handle_command(&mut self, command: Command, agent: &Agent) -> Option<ReviewRequest> {
        match command {
            Command::Move(direction) => self.view.scroll(direction.sign()),
            Command::File(direction) => return self.view.step_file(direction.sign()),
            Command::Hunk(direction) => return self.view.step_hunk(direction.sign()),
            Command::Note => self.begin_note(agent),
            Command::Search => self.write(Writing::Search, ""),
            Command::SinceNotes => {
                let range = match (self.view.range(), &agent.work.tree_at_notes) {
                    (Range::Whole, Some(tree)) => Range::Since(tree.clone()),
                    _ => Range::Whole,
                };
                return self.view.show(range);
            }
            Command::Steps => {
                self.is_waiting = true;
                return Some(ReviewRequest::Steps);
            }
            Command::Commits => {
                let commits = &self.view.work()?.commits;
                let text = if commits.is_empty() {
                    "The agent has no commits that have not landed.".into()
                } else {
                    commits.join("\n")
                };
                self.question = Some(Question::report("text", &text));
            }
            Command::LeaveOut
                if agent.spec.worktree.is_some() && !self.left_out.remove(&self.view.path) =>
            {
                self.left_out.insert(self.view.path.clone());
            }
            Command::Push if !self.left_out.is_empty() => {
                let text = "A push sends the whole branch, so it cannot leave files out. Take them back in, or have the agent remove them.";
                self.question = Some(Question::report("warning", text));
            }
            Command::Land | Command::Push => {
                self.plans_push = command == Command::Push;
                return Some(self.plan());
            }
            Command::Remove => return Some(self.perform(Operation::PlanRemoval)),
            Command::Discard => return Some(self.perform(Operation::PlanDiscard)),
            Command::Update if agent.behind().is_some() => {
                return Some(self.perform(Operation::Update));
            }
            Command::Verify => return Some(self.perform(Operation::Verify)),
            _ => {}
        }
        None
    }

    fn perform(&mut self, operation: Operation) -> ReviewRequest {
        self.is_waiting = true;
        ReviewRequest::Perform(operation)
    }

    fn plan(&mut self) -> ReviewRequest {
        if self.plans_push {
            return self.perform(Operation::PlanPush);
        }
        // Leaving out a renamed file keeps it under its old name.
        let files = self
            .view
            .current()
            .into_iter()
            .flat_map(|diff| &diff.files)
            .filter(|file| self.left_out.contains(&file.path));
        let old_names = files.filter_map(|file| {
            if let Kind::RenamedFrom(old) = &file.kind {
                Some(old)
            } else {
                None
            }
        });
        let left_out = self
            .left_out
            .iter()
            .chain(old_names)
            .filter(|path| !path.is_empty())
            .map(PathBuf::from)
            .collect();
        self.perform(Operation::PlanLanding { left_out })
    }

    fn answer(&mut self, answer: ReviewChoice, agent: &Agent, app: &AppState) -> Vec<Action> {
        match answer {
            ReviewChoice::Perform(operation) => {
                return actions(&agent.id, Some(self.perform(operation)));
            }
            ReviewChoice::Land(options, message) => {
                (self.is_waiting, self.landing) = (true, Some(((*options).clone(), message)));
                return actions(&agent.id, Some(ReviewRequest::Land(options)));
            }
            ReviewChoice::DiscardWithRivals(rivals) => {
                let running = rivals.iter().filter(|id| {
                    app.agents
                        .get(id)
                        .is_some_and(|rival| rival.run.is_active())
                });
                let mut all =
                    Vec::from_iter(running.map(|id| Action::from(AgentRequest::stop(id))));
                all.extend(rivals.iter().flat_map(|rival| {
                    actions(rival, Some(ReviewRequest::Perform(Operation::Discard)))
                }));
                all.extend(actions(&agent.id, Some(self.perform(Operation::Discard))));
                return all;
            }
            ReviewChoice::Send(text) => {
                return vec![
                    AgentAction::send(text, When::NextStepAsSteer)
                        .on(&agent.id)
                        .into(),
                ];
            }
            ReviewChoice::Ask(question) => self.question = Some(*question),
            ReviewChoice::EditMessage(message) => {
                if self.message.is_none() {
                    self.proposed_message = Some(message.trim().to_owned());
                }
                self.write(Writing::CommitMessage, &message)
            }
        }
        Vec::new()
    }

    fn write(&mut self, purpose: Writing, text: &str) {
        let mut editor = Editor::default();
        editor.insert(text);
        self.writing = Some((purpose, editor));
    }

    /// Esc keeps the text too. It only leaves out the search, the rewind or the next question.
    fn finish_writing(&mut self, is_esc: bool, agent: &Agent) -> Vec<Action> {
        let Some((purpose, mut editor)) = self.writing.take() else {
            return Vec::new();
        };
        let text = editor.take().trim().to_owned();
        let job = match purpose {
            Writing::Note(note) => {
                return vec![
                    AgentAction::SetNote(ReviewNote { text, ..note })
                        .on(&agent.id)
                        .into(),
                ];
            }
            Writing::CommitMessage => {
                self.message = Some(text).filter(|text| !text.is_empty());
                (!is_esc).then(|| self.plan())
            }
            Writing::Rewind(step) => {
                self.rewind_message.clone_from(&text);
                if is_esc {
                    return Vec::new();
                }
                self.is_waiting = true;
                let message = text;
                return vec![AgentAction::Rewind { step, message }.on(&agent.id).into()];
            }
            Writing::Search if is_esc => None,
            Writing::Search => {
                if !text.is_empty() {
                    self.last_search = text;
                }
                self.view.search(&self.last_search)
            }
        };
        actions(&agent.id, job)
    }

    fn begin_note(&mut self, agent: &Agent) {
        let Some(line) = self
            .view
            .lines()
            .iter()
            .skip(self.view.cursor)
            .find(|line| line.sign != '@')
        else {
            return;
        };
        let new = ReviewNote {
            path: self.view.path.clone(),
            sign: line.sign,
            line: line.number,
            code: line.text.clone(),
            text: String::new(),
        };
        let text = agent
            .work
            .notes
            .iter()
            .find(|note| note.is_on_line_of(&new))
            .map(|note| note.text.clone());
        self.write(Writing::Note(new), &text.unwrap_or_default());
    }

    /// Sends the user's notes and those from the pull request as one message.
    fn send_notes(&mut self, agent: &Agent, app: &AppState) -> Vec<Action> {
        // The notes from the pull request are not on screen beside a step.
        let mut others = pull_request::unsent(&agent.id, app);
        others.retain(|_| self.steps.is_none());
        let seen = SeenNotes {
            own: agent.work.notes.clone(),
            others: others.iter().map(|note| note.id.clone()).collect(),
        };
        self.note_list = None;
        let has_any = !(seen.own.is_empty() && seen.others.is_empty());
        actions(&agent.id, has_any.then_some(ReviewRequest::SendNotes(seen)))
    }
}

fn needs_the_agent(command: Command) -> bool {
    use Command::{Note, Rewind, Send, Shell, Update};
    matches!(command, Note | Send | Rewind | Update | Shell)
}

fn applies_to_a_step(command: Command) -> bool {
    use Command::{Close, File, Hunk, Move, Note, Rewind, Search, Send};
    matches!(
        command,
        Move(_) | File(_) | Hunk(_) | Note | Send | Search | Rewind | Close
    )
}

fn actions(agent: &AgentId, job: Option<ReviewRequest>) -> Vec<Action> {
    Vec::from_iter(job.map(|job| AgentAction::Review(job).on(agent).into()))
}
