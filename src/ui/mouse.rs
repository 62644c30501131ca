//! Sends each mouse event to what is under it.

use ratatui::layout::Position;

use super::{Action, Focus, Ui, World};
use crate::terminal::{Button, Emulator, Gesture, Mouse};

const WHEEL_ROWS: isize = 3;

impl Ui {
    pub(super) fn mouse(&mut self, mouse: Mouse, pi: &mut Emulator, world: &World) -> Vec<Action> {
        let gesture = mouse.gesture();
        let in_pi = match gesture {
            Gesture::Drag | Gesture::Up => self.dragging_in_pi,
            _ => self.layout.pi.contains(mouse.at),
        };
        if let Gesture::Down(_) = gesture {
            self.dragging_in_pi = in_pi;
            if in_pi {
                self.focus_pi(world.now);
            }
        }
        if in_pi {
            let size = self.layout.pi_size;
            let at = Position::new(mouse.at.x.min(size.columns - 1), mouse.at.y.min(size.rows - 1));
            return mouse.encode(at, &pi.modes()).map(Action::ToPi).into_iter().collect();
        }
        match (gesture, self.layout.pane_at(mouse.at).cloned(), &mut self.focus) {
            (Gesture::Wheel(notches), Some(agent), _) => {
                self.panes.entry(agent).or_default().scroll(notches * WHEEL_ROWS)
            }
            (Gesture::Wheel(notches), None, Focus::Drawer(drawer)) => drop(drawer.step(notches, world)),
            (Gesture::Down(Button::Left), Some(agent), _) => self.focus_pane(agent, world),
            (Gesture::Down(Button::Left), None, Focus::Drawer(drawer)) => {
                if let Some(agent) = drawer.agent_at(mouse.at) {
                    self.focus_pane(agent, world);
                }
            }
            (Gesture::Down(Button::Left), None, _) if self.layout.status.contains(mouse.at) => {
                self.open_drawer(false, world)
            }
            _ => {}
        }
        Vec::new()
    }
}
