//! The review pane: an agent's changes, notes on their lines, and landing or removing its worktree.

mod draw;
mod layer;
mod question;

use crossterm::event::KeyCode;

pub use self::layer::{Origin, open};

use self::question::Question;
use crate::agents::{Agent, Caller, Event, When};
use crate::config::keymap::{Command, Direction};
use crate::git::changes::{Diff, Line};
use crate::git::plan::{Method, Plan};
use crate::git::removal::AtRisk;
use crate::terminal::Press;
use crate::ui::widgets::editor::Editor;
use crate::ui::widgets::render_cache::Highlights;
use crate::ui::widgets::theme::Theme;
use crate::ui::{Action, AgentsAction, AppState};

/// Git work for the server.
#[derive(Debug)]
pub enum Job {
    /// The list of files, and the lines of this one.
    Load(String),
    PlanLanding,
    Land(Box<Plan>, Method),
    PlanRemoval,
    Remove,
}

pub enum JobResult {
    Loaded {
        asked: String,
        diff: Result<Diff, String>,
        colors: Highlights,
    },
    Plan(Box<Plan>),
    Risk(AtRisk),
    Done(String),
    Failed(String),
}

/// A note quotes its line, so it still makes sense when the file changes.
struct Note {
    path: String,
    line: Line,
    text: String,
}

/// Kept while the pane is closed, so that notes are.
#[derive(Default)]
pub struct Review {
    diff: Option<Result<Diff, String>>,
    /// The highlighting of each line.
    colors: Vec<Highlights>,
    /// The file that the user wants to see. One load runs at a time, and the next one asks for this.
    path: String,
    loading: bool,
    stale: bool,
    cursor: usize,
    top: usize,
    page: usize,
    notes: Vec<Note>,
    writing: Option<(Note, Editor)>,
    question: Option<Question>,
}

impl Review {
    pub fn has_notes(&self) -> bool {
        !self.notes.is_empty() || self.writing.is_some()
    }

    pub fn load(&mut self) -> Option<Job> {
        self.stale = self.loading;
        (!std::mem::replace(&mut self.loading, true)).then(|| Job::Load(self.path.clone()))
    }

    pub fn update(&mut self, result: JobResult) -> Option<Job> {
        let question = match result {
            JobResult::Loaded {
                asked,
                diff,
                colors,
            } => {
                if asked == self.path {
                    self.path = diff
                        .as_ref()
                        .ok()
                        .and_then(|diff| diff.files.get(diff.shown))
                        .map(|file| file.path.clone())
                        .unwrap_or_default();
                }
                self.colors = diff
                    .as_ref()
                    .map(|diff| by_line(&diff.lines, colors))
                    .unwrap_or_default();
                (self.diff, self.loading) = (Some(diff), false);
                self.scroll(0);
                return self.stale.then(|| self.load()).flatten();
            }
            JobResult::Plan(plan) => Question::Land(plan),
            JobResult::Risk(AtRisk {
                uncommitted,
                unmerged,
            }) => Question::Remove {
                uncommitted,
                unmerged,
                again: false,
            },
            JobResult::Done(text) => Question::Told("success", text),
            JobResult::Failed(text) => Question::Told("error", text),
        };
        self.question = Some(question);
        self.load()
    }

    /// The lines on screen, which are none while another file's are loading.
    fn lines(&self) -> &[Line] {
        self.loaded()
            .filter(|diff| {
                diff.files
                    .get(diff.shown)
                    .is_some_and(|file| file.path == self.path)
            })
            .map_or(&[], |diff| &diff.lines)
    }

    fn loaded(&self) -> Option<&Diff> {
        self.diff.as_ref()?.as_ref().ok()
    }

    pub fn scroll(&mut self, lines: isize) {
        self.cursor = self
            .cursor
            .saturating_add_signed(lines)
            .min(self.lines().len().saturating_sub(1));
    }

    fn step_file(&mut self, by: isize) -> Option<Job> {
        let files = &self.loaded()?.files;
        let next = files.get(
            files
                .iter()
                .position(|file| file.path == self.path)?
                .checked_add_signed(by)?,
        )?;
        (self.path, self.cursor, self.top) = (next.path.clone(), 0, 0);
        self.load()
    }

    /// Past a file's last hunk it goes on to the next file.
    fn step_hunk(&mut self, by: isize) -> Option<Job> {
        let mut hunks = self
            .lines()
            .iter()
            .enumerate()
            .filter(|(_, line)| line.sign == '@')
            .map(|(at, _)| at);
        let Some(next) = (if by > 0 {
            hunks.find(|&at| at > self.cursor)
        } else {
            hunks.rfind(|&at| at < self.cursor)
        }) else {
            return self.step_file(by);
        };
        (self.cursor, self.top) = (next, next);
        None
    }

    pub fn paste(&mut self, text: &str) {
        self.writing
            .iter_mut()
            .for_each(|(_, editor)| editor.insert(text));
    }

    fn begin_note(&mut self) {
        let Some(line) = self
            .lines()
            .iter()
            .skip(self.cursor)
            .find(|line| line.sign != '@')
            .cloned()
        else {
            return;
        };
        let known = self
            .notes
            .extract_if(.., |note| note.path == self.path && note.line == line)
            .next();
        let (note, mut editor) = (
            known.unwrap_or(Note {
                path: self.path.clone(),
                line,
                text: String::new(),
            }),
            Editor::default(),
        );
        editor.insert(&note.text);
        self.writing = Some((note, editor));
    }

    fn message(&mut self) -> String {
        let describe = |Note { path, line, text }: Note| {
            let removed = if line.sign == '-' {
                " (a line that you removed)"
            } else {
                ""
            };
            format!(
                "\n\n{path}:{}{removed}\n> {}\n{text}",
                line.number, line.text
            )
        };
        "I have reviewed your changes. Please address these notes.".to_owned()
            + &self.notes.drain(..).map(describe).collect::<String>()
    }

    /// `None` closes the pane.
    pub fn key(
        &mut self,
        press: Press,
        agent: &Agent,
        app: &AppState,
        theme: &Theme,
    ) -> Option<Vec<Action>> {
        let send = |text| {
            Action::from(Event::Send {
                to: agent.id.clone(),
                text,
                when: When::NextStep,
                caller: Caller::User,
            })
        };
        let code = press.key.bare();
        if let Some((note, mut editor)) = self.writing.take() {
            if code == Some(KeyCode::Esc) || theme.binds("tui.input.submit", press.key) {
                self.notes.extend(
                    Some(Note {
                        text: editor.take().trim().into(),
                        ..note
                    })
                    .filter(|note| !note.text.is_empty()),
                );
            } else {
                editor.key(press.typed, theme);
                self.writing = Some((note, editor));
            }
            return Some(Vec::new());
        }
        let job = match (
            self.question.take(),
            app.config.keys.find("review", press.key),
        ) {
            (Some(Question::Waiting), _) if code != Some(KeyCode::Esc) => {
                self.question = Some(Question::Waiting);
                None
            }
            (Some(Question::Land(plan)), _)
                if code == Some(KeyCode::Char('r')) && !plan.conflicts.is_empty() =>
            {
                return Some(vec![send(question::resolve(&plan))]);
            }
            (Some(question @ (Question::Land(_) | Question::Remove { .. })), _) => {
                let (next, job) = question.answer(code);
                self.question = next;
                job
            }
            (Some(Question::Told(..)), Some(Command::Close)) => None,
            (_, Some(Command::Close)) => return None,
            (_, Some(Command::Send)) if !self.notes.is_empty() => {
                let (to, text) = (agent.id.clone(), self.message());
                return Some(vec![
                    AgentsAction::SendDraft {
                        to,
                        text,
                        when: When::NextStep,
                    }
                    .into(),
                ]);
            }
            (_, Some(Command::File(direction))) => {
                self.step_file(if direction == Direction::Up { -1 } else { 1 })
            }
            (_, Some(Command::Hunk(direction))) => {
                self.step_hunk(if direction == Direction::Up { -1 } else { 1 })
            }
            (_, Some(command @ (Command::Land | Command::Remove))) => {
                self.question = Some(Question::Waiting);
                Some(if command == Command::Land {
                    Job::PlanLanding
                } else {
                    Job::PlanRemoval
                })
            }
            (_, command) => {
                match (command, code) {
                    (Some(Command::Note), _) => self.begin_note(),
                    (Some(Command::Move(direction)), _) => {
                        self.scroll(if direction == Direction::Up { -1 } else { 1 })
                    }
                    (_, Some(KeyCode::PageUp)) => self.scroll(-(self.page as isize)),
                    (_, Some(KeyCode::PageDown)) => self.scroll(self.page as isize),
                    _ => {}
                }
                None
            }
        };
        Some(
            job.map(|job| AgentsAction::Review(agent.id.clone(), job).into())
                .into_iter()
                .collect(),
        )
    }
}

/// Cuts the highlighting of all the lines together into that of each.
fn by_line(lines: &[Line], colors: Highlights) -> Vec<Highlights> {
    let mut colors = colors.into_iter();
    let take = |line: &Line| {
        let (mut left, mut runs) = (
            1 + if line.sign == '@' { 0 } else { line.text.len() },
            Highlights::new(),
        );
        while left > 0
            && let Some(run) = colors.next()
        {
            left = left.saturating_sub(run.0);
            runs.push(run);
        }
        runs
    };
    lines.iter().map(take).collect()
}
