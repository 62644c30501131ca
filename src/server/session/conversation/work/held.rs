//! The requests that wait while the state of agents' work is read again, so that their replies are true.

use std::collections::HashMap;

use super::super::Requester;
use super::{Recount, Work};
use crate::agents::{Agents, Millis, RequestId};
use crate::request::AgentRequest;
use crate::server::session::context::SessionContext;

/// After this, a reply has the state that was last known.
const MAX_WAIT: Millis = 5_000;

#[derive(Default)]
pub struct Held(HashMap<RequestId, (Requester, AgentRequest, Millis)>);

impl Held {
    pub fn add(&mut self, from: Requester, request: AgentRequest, now: Millis) {
        self.0.insert(from.request, (from, request, now + MAX_WAIT));
    }

    pub fn take(&mut self, id: RequestId) -> Option<(Requester, AgentRequest)> {
        self.0.remove(&id).map(|(from, request, _)| (from, request))
    }

    pub fn deadline(&self) -> Option<Millis> {
        self.0.values().map(|(.., until)| *until).min()
    }

    pub fn overdue(&self, now: Millis) -> Vec<RequestId> {
        let overdue = self.0.iter().filter(|(_, (.., until))| *until <= now);
        overdue.map(|(id, _)| *id).collect()
    }
}

impl Work {
    /// The user may have merged or reverted work by hand. Returns whether the request must wait until git has said.
    pub fn recount_for(
        &self,
        id: RequestId,
        request: &AgentRequest,
        agents: &Agents,
        cx: &SessionContext,
    ) -> bool {
        let (names, which) = match request {
            AgentRequest::Wait(names) => (Some(names), Recount::All),
            AgentRequest::Output { agents, .. } => (agents.as_ref(), Recount::All),
            AgentRequest::List | AgentRequest::Watch(None) => (None, Recount::IfStateMayDiffer),
            _ => return false,
        };
        let wanted = match names {
            Some(names) => Vec::from_iter(names.iter().flat_map(|name| agents.find(name))),
            None => Vec::from_iter(agents.all()),
        };
        self.counts.recount(wanted, which, Some(id), cx)
    }
}
