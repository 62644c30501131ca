//! What the user can ask the server to do.

use super::layers::review::Job;
use crate::agents::{AgentId, Event, When};

#[derive(Debug)]
pub enum Action {
    ToPi(Vec<u8>),
    Copy(String),
    Agents(AgentsAction),
    Detach,
    RestartPi,
    Quit,
}

#[derive(Debug)]
pub enum AgentsAction {
    Event(Event),
    /// Text that the user has written. If it is refused, it goes back into the draft of the agent's pane.
    SendDraft {
        to: AgentId,
        text: String,
        when: When,
    },
    Retry(AgentId),
    /// `agent` is the saved agent to start from. An empty `model` means the usual one.
    Start {
        agent: Option<String>,
        model: String,
        in_worktree: bool,
        prompt: String,
    },
    /// Opens the text in the user's editor.
    Edit(String),
    Review(AgentId, Job),
}

impl From<AgentsAction> for Action {
    fn from(action: AgentsAction) -> Self {
        Self::Agents(action)
    }
}

impl From<Event> for Action {
    fn from(event: Event) -> Self {
        AgentsAction::Event(event).into()
    }
}
