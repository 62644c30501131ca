//! The dashboard: every agent and its runs, a timeline of their tool calls, and the details of one.

mod details;
mod draw;
mod events;
mod timeline;

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::confirm::{self, Confirm};
use super::review::{self, Origin};
use super::{Destination, Layer, LayerContext, Response};
use crate::agents::{Agent, AgentId, Run, RunId, RunStatus};
use crate::config::keymap::Command;
use crate::request::{AgentAction, AgentRequest};
use crate::terminal::Press;
use crate::ui::drafts::Drafts;
use crate::ui::widgets::editor::Editor;
use crate::ui::{Action, AppState, ShellAction};
use crate::view::agent::{State, result, state};
use crate::view::search::{self, Found};

#[derive(Default)]
pub struct Dashboard {
    selected: Option<RunId>,
    top: usize,
    /// Events are those of the selected agent, or with a query those of all agents that match it.
    query: Editor,
    searching: bool,
    found: Option<Found>,
    /// Rows of events that are scrolled past, from the newest.
    scrolled: usize,
    /// The selected match of the search, counted from the newest.
    hit: usize,
    confirm: Option<Confirm>,
    /// The run on each row of the list, as last drawn.
    drawn: Vec<(u16, RunId)>,
}

/// Each agent's latest run and then its earlier ones. Agents that need attention come first.
fn listed<'a>(app: &AppState<'a>) -> Vec<(&'a Agent, &'a Run)> {
    let rank = |agent: &Agent| match state(agent, app.agents.limits(), app.now) {
        State::NeedsYou => 0,
        State::Stalled => 1,
        _ => match agent.run.status() {
            RunStatus::Failed if !agent.dismissed => 2,
            RunStatus::Running => 3,
            RunStatus::Queued => 4,
            RunStatus::Stopped if !agent.dismissed => 5,
            _ => 6,
        },
    };
    let mut agents: Vec<&Agent> = app.agents.all().iter().collect();
    agents.sort_by_key(|agent| (rank(agent), u64::MAX - agent.run.batch));
    agents
        .into_iter()
        .flat_map(|agent| agent.runs().rev().map(move |run| (agent, run)))
        .collect()
}

impl Dashboard {
    fn position(&self, listed: &[(&Agent, &Run)]) -> usize {
        listed
            .iter()
            .position(|(_, run)| Some(&run.id) == self.selected.as_ref())
            .unwrap_or(0)
    }

    /// During a search, the selection follows the selected match.
    fn selected<'a>(&self, app: &AppState<'a>) -> Option<(&'a Agent, &'a Run)> {
        let listed = listed(app);
        let hit = self.hits().get(self.hit).and_then(|hit| {
            let agent = app.agents.get(&hit.agent)?;
            Some((agent, events::run_of(hit, agent)))
        });
        hit.or(listed.get(self.position(&listed)).copied())
    }

    /// Those of the last query stay until the next have come.
    fn hits(&self) -> &[search::Event] {
        match &self.found {
            Some(found) if !self.query.is_empty() => &found.hits,
            _ => &[],
        }
    }

    fn has_current_hits(&self) -> bool {
        (self.found.as_ref()).is_some_and(|found| found.query == self.query.text())
    }

    fn search(&mut self) -> Response {
        self.hit = 0;
        self.found.take_if(|_| self.query.is_empty());
        Response::Handled(vec![AgentRequest::Search(self.query.text()).into()])
    }

    fn step(&mut self, by: isize, app: &AppState) {
        if !self.query.is_empty() {
            let last = self.hits().len().saturating_sub(1);
            self.hit = self.hit.saturating_add_signed(-by).min(last);
            return;
        }
        let listed = listed(app);
        let next = self
            .position(&listed)
            .saturating_add_signed(by)
            .min(listed.len().saturating_sub(1));
        (self.selected, self.scrolled) = (listed.get(next).map(|(_, run)| run.id.clone()), 0);
    }

    fn ask(&mut self, question: String, action: Action) {
        self.confirm = Some(Confirm {
            question,
            actions: vec![action],
        });
    }
}

impl Layer for Dashboard {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut LayerContext) -> Option<Position> {
        self.draw_page(area, buffer, cx.app, cx.theme)
    }

    fn key(&mut self, press: Press, _raw: &[u8], cx: &mut LayerContext) -> Response {
        let app = cx.app;
        if let Some(confirm) = self.confirm.take() {
            return if confirm::is_yes(press.key, &app.config.keys) {
                Response::Handled(confirm.actions)
            } else {
                Response::HANDLED
            };
        }
        let command = app.config.keys.find("dashboard", press.key);
        match (press.key.bare(), command, self.selected(app)) {
            (Some(page @ (KeyCode::PageUp | KeyCode::PageDown)), ..) if !self.query.is_empty() => {
                self.step(if page == KeyCode::PageUp { -5 } else { 5 }, app)
            }
            (Some(KeyCode::PageUp), ..) => self.scrolled += 5,
            (Some(KeyCode::PageDown), ..) => self.scrolled = self.scrolled.saturating_sub(5),
            (Some(KeyCode::Esc), ..) if self.searching || !self.query.is_empty() => {
                (self.query, self.searching, self.scrolled) = Default::default();
                return self.search();
            }
            (Some(KeyCode::Enter), ..) if self.searching => self.searching = false,
            (Some(KeyCode::Up), ..) if self.searching => self.step(-1, app),
            (Some(KeyCode::Down), ..) if self.searching => self.step(1, app),
            _ if self.searching => {
                let before = self.query.text();
                self.query.key(press.typed, cx.theme);
                if self.query.text() != before {
                    return self.search();
                }
            }
            (_, Some(Command::Close), _) => return Response::CLOSE,
            (_, Some(Command::Search), _) => (self.searching, self.scrolled) = (true, 0),
            (_, Some(Command::Move(direction)), _) => self.step(direction.sign(), app),
            (_, Some(Command::Open), _) if !self.query.is_empty() => {
                if self.has_current_hits()
                    && let Some(hit) = self.hits().get(self.hit)
                {
                    return Response::Show(Destination::Block(hit.clone()));
                }
            }
            (_, Some(Command::Open), Some((agent, _))) => {
                return Response::Show(Destination::Pane(agent.id.clone()));
            }
            (_, Some(Command::Review), Some((agent, _))) => {
                return review::open(agent.id.clone(), Origin::Dashboard);
            }
            (_, Some(Command::Shell), Some((agent, _))) => {
                return Response::Close(vec![ShellAction::for_agent(agent.id.clone()).into()]);
            }
            (_, Some(Command::Copy), Some((_, run))) => {
                return Response::Handled(vec![Action::Copy(result(run))]);
            }
            (_, Some(Command::Edit), Some((_, run))) => {
                return Response::Close(vec![Action::Edit(result(run))]);
            }
            (_, Some(Command::Stop), Some((agent, _))) if agent.run.is_active() => {
                let stop = AgentRequest::stop(&agent.id);
                self.ask(format!("Stop {}?", agent.name), stop.into());
            }
            (_, Some(Command::Retry), Some((agent, _))) if agent.run.is_unfinished() => {
                self.ask(
                    confirm::retry_question(&agent.name, &[agent]),
                    AgentAction::Retry.on(&agent.id).into(),
                );
            }
            _ => {}
        }
        Response::HANDLED
    }

    fn paste(&mut self, text: &str, _raw: &[u8], _cx: &mut LayerContext) -> Response {
        if self.searching {
            self.query.insert(text.lines().next().unwrap_or_default());
            return self.search();
        }
        Response::HANDLED
    }

    fn wheel(&mut self, at: Position, notches: isize, cx: &mut LayerContext) {
        if !self.query.is_empty() || self.drawn.last().is_some_and(|(y, _)| at.y <= *y) {
            self.step(notches, cx.app);
        } else {
            self.scrolled = self.scrolled.saturating_add_signed(-3 * notches);
        }
    }

    /// A click selects, and a second one opens.
    fn click(&mut self, at: Position) -> Response {
        match self.drawn.iter().find(|(y, _)| *y == at.y) {
            Some((_, run)) if self.selected.as_ref() == Some(run) => {
                return Response::Show(Destination::Pane(run.agent.clone()));
            }
            Some((_, run)) => (self.selected, self.query) = (Some(run.clone()), Editor::default()),
            None => {}
        }
        Response::HANDLED
    }

    fn is_loading(&self, _drafts: &mut Drafts) -> bool {
        !self.searching && !self.query.is_empty() && !self.has_current_hits()
    }

    fn searched(&mut self, found: Found) {
        if found.query == self.query.text() {
            self.hit = self.hit.min(found.hits.len().saturating_sub(1));
            self.found = Some(found);
        }
    }

    fn agents_in_view(&self, _app: &AppState) -> Vec<AgentId> {
        let runs = self.drawn.iter();
        runs.map(|(_, run)| run.agent.clone()).collect()
    }

    fn selected_agent(&self, _drafts: &Drafts, app: &AppState) -> Option<AgentId> {
        self.selected(app).map(|(agent, _)| agent.id.clone())
    }

    fn lists_agents(&self) -> bool {
        true
    }
}
