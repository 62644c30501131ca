//! Pi's tile: which keys reach Pi, and what the user can do once Pi has exited.

use crossterm::event::KeyCode;

use crate::agents::Millis;
use crate::config::Key;
use crate::config::keymap::Keymap;
use crate::protocol::extension::PromptState;
use crate::terminal::{Input, TerminalId};
use crate::ui::layers::confirm;
use crate::ui::widgets::theme::Theme;
use crate::ui::{Action, AppState};

/// One Esc too many on the way out of our UI would stop Pi's work.
const ESC_GUARD_TIME: Millis = 500;
/// The extension answers a `↓` within a millisecond, unless another extension has taken the key from it.
const DOWN_TIMEOUT: Millis = 1_500;

/// Pi has exited, and the user has to say what becomes of the agents.
pub struct PiExit {
    pub reason: String,
    /// The user has chosen to stop them, and has yet to confirm.
    pub is_confirming: bool,
}

#[derive(Default)]
pub struct PiTile {
    pub prompt: PromptState,
    exit: Option<PiExit>,
    /// When Pi last got the keyboard back from one of our views.
    focused_at: Option<Millis>,
    /// Input that waits to hear whether Pi used a `↓`, and when to stop waiting.
    held: Option<(Vec<Input>, Millis)>,
}

impl PiTile {
    pub fn exit(&self) -> Option<&PiExit> {
        self.exit.as_ref()
    }

    pub fn set_exit_reason(&mut self, reason: Option<String>) {
        self.exit = reason.map(|reason| PiExit {
            reason,
            is_confirming: false,
        });
        self.prompt = PromptState::Away;
    }

    pub fn got_keyboard(&mut self, now: Millis) {
        self.focused_at = Some(now);
    }

    pub fn text_was_typed(&mut self) {
        self.focused_at = None;
    }

    /// `is_typing` says that text came just before. Pi can die in the middle of a sentence, whose letters are no commands.
    pub fn key_after_exit(&mut self, key: Key, is_typing: bool, keys: &Keymap) -> Option<Action> {
        let exit = self.exit.as_mut()?;
        match (std::mem::take(&mut exit.is_confirming), key.bare()) {
            (true, _) if confirm::is_yes(key, keys) => Some(Action::Quit),
            _ if is_typing => None,
            (_, Some(KeyCode::Enter)) => Some(Action::RestartPi),
            (_, Some(KeyCode::Char('d'))) => Some(Action::Detach),
            (_, code) => {
                exit.is_confirming = code == Some(KeyCode::Char('s'));
                None
            }
        }
    }

    pub fn key(&mut self, key: Key, raw: Vec<u8>, app: &AppState, theme: &Theme) -> Option<Action> {
        if key.bare() == Some(KeyCode::Esc)
            && self
                .focused_at
                .is_some_and(|at| app.now < at + ESC_GUARD_TIME)
        {
            return None;
        }
        self.focused_at = None;
        // Only Pi knows whether the key is free, and what is typed next may be for the drawer.
        let has_agents = || app.agents.all().iter().any(|agent| !agent.dismissed);
        if theme.binds("tui.editor.cursorDown", key)
            && self.prompt != PromptState::Away
            && has_agents()
        {
            self.held = Some((Vec::new(), app.now + DOWN_TIMEOUT));
        }
        Some(Action::ToTerminal(TerminalId::PI, raw))
    }

    /// Keeps the input while a `↓` is unanswered, and otherwise returns it.
    pub fn hold(&mut self, input: Input) -> Option<Input> {
        match &mut self.held {
            Some((held, _)) => held.push(input),
            None => return Some(input),
        }
        None
    }

    pub fn release_held(&mut self) -> Option<Vec<Input>> {
        self.held.take().map(|(held, _)| held)
    }

    pub fn deadline(&self) -> Option<Millis> {
        self.held.as_ref().map(|(_, deadline)| *deadline)
    }

    /// Returns held input that has waited too long.
    pub fn tick(&mut self, now: Millis) -> Vec<Input> {
        let Some((held, _)) = self.held.take_if(|(_, deadline)| *deadline <= now) else {
            return Vec::new();
        };
        self.prompt = PromptState::Away;
        held
    }
}
