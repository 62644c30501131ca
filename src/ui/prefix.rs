//! The commands that follow the prefix key.

use crossterm::event::KeyCode;

use super::{Action, Detour, Focus, Ui, World};
use crate::agents::AgentId;
use crate::config::Key;
use crate::terminal::Emulator;

pub const HINTS: [(&str, &str); 5] =
    [("a", "agents"), ("y", "next approval"), ("o", "next pane"), ("x", "close pane"), ("[", "scroll back")];

const PAGE_UP: &str = "\x1b[5~";

impl Ui {
    pub(super) fn prefixed(&mut self, key: Key, raw: Vec<u8>, pi: &mut Emulator, world: &World) -> Vec<Action> {
        if key == world.config.prefix {
            return vec![Action::ToPi(raw)];
        }
        match key.bare() {
            Some(KeyCode::Char('a')) => self.open_drawer(false, world),
            Some(KeyCode::Char('y')) => self.next_approval(world),
            Some(KeyCode::Char('[')) => match self.focused_pane().cloned() {
                Some(agent) => self.panes.entry(agent).or_default().scroll(-(self.layout.pi_size.rows as isize) / 2),
                // In this mode Pi has the history itself.
                None if pi.is_fullscreen() => return vec![Action::ToPi(PAGE_UP.into())],
                None => {
                    self.focus_pi(world.now);
                    self.scrollback.take_keyboard(self.layout.pi.height, pi);
                }
            },
            Some(KeyCode::Char('o')) => self.next_pane(world),
            Some(KeyCode::Char('x')) => {
                if let Some(agent) = self.focused_pane().or(self.open.last()).cloned() {
                    self.close_pane(&agent);
                    self.focus_pi(world.now);
                }
            }
            _ => {}
        }
        Vec::new()
    }

    fn next_pane(&mut self, world: &World) {
        let after = self.open.iter().position(|pane| Some(pane) == self.focused_pane()).map_or(0, |at| at + 1);
        match self.open.get(after) {
            Some(agent) => self.focus_pane(agent.clone(), world),
            None => self.focus_pi(world.now),
        }
    }

    /// The focused pane's own question comes first.
    fn next_approval(&mut self, world: &World) {
        let asking = world.agents.active().filter(|agent| agent.needs_you());
        let Some(agent) = asking.min_by_key(|agent| Some(&agent.id) != self.focused_pane()) else {
            return self.toast("No agent is waiting for you.", world.now);
        };
        if self.focused_pane() != Some(&agent.id) {
            self.detour = Some(Detour { from: self.focused_pane().cloned(), opened: !self.open.contains(&agent.id) });
        }
        self.focus_pane(agent.id.clone(), world);
    }

    pub(super) fn end_detour(&mut self, agent: &AgentId, world: &World) {
        let Some(detour) = self.detour.take() else { return };
        if detour.opened {
            self.close_pane(agent);
        }
        match detour.from {
            // Not `focus_pane`: a question that has come meanwhile must not get the next key.
            Some(pane) if self.open.contains(&pane) => self.focus = Focus::Pane(pane),
            _ => self.focus_pi(world.now),
        }
    }
}
