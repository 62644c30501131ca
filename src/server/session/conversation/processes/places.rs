//! The sandboxes and hosts that runs are using. A place is opened for a run, and closed when the run ends.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use super::super::ConversationMessage;
use super::Processes;
use crate::agents::{Agent, AgentId, Event, Report, Sandbox};
use crate::place::{Place, PlaceEvent, PlaceSetup, ToolSocket};
use crate::server::session::context::SessionContext;

struct InUse {
    /// The agent that the place was made for. Its news come under this name.
    owner: AgentId,
    place: Arc<Place>,
    _socket: ToolSocket,
}

#[derive(Default)]
pub struct Places {
    in_use: HashMap<AgentId, InUse>,
    closing: HashMap<AgentId, Weak<Place>>,
}

impl Places {
    pub fn of(&self, agent: &AgentId) -> Option<Arc<Place>> {
        Some(self.in_use.get(agent)?.place.clone())
    }

    /// The place of the agent's last run, if it is still bringing work back.
    pub fn take_closing(&mut self, agent: &AgentId) -> Option<Arc<Place>> {
        self.closing.remove(agent)?.upgrade()
    }

    /// Agents in one worktree share its connection to a host, and so a nested agent needs no allocation of its own.
    pub fn assign(
        &mut self,
        agent: &Agent,
        all: &[Agent],
        cx: &SessionContext,
    ) -> anyhow::Result<()> {
        let spec = &agent.spec;
        if spec.location.is_local() || self.in_use.contains_key(&agent.id) {
            return Ok(());
        }
        check_neighbours(agent, all)?;
        let shared = self.in_use.values().find(|other| {
            let plan = other.place.plan();
            spec.location.host().is_some() && plan.location == spec.location && plan.dir == spec.cwd
        });
        let new = || {
            let owner = agent.id.clone();
            let send = cx.sender();
            let on_news = move |news| send(ConversationMessage::Place(owner.clone(), news));
            (
                agent.id.clone(),
                Arc::new(Place::new(cx.plan(spec), on_news)),
            )
        };
        let (owner, place) =
            shared.map_or_else(new, |other| (other.owner.clone(), other.place.clone()));
        let _socket = ToolSocket::listen(place.clone(), &agent.id)?;
        self.in_use.insert(
            agent.id.clone(),
            InUse {
                owner,
                place,
                _socket,
            },
        );
        Ok(())
    }

    /// What the core must be told of the news from the place that was made for this agent.
    pub fn events_for(&self, owner: &AgentId, news: &PlaceEvent) -> Vec<Event> {
        let users = self.in_use.iter().filter(|(_, used)| used.owner == *owner);
        let event = |agent| match news {
            PlaceEvent::Waiting(reason) => Event::WaitsForHost(agent, reason.clone()),
            PlaceEvent::Note(note) => Event::Report(agent, Report::Note(note.clone())),
            PlaceEvent::Lost(error) => Event::PlaceLost(agent, error.clone()),
        };
        users.map(|(agent, _)| event(agent.clone())).collect()
    }

    /// What the agent's Pi must know, and what its model is told.
    pub fn setup(&self, agent: &Agent, cx: &SessionContext) -> Option<(PlaceSetup, String)> {
        let spec = Some(&agent.spec).filter(|spec| !spec.location.is_local())?;
        // A process can start outside a run, as for `/compact`.
        let unopened = || Arc::new(Place::new(cx.plan(spec), drop));
        let place = self.of(&agent.id).unwrap_or_else(unopened);
        let outside_tools = match spec.location.host() {
            Some(_) => vec!["*".into()],
            None => cx.config.places.outside_tools.clone(),
        };
        let setup = PlaceSetup {
            socket: ToolSocket::path(&place, &agent.id),
            cwd: place.path_there(&spec.cwd),
            home: place.home_there(),
            is_sandbox: spec.location.host().is_none(),
            outside_tools,
        };
        Some((setup, place.describe()))
    }
}

/// An agent without a sandbox could run what a sandboxed one writes beside it.
fn check_neighbours(agent: &Agent, all: &[Agent]) -> anyhow::Result<()> {
    let (Some(worktree), Sandbox::Workspace) =
        (&agent.spec.worktree, agent.spec.location.sandbox())
    else {
        return Ok(());
    };
    let is_exposed = |other: &&Agent| {
        other.run.attempt().is_some()
            && other.spec.location.sandbox() == Sandbox::Off
            && other.spec.cwd.starts_with(&worktree.path)
    };
    match all.iter().find(is_exposed) {
        Some(other) => anyhow::bail!(
            "{} is running in this worktree without a sandbox, and could run what a sandboxed agent writes. Wait until it has finished, or use another worktree",
            other.name
        ),
        None => Ok(()),
    }
}

impl Processes {
    /// The removal of the worktree, the agent's next process and shutdown all wait for this.
    /// `wait` blocks for as long as the place is still needed.
    pub fn release_place(
        &mut self,
        agent: &AgentId,
        wait: impl FnOnce() + Send + 'static,
        cx: &SessionContext,
    ) {
        let Places { in_use, closing } = &mut self.places;
        let Some(InUse { place, .. }) = in_use.remove(agent) else {
            return;
        };
        if in_use
            .values()
            .any(|other| Arc::ptr_eq(&other.place, &place))
        {
            return;
        }
        closing.retain(|_, place| place.strong_count() > 0);
        closing.insert(agent.clone(), Arc::downgrade(&place));
        let closed = tokio::task::spawn_blocking(move || {
            wait();
            place.close()
        });
        let send = cx.sender();
        let recount = ConversationMessage::WorkReturned(agent.clone());
        self.children.after_exit(agent.clone(), async move {
            if closed.await.unwrap_or_default() {
                send(recount);
            }
        });
    }
}
