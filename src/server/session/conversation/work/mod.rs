//! The jobs on agents' work: setup and verify, the count of changes, worktrees, the review, and the user's own commands.

mod commands;
mod counts;
mod last_diff;
mod review;
mod user_commands;
mod worktrees;

use self::commands::RunCommands;
use self::counts::{Counted, Counts};
use self::last_diff::LastDiff;
use self::user_commands::UserCommands;
use super::ConversationMessage;
use crate::agents::{AgentId, Event, Millis};
use crate::git::Cancel;
use crate::server::context::Notice;
use crate::server::session::context::SessionContext;

/// The results of the jobs that need no other part of the conversation.
pub enum WorkMessage {
    Counted(Box<Counted>),
    /// With what the agent is to be told of it.
    UserCommandFinished(AgentId, String),
}

impl From<WorkMessage> for ConversationMessage {
    fn from(message: WorkMessage) -> Self {
        Self::Work(message)
    }
}

#[derive(Default)]
pub struct Work {
    /// Ends checkouts and verify commands when the conversation closes.
    closed: Cancel,
    commands: RunCommands,
    user_commands: UserCommands,
    counts: Counts,
    last_diff: LastDiff,
}

impl Work {
    pub fn counts(&mut self) -> &mut Counts {
        &mut self.counts
    }

    pub fn commands(&mut self) -> &mut RunCommands {
        &mut self.commands
    }

    pub fn deadline(&self) -> Option<Millis> {
        self.counts.deadline()
    }

    /// Returns the events for the core.
    pub fn receive(&mut self, message: WorkMessage, cx: &mut SessionContext) -> Vec<Event> {
        match message {
            WorkMessage::Counted(counted) => {
                cx.notify(Notice::ChangesCounted(counted.agent.clone()));
                return self.counts.finish(*counted);
            }
            WorkMessage::UserCommandFinished(agent, report) => {
                self.user_commands.finished(agent, &report)
            }
        }
        Vec::new()
    }

    pub fn stop(&self) {
        self.closed.cancel();
        self.user_commands.cancel_all();
    }
}
