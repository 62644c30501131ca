//! Runs the `!` commands that the user types in an agent's pane, and keeps their output for the agent.

use std::collections::HashMap;

use super::commands::show_in_pane;
use super::{Work, WorkMessage};
use crate::agents::{Agent, AgentId, Error};
use crate::git::Cancel;
use crate::server::jobs::Queue;
use crate::server::session::context::SessionContext;

#[derive(Default)]
pub struct UserCommands {
    running: HashMap<AgentId, Cancel>,
    /// The commands and their output that go to each agent with the user's next message.
    unsent: HashMap<AgentId, String>,
}

impl UserCommands {
    pub fn cancel_all(&self) {
        for cancel in self.running.values() {
            cancel.cancel();
        }
    }

    pub fn finished(&mut self, agent: AgentId, report: &str) {
        self.running.remove(&agent);
        self.unsent.entry(agent).or_default().push_str(report);
    }
}

impl Work {
    pub fn runs_user_command(&self) -> bool {
        !self.user_commands.running.is_empty()
    }

    /// Returns whether a command was running.
    pub fn cancel_user_command(&self, agent: &AgentId) -> bool {
        let running = self.user_commands.running.get(agent);
        running.map(Cancel::cancel).is_some()
    }

    pub fn unsent_output(&self, agent: &AgentId) -> &str {
        self.user_commands
            .unsent
            .get(agent)
            .map_or("", String::as_str)
    }

    pub fn output_was_sent(&mut self, agent: &AgentId) {
        self.user_commands.unsent.remove(agent);
    }

    pub fn run_for_user(
        &mut self,
        agent: &Agent,
        command: String,
        is_shared: bool,
        cx: &SessionContext,
    ) -> Result<(), Error> {
        let id = agent.id.clone();
        if command.is_empty() {
            return Err(Error::invalid(
                "Type a command after the !, such as !npm test",
            ));
        }
        if self.user_commands.running.contains_key(&id) {
            return Err(Error::refused("Your last command is still running here."));
        }
        let cancel = Cancel::default();
        self.user_commands
            .running
            .insert(id.clone(), cancel.clone());
        let title = if is_shared {
            "Your command. The agent gets its output with your next message."
        } else {
            "Your command. The agent does not see it."
        };
        let workspace = cx.workspace(agent, cancel);
        let mut progress = show_in_pane(title, id.clone(), cx);
        let run = move || {
            let finished = workspace.run_for_user(&command, &mut progress);
            if !is_shared {
                return Ok(String::new());
            }
            Ok(format!(
                "I ran a command: {}.\n\n````text\n{}\n````\n\n",
                finished.summary, finished.output
            ))
        };
        cx.run(Queue::Commands, run, |report| {
            WorkMessage::UserCommandFinished(id, report.unwrap_or_default())
        });
        Ok(())
    }
}
