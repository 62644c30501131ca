//! Everything that we draw, and where each key goes. There is no I/O: input gives actions, and state gives frames.

mod action;
mod attention;
mod bottom_bar;
mod compositor;
mod drafts;
mod draw;
mod keyboard;
pub mod layers;
mod layout;
mod mouse;
mod navigation;
mod prefix;
mod shells;
mod splits;
mod tab;
mod tab_bar;
mod tabs;
#[cfg(test)]
mod tests;
mod tiles;
mod widgets;

use std::collections::HashMap;

pub use self::action::{Action, SessionsAction, ShellAction};
pub use self::layers::sessions::Sessions;
pub use self::shells::{ShellOrigin, ShellPlace};
pub use self::tiles::agent::commands::{Typed, parse as parse_typed};
pub use self::widgets::render_cache::RenderRequest;
use crate::view::highlight::Highlights;
use crate::view::search::Found;

use self::attention::ReturnPoint;
use self::compositor::Compositor;
use self::drafts::Drafts;
use self::keyboard::Keyboard;
use self::layers::Layer;
use self::layers::changes::Selection;
use self::layers::confirm::Confirm;
use self::layers::review::ReviewResult;
use self::layout::Layout;
use self::mouse::Drag;
use self::prefix::Prefix;
use self::tabs::Tabs;
use self::tiles::pi::PiTile;
use self::tiles::terminal::TerminalTiles;
use self::widgets::theme::Theme;
use crate::agents::{Agent, AgentId, Agents, Millis, figures};
use crate::catalog::Catalog;
use crate::changes::publishing::Publication;
use crate::config::Config;
use crate::config::palette::Palette;
use crate::platform::panics;
use crate::protocol::extension::{DisplaySettings, ImageSettings, PromptState};
use crate::request::AgentAction;
use crate::terminal::{Emulators, Input, Modes, Size, TerminalId, Tracking};
use crate::transcript::Transcript;
use crate::workspace::listing::ChangeList;

const TOAST_TIME: Millis = 4_000;
const STATUS_RETRY_DELAY: Millis = 60_000;

/// What the UI shows, and does not own.
pub struct AppState<'a> {
    pub agents: &'a Agents,
    pub transcripts: &'a HashMap<AgentId, Transcript>,
    pub config: &'a Config,
    pub catalog: &'a Catalog,
    pub changes: &'a ChangeList,
    /// Of each change that has been pushed.
    pub publications: &'a HashMap<AgentId, Publication>,
    pub now: Millis,
}

impl<'a> AppState<'a> {
    /// The agent of a change, which may be of another conversation.
    pub fn reviewed(&self, id: &AgentId) -> Option<&'a Agent> {
        (self.agents.get(id)).or_else(|| Some(&self.changes.get(id)?.agent))
    }
}

#[derive(Default)]
pub struct Ui {
    theme: Theme,
    size: Size,
    layout: Layout,
    compositor: Compositor,
    pi: PiTile,
    terminals: TerminalTiles,
    tabs: Tabs,
    return_point: Option<ReturnPoint>,
    sessions: Sessions,
    /// A question in the bottom row. The next key answers it.
    confirm: Option<Confirm>,
    layer: Option<Box<dyn Layer>>,
    drafts: Drafts,
    keyboard: Keyboard,
    drag: Option<Drag>,
    /// A message for the bottom row, and when it goes away.
    toast: Option<(String, Millis)>,
    /// Drawing has panicked with no view open, so the status line is left out until then.
    status_hidden_until: Millis,
}

impl Ui {
    pub fn input(
        &mut self,
        input: Input,
        screens: &mut dyn Emulators,
        app: &AppState,
    ) -> Vec<Action> {
        let actions = panics::catch(|| self.route(input, screens, app)).unwrap_or_else(|bug| {
            self.close_views(&bug, app.now);
            Vec::new()
        });
        for action in &actions {
            if let Action::Copy(text) = action {
                self.toast(
                    format!(
                        "Copied {}.",
                        figures::count(text.chars().count(), "character")
                    ),
                    app.now,
                );
            }
        }
        actions
    }

    /// Handles a panic in drawing by showing less. Returns false if only terminals were left to show.
    pub fn recover(&mut self, bug: &str, now: Millis) -> bool {
        let had_views = self.layer.is_some() || self.tabs.agents().next().is_some();
        self.close_views(bug, now);
        had_views
            || std::mem::replace(&mut self.status_hidden_until, now + STATUS_RETRY_DELAY) <= now
    }

    pub fn close_views(&mut self, bug: &str, now: Millis) {
        self.close_agent_views(now);
        self.compositor = Compositor::default();
        self.toast(
            format!("A view failed and was closed. Your drafts are kept. {bug}"),
            now,
        );
    }

    fn close_agent_views(&mut self, now: Millis) {
        for agent in self.tabs.agents().cloned().collect::<Vec<_>>() {
            self.close_pane(&agent);
        }
        self.focus_home(now);
        self.terminals.leave_scrollback();
        self.drag = None;
    }

    /// Forgets the agents of a conversation that has ended. Shells stay.
    pub fn reset(&mut self) {
        self.close_agent_views(0);
        self.tabs.stop_watching();
        self.drafts.conversation_closed();
    }

    pub fn resize(&mut self, size: Size) {
        self.size = size;
    }

    pub fn set_display_settings(&mut self, display: DisplaySettings) {
        self.theme.follow(display);
    }

    pub fn set_image_settings(&mut self, images: Option<ImageSettings>) {
        self.theme.images = images;
        self.theme.generation += 1;
    }

    pub fn show_image_as_text(&mut self, id: u32) {
        self.theme.broken_images.insert(id);
        self.theme.generation += 1;
    }

    pub fn editor_setting(&self) -> Option<&str> {
        self.theme.editor.as_deref()
    }

    pub fn set_sessions(&mut self, sessions: Sessions) {
        self.sessions = sessions;
    }

    pub fn sessions(&self) -> &Sessions {
        &self.sessions
    }

    pub fn is_listing_sessions(&self) -> bool {
        self.layer
            .as_ref()
            .is_some_and(|layer| layer.lists_sessions())
    }

    pub fn files_listed(&mut self, agent: &AgentId, files: Vec<String>) {
        self.drafts.pane(agent).files_listed(files);
    }

    pub fn searched(&mut self, found: Found) {
        if let Some(layer) = &mut self.layer {
            layer.searched(found);
        }
    }

    pub fn set_palette(&mut self, palette: Option<Palette>, colorless: bool) {
        self.theme.set_palette(palette, colorless);
    }

    pub fn take_render_requests(&mut self) -> Vec<RenderRequest> {
        self.theme.render_cache.take_render_requests()
    }

    pub fn highlighted(&mut self, key: u64, runs: Option<Highlights>) {
        self.theme.generation += u64::from(runs.is_some());
        self.theme.render_cache.highlighted(key, runs);
    }

    pub fn drawn(&mut self, key: u64, lines: Option<Vec<String>>) {
        self.theme.generation += u64::from(lines.is_some());
        self.theme.render_cache.drawn(key, lines, self.size.columns);
    }

    pub fn set_prompt(&mut self, state: PromptState) {
        self.pi.prompt = state;
    }

    pub fn set_pi_exit_reason(&mut self, reason: Option<String>) {
        self.pi.set_exit_reason(reason);
    }

    pub fn pi_has_draft(&self) -> bool {
        self.pi.prompt == PromptState::Draft
    }

    /// Whether the user has unsent text in one of our views.
    pub fn has_draft(&self) -> bool {
        !self.drafts.texts().is_empty()
    }

    pub fn draft_texts(&self) -> Vec<String> {
        self.drafts.never_sent()
    }

    pub fn toast(&mut self, text: impl Into<String>, now: Millis) {
        self.toast = Some((text.into(), now + TOAST_TIME));
    }

    /// Puts messages that the agent did not get back into its pane's draft.
    pub fn recall(&mut self, agent: &AgentId, texts: Vec<String>) {
        self.drafts.pane(agent).recall(texts);
    }

    /// The agents whose transcripts are being drawn, or whose panes hold positions in them.
    pub fn agents_in_view(&self, app: &AppState) -> Vec<AgentId> {
        let in_layer = self
            .layer
            .iter()
            .flat_map(|layer| layer.agents_in_view(app));
        self.tabs.agents().cloned().chain(in_layer).collect()
    }

    fn is_list_open(&self) -> bool {
        self.layer
            .as_ref()
            .is_some_and(|layer| layer.lists_agents())
    }

    pub fn shows_work(&self) -> bool {
        self.is_list_open() || self.reviewed_agent().is_some()
    }

    pub fn shows_changes(&self) -> bool {
        self.layer
            .as_ref()
            .is_some_and(|layer| layer.shows_changes())
    }

    pub fn changes(&mut self) -> &mut Selection {
        &mut self.drafts.changes
    }

    pub fn reviewed_agent(&self) -> Option<&AgentId> {
        self.layer.as_ref()?.reviewed_agent()
    }

    /// Returns the action that brings the agent's review up to date, if that review is open.
    pub fn reload_review(&mut self, agent: &AgentId) -> Option<Action> {
        self.reviewed_agent()
            .filter(|reviewed| *reviewed == agent)?;
        Some(
            AgentAction::Review(self.drafts.review(agent).load()?)
                .on(agent)
                .into(),
        )
    }

    pub fn review_answered(
        &mut self,
        agent: &AgentId,
        result: ReviewResult,
        app: &AppState,
    ) -> Option<Action> {
        let review = self.drafts.review(agent);
        let next = review.update(result, app.reviewed(agent)?, app)?;
        Some(AgentAction::Review(next).on(agent).into())
    }

    /// The terminal whose keyboard modes apply. Our own views work with Pi's.
    pub fn keyboard_owner(&self) -> TerminalId {
        self.focused_terminal().unwrap_or(TerminalId::PI)
    }

    /// The modes for the user's terminal: the keyboard's owner's, with the mouse wherever there is something to click.
    pub fn modes(&self, screens: &mut dyn Emulators) -> Modes {
        let pi = screens.modes(TerminalId::PI);
        let modes = screens.modes(self.keyboard_owner());
        // Bracketed paste tells Pi's regular mode from the time before Pi has started.
        let scrolls = pi.bracketed_paste
            && screens
                .get(TerminalId::PI)
                .is_some_and(|pi| !pi.is_fullscreen());
        let is_only_pi =
            self.layout.tiles.len() <= 1 && self.layout.tab_bar.is_empty() && self.is_pi_focused();
        let own = if scrolls || !is_only_pi {
            Tracking::Drags
        } else {
            Tracking::Off
        };
        let terminals = self.layout.terminals.iter();
        let visible = terminals.map(|(id, _)| screens.modes(*id).tracking);
        Modes {
            tracking: visible.fold(own.max(modes.tracking), Tracking::max),
            // Focus reports decide whether the end of a batch is worth a notification.
            focus: modes.focus || pi.focus || !self.layout.status.is_empty(),
            color_scheme: modes.color_scheme || pi.color_scheme,
            ..modes
        }
    }

    /// The terminal that keys go straight to, if there is one.
    pub fn typing_into(&self) -> Option<TerminalId> {
        self.focused_terminal().filter(|&id| {
            self.keyboard.prefix == Prefix::Idle
                && self.confirm.is_none()
                && !(id == TerminalId::PI && self.pi.exit().is_some())
                && !self
                    .terminals
                    .get(id)
                    .is_some_and(|tile| tile.scrollback.is_active())
        })
    }

    pub fn is_visible(&self, id: TerminalId) -> bool {
        !self.layout.terminal_area(id).is_empty()
    }
}
