//! Opens and closes the tiles of shells, and follows what runs in them.

use super::layers::confirm::Confirm;
use super::tabs::MAX_TABS;
use super::tiles::Tile;
use super::{Action, AppState, ShellAction, Ui};
use crate::agents::AgentId;
use crate::terminal::TerminalId;

pub enum ShellPlace {
    Split,
    NewTab,
    /// It stands in for the agent's pane until it exits.
    InsteadOf(AgentId),
}

impl Ui {
    /// `place` names the agent or the folder that the shell is for.
    pub fn add_shell(&mut self, id: TerminalId, place: String, at: &ShellPlace) {
        let tile = Tile::Terminal(id);
        (
            self.terminals.get_mut(id).place,
            self.layer,
            self.return_point,
        ) = (place, None, None);
        match at {
            ShellPlace::Split => self.tabs.current_mut().set_zoomed(false),
            ShellPlace::NewTab => self.tabs.add(tile.clone()),
            ShellPlace::InsteadOf(agent) => {
                _ = self.tabs.replace(&Tile::Agent(agent.clone()), &tile)
            }
        }
        self.tabs.focus(tile);
    }

    pub fn remove_shell(&mut self, id: TerminalId, at: &ShellPlace, app: &AppState) {
        let (tile, had_keyboard) = (Tile::Terminal(id), self.focused_terminal() == Some(id));
        match at {
            ShellPlace::InsteadOf(agent) if app.agents.get(agent).is_some() => {
                _ = self.tabs.replace(&tile, &Tile::Agent(agent.clone()))
            }
            _ => self.tabs.close(&tile),
        }
        self.terminals.remove(id);
        if had_keyboard {
            self.pi.got_keyboard(app.now);
            self.confirm = None;
        }
    }

    pub fn draft_edited(&mut self, agent: &AgentId, before: &str, text: &str) {
        self.drafts.pane(agent).draft_edited(before, text);
    }

    /// Returns whether that changes the screen.
    pub fn describe_shell(&mut self, id: TerminalId, command: Option<String>, title: &str) -> bool {
        self.terminals.get_mut(id).describe(command, title)
    }

    pub fn bell_rang(&mut self, id: TerminalId) {
        self.terminals.get_mut(id).has_rung = !self.is_visible(id);
    }

    pub fn confirm_closing(&mut self, id: TerminalId, command: &str) {
        self.confirm = Some(Confirm {
            question: format!("{command} is still running. End it and close the pane?"),
            actions: vec![
                ShellAction::Close {
                    id,
                    is_confirmed: true,
                }
                .into(),
            ],
        });
    }

    /// The shell is for the focused or selected agent, unless it gets a tab.
    pub(super) fn open_shell(&mut self, in_new_tab: bool, app: &AppState) -> Vec<Action> {
        if in_new_tab && !self.has_room_for_tab(app) {
            return Vec::new();
        }
        let selected = self
            .layer
            .as_ref()
            .and_then(|layer| layer.selected_agent(app));
        let agent = selected.or(self.focused_agent().cloned());
        let agent = if in_new_tab { None } else { agent };
        vec![ShellAction::Open { agent, in_new_tab }.into()]
    }

    pub(super) fn has_room_for_tab(&mut self, app: &AppState) -> bool {
        if self.tabs.is_full() {
            self.toast(
                format!("The limit is {MAX_TABS} tabs. Close one first."),
                app.now,
            );
        }
        !self.tabs.is_full()
    }
}
