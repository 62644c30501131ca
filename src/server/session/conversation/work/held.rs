//! The requests that wait while the state of agents' work is read again, so that their replies are true.

use std::collections::HashMap;

use super::super::Requester;
use crate::agents::{Millis, RequestId};
use crate::request::AgentRequest;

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
