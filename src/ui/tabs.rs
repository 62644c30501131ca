//! The list of tabs. Pi is always in the first, and each tile is in only one.

use super::tab::Tab;
use super::tiles::Tile;
use crate::agents::AgentId;

/// One for each of the keys `1` to `9`.
pub const MAX_TABS: usize = 9;

pub struct Tabs {
    tabs: Vec<Tab>,
    current: usize,
    previous: usize,
}

impl Default for Tabs {
    fn default() -> Self {
        Self {
            tabs: vec![Tab::new(Tile::PI)],
            current: 0,
            previous: 0,
        }
    }
}

impl Tabs {
    pub fn all(&self) -> &[Tab] {
        &self.tabs
    }

    pub fn current_index(&self) -> usize {
        self.current
    }

    pub fn current(&self) -> &Tab {
        &self.tabs[self.current]
    }

    pub fn current_mut(&mut self) -> &mut Tab {
        &mut self.tabs[self.current]
    }

    pub fn agents(&self) -> impl Iterator<Item = &AgentId> {
        self.tabs.iter().flat_map(Tab::agents)
    }

    pub fn index_of(&self, tile: &Tile) -> Option<usize> {
        self.tabs.iter().position(|tab| tab.tiles().contains(tile))
    }

    pub fn go_to(&mut self, index: usize) {
        if index < self.tabs.len() && index != self.current {
            self.previous = std::mem::replace(&mut self.current, index);
        }
    }

    pub fn previous_index(&self) -> usize {
        self.previous
    }

    /// Adds the tile to the current tab, unless a tab has it.
    pub fn open(&mut self, tile: &Tile) {
        if self.index_of(tile).is_none() {
            self.current_mut().open(tile);
        }
    }

    /// Goes to the tab that has the tile, or else opens it in the current one.
    pub fn show(&mut self, tile: &Tile) {
        self.open(tile);
        self.go_to(self.index_of(tile).unwrap_or(self.current));
    }

    pub fn focus(&mut self, tile: Tile) {
        self.show(&tile);
        self.current_mut().set_focus(tile);
    }

    pub fn stop_watching(&mut self) {
        self.tabs
            .iter_mut()
            .for_each(|tab| tab.set_watching_all(false));
    }

    pub fn is_full(&self) -> bool {
        self.tabs.len() >= MAX_TABS
    }

    /// Gives the tile a new tab, and goes there.
    pub fn add(&mut self, tile: Tile) {
        self.close(&tile);
        self.tabs.push(Tab::new(tile));
        self.go_to(self.tabs.len() - 1);
    }

    pub fn close(&mut self, tile: &Tile) {
        let at = match self.index_of(tile) {
            Some(at) if *tile != Tile::PI => at,
            _ => return,
        };
        self.tabs[at].close(tile);
        if self.tabs[at].tiles().is_empty() {
            self.tabs.remove(at);
            if self.current == at {
                self.current = std::mem::take(&mut self.previous);
            }
            for index in [&mut self.current, &mut self.previous] {
                *index = if *index == at {
                    0
                } else {
                    *index - usize::from(*index > at)
                };
            }
        }
    }

    /// Returns whether `old` was open.
    pub fn replace(&mut self, old: &Tile, new: &Tile) -> bool {
        if self.index_of(old).is_none() {
            return false;
        }
        self.close(new);
        self.tabs.iter_mut().for_each(|tab| tab.replace(old, new));
        true
    }
}
