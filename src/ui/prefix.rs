//! The commands that follow the prefix key.

use super::layers::composer::Composer;
use super::layers::help::Help;
use super::{Action, AppState, Ui};
use crate::agents::Event;
use crate::config::Key;
use crate::config::keymap::{Command, Direction};
use crate::terminal::Emulator;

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
    /// `None` if the key is neither the prefix nor follows it.
    pub(super) fn prefixed(
        &mut self,
        key: Key,
        raw: &[u8],
        pi: &mut Emulator,
        app: &AppState,
    ) -> Option<Vec<Action>> {
        let command = app.config.keys.find("prefix", key);
        match std::mem::take(&mut self.keyboard.prefix) {
            Prefix::Pressed if key == app.config.prefix => {
                return Some(vec![Action::ToPi(raw.to_vec())]);
            }
            Prefix::Pressed => {}
            Prefix::Resizing if matches!(command, Some(Command::Resize(_))) => {}
            _ if key == app.config.prefix => {
                self.keyboard.prefix = Prefix::Pressed;
                return Some(Vec::new());
            }
            _ => return None,
        }
        Some(
            command
                .map(|command| self.handle_command(command, pi, app))
                .unwrap_or_default(),
        )
    }

    fn handle_command(
        &mut self,
        command: Command,
        pi: &mut Emulator,
        app: &AppState,
    ) -> Vec<Action> {
        let focused = self.tab.focused().cloned();
        match command {
            Command::Drawer => self.open_drawer(false, app),
            Command::Dashboard => self.open_dashboard(),
            Command::Help => self.open_layer(Box::<Help>::default()),
            Command::New => self.open_layer(Box::new(Composer)),
            Command::Detach => return vec![Action::Detach],
            Command::Approval => self.jump_to_question(app),
            Command::Zoom => self.tab.set_zoomed(!self.tab.is_zoomed()),
            Command::Layout if self.tab.panes().is_empty() => {
                self.toast("No pane is open.", app.now)
            }
            Command::Layout => self.tab.next_arrangement(),
            Command::NextPane => self.focus_tile(self.tab.next_tile(), app),
            Command::Move(direction) => {
                self.tab.set_zoomed(false);
                self.arrange(app);
                if let Some(tile) = self.layout.beside(focused.as_ref(), direction) {
                    self.focus_tile(tile, app);
                }
            }
            Command::Resize(direction) => self.move_border(direction, app),
            Command::Close => {
                if let Some(agent) = focused.or(self.tab.panes().last().cloned()) {
                    self.close_pane(&agent);
                    self.focus_pi(app.now);
                }
            }
            Command::Background => return self.send_to_background(app),
            Command::Scroll => match focused {
                Some(agent) => self
                    .drafts
                    .pane(&agent)
                    .scroll(-(self.layout.pi_size.rows as isize) / 2),
                // In this mode Pi has the history itself.
                None if pi.is_fullscreen() => return vec![Action::ToPi(PAGE_UP.into())],
                None => {
                    self.focus_pi(app.now);
                    self.pi.scrollback.take_keyboard(self.layout.pi.height, pi);
                }
            },
            _ => {}
        }
        Vec::new()
    }

    fn move_border(&mut self, direction: Direction, app: &AppState) {
        self.keyboard.prefix = Prefix::Resizing;
        self.arrange(app);
        let by = match direction {
            Direction::Left => -4,
            Direction::Right => 4,
            Direction::Up => -2,
            Direction::Down => 2,
        };
        let border = self.layout.border_of(
            self.tab.focused(),
            matches!(direction, Direction::Left | Direction::Right),
        );
        self.tab
            .shift_border(border.and_then(|border| self.layout.shifted(border, |_| by)));
    }

    /// Releases the call that waits for the focused agent, or with Pi focused every call that waits.
    fn send_to_background(&mut self, app: &AppState) -> Vec<Action> {
        let awaited = app
            .agents
            .active()
            .filter(|agent| app.agents.waiting_for(agent).next().is_some());
        let chosen = awaited.filter(|agent| {
            self.tab
                .focused()
                .is_none_or(|focused| *focused == agent.id)
        });
        let actions: Vec<Action> = chosen
            .map(|agent| Event::Background(agent.id.clone()).into())
            .collect();
        if actions.is_empty() {
            self.toast("No call is waiting for an agent.", app.now);
        }
        actions
    }
}
