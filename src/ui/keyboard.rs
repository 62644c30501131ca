//! Sends each key and paste to the first that wants it: the prefix, the open layer, the focused pane, or Pi.

use crossterm::event::KeyCode;

use super::prefix::Prefix;
use super::tiles::agent::{Pane, PaneResponse};
use super::{Action, AgentsAction, AppState, Ui};
use crate::agents::Millis;
use crate::config::keymap::Command;
use crate::terminal::{Emulator, Input, Kind, Press};

/// A `y` or `n` that more text follows within this time was the start of a word.
const WORD_TIME: Millis = 350;

/// What is remembered from one key to the next.
#[derive(Default)]
pub struct Keyboard {
    pub prefix: Prefix,
    /// When the last key came, if it was text.
    typed_at: Option<Millis>,
    /// A `y` or `n` on a confirmation, and when it counts as the answer if no more text has come.
    pending_answer: Option<(Press, Millis)>,
    /// The terminal has said that its window has lost the focus.
    is_window_unfocused: bool,
}

impl Keyboard {
    pub fn drop_pending_answer(&mut self) {
        self.pending_answer = None;
    }
}

impl Ui {
    pub(super) fn route(&mut self, input: Input, pi: &mut Emulator, app: &AppState) -> Vec<Action> {
        let to_pi = |input: Input, is_wanted: bool| {
            Vec::from_iter(is_wanted.then_some(Action::ToPi(input.raw)))
        };
        match input.kind {
            Kind::Reply => return vec![Action::ToPi(pi.replies.received(input.raw))],
            Kind::Focus(focused) => {
                self.keyboard.is_window_unfocused = !focused;
                return to_pi(input, pi.modes().focus);
            }
            _ => {}
        }
        let Some(input) = self.pi.hold(input) else {
            return Vec::new();
        };
        match input.kind {
            Kind::Mouse(mouse) => self.mouse(mouse, pi, app),
            Kind::Key(press) => self.key(press, input.raw, pi, app),
            Kind::Paste => self.paste(&input, pi, app),
            _ => to_pi(input, self.is_pi_focused()),
        }
    }

    pub fn is_window_unfocused(&self) -> bool {
        self.keyboard.is_window_unfocused
    }

    /// The extension has said whether Pi left the last `↓` unused. Returns the input that was held until then.
    pub fn down_key_answered(&mut self, is_unused: bool, app: &AppState) -> Vec<Input> {
        let held = self.pi.release_held();
        if is_unused && held.is_some() {
            self.open_drawer(false, app);
        }
        held.unwrap_or_default()
    }

    /// When [`Self::tick`] will have something to return.
    pub fn deadline(&self) -> Option<Millis> {
        let answer = self.keyboard.pending_answer.map(|(_, deadline)| deadline);
        self.pi.deadline().into_iter().chain(answer).min()
    }

    /// Returns what a `y` or `n` that nothing has followed does, and input that has been held too long.
    pub fn tick(&mut self, app: &AppState) -> (Vec<Action>, Vec<Input>) {
        let due = self
            .keyboard
            .pending_answer
            .take_if(|(_, deadline)| *deadline <= app.now);
        let actions = due.map(|(letter, _)| self.answer_with(letter, app));
        (actions.unwrap_or_default(), self.pi.tick(app.now))
    }

    fn focused_pane(&mut self) -> Option<&mut Pane> {
        Some(self.drafts.pane(self.tab.focused()?))
    }

    fn is_confirming(&mut self) -> bool {
        self.focused_pane().is_some_and(|pane| pane.is_confirming())
    }

    fn answer_with(&mut self, letter: Press, app: &AppState) -> Vec<Action> {
        if self.is_confirming() {
            self.key_for_pane(letter, app)
        } else {
            Vec::new()
        }
    }

    fn key(
        &mut self,
        press: Press,
        raw: Vec<u8>,
        pi: &mut Emulator,
        app: &AppState,
    ) -> Vec<Action> {
        if let Some((letter, _)) = self.keyboard.pending_answer.take() {
            if press.typed.text().is_none() && press.key.code != KeyCode::Backspace {
                let mut actions = self.answer_with(letter, app);
                if press.key.code != KeyCode::Enter {
                    actions.extend(self.key(press, raw, pi, app));
                }
                return actions;
            }
            // The letter began a word, so it goes into the draft.
            self.focused_pane().into_iter().for_each(Pane::leave_dialog);
            self.key_for_pane(letter, app);
        }
        let is_typing = self
            .keyboard
            .typed_at
            .is_some_and(|last| app.now < last + 2 * WORD_TIME);
        self.keyboard.typed_at = press.typed.text().map(|_| app.now);
        if let Some(actions) = self.prefixed(press.key, &raw, pi, app) {
            return actions;
        }
        if app.config.keys.find("anywhere", press.key) == Some(Command::Dashboard) {
            self.open_dashboard();
            Vec::new()
        } else if let Some(response) = self.with_layer(app, |layer, cx| layer.key(press, &raw, cx))
        {
            self.apply(response, app)
        } else if self.tab.focused().is_none() {
            self.key_for_pi(press, raw, is_typing, pi, app)
                .into_iter()
                .collect()
        } else if matches!(press.typed.text(), Some('y' | 'n')) && self.is_confirming() {
            self.keyboard.pending_answer = Some((press, app.now + WORD_TIME));
            Vec::new()
        } else {
            self.key_for_pane(press, app)
        }
    }

    fn key_for_pi(
        &mut self,
        press: Press,
        raw: Vec<u8>,
        is_typing: bool,
        pi: &mut Emulator,
        app: &AppState,
    ) -> Option<Action> {
        if self.pi.exit().is_some() {
            self.pi.key_after_exit(press.key, is_typing)
        } else if self.pi.scrollback.has_keyboard() {
            self.pi.got_keyboard(app.now);
            // The bottom row of the screen is taken by the hints.
            let rows = self.layout.pi.height.min(self.size.rows.saturating_sub(1));
            self.pi
                .scrollback
                .key(press.key, self.layout.pi.width, rows, pi)
                .map(Action::Copy)
        } else {
            self.pi.key(press.key, raw, app, &self.theme)
        }
    }

    fn key_for_pane(&mut self, press: Press, app: &AppState) -> Vec<Action> {
        let Some(agent) = self.tab.focused().and_then(|id| app.agents.get(id)) else {
            return Vec::new();
        };
        match self
            .drafts
            .pane(&agent.id)
            .key(press, agent, &app.config.keys, &self.theme)
        {
            PaneResponse::Handled => {}
            PaneResponse::Event(event) => return vec![event.into()],
            PaneResponse::Send(text, when) => {
                return vec![
                    AgentsAction::SendDraft {
                        to: agent.id.clone(),
                        text,
                        when,
                    }
                    .into(),
                ];
            }
            PaneResponse::Answered(event) => {
                self.return_from_question(&agent.id, app.now);
                return event.into_iter().map(Action::from).collect();
            }
            PaneResponse::FocusPi => self.focus_pi(app.now),
            PaneResponse::Close => {
                self.tab.take_return_point();
                self.close_pane(&agent.id);
                self.open_drawer(false, app);
            }
        }
        Vec::new()
    }

    fn paste(&mut self, input: &Input, pi: &Emulator, app: &AppState) -> Vec<Action> {
        (self.keyboard.prefix, self.keyboard.pending_answer) = Default::default();
        let for_pi = if pi.modes().bracketed_paste {
            &input.raw
        } else {
            input.pasted()
        };
        let text = || String::from_utf8_lossy(input.pasted());
        if let Some(response) = self.with_layer(app, |layer, cx| layer.paste(&text(), for_pi, cx)) {
            self.apply(response, app)
        } else if let Some(agent) = self.tab.focused().and_then(|id| app.agents.get(id)) {
            self.drafts.pane(&agent.id).paste(&text(), agent);
            Vec::new()
        } else {
            self.pi.scrollback = Default::default();
            vec![Action::ToPi(for_pi.to_vec())]
        }
    }
}
