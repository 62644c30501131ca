//! Runs the `!` commands that the user types in an agent's pane, and keeps their output for the agent.

use super::commands::show_in_pane;
use super::{ConversationMessage, Work};
use crate::agents::{Agent, AgentId, Error};
use crate::git::Cancel;
use crate::server::jobs::Queue;
use crate::server::session::context::SessionContext;

impl Work {
    pub fn user_command_finished(&mut self, agent: AgentId, report: &str) {
        self.user_commands.remove(&agent);
        self.unsent.entry(agent).or_default().push_str(report);
    }

    pub fn runs_user_command(&self) -> bool {
        !self.user_commands.is_empty()
    }

    /// Returns whether a command was running.
    pub fn cancel_user_command(&self, agent: &AgentId) -> bool {
        let running = self.user_commands.get(agent);
        running.map(Cancel::cancel).is_some()
    }

    pub fn unsent_output(&self, agent: &AgentId) -> &str {
        self.unsent.get(agent).map_or("", String::as_str)
    }

    pub fn output_was_sent(&mut self, agent: &AgentId) {
        self.sent.extend(self.unsent.remove_entry(agent));
    }

    /// Leaves the user's own words of messages that the agent has not read. The output waits for the next one again.
    pub fn take_back_output(&mut self, agent: &AgentId, messages: &mut [String]) {
        let Some(output) = self.sent.get(agent) else {
            return;
        };
        if let Some(message) = messages.iter_mut().find(|text| text.starts_with(output)) {
            message.replace_range(..output.len(), "");
            let unsent = self.unsent.entry(agent.clone()).or_default();
            unsent.insert_str(0, output);
        }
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
        if self.user_commands.contains_key(&id) {
            return Err(Error::refused("Your last command is still running here."));
        }
        let cancel = Cancel::default();
        self.user_commands.insert(id.clone(), cancel.clone());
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
            ConversationMessage::UserCommandFinished(id, report.unwrap_or_default())
        });
        Ok(())
    }
}
