//! The commands that follow the prefix key.

use crate::agents::{AgentId, Event};
use crate::config::Key;
use crate::config::keymap::{Command, Way};
use crate::terminal::Emulator;
use crate::ui::layers::composer::Composer;
use crate::ui::{Action, AppState, Detour, Focus, Ui};

const PAGE_UP: &str = "\x1b[5~";

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Prefix {
    #[default]
    Idle,
    Pressed,
    /// A border has just been moved, and can be moved further without the prefix.
    Resizing,
}

impl Ui {
    /// `None` if the key is none of the prefix's business.
    pub(super) fn prefixed(
        &mut self,
        key: Key,
        raw: &[u8],
        pi: &mut Emulator,
        app: &AppState,
    ) -> Option<Vec<Action>> {
        let command = app.config.keys.find("prefix", key);
        match std::mem::take(&mut self.prefix) {
            Prefix::Pressed if key == app.config.prefix => {
                return Some(vec![Action::ToPi(raw.to_vec())]);
            }
            Prefix::Pressed => {}
            Prefix::Resizing if matches!(command, Some(Command::Resize(_))) => {}
            _ => {
                self.prefix = if key == app.config.prefix {
                    Prefix::Pressed
                } else {
                    Prefix::Idle
                };
                return (self.prefix == Prefix::Pressed).then(Vec::new);
            }
        }
        Some(
            command
                .map(|command| self.obey(command, pi, app))
                .unwrap_or_default(),
        )
    }

    fn obey(&mut self, command: Command, pi: &mut Emulator, app: &AppState) -> Vec<Action> {
        let focused = self.focused_pane().cloned();
        match command {
            Command::Drawer => self.open_drawer(false, app),
            Command::Dashboard => self.open_dashboard(),
            Command::Help => self.focus = Focus::Help(0),
            Command::New => self.focus = Focus::Composer,
            Command::Detach => return vec![Action::Detach],
            Command::Approval => self.next_approval(app),
            Command::Zoom => self.zoomed = !self.zoomed && !self.open.is_empty(),
            Command::Layout if self.open.is_empty() => self.toast("No pane is open.", app.now),
            Command::Layout => {
                (self.arrangement, self.zoomed, self.shifts) =
                    (self.arrangement.next(), false, Default::default())
            }
            Command::NextPane => {
                let after = self
                    .open
                    .iter()
                    .position(|pane| Some(pane) == focused.as_ref())
                    .map_or(0, |at| at + 1);
                self.focus_tile(self.open.get(after).cloned(), app);
            }
            Command::Move(way) => {
                self.zoomed = false;
                self.arrange(app);
                if let Some(tile) = self.layout.beside(focused.as_ref(), way) {
                    self.focus_tile(tile, app);
                }
            }
            Command::Resize(way) => {
                self.prefix = Prefix::Resizing;
                self.arrange(app);
                let by = match way {
                    Way::Left => -4,
                    Way::Right => 4,
                    Way::Up => -2,
                    Way::Down => 2,
                };
                let border = self
                    .layout
                    .border_of(focused.as_ref(), matches!(way, Way::Left | Way::Right));
                self.shifts
                    .extend(border.and_then(|border| self.layout.shifted(border, |_| by)));
            }
            Command::Close => {
                if let Some(agent) = focused.or(self.open.last().cloned()) {
                    self.close_pane(&agent);
                    self.focus_pi(app.now);
                }
            }
            Command::Background => {
                let awaited = app
                    .agents
                    .active()
                    .filter(|agent| app.agents.waiting_for(agent).next().is_some());
                let chosen = awaited
                    .filter(|agent| focused.as_ref().is_none_or(|focused| *focused == agent.id));
                let actions: Vec<Action> = chosen
                    .map(|agent| Action::Agents(Event::Background(agent.id.clone())))
                    .collect();
                if actions.is_empty() {
                    self.toast("No call is waiting for an agent.", app.now);
                }
                return actions;
            }
            Command::Scroll => match focused {
                Some(agent) => self
                    .panes
                    .entry(agent)
                    .or_default()
                    .scroll(-(self.layout.pi_size.rows as isize) / 2),
                // In this mode Pi has the history itself.
                None if pi.is_fullscreen() => return vec![Action::ToPi(PAGE_UP.into())],
                None => {
                    self.focus_pi(app.now);
                    self.scrollback.take_keyboard(self.layout.pi.height, pi);
                }
            },
            _ => {}
        }
        Vec::new()
    }

    fn focus_tile(&mut self, tile: Option<AgentId>, app: &AppState) {
        match tile {
            Some(agent) => self.focus_pane(agent, app),
            None => self.focus_pi(app.now),
        }
    }

    /// An agent that the user has asked for has started, or has not. Their text is kept until it has.
    pub fn started(&mut self, started: Result<AgentId, String>, app: &AppState) {
        match started {
            Ok(agent) => {
                self.composer = Composer::default();
                self.show_pane(&agent);
            }
            Err(reason) => self.toast(reason, app.now),
        }
    }

    /// The focused pane's own question comes first.
    fn next_approval(&mut self, app: &AppState) {
        let asking = app.agents.active().filter(|agent| agent.needs_you());
        let Some(agent) = asking.min_by_key(|agent| Some(&agent.id) != self.focused_pane()) else {
            return self.toast("No agent is waiting for you.", app.now);
        };
        if self.focused_pane() != Some(&agent.id) {
            self.detour = Some(Detour {
                from: self.focused_pane().cloned(),
                opened: !self.open.contains(&agent.id),
            });
        }
        self.focus_pane(agent.id.clone(), app);
    }

    pub(super) fn end_detour(&mut self, agent: &AgentId, app: &AppState) {
        let Some(detour) = self.detour.take() else {
            return;
        };
        if detour.opened {
            self.close_pane(agent);
        }
        match detour.from {
            // Not `focus_pane`: a question that has come meanwhile must not get the next key.
            Some(pane) if self.open.contains(&pane) => self.focus = Focus::Pane(pane),
            _ => self.focus_pi(app.now),
        }
    }
}
