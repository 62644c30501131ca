//! Which agents have a pane beside Pi, how the tiles are arranged, and which one has the keyboard.

use std::collections::HashMap;

use super::layers::Placement;
use super::layout::{self, Arrangement, Border};
use crate::agents::{AgentId, Agents};

/// Where the keyboard returns to after the user has jumped to a question and answered it.
pub struct ReturnPoint {
    pub from: Option<AgentId>,
    /// The pane was opened only for the question.
    pub closes_pane: bool,
}

#[derive(Default)]
pub struct Tab {
    /// In the order that they are shown.
    panes: Vec<AgentId>,
    /// `None` when Pi or a layer has the keyboard.
    focus: Option<AgentId>,
    /// While every running agent gets a pane as it starts: the agents that have been given one.
    watched: Option<Vec<AgentId>>,
    return_point: Option<ReturnPoint>,
    arrangement: Arrangement,
    zoomed: bool,
    /// How far the user has moved each border.
    shifts: HashMap<Border, i16>,
}

impl Tab {
    pub fn panes(&self) -> &[AgentId] {
        &self.panes
    }

    pub fn focused(&self) -> Option<&AgentId> {
        self.focus.as_ref()
    }

    pub fn set_focus(&mut self, agent: Option<AgentId>) {
        agent.iter().for_each(|agent| self.open(agent));
        self.focus = agent;
    }

    /// The pane after the focused tile, or `None` for Pi.
    pub fn next_tile(&self) -> Option<AgentId> {
        let focused = self
            .panes
            .iter()
            .position(|pane| Some(pane) == self.focused());
        self.panes.get(focused.map_or(0, |at| at + 1)).cloned()
    }

    pub fn open(&mut self, agent: &AgentId) {
        if !self.panes.contains(agent) {
            self.panes.push(agent.clone());
        }
    }

    pub fn close(&mut self, agent: &AgentId) {
        self.panes.retain(|open| open != agent);
        self.watched.take_if(|_| self.panes.is_empty());
        self.zoomed = false;
    }

    /// Returns whether `old` had a pane.
    pub fn replace(&mut self, old: &AgentId, new: &AgentId) -> bool {
        for agent in self
            .panes
            .iter_mut()
            .chain(&mut self.focus)
            .filter(|agent| *agent == old)
        {
            *agent = new.clone();
        }
        self.panes.contains(new)
    }

    pub fn watch_all(&mut self) {
        self.watched = Some(Vec::new());
    }

    /// A pane that the user has closed does not open again.
    pub fn open_new_agents(&mut self, agents: &Agents) {
        let Some(mut watched) = self.watched.take() else {
            return;
        };
        for agent in agents
            .active()
            .filter(|agent| agent.run.attempt().is_some())
        {
            if !watched.contains(&agent.id) {
                watched.push(agent.id.clone());
                self.open(&agent.id);
            }
        }
        self.watched = Some(watched);
    }

    /// Remembers where the keyboard is, before it jumps to this agent's question.
    pub fn set_return_point(&mut self, asking: &AgentId) {
        if self.focused() != Some(asking) {
            self.return_point = Some(ReturnPoint {
                from: self.focus.clone(),
                closes_pane: !self.panes.contains(asking),
            });
        }
    }

    pub fn take_return_point(&mut self) -> Option<ReturnPoint> {
        self.return_point.take()
    }

    pub fn is_zoomed(&self) -> bool {
        self.zoomed
    }

    pub fn set_zoomed(&mut self, zoomed: bool) {
        self.zoomed = zoomed && !self.panes.is_empty();
    }

    pub fn next_arrangement(&mut self) {
        (self.arrangement, self.zoomed) = (self.arrangement.next(), false);
        self.shifts.clear();
    }

    pub fn shift_border(&mut self, shift: Option<(Border, i16)>) {
        self.shifts.extend(shift);
    }

    pub fn layout_request(
        &self,
        layer: Option<Placement>,
        status: bool,
    ) -> layout::LayoutRequest<'_> {
        layout::LayoutRequest {
            panes: &self.panes,
            focused: self.focused(),
            arrangement: self.arrangement,
            zoomed: self.zoomed,
            shifts: &self.shifts,
            covered: matches!(layer, Some(Placement::Covering)),
            drawer: if let Some(Placement::Below { rows }) = layer {
                rows
            } else {
                0
            },
            status,
        }
    }
}
