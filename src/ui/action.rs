//! What the user can ask the server to do.

use super::layers::review::Job;
use crate::agents::{AgentId, Event, When};
use crate::terminal::TerminalId;

#[derive(Debug)]
pub enum Action {
    ToTerminal(TerminalId, Vec<u8>),
    Shell(ShellAction),
    /// Has the names of the agent's files read, for `@` in its pane.
    ListFiles(AgentId),
    Sessions(SessionsAction),
    Copy(String),
    Agents(AgentsAction),
    Detach,
    RestartPi,
    Quit,
}

#[derive(Debug)]
pub enum ShellAction {
    /// The shell starts in the agent's directory, or else in the session's.
    Open {
        agent: Option<AgentId>,
        in_new_tab: bool,
    },
    /// Runs the user's editor on the draft of the agent's pane, in that pane's place.
    EditDraft { agent: AgentId, text: String },
    /// Unless it is confirmed, the user is asked first if the shell runs a command.
    Close { id: TerminalId, is_confirmed: bool },
}

#[derive(Debug)]
pub enum SessionsAction {
    List,
    Switch(String),
    /// Starts Pi in the directory that the user has typed.
    Start(String),
}

/// A command that the user has typed in an agent's pane.
#[derive(Debug, PartialEq)]
pub enum PaneCommand {
    /// With `is_shared`, the agent gets the output with the user's next message.
    Run {
        command: String,
        is_shared: bool,
    },
    Model(String),
    Thinking(String),
    Compact(String),
}

#[derive(Debug)]
pub enum AgentsAction {
    Command(AgentId, PaneCommand),
    Event(Event),
    /// Text that the user has written. If it is refused, it goes back into the draft of the agent's pane.
    SendDraft {
        to: AgentId,
        text: String,
        when: When,
    },
    Retry(AgentId),
    /// Looks for the text in every agent's transcript. Empty text only ends the last search.
    Search(String),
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

impl From<ShellAction> for Action {
    fn from(action: ShellAction) -> Self {
        Self::Shell(action)
    }
}

impl From<Event> for Action {
    fn from(event: Event) -> Self {
        AgentsAction::Event(event).into()
    }
}
