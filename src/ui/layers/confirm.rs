//! A question in one row, which one key confirms.

use ratatui::text::Span;

use crate::agents::Agent;
use crate::config::Key;
use crate::config::keymap::{Command, Keymap};
use crate::ui::Action;
use crate::ui::widgets::theme::Theme;

pub fn hints(keys: &Keymap) -> [(String, &'static str); 2] {
    [
        (keys.key("confirm", Command::Yes), "confirm"),
        (keys.key("confirm", Command::No), "cancel"),
    ]
}

pub fn is_yes(key: Key, keys: &Keymap) -> bool {
    keys.find("confirm", key) == Some(Command::Yes)
}

/// A retry has a new conversation, and the files that the last run has left.
pub fn retry_question(subject: &str, agents: &[&Agent]) -> String {
    let has_worktree = agents.iter().any(|agent| agent.spec.worktree.is_some());
    let how = match (has_worktree, agents) {
        (false, _) => "afresh",
        (true, [_]) => "in the same worktree",
        (true, _) => "where each has worked",
    };
    format!("Retry {subject} {how}?")
}

pub struct Confirm {
    pub question: String,
    pub actions: Vec<Action>,
}

impl Confirm {
    pub fn spans(&self, columns: u16, keys: &Keymap, theme: &Theme) -> Vec<Span<'static>> {
        [
            vec![theme.span("warning", format!("{} ", self.question))],
            theme.hints(&hints(keys), columns),
        ]
        .concat()
    }
}
