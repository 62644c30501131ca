//! Everything that we draw, and where each key goes. No I/O: input gives actions, state gives frames.

mod compositor;
mod keyboard;
pub mod layers;
mod layout;
mod mouse;
mod prefix;
#[cfg(test)]
mod tests;
mod tiles;
mod widgets;

use std::collections::HashMap;

pub use self::widgets::extras::{Wanted, highlight};

use self::compositor::{Canvas, PiRows};
use self::layers::composer::Composer;
use self::layers::dashboard::Dashboard;
use self::layers::drawer::Drawer;
use self::layers::review::{Job, News, Review};
use self::layout::{Arrangement, Border, Layout};
use self::mouse::Drag;
use self::prefix::Prefix;
use self::tiles::agent::Pane;
use self::tiles::scrollback::Scrollback;
use self::widgets::theme::Theme;
use self::widgets::{badge, extras, status};
use crate::agents::{AgentId, Agents, Event, Millis, figures};
use crate::catalog::Catalog;
use crate::config::Config;
use crate::config::palette::Palette;
use crate::protocol::extension::{DisplaySettings, PromptState};
use crate::terminal::{Emulator, Input, Modes, Press, Size, Tracking};
use crate::transcript::Transcript;

const TOAST_TIME: Millis = 4_000;

/// What the UI shows, and does not own.
pub struct AppState<'a> {
    pub agents: &'a Agents,
    pub transcripts: &'a HashMap<AgentId, Transcript>,
    pub config: &'a Config,
    pub catalog: &'a Catalog,
    pub now: Millis,
}

#[derive(Debug)]
pub enum Action {
    ToPi(Vec<u8>),
    Agents(Event),
    Retry(AgentId),
    Copy(String),
    /// Opens the text in the user's editor.
    Edit(String),
    Start {
        agent: Option<String>,
        prompt: String,
    },
    Review(AgentId, Job),
    Detach,
    RestartPi,
    Quit,
}

#[derive(Default)]
enum Focus {
    #[default]
    Pi,
    Drawer(Drawer),
    Pane(AgentId),
    Dashboard(Box<Dashboard>),
    /// With the rows that are scrolled past.
    Help(usize),
    Composer,
    /// With whether it was opened from the dashboard, to which it then goes back.
    Review(AgentId, bool),
}

/// Where prefix `y` goes back to.
struct Detour {
    from: Option<AgentId>,
    /// The pane was opened only for the question.
    opened: bool,
}

#[derive(Default)]
pub struct Ui {
    theme: Theme,
    prompt: PromptState,
    focus: Focus,
    /// The panes on screen, in order.
    open: Vec<AgentId>,
    panes: HashMap<AgentId, Pane>,
    /// While running agents get a pane as they start: those that have been given one.
    watching_all: Option<Vec<AgentId>>,
    arrangement: Arrangement,
    zoomed: bool,
    /// How far the user has moved each border.
    shifts: HashMap<Border, i16>,
    prefix: Prefix,
    composer: Composer,
    reviews: HashMap<AgentId, Review>,
    /// Why Pi is not running, while the user has to say what becomes of the agents.
    absence: Option<String>,
    /// They have chosen to stop them, and have yet to confirm.
    stopping: bool,
    /// When the last key came, if it was text.
    typed_at: Option<Millis>,
    /// The terminal has said that its window has lost the focus.
    unfocused: bool,
    detour: Option<Detour>,
    /// When Pi last got the keyboard back.
    left_at: Option<Millis>,
    /// Input that waits to hear whether Pi used a `↓`, and when to give up on hearing.
    held: Option<(Vec<Input>, Millis)>,
    /// A `y` or `n` on a confirmation, and when it counts if no more text has come.
    letter: Option<(Press, Millis)>,
    drag: Option<Drag>,
    scrollback: Scrollback,
    canvas: Canvas,
    pi_rows: PiRows,
    toast: Option<(String, Millis)>,
    size: Size,
    layout: Layout,
}

impl Ui {
    pub fn follow(&mut self, display: DisplaySettings) {
        self.theme.follow(display);
    }

    pub fn set_palette(&mut self, palette: Option<Palette>, colorless: bool) {
        self.theme.set_palette(palette, colorless);
    }

    pub fn take_wanted(&mut self) -> Vec<Wanted> {
        self.theme.extras.take_wanted()
    }

    pub fn highlighted(&mut self, key: u64, runs: Option<extras::Runs>) {
        self.theme.generation += u64::from(runs.is_some());
        self.theme.extras.highlighted(key, runs);
    }

    pub fn drawn(&mut self, key: u64, lines: Option<Vec<String>>) {
        self.theme.generation += u64::from(lines.is_some());
        self.theme.extras.drawn(key, lines, self.size.columns);
    }

    pub fn set_absence(&mut self, why: Option<String>) {
        (self.absence, self.prompt) = (why, PromptState::Away);
    }

    pub fn is_unfocused(&self) -> bool {
        self.unfocused
    }

    /// Whether the user has written something, here or in Pi, that they have not sent.
    pub fn has_draft(&self) -> bool {
        self.prompt == PromptState::Draft
            || !self.composer.editor.is_empty()
            || self.panes.values().any(Pane::has_draft)
            || self.reviews.values().any(Review::has_notes)
    }

    pub fn set_prompt(&mut self, state: PromptState) {
        self.prompt = state;
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
    }

    /// Forgets the agents of a conversation that has ended.
    pub fn reset(&mut self) {
        *self = Self {
            theme: std::mem::take(&mut self.theme),
            prompt: self.prompt,
            size: self.size,
            held: self.held.take(),
            ..Self::default()
        };
    }

    pub fn toast(&mut self, text: impl Into<String>, now: Millis) {
        self.toast = Some((text.into(), now + TOAST_TIME));
    }

    pub fn recall(&mut self, agent: AgentId, texts: Vec<String>) {
        self.panes.entry(agent).or_default().recall(texts);
    }

    /// Has the pane of `old`, if it is open, show `new` instead.
    pub fn replace_pane(&mut self, old: &AgentId, new: AgentId) {
        let Some(place) = self.open.iter_mut().find(|agent| *agent == old) else {
            return;
        };
        *place = new.clone();
        let mut pane = self.panes.remove(old).unwrap_or_default();
        pane.closed();
        self.panes.insert(new.clone(), pane);
        if self.focused_pane() == Some(old) {
            self.focus = Focus::Pane(new);
        }
    }

    /// The agents whose transcripts are being drawn, or have a pane that holds places in them.
    pub fn agents_in_view<'a>(&'a self, app: &AppState<'a>) -> Vec<&'a AgentId> {
        let mut agents: Vec<&AgentId> = self.open.iter().collect();
        if let Focus::Dashboard(dashboard) = &self.focus {
            agents.extend(dashboard.in_view(app));
        }
        agents
    }

    fn open_review(&mut self, agent: AgentId) -> Vec<Action> {
        self.focus = Focus::Review(agent.clone(), matches!(self.focus, Focus::Dashboard(_)));
        self.reload_review(&agent)
            .map(|job| Action::Review(agent, job))
            .into_iter()
            .collect()
    }

    /// What to do so that the review follows the agent's files, if it is open.
    pub fn reload_review(&mut self, agent: &AgentId) -> Option<Job> {
        self.is_reviewing(agent)
            .then(|| self.reviews.entry(agent.clone()).or_default().load())?
    }

    pub fn is_reviewing(&self, agent: &AgentId) -> bool {
        matches!(&self.focus, Focus::Review(shown, _) if shown == agent)
    }

    pub fn review_news(&mut self, agent: &AgentId, news: News) -> Option<Job> {
        self.reviews.get_mut(agent)?.hear(news)
    }

    pub fn open_dashboard(&mut self) {
        self.focus = Focus::Dashboard(Box::default());
    }

    pub fn open_drawer(&mut self, everything: bool, app: &AppState) {
        let at = if let Focus::Pane(agent) | Focus::Review(agent, _) = &self.focus {
            Some(agent.clone())
        } else {
            None
        };
        match Drawer::open(everything, at.as_ref(), app).or_else(|| Drawer::open(true, None, app)) {
            Some(drawer) => self.focus = Focus::Drawer(drawer),
            None => self.toast("No agents yet. Ask Pi to delegate something.", app.now),
        }
    }

    fn copy(&mut self, text: String, app: &AppState) -> Action {
        self.toast(
            format!(
                "Copied {}.",
                figures::count(text.chars().count(), "character")
            ),
            app.now,
        );
        Action::Copy(text)
    }

    fn focused_pane(&self) -> Option<&AgentId> {
        if let Focus::Pane(agent) = &self.focus {
            Some(agent)
        } else {
            None
        }
    }

    fn focus_pi(&mut self, now: Millis) {
        if !matches!(std::mem::take(&mut self.focus), Focus::Pi) {
            self.left_at = Some(now);
        }
        self.detour = None;
    }

    fn show_pane(&mut self, agent: &AgentId) {
        if !self.open.contains(agent) {
            self.open.push(agent.clone());
        }
    }

    fn focus_pane(&mut self, id: AgentId, app: &AppState) {
        let Some(agent) = app.agents.get(&id) else {
            return;
        };
        self.show_pane(&id);
        self.panes.entry(id.clone()).or_default().show_dialog(agent);
        self.focus = Focus::Pane(id);
    }

    fn close_pane(&mut self, agent: &AgentId) {
        self.open.retain(|open| open != agent);
        self.panes.entry(agent.clone()).or_default().closed();
        self.watching_all.take_if(|_| self.open.is_empty());
        self.zoomed = false;
    }

    /// Lays the screen out for the app as it is now, and gives the size that Pi's terminal should have.
    pub fn arrange(&mut self, app: &AppState) -> Size {
        self.toast.take_if(|(_, until)| *until <= app.now);
        if let Some(mut watched) = self.watching_all.take() {
            for agent in app
                .agents
                .active()
                .filter(|agent| agent.run.attempt().is_some())
            {
                if !watched.contains(&agent.id) {
                    watched.push(agent.id.clone());
                    self.show_pane(&agent.id);
                }
            }
            self.watching_all = Some(watched);
        }
        if matches!(&self.focus, Focus::Drawer(drawer) if drawer.is_empty(app)) {
            self.focus_pi(app.now);
        }
        let drawer = match &mut self.focus {
            Focus::Drawer(drawer) => drawer.height(app),
            Focus::Composer => self.composer.height(self.size.columns),
            _ => 0,
        };
        let wanted = layout::Wanted {
            panes: &self.open,
            focused: self.focused_pane(),
            arrangement: self.arrangement,
            zoomed: self.zoomed,
            shifts: &self.shifts,
            covered: matches!(
                self.focus,
                Focus::Dashboard(_) | Focus::Help(_) | Focus::Review(..)
            ),
            drawer,
            status: status::is_shown(app) || self.absence.is_some(),
        };
        self.layout = Layout::new(self.size, &wanted);
        self.layout.pi_size
    }

    /// The modes for the user's terminal: Pi's, with the mouse wherever we have something to click.
    pub fn modes(&self, pi: &Emulator) -> Modes {
        let modes = pi.modes();
        // Bracketed paste tells Pi's regular mode from the time before Pi has started.
        let scrolls = !pi.is_fullscreen() && modes.bracketed_paste;
        let ours = if scrolls || !self.layout.panes.is_empty() || !matches!(self.focus, Focus::Pi) {
            Tracking::Drags
        } else {
            Tracking::Off
        };
        // Focus reports decide whether the end of a batch is worth a notification.
        Modes {
            tracking: modes.tracking.max(ours),
            focus: modes.focus || !self.layout.status.is_empty(),
            ..modes
        }
    }

    /// When the screen will next change by itself.
    pub fn next_change(&self, app: &AppState) -> Option<Millis> {
        let step = if app.agents.active().all(|agent| agent.needs_you()) {
            1_000
        } else {
            badge::SPINNER_STEP
        };
        let moving = app.agents.is_busy().then(|| (app.now / step + 1) * step);
        let lingering = status::lingers_until(app.agents)
            .filter(|_| !self.layout.status.is_empty() && moving.is_none());
        [
            moving,
            lingering,
            self.toast.as_ref().map(|(_, until)| *until),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Whether keys go straight to Pi.
    pub fn is_plain(&self) -> bool {
        matches!(self.focus, Focus::Pi)
            && self.prefix == Prefix::Idle
            && self.absence.is_none()
            && !self.scrollback.is_active()
    }
}
