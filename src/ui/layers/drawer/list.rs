//! Which agents the drawer lists, and which of them the user has selected and marked.

use std::collections::BTreeSet;

use crate::agents::{Agent, AgentId, RunStatus, figures};
use crate::ui::AppState;
use crate::ui::widgets::editor::Editor;
use crate::view;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum StateFilter {
    #[default]
    All,
    NeedsYou,
    Run(RunStatus),
    Unread,
    ToLand,
}

impl StateFilter {
    const EACH: [Self; 9] = [
        Self::All,
        Self::NeedsYou,
        Self::Run(RunStatus::Failed),
        Self::Unread,
        Self::Run(RunStatus::Running),
        Self::Run(RunStatus::Queued),
        Self::ToLand,
        Self::Run(RunStatus::Done),
        Self::Run(RunStatus::Stopped),
    ];

    pub fn name(self) -> String {
        match self {
            Self::All => "all".into(),
            Self::NeedsYou => "needs you".into(),
            Self::Run(status) => figures::word(status),
            Self::Unread => "unread".into(),
            Self::ToLand => "to land".into(),
        }
    }

    fn admits(self, agent: &Agent, app: &AppState) -> bool {
        match self {
            Self::All => true,
            Self::NeedsYou => agent.needs_you(),
            Self::Run(RunStatus::Failed) if retry_of(agent, app).is_some() => false,
            Self::Run(status) => agent.run.status() == status,
            Self::Unread => app.agents.is_unread(agent),
            Self::ToLand => has_work_to_land(agent),
        }
    }
}

/// The agent that has taken over this one's task.
pub fn retry_of<'a>(agent: &Agent, app: &AppState<'a>) -> Option<&'a Agent> {
    agent
        .run
        .is_unfinished()
        .then(|| app.agents.latest_retry(&agent.id))?
}

pub fn has_work_to_land(agent: &Agent) -> bool {
    agent.spec.worktree.is_some()
        && !agent.run.is_active()
        && agent.fate().is_none()
        && agent.changes.as_ref().is_some_and(|size| size.files > 0)
}

/// It is kept while the user looks at an agent's pane or review.
#[derive(Default)]
pub struct AgentList {
    /// `/agents` also lists dismissed agents.
    pub has_dismissed: bool,
    pub query: Editor,
    pub state: StateFilter,
    /// If this agent is not listed, the selection is on the next one that is.
    pub cursor: Option<AgentId>,
    marked: BTreeSet<AgentId>,
    /// The unsent message to the marked agents.
    pub message: Editor,
}

impl AgentList {
    /// The agents before any filter.
    pub fn all<'a>(&self, app: &AppState<'a>) -> Vec<&'a Agent> {
        let mut all = app.agents.tree();
        all.retain(|agent| self.has_dismissed || !agent.dismissed);
        all
    }

    /// The agents that have each word of the query.
    fn matching<'a>(&self, app: &AppState<'a>) -> Vec<&'a Agent> {
        let (mut all, query) = (self.all(app), self.query.text().to_lowercase());
        if !query.trim().is_empty() {
            all.retain(|agent| {
                let text = searched_text(agent, app);
                query.split_whitespace().all(|word| text.contains(word))
            });
        }
        all
    }

    pub fn shown<'a>(&self, app: &AppState<'a>) -> Vec<&'a Agent> {
        let mut shown = self.matching(app);
        shown.retain(|agent| self.state.admits(agent, app));
        shown
    }

    /// The filters that have agents, and the current one, each with its number of agents.
    pub fn states(&self, app: &AppState) -> Vec<(StateFilter, usize)> {
        let agents = self.matching(app);
        let count = |state: StateFilter| {
            let admitted = agents.iter().filter(|agent| state.admits(agent, app));
            (state, admitted.count())
        };
        let mut states = Vec::from(StateFilter::EACH.map(count));
        states.retain(|&(state, count)| {
            count > 0 || state == self.state || state == StateFilter::All
        });
        states
    }

    pub fn change_state(&mut self, by: isize, app: &AppState) {
        let states = self.states(app);
        let at = states.iter().position(|(state, _)| *state == self.state);
        let next = (at.unwrap_or(0) as isize + by).rem_euclid(states.len() as isize);
        (self.state, self.cursor) = (states[next as usize].0, None);
    }

    pub fn is_filtered(&self) -> bool {
        self.state != StateFilter::All || !self.query.is_empty()
    }

    pub fn clear_filter(&mut self) {
        (self.query, self.state) = Default::default();
    }

    /// The index of the selected agent in `shown`.
    pub fn position(&self, shown: &[&Agent], app: &AppState) -> usize {
        let is_cursor = |agent: &&Agent| Some(&agent.id) == self.cursor.as_ref();
        let next_listed = || {
            let ids = BTreeSet::from_iter(shown.iter().map(|agent| &agent.id));
            let tree = app.agents.tree();
            let above = &tree[..tree.iter().position(is_cursor)?];
            let listed_above = above.iter().filter(|agent| ids.contains(&agent.id));
            Some(listed_above.count().min(shown.len().saturating_sub(1)))
        };
        let at = shown.iter().position(is_cursor);
        at.or_else(next_listed).unwrap_or(0)
    }

    pub fn selected<'a>(&self, app: &AppState<'a>) -> Option<&'a Agent> {
        let shown = self.shown(app);
        shown.get(self.position(&shown, app)).copied()
    }

    /// Returns whether the selection could move.
    pub fn step(&mut self, by: isize, app: &AppState) -> bool {
        let shown = self.shown(app);
        let at = self.position(&shown, app);
        let next = (at.saturating_add_signed(by)).min(shown.len().saturating_sub(1));
        self.cursor = shown.get(next).map(|agent| agent.id.clone());
        next != at
    }

    /// Selects the next agent that needs the user or is unread. A filter that hides it is cleared.
    pub fn go_to_news(&mut self, app: &AppState) -> bool {
        let (mut all, selected) = (self.all(app), self.selected(app));
        let at = (all.iter()).position(|agent| selected.is_some_and(|own| own.id == agent.id));
        all.rotate_left(at.map_or(0, |at| at + 1));
        let Some(next) = all.into_iter().find(|agent| app.has_news(agent)) else {
            return false;
        };
        if self.shown(app).iter().all(|agent| agent.id != next.id) {
            self.clear_filter();
        }
        self.cursor = Some(next.id.clone());
        true
    }

    pub fn has_marks(&self) -> bool {
        !self.marked.is_empty()
    }

    pub fn is_in_use(&self) -> bool {
        self.has_marks() || self.is_filtered()
    }

    pub fn is_marked(&self, agent: &Agent) -> bool {
        self.marked.contains(&agent.id)
    }

    pub fn clear_marks(&mut self) {
        self.marked.clear();
    }

    /// Marks these agents, or unmarks them if all have a mark.
    pub fn toggle_marks(&mut self, agents: &[&Agent]) {
        if agents.iter().all(|agent| self.is_marked(agent)) {
            for agent in agents {
                self.marked.remove(&agent.id);
            }
        } else {
            (self.marked).extend(agents.iter().map(|agent| agent.id.clone()));
        }
    }

    /// What a key acts on: the marked agents, even those that the filter hides, or else the selected one.
    pub fn chosen<'a>(&self, app: &AppState<'a>) -> Vec<&'a Agent> {
        if !self.has_marks() {
            return Vec::from_iter(self.selected(app));
        }
        let all = app.agents.all().iter();
        all.filter(|agent| self.is_marked(agent)).collect()
    }
}

fn searched_text(agent: &Agent, app: &AppState) -> String {
    let state = view::agent::state(agent, app.agents.limits(), app.now);
    let branch = (agent.spec.worktree.as_ref()).map_or("", |worktree| &worktree.branch);
    let parts = [
        &agent.name,
        &agent.spec.description,
        branch,
        &agent.model().id,
        &figures::word(state),
        &agent.behind().unwrap_or_default(),
        &figures::excerpt(agent.run.error().unwrap_or_default(), 200),
    ];
    parts.join("\n").to_lowercase()
}
