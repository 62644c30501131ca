//! Sends each input to the first layer that wants it: the prefix, the drawer or a pane, and else Pi.

use crossterm::event::KeyCode;

use crate::agents::{AgentId, Millis};
use crate::config::keymap::Command;
use crate::protocol::extension::PromptState;
use crate::terminal::{Emulator, Input, Kind, Press};
use crate::ui::layers::dashboard;
use crate::ui::layers::drawer;
use crate::ui::tiles::agent as pane;
use crate::ui::tiles::agent::Pane;
use crate::ui::{Action, AppState, Focus, Ui};

/// One Esc too many on the way out of our UI would stop Pi's work.
const ESC_GUARD: Millis = 500;
/// The extension answers within a millisecond unless another one has taken the key from it.
const VERDICT_TIME: Millis = 1_500;

/// A `y` or `n` that more text follows within this time was the start of a word.
const WORD_TIME: Millis = 350;

impl Ui {
    pub fn input(&mut self, input: Input, pi: &mut Emulator, app: &AppState) -> Vec<Action> {
        let to_pi = |input: Input| vec![Action::ToPi(input.raw)];
        match (input.kind, &mut self.held) {
            (Kind::Reply, _) => vec![Action::ToPi(pi.replies.received(input.raw))],
            (Kind::Focus(focused), _) => {
                self.unfocused = !focused;
                if pi.modes().focus {
                    to_pi(input)
                } else {
                    Vec::new()
                }
            }
            (_, Some((held, _))) => {
                held.push(input);
                Vec::new()
            }
            (Kind::Mouse(mouse), _) => self.mouse(mouse, pi, app),
            (Kind::Key(press), _) => self.key(press, input.raw, pi, app),
            (Kind::Paste, _) => self.paste(&input, pi, app),
            (Kind::Other, _) => {
                if matches!(self.focus, Focus::Pi) {
                    to_pi(input)
                } else {
                    Vec::new()
                }
            }
        }
    }

    /// Hears whether the last `↓` was ours, and gives back the input that has waited for that.
    pub fn down(&mut self, ours: bool, app: &AppState) -> Vec<Input> {
        let Some((held, _)) = self.held.take() else {
            return Vec::new();
        };
        if ours {
            self.open_drawer(false, app);
        }
        held
    }

    /// When [`Self::overdue`] or [`Self::tick`] will have something to give.
    pub fn patience(&self) -> Option<Millis> {
        self.held
            .iter()
            .map(|(_, until)| *until)
            .chain(self.letter.map(|(_, until)| until))
            .min()
    }

    /// Lets a `y` or `n` answer once nothing has followed it.
    pub fn tick(&mut self, app: &AppState) -> Vec<Action> {
        self.letter
            .take_if(|(_, until)| *until <= app.now)
            .map(|(letter, _)| self.answer_with(letter, app))
            .unwrap_or_default()
    }

    fn answer_with(&mut self, letter: Press, app: &AppState) -> Vec<Action> {
        let confirming = self
            .focused_pane()
            .and_then(|id| self.panes.get(id))
            .is_some_and(Pane::is_confirming);
        if confirming {
            self.key_for_pane(letter, app)
        } else {
            Vec::new()
        }
    }

    fn key_for_pane(&mut self, press: Press, app: &AppState) -> Vec<Action> {
        let Some(agent) = self.focused_pane().and_then(|id| app.agents.get(id)) else {
            return Vec::new();
        };
        let wish = self.panes.entry(agent.id.clone()).or_default().key(
            press,
            agent,
            &app.config.keys,
            &self.theme,
        );
        self.grant_pane(wish, &agent.id, app)
    }

    /// Gives back input that has waited too long.
    pub fn overdue(&mut self, now: Millis) -> Vec<Input> {
        let Some((held, _)) = self.held.take_if(|(_, until)| *until <= now) else {
            return Vec::new();
        };
        self.prompt = PromptState::Away;
        held
    }

    fn key(
        &mut self,
        press: Press,
        raw: Vec<u8>,
        pi: &mut Emulator,
        app: &AppState,
    ) -> Vec<Action> {
        if let Some((letter, _)) = self.letter.take() {
            if press.typed.text().is_none() && press.key.code != KeyCode::Backspace {
                let mut actions = self.answer_with(letter, app);
                actions.extend(
                    (press.key.code != KeyCode::Enter)
                        .then(|| self.key(press, raw, pi, app))
                        .into_iter()
                        .flatten(),
                );
                return actions;
            }
            if let Some(pane) = self
                .focused_pane()
                .cloned()
                .and_then(|id| self.panes.get_mut(&id))
            {
                pane.leave_dialog();
            }
            self.key_for_pane(letter, app);
        }
        let typing = self
            .typed_at
            .is_some_and(|last| app.now < last + 2 * WORD_TIME);
        self.typed_at = press.typed.text().map(|_| app.now);
        if let Some(actions) = self.prefixed(press.key, &raw, pi, app) {
            return actions;
        }
        if app.config.keys.find("anywhere", press.key) == Some(Command::Dashboard) {
            self.open_dashboard();
            return Vec::new();
        }
        match &mut self.focus {
            Focus::Pi if self.absence.is_some() => {
                match (std::mem::take(&mut self.stopping), press.key.bare()) {
                    (true, Some(KeyCode::Enter)) => vec![Action::Quit],
                    // Pi can die in the middle of a sentence, whose letters are no commands.
                    _ if typing => Vec::new(),
                    (_, Some(KeyCode::Enter)) => vec![Action::RestartPi],
                    (_, Some(KeyCode::Char('d'))) => vec![Action::Detach],
                    (_, key) => {
                        self.stopping = key == Some(KeyCode::Char('s'));
                        Vec::new()
                    }
                }
            }
            Focus::Review(id, from_dashboard) => {
                let from_dashboard = *from_dashboard;
                let actions = app.agents.get(id).and_then(|agent| {
                    self.reviews
                        .get_mut(id)?
                        .key(press, agent, app, &self.theme)
                });
                match &actions {
                    None if from_dashboard => self.open_dashboard(),
                    None => self.open_drawer(false, app),
                    Some(_) => {}
                }
                actions.unwrap_or_default()
            }
            Focus::Help(scrolled) => {
                match press.key.code {
                    KeyCode::Up | KeyCode::PageUp => *scrolled = scrolled.saturating_sub(5),
                    KeyCode::Down | KeyCode::PageDown => *scrolled += 5,
                    _ => self.focus_pi(app.now),
                }
                Vec::new()
            }
            Focus::Composer => self
                .composer
                .key(press, app, &self.theme)
                .inspect(|_| self.focus_pi(app.now))
                .unwrap_or_default(),
            Focus::Dashboard(dashboard) => {
                let wish = dashboard.key(press, app, &self.theme);
                self.grant_dashboard(wish, app)
            }
            Focus::Pi if self.scrollback.has_keyboard() => {
                self.left_at = Some(app.now);
                // The bottom row of the screen is taken by the hints.
                let rows = self.layout.pi.height.min(self.size.rows.saturating_sub(1));
                let copied = self
                    .scrollback
                    .key(press.key, self.layout.pi.width, rows, pi);
                copied
                    .map(|text| self.copy(text, app))
                    .into_iter()
                    .collect()
            }
            Focus::Pi => self.key_for_pi(press, raw, app),
            Focus::Drawer(drawer) => {
                let wish = drawer.key(Some(press.key), &raw, app);
                self.grant_drawer(wish, app)
            }
            Focus::Pane(id)
                if matches!(press.typed.text(), Some('y' | 'n'))
                    && self.panes.get(id).is_some_and(Pane::is_confirming) =>
            {
                self.letter = Some((press, app.now + WORD_TIME));
                Vec::new()
            }
            Focus::Pane(_) => self.key_for_pane(press, app),
        }
    }

    fn key_for_pi(&mut self, press: Press, raw: Vec<u8>, app: &AppState) -> Vec<Action> {
        if press.key.bare() == Some(KeyCode::Esc)
            && self.left_at.is_some_and(|left| app.now < left + ESC_GUARD)
        {
            return Vec::new();
        }
        (self.left_at, self.scrollback) = Default::default();
        // Only Pi knows whether the key is free, and what is typed next may be for the drawer.
        let has_agents = || app.agents.all().iter().any(|agent| !agent.dismissed);
        if self.theme.binds("tui.editor.cursorDown", press.key)
            && self.prompt != PromptState::Away
            && has_agents()
        {
            self.held = Some((Vec::new(), app.now + VERDICT_TIME));
        }
        vec![Action::ToPi(raw)]
    }

    fn paste(&mut self, input: &Input, pi: &Emulator, app: &AppState) -> Vec<Action> {
        (self.prefix, self.letter) = Default::default();
        let for_pi = if pi.modes().bracketed_paste {
            &input.raw
        } else {
            input.pasted()
        };
        let text = || String::from_utf8_lossy(input.pasted());
        match &mut self.focus {
            Focus::Help(_) => Vec::new(),
            Focus::Review(id, _) => {
                self.reviews.entry(id.clone()).or_default().paste(&text());
                Vec::new()
            }
            Focus::Composer => {
                self.composer.editor.insert(&text());
                Vec::new()
            }
            Focus::Dashboard(dashboard) => {
                dashboard.paste(&text());
                Vec::new()
            }
            Focus::Pi => {
                self.scrollback = Default::default();
                vec![Action::ToPi(for_pi.to_vec())]
            }
            Focus::Drawer(drawer) => {
                let wish = drawer.key(None, for_pi, app);
                self.grant_drawer(wish, app)
            }
            Focus::Pane(id) => {
                if let Some(agent) = app.agents.get(id) {
                    self.panes
                        .entry(id.clone())
                        .or_default()
                        .paste(&text(), agent);
                }
                Vec::new()
            }
        }
    }

    fn grant_drawer(&mut self, wish: drawer::Wish, app: &AppState) -> Vec<Action> {
        use drawer::Wish;
        let mut actions = Vec::new();
        match wish {
            Wish::Stay(actions) => return actions,
            Wish::Open(agent) => {
                self.focus_pane(agent, app);
                return actions;
            }
            // Where no pane fits beside Pi, only one that has the keyboard can show.
            Wish::Watch(agent) if !crate::ui::layout::can_split(self.size) => {
                self.focus_pane(agent, app);
                return actions;
            }
            Wish::Review(agent) => return self.open_review(agent),
            Wish::Close => {}
            Wish::Yield(bytes) => actions.push(Action::ToPi(bytes)),
            Wish::Watch(agent) => self.show_pane(&agent),
            Wish::WatchAll if !crate::ui::layout::can_split(self.size) => self.toast(
                "A split needs 120 columns or 23 rows. Open one agent instead.",
                app.now,
            ),
            Wish::WatchAll => self.watching_all = Some(Vec::new()),
        }
        self.focus_pi(app.now);
        actions
    }

    fn grant_dashboard(&mut self, wish: dashboard::Wish, app: &AppState) -> Vec<Action> {
        match wish {
            dashboard::Wish::Review(agent) => self.open_review(agent),
            dashboard::Wish::Stay(actions) => actions,
            dashboard::Wish::Copy(text) => vec![self.copy(text, app)],
            dashboard::Wish::Close(actions) => {
                self.focus_pi(app.now);
                actions
            }
            dashboard::Wish::Open(agent) => {
                self.focus_pane(agent, app);
                Vec::new()
            }
        }
    }

    fn grant_pane(&mut self, wish: pane::Wish, agent: &AgentId, app: &AppState) -> Vec<Action> {
        use pane::Wish;
        match wish {
            Wish::Stay => {}
            Wish::Tell(event) => return vec![Action::Agents(event)],
            Wish::Answered(event) => {
                self.end_detour(agent, app);
                return event.into_iter().map(Action::Agents).collect();
            }
            Wish::ToPi => self.focus_pi(app.now),
            Wish::Close => {
                self.detour = None;
                self.close_pane(agent);
                self.open_drawer(false, app);
            }
        }
        Vec::new()
    }
}
