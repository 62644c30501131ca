//! Sends each mouse event to what is under it. A drag stays with what it began in.

use ratatui::layout::{Position, Rect};

use crate::terminal::{Button, Emulator, Gesture, Mouse, Tracking};
use crate::ui::compositor::glyphs;
use crate::ui::layout::Border;
use crate::ui::tiles::scrollback;
use crate::ui::widgets::selection::{Point, Selection};
use crate::ui::{Action, AppState, Ui};

pub const WHEEL_ROWS: isize = 3;

#[derive(Clone, Copy)]
pub enum Drag {
    /// Pi has asked for the mouse, and does its own selecting.
    ForPi,
    Border(Border),
    OverPi(Selection),
    OverPane(Rect, Selection),
}

fn nearest(at: Position, area: Rect) -> Position {
    Position::new(
        at.x.min(area.right().saturating_sub(1)).max(area.x),
        at.y.min(area.bottom().saturating_sub(1)).max(area.y),
    )
}

impl Ui {
    pub(super) fn mouse(&mut self, mouse: Mouse, pi: &mut Emulator, app: &AppState) -> Vec<Action> {
        let for_pi = mouse
            .encode(nearest(mouse.at, self.layout.pi), &pi.modes())
            .map(Action::ToPi);
        match mouse.gesture() {
            Gesture::Drag => self.extend_drag(mouse.at, pi),
            Gesture::Up => {
                let copied = self.end_drag(pi);
                return if let Some(Drag::ForPi) = self.drag.take() {
                    for_pi
                } else {
                    copied
                }
                .into_iter()
                .collect();
            }
            gesture if self.layout.pi.contains(mouse.at) => {
                self.over_pi(gesture, mouse.at, pi, app);
                return for_pi.into_iter().collect();
            }
            gesture => return self.over_own_views(gesture, mouse.at, app),
        }
        for_pi
            .filter(|_| mouse.gesture() == Gesture::Drag && matches!(self.drag, Some(Drag::ForPi)))
            .into_iter()
            .collect()
    }

    fn point_in_pi(&self, at: Position, pi: &Emulator) -> Point {
        let at = nearest(at, self.layout.pi);
        (self.pi.scrollback.top(pi) + usize::from(at.y), at.x)
    }

    fn over_pi(&mut self, gesture: Gesture, at: Position, pi: &Emulator, app: &AppState) {
        let pi_wants_mouse = pi.modes().tracking != Tracking::Off;
        match gesture {
            Gesture::Down(_) => {
                self.focus_pi(app.now);
                let point = self.point_in_pi(at, pi);
                self.drag = Some(if pi_wants_mouse {
                    Drag::ForPi
                } else {
                    Drag::OverPi(Selection {
                        anchor: point,
                        head: point,
                    })
                });
            }
            Gesture::Wheel(notches) if !pi_wants_mouse => {
                self.pi.scrollback.scroll(notches * WHEEL_ROWS, pi)
            }
            _ => {}
        }
    }

    fn over_own_views(&mut self, gesture: Gesture, at: Position, app: &AppState) -> Vec<Action> {
        match (
            gesture,
            self.layout.border_at(at),
            self.layout.pane_at(at).cloned(),
        ) {
            (Gesture::Down(Button::Left), Some(border), pane) => {
                self.drag = Some(Drag::Border(border));
                pane.into_iter()
                    .for_each(|(agent, _)| self.focus_pane(agent, app));
            }
            (Gesture::Down(Button::Left), None, Some((agent, area))) => {
                self.keyboard.drop_pending_answer();
                let point = (at.y.into(), at.x);
                self.drag = Some(Drag::OverPane(
                    area,
                    Selection {
                        anchor: point,
                        head: point,
                    },
                ));
                self.focus_pane(agent, app);
            }
            (Gesture::Down(Button::Left), ..)
                if self.layout.status.contains(at) && !self.is_list_open() =>
            {
                self.open_drawer(false, app)
            }
            (Gesture::Down(Button::Left), ..) => {
                if let Some(response) = self.with_layer(app, |layer, _| layer.click(at)) {
                    return self.apply(response, app);
                }
            }
            (Gesture::Wheel(notches), _, Some((agent, _))) => {
                self.drafts.pane(&agent).scroll(notches * WHEEL_ROWS)
            }
            (Gesture::Wheel(notches), ..) => {
                _ = self.with_layer(app, |layer, cx| layer.wheel(at, notches, cx))
            }
            _ => {}
        }
        Vec::new()
    }

    fn extend_drag(&mut self, at: Position, pi: &Emulator) {
        match self.drag {
            Some(Drag::Border(border)) => {
                let by = |place: Rect| {
                    if border.row.is_some() {
                        at.y as i16 - place.y as i16
                    } else {
                        at.x as i16 - place.x as i16
                    }
                };
                self.tab.shift_border(self.layout.shifted(border, by));
            }
            Some(Drag::OverPi(selection)) => {
                // At an edge, the selection goes on into what is out of sight.
                let push =
                    isize::from(at.y + 1 >= self.layout.pi.bottom()) - isize::from(at.y == 0);
                if selection.head.0 != selection.anchor.0 {
                    self.pi.scrollback.scroll(push, pi);
                }
                self.drag = Some(Drag::OverPi(Selection {
                    head: self.point_in_pi(at, pi),
                    ..selection
                }));
            }
            Some(Drag::OverPane(area, selection)) => {
                let at = nearest(at, area);
                self.drag = Some(Drag::OverPane(
                    area,
                    Selection {
                        head: (at.y.into(), at.x),
                        ..selection
                    },
                ));
            }
            _ => {}
        }
    }

    fn end_drag(&mut self, pi: &mut Emulator) -> Option<Action> {
        let mut text = String::new();
        match self.drag? {
            Drag::OverPi(selection) if selection.anchor != selection.head => {
                text = scrollback::text(selection, self.layout.pi.width, pi)
            }
            Drag::OverPane(area, selection) if selection.anchor != selection.head => {
                for y in selection.lines() {
                    selection.copy(
                        (y, area.x),
                        glyphs(
                            &self.compositor.drawing().buffer,
                            area.x..area.right(),
                            y as u16,
                        ),
                        false,
                        &mut text,
                    );
                }
            }
            _ => return None,
        }
        Some(Action::Copy(text))
    }
}
