//! The state that holds the user's unsent text. It lives outside the views, so closing one loses nothing.

use std::collections::HashMap;

use super::layers::changes::Selection;
use super::layers::composer::NewTask;
use super::layers::drawer::AgentList;
use super::layers::review::Review;
use super::tiles::agent::Pane;
use crate::agents::AgentId;

#[derive(Default)]
pub struct Drafts {
    pub new_task: NewTask,
    pub agents: AgentList,
    pub changes: Selection,
    panes: HashMap<AgentId, Pane>,
    reviews: HashMap<AgentId, Review>,
    /// What was left unsent in conversations that have been closed.
    left_behind: Vec<String>,
}

impl Drafts {
    pub fn pane(&mut self, agent: &AgentId) -> &mut Pane {
        self.panes.entry(agent.clone()).or_default()
    }

    pub fn rows_to_answer(&self, agent: &AgentId, columns: u16) -> Option<usize> {
        self.panes.get(agent)?.rows_to_answer(columns)
    }

    pub fn is_scrolled_up(&self, agent: &AgentId) -> bool {
        self.panes.get(agent).is_some_and(Pane::is_scrolled_up)
    }

    pub fn move_pane(&mut self, from: &AgentId, to: AgentId) {
        let mut pane = self.panes.remove(from).unwrap_or_default();
        pane.closed();
        self.panes.insert(to, pane);
    }

    pub fn review(&mut self, agent: &AgentId) -> &mut Review {
        self.reviews.entry(agent.clone()).or_default()
    }

    pub fn conversation_closed(&mut self) {
        *self = Self {
            left_behind: self.never_sent(),
            ..Self::default()
        };
    }

    pub fn never_sent(&self) -> Vec<String> {
        [self.left_behind.clone(), self.texts()].concat()
    }

    /// Each text that the user can still send.
    pub fn texts(&self) -> Vec<String> {
        let mut texts = vec![self.new_task.text(), self.agents.message.text()];
        texts.extend(self.panes.values().map(Pane::draft_text));
        texts.extend(self.reviews.values().flat_map(Review::unsent_texts));
        texts.retain(|text| !text.trim().is_empty());
        texts.sort();
        texts
    }
}
