//! Layers: the views that open over or below the tiles and take the keyboard. One is open at a time.

pub mod composer;
pub mod confirm;
pub mod dashboard;
pub mod drawer;
pub mod help;
pub mod race;
pub mod review;

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};

use super::drafts::Drafts;
use super::widgets::theme::Theme;
use super::{Action, AppState};
use crate::agents::AgentId;
use crate::terminal::Press;

pub struct LayerContext<'a> {
    pub app: &'a AppState<'a>,
    pub theme: &'a Theme,
    pub drafts: &'a mut Drafts,
}

#[derive(Clone, Copy)]
pub enum Placement {
    /// It takes the place of Pi and the panes.
    Covering,
    Below {
        rows: u16,
    },
}

/// What a layer makes of an input.
pub enum Response {
    /// The layer stays open.
    Handled(Vec<Action>),
    /// The layer closes, and Pi gets the keyboard.
    Close(Vec<Action>),
    /// Another view takes the layer's place.
    Show(Destination),
}

impl Response {
    pub const HANDLED: Self = Self::Handled(Vec::new());
    pub const CLOSE: Self = Self::Close(Vec::new());
}

pub enum Destination {
    Layer(Box<dyn Layer>),
    Drawer,
    /// The agent's pane, with the keyboard.
    Pane(AgentId),
    /// The agent's pane, while Pi has the keyboard.
    PaneBesidePi(AgentId),
    /// A pane for each running agent.
    AllPanes,
}

pub trait Layer {
    /// `None` closes the layer, because it has nothing left to show.
    fn placement(&mut self, _columns: u16, _cx: &LayerContext) -> Option<Placement> {
        Some(Placement::Covering)
    }

    /// Returns the position of the cursor, if the layer has one.
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut LayerContext) -> Option<Position>;

    /// `raw` is what Pi would have received, here and in `paste`.
    fn key(&mut self, press: Press, raw: &[u8], cx: &mut LayerContext) -> Response;

    fn paste(&mut self, _text: &str, _raw: &[u8], _cx: &mut LayerContext) -> Response {
        Response::HANDLED
    }

    fn wheel(&mut self, _at: Position, _notches: isize, _cx: &mut LayerContext) {}

    fn click(&mut self, _at: Position) -> Response {
        Response::HANDLED
    }

    /// The agents whose transcripts it draws from. They are kept in memory.
    fn agents_in_view(&self, _app: &AppState) -> Vec<AgentId> {
        Vec::new()
    }

    /// The agent whose changes it shows.
    fn reviewed_agent(&self) -> Option<&AgentId> {
        None
    }

    /// Whether it lists the agents, so that the status line need not offer the list.
    fn lists_agents(&self) -> bool {
        false
    }
}
