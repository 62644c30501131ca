//! Calls the user back to the terminal when an agent needs them, or when a batch ends while they are away.

use super::Server;
use crate::agents::figures::{excerpt, is_control, one_line};
use crate::agents::{Agent, AgentId};

/// What the user has already been told.
#[derive(Default)]
pub struct Attention {
    asking: Vec<AgentId>,
    busy: bool,
}

impl Server {
    pub(super) fn call_for_attention(&mut self) {
        let (agents, told) = (&self.conversation.agents, &mut self.conversation.attention);
        let asking: Vec<&Agent> = agents.active().filter(|agent| agent.needs_you()).collect();
        let new = asking.iter().find(|agent| !told.asking.contains(&agent.id));
        let needs_you = new.and_then(|agent| {
            Some(format!(
                "{} needs you: {}",
                agent.name,
                agent.dialog()?.title
            ))
        });
        let ended = std::mem::replace(&mut told.busy, agents.is_busy()) && !agents.is_busy();
        told.asking = asking.iter().map(|agent| agent.id.clone()).collect();

        let Some(screen) = self
            .screen
            .as_mut()
            .filter(|_| self.settings.config.notifications)
        else {
            return;
        };
        let done = || {
            format!(
                "{} of {} agents completed",
                agents
                    .batch()
                    .filter(|agent| agent.run.word() == "done")
                    .count(),
                agents.batch().count()
            )
        };
        if let Some(text) = needs_you.or_else(|| (ended && screen.ui.is_unfocused()).then(done)) {
            let text = excerpt(
                &one_line(&text.replace(|c: char| is_control(c) || c == ';', " ")),
                200,
            );
            let sequence = notification(&screen.terminal_name(), &text);
            screen.forward(&sequence);
        }
    }
}

/// Terminals have three ways of being told, and some would show each one that they got. The bell is for the rest.
fn notification(terminal: &str, text: &str) -> String {
    if terminal.contains("kitty") {
        format!("\x1b]99;;Pi: {text}\x1b\\\x07")
    } else if terminal.contains("iterm") {
        format!("\x1b]9;Pi: {text}\x07\x07")
    } else {
        format!("\x1b]777;notify;Pi;{text}\x07\x07")
    }
}
