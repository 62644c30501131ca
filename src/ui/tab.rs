//! One tab: its tiles, how they are arranged, and which one has the keyboard.

use std::collections::HashMap;

use super::layout::{Arrangement, Border};
use super::splits::{Side, Splits};
use super::tiles::Tile;
use crate::agents::{AgentId, Agents, RunStatus};
use crate::terminal::TerminalId;

pub struct Tab {
    /// The name that the user has given it.
    pub name: Option<String>,
    /// In the order that they are shown. A tab whose last tile closes is removed.
    tiles: Vec<Tile>,
    focus: Tile,
    /// `None` if an agent's pane has had the keyboard since.
    last_terminal: Option<TerminalId>,
    /// While every running agent gets a pane as it starts: the agents that have been given one.
    watched: Option<Vec<AgentId>>,
    pub arrangement: Arrangement,
    pub splits: Splits,
    zoomed: bool,
    /// How far the user has moved each border.
    pub shifts: HashMap<Border, i16>,
}

impl Tab {
    pub fn new(tile: Tile) -> Self {
        Self {
            name: None,
            tiles: vec![tile.clone()],
            last_terminal: tile.terminal(),
            focus: tile,
            watched: None,
            arrangement: Arrangement::default(),
            splits: Splits::default(),
            zoomed: false,
            shifts: HashMap::new(),
        }
    }

    pub fn tiles(&self) -> &[Tile] {
        &self.tiles
    }

    pub fn agents(&self) -> impl Iterator<Item = &AgentId> {
        self.tiles.iter().filter_map(Tile::agent)
    }

    pub fn focused(&self) -> &Tile {
        &self.focus
    }

    pub fn set_focus(&mut self, tile: Tile) {
        self.open(&tile);
        self.last_terminal = tile.terminal();
        self.focus = tile;
    }

    /// Where the keyboard goes when a view closes: the terminal that had it, or else the first tile.
    pub fn home(&self) -> Tile {
        let last = self
            .last_terminal
            .map(Tile::Terminal)
            .filter(|tile| self.tiles.contains(tile));
        last.or(self.tiles.first().cloned()).unwrap_or(Tile::PI)
    }

    pub fn next_tile(&self) -> Tile {
        let from_focus = self.tiles.iter().skip_while(|tile| **tile != self.focus);
        let mut after = from_focus.skip(1);
        after
            .next()
            .or(self.tiles.first())
            .unwrap_or(&self.focus)
            .clone()
    }

    pub fn open(&mut self, tile: &Tile) {
        if !self.tiles.contains(tile) {
            self.tiles.push(tile.clone());
        }
    }

    /// Gives a new tile half of the focused one's area.
    pub fn split(&mut self, new: Tile, side: Side) {
        let at = self.tiles.iter().position(|tile| *tile == self.focus);
        self.tiles.insert(at.map_or(0, |at| at + 1), new.clone());
        self.splits.add(self.focus.clone(), new, side);
        self.zoomed = false;
    }

    /// The tiles that the arrangement places. The others lie in their areas.
    pub fn arranged_tiles(&self) -> Vec<Tile> {
        let is_root = |tile: &&Tile| self.splits.root(tile) == *tile;
        self.tiles.iter().filter(is_root).cloned().collect()
    }

    pub fn close(&mut self, tile: &Tile) {
        let split_from = self.splits.all().iter().find(|split| split.new == *tile);
        let split_from = split_from.map(|split| split.of.clone());
        let neighbour = self.splits.remove(tile).or(split_from);
        let neighbour = neighbour.filter(|tile| tile.terminal().is_some());
        self.tiles.retain(|open| open != tile);
        if self.agents().next().is_none() && tile.agent().is_some() {
            self.watched = None;
        }
        if self.focus == *tile {
            self.set_focus_after_close(neighbour);
        }
        self.zoomed = false;
    }

    fn set_focus_after_close(&mut self, neighbour: Option<Tile>) {
        match neighbour {
            Some(terminal) => self.set_focus(terminal),
            None => self.focus = self.home(),
        }
    }

    pub fn replace(&mut self, old: &Tile, new: &Tile) {
        self.splits.replace(old, new);
        for tile in self
            .tiles
            .iter_mut()
            .chain([&mut self.focus])
            .filter(|tile| *tile == old)
        {
            *tile = new.clone();
        }
    }

    pub fn is_watching_all(&self) -> bool {
        self.watched.is_some()
    }

    pub fn set_watching_all(&mut self, is_on: bool) {
        self.watched = is_on.then(Vec::new);
    }

    /// The running agents that have not been given a pane yet. A pane that the user has closed does not open again.
    pub fn take_unwatched(&mut self, agents: &Agents) -> Vec<AgentId> {
        let Some(watched) = &mut self.watched else {
            return Vec::new();
        };
        // An agent that has ended gets a pane again for its next run.
        watched.retain(|id| agents.get(id).is_some_and(|agent| agent.run.is_active()));
        let running = agents
            .active()
            .filter(|agent| agent.run.status() == RunStatus::Running);
        let new: Vec<AgentId> = running
            .map(|agent| agent.id.clone())
            .filter(|id| !watched.contains(id))
            .collect();
        watched.extend(new.clone());
        new
    }

    pub fn is_zoomed(&self) -> bool {
        self.zoomed
    }

    pub fn set_zoomed(&mut self, zoomed: bool) {
        self.zoomed = zoomed && self.tiles.len() > 1;
    }

    pub fn next_arrangement(&mut self) {
        (self.arrangement, self.zoomed) = (self.arrangement.next(), false);
        self.splits.clear();
        self.shifts.clear();
    }
}
