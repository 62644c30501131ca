//! Notifies the user when an agent needs them, or when a batch ends while they are in another window.

use crate::agents::figures::{excerpt, is_control, one_line};
use crate::agents::{Agent, AgentId, Agents, RunStatus};

/// What the user has already been notified of.
#[derive(Default)]
pub struct Attention {
    asking: Vec<AgentId>,
    was_busy: bool,
}

impl Attention {
    /// Returns the text of a notification, if one is due.
    pub fn update(&mut self, agents: &Agents, is_away: bool) -> Option<String> {
        let asking: Vec<&Agent> = agents.active().filter(|agent| agent.needs_you()).collect();
        let new = asking.iter().find(|agent| !self.asking.contains(&agent.id));
        let question = new.and_then(|agent| {
            Some(format!(
                "{} needs you: {}",
                agent.name,
                agent.dialog()?.title
            ))
        });
        self.asking = asking.iter().map(|agent| agent.id.clone()).collect();

        let has_ended =
            std::mem::replace(&mut self.was_busy, agents.is_busy()) && !agents.is_busy();
        let summary = || {
            let done = agents
                .batch()
                .filter(|agent| agent.run.status() == RunStatus::Done);
            format!(
                "{} of {} agents completed",
                done.count(),
                agents.batch().count()
            )
        };
        question.or_else(|| (has_ended && is_away && agents.batch().next().is_some()).then(summary))
    }
}

/// Terminals have three sequences for a notification, and some would show each one that they got.
/// The bell is for terminals that know none of them.
pub fn notification(terminal: &str, text: &str) -> String {
    let text = excerpt(
        &one_line(&text.replace(|c: char| is_control(c) || c == ';', " ")),
        200,
    );
    if terminal.contains("kitty") {
        format!("\x1b]99;;Pi: {text}\x1b\\\x07")
    } else if terminal.contains("iterm") {
        format!("\x1b]9;Pi: {text}\x07\x07")
    } else {
        format!("\x1b]777;notify;Pi;{text}\x07\x07")
    }
}
