//! The dashboard: every agent and its runs, a timeline of their tool calls, and the details of one.

mod details;
mod draw;
mod timeline;

use crossterm::event::KeyCode;
use ratatui::layout::Position;

use crate::agents::{Agent, AgentId, Caller, Event, Outcome, Run, RunId};
use crate::config::keymap::{Command, Way};
use crate::terminal::Press;
use crate::ui::widgets::editor::Editor;
use crate::ui::widgets::theme::Theme;
use crate::ui::{Action, AppState};

#[derive(Default)]
pub struct Dashboard {
    selected: Option<RunId>,
    top: usize,
    /// Events are those of the selected agent, or with a query those of all agents that match it.
    query: Editor,
    searching: bool,
    /// Rows of events that are scrolled past, from the newest.
    scrolled: usize,
    asking: Option<(String, Action)>,
    /// The run on each row of the list, as last drawn.
    drawn: Vec<(u16, RunId)>,
}

pub enum Wish {
    Stay(Vec<Action>),
    Close(Vec<Action>),
    Open(AgentId),
    Review(AgentId),
    Copy(String),
}

/// Each agent's latest run and then its earlier ones. Agents that need attention come first.
fn listed<'a>(app: &AppState<'a>) -> Vec<(&'a Agent, &'a Run)> {
    let rank = |agent: &Agent| match agent.run.word() {
        _ if agent.needs_you() => 0,
        _ if agent
            .silence(app.now)
            .is_some_and(|silence| silence >= app.agents.limits().stalled_after) =>
        {
            1
        }
        "failed" if !agent.dismissed => 2,
        "running" => 3,
        "queued" => 4,
        "stopped" if !agent.dismissed => 5,
        _ => 6,
    };
    let mut agents: Vec<&Agent> = app.agents.all().iter().collect();
    agents.sort_by_key(|agent| (rank(agent), u64::MAX - agent.run.batch));
    agents
        .into_iter()
        .flat_map(|agent| agent.runs().rev().map(move |run| (agent, run)))
        .collect()
}

fn result_of(run: &Run) -> String {
    run.tally
        .value
        .as_ref()
        .map_or_else(|| run.tally.text.clone(), |value| format!("{value:#}"))
}

impl Dashboard {
    /// The agents whose transcripts it draws from.
    pub fn in_view<'a>(&'a self, app: &AppState<'a>) -> Vec<&'a AgentId> {
        let all = app.agents.all().iter().map(|agent| &agent.id);
        if self.query.is_empty() {
            self.drawn.iter().map(|(_, run)| &run.agent).collect()
        } else {
            all.collect()
        }
    }

    fn position(&self, listed: &[(&Agent, &Run)]) -> usize {
        listed
            .iter()
            .position(|(_, run)| Some(&run.id) == self.selected.as_ref())
            .unwrap_or(0)
    }

    pub fn step(&mut self, by: isize, app: &AppState) {
        let listed = listed(app);
        let next = self
            .position(&listed)
            .saturating_add_signed(by)
            .min(listed.len().saturating_sub(1));
        (self.selected, self.scrolled) = (listed.get(next).map(|(_, run)| run.id.clone()), 0);
    }

    pub fn wheel(&mut self, at: Position, notches: isize, app: &AppState) {
        if self.drawn.last().is_some_and(|(y, _)| at.y <= *y) {
            self.step(notches, app);
        } else {
            self.scrolled = self.scrolled.saturating_add_signed(-3 * notches);
        }
    }

    /// A click selects, and a second one opens.
    pub fn click(&mut self, at: Position) -> Option<AgentId> {
        let (_, run) = self.drawn.iter().find(|(y, _)| *y == at.y)?;
        (self.selected.replace(run.clone()).as_ref() == Some(run)).then(|| run.agent.clone())
    }

    pub fn paste(&mut self, text: &str) {
        if self.searching {
            self.query.insert(text.lines().next().unwrap_or_default());
        }
    }

    pub fn key(&mut self, press: Press, app: &AppState, theme: &Theme) -> Wish {
        let code = press.key.bare();
        if let Some((_, action)) = self.asking.take() {
            return Wish::Stay(
                (code == Some(KeyCode::Enter))
                    .then_some(action)
                    .into_iter()
                    .collect(),
            );
        }
        let listed = listed(app);
        let selected = listed.get(self.position(&listed)).copied();
        match (code, app.config.keys.find("dashboard", press.key), selected) {
            (Some(KeyCode::PageUp), ..) => self.scrolled += 5,
            (Some(KeyCode::PageDown), ..) => self.scrolled = self.scrolled.saturating_sub(5),
            (Some(KeyCode::Esc), ..) if self.searching || !self.query.is_empty() => {
                (self.query, self.searching) = Default::default()
            }
            (Some(KeyCode::Enter), ..) if self.searching => self.searching = false,
            _ if self.searching => self.query.key(press.typed, theme),
            (_, Some(Command::Close), _) => return Wish::Close(Vec::new()),
            (_, Some(Command::Search), _) => (self.searching, self.scrolled) = (true, 0),
            (_, Some(Command::Move(way)), _) => self.step(if way == Way::Up { -1 } else { 1 }, app),
            (_, Some(Command::Open), Some((agent, _))) => return Wish::Open(agent.id.clone()),
            (_, Some(Command::Review), Some((agent, _))) => return Wish::Review(agent.id.clone()),
            (_, Some(Command::Copy), Some((_, run))) => return Wish::Copy(result_of(run)),
            (_, Some(Command::Edit), Some((_, run))) => {
                return Wish::Close(vec![Action::Edit(result_of(run))]);
            }
            (_, Some(Command::Stop), Some((agent, _))) if agent.run.is_active() => {
                self.asking = Some((
                    format!("Stop {}?", agent.name),
                    Action::Agents(Event::Stop {
                        agent: agent.id.clone(),
                        caller: Caller::User,
                    }),
                ));
            }
            (_, Some(Command::Retry), Some((agent, _)))
                if agent
                    .run
                    .outcome()
                    .is_some_and(|outcome| *outcome != Outcome::Done) =>
            {
                self.asking = Some((
                    format!("Retry {} afresh?", agent.name),
                    Action::Retry(agent.id.clone()),
                ));
            }
            _ => {}
        }
        Wish::Stay(Vec::new())
    }
}
