//! Everything that we draw, and where each key goes. No I/O: input gives actions, state gives frames.

mod badge;
mod blocks;
mod compositor;
mod drawer;
mod editor;
mod keyboard;
mod layout;
mod mouse;
mod pane;
mod prefix;
mod scrollback;
mod selection;
mod status;
mod text;
mod theme;

use std::collections::HashMap;

use ratatui::buffer::Buffer;

use self::drawer::Drawer;
use self::layout::{Layout, Wanted};
use self::mouse::Drag;
use self::pane::Pane;
use self::scrollback::Scrollback;
use self::theme::Theme;
use crate::agents::{AgentId, Agents, Event, Millis, figures};
use crate::config::Config;
use crate::protocol::extension::{Look, PromptState};
use crate::terminal::{Emulator, Input, Modes, Press, Size, Tracking};
use crate::transcript::Transcript;

const TOAST_TIME: Millis = 4_000;

/// What the UI shows, and does not own.
pub struct World<'a> {
    pub agents: &'a Agents,
    pub transcripts: &'a HashMap<AgentId, Transcript>,
    pub config: &'a Config,
    pub now: Millis,
}

#[derive(Debug)]
pub enum Action {
    ToPi(Vec<u8>),
    Agents(Event),
    Retry(AgentId),
    Copy(String),
}

#[derive(Default)]
enum Focus {
    #[default]
    Pi,
    Drawer(Drawer),
    Pane(AgentId),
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
    after_prefix: bool,
    detour: Option<Detour>,
    /// When Pi last got the keyboard back.
    left_at: Option<Millis>,
    /// Input that waits to hear whether Pi used a `↓`, and when to give up on hearing.
    held: Option<(Vec<Input>, Millis)>,
    /// A `y` or `n` on a confirmation, and when it counts if no more text has come.
    letter: Option<(Press, Millis)>,
    drag: Option<Drag>,
    scrollback: Scrollback,
    /// Our own part of the last frame.
    canvas: Buffer,
    toast: Option<(String, Millis)>,
    size: Size,
    layout: Layout,
}

impl Ui {
    pub fn follow(&mut self, look: Look) {
        self.theme.follow(look);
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
        let Some(place) = self.open.iter_mut().find(|agent| *agent == old) else { return };
        *place = new.clone();
        let mut pane = self.panes.remove(old).unwrap_or_default();
        pane.closed();
        self.panes.insert(new.clone(), pane);
        if self.focused_pane() == Some(old) {
            self.focus = Focus::Pane(new);
        }
    }

    pub fn open_panes(&self) -> &[AgentId] {
        &self.open
    }

    pub fn open_drawer(&mut self, everything: bool, world: &World) {
        let at = self.focused_pane().cloned();
        match Drawer::open(everything, at.as_ref(), world).or_else(|| Drawer::open(true, None, world)) {
            Some(drawer) => self.focus = Focus::Drawer(drawer),
            None => self.toast("No agents yet. Ask Pi to delegate something.", world.now),
        }
    }

    fn copy(&mut self, text: String, world: &World) -> Action {
        self.toast(format!("Copied {}.", figures::count(text.chars().count(), "character")), world.now);
        Action::Copy(text)
    }

    fn focused_pane(&self) -> Option<&AgentId> {
        if let Focus::Pane(agent) = &self.focus { Some(agent) } else { None }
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

    fn focus_pane(&mut self, id: AgentId, world: &World) {
        let Some(agent) = world.agents.get(&id) else { return };
        self.show_pane(&id);
        self.panes.entry(id.clone()).or_default().show_dialog(agent);
        self.focus = Focus::Pane(id);
    }

    fn close_pane(&mut self, agent: &AgentId) {
        self.open.retain(|open| open != agent);
        self.panes.entry(agent.clone()).or_default().closed();
        self.watching_all.take_if(|_| self.open.is_empty());
    }

    /// Lays the screen out for the world as it is now, and gives the size that Pi's terminal should have.
    pub fn arrange(&mut self, world: &World) -> Size {
        self.toast.take_if(|(_, until)| *until <= world.now);
        if let Some(mut watched) = self.watching_all.take() {
            for agent in world.agents.active().filter(|agent| agent.run.attempt().is_some()) {
                if !watched.contains(&agent.id) {
                    watched.push(agent.id.clone());
                    self.show_pane(&agent.id);
                }
            }
            self.watching_all = Some(watched);
        }
        if matches!(&self.focus, Focus::Drawer(drawer) if drawer.is_empty(world)) {
            self.focus_pi(world.now);
        }
        let drawer = if let Focus::Drawer(drawer) = &mut self.focus { drawer.height(world) } else { 0 };
        let wanted =
            Wanted { panes: &self.open, focused: self.focused_pane(), drawer, status: status::is_shown(world) };
        self.layout = Layout::new(self.size, &wanted);
        self.layout.pi_size
    }

    /// The modes for the user's terminal: Pi's, with the mouse wherever we have something to click.
    pub fn modes(&self, pi: &Emulator) -> Modes {
        let modes = pi.modes();
        // Bracketed paste tells Pi's regular mode from the time before Pi has started.
        let scrolls = !pi.is_fullscreen() && modes.bracketed_paste;
        let ours = if scrolls || !self.layout.panes.is_empty() || !self.layout.drawer.is_empty() {
            Tracking::Drags
        } else {
            Tracking::Off
        };
        Modes { tracking: modes.tracking.max(ours), ..modes }
    }

    /// When the screen will next change by itself.
    pub fn next_change(&self, world: &World) -> Option<Millis> {
        let step = if world.agents.active().all(|agent| agent.needs_you()) { 1_000 } else { badge::SPINNER_STEP };
        let moving = world.agents.is_busy().then(|| (world.now / step + 1) * step);
        let lingering =
            status::lingers_until(world.agents).filter(|_| !self.layout.status.is_empty() && moving.is_none());
        [moving, lingering, self.toast.as_ref().map(|(_, until)| *until)].into_iter().flatten().min()
    }

    /// Whether keys go straight to Pi.
    pub fn is_plain(&self) -> bool {
        matches!(self.focus, Focus::Pi) && !self.after_prefix && !self.scrollback.is_active()
    }
}
