//! What fills the layout's rectangles: Pi, shells and the agents' panes.

pub mod agent;
pub mod pi;
pub mod scrollback;
pub mod terminal;

use crate::agents::AgentId;
use crate::terminal::TerminalId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Tile {
    Terminal(TerminalId),
    Agent(AgentId),
}

impl Tile {
    pub const PI: Self = Self::Terminal(TerminalId::PI);

    pub fn agent(&self) -> Option<&AgentId> {
        match self {
            Self::Agent(agent) => Some(agent),
            Self::Terminal(_) => None,
        }
    }

    pub fn terminal(&self) -> Option<TerminalId> {
        match self {
            Self::Terminal(id) => Some(*id),
            Self::Agent(_) => None,
        }
    }
}
