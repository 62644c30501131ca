//! Connects the user's terminal, the UI and Pi's terminal: input goes one way, and frames go the other.

mod attention;
mod exit_text;
mod frames;
mod pi_terminal;
mod user_terminal;

use std::collections::VecDeque;
use std::time::Duration;

use base64::prelude::*;
use serde::Deserialize;
use tokio::task::JoinHandle;

use self::attention::Attention;
use self::frames::FrameSchedule;
use self::pi_terminal::PiTerminal;
use self::user_terminal::UserTerminal;
use super::clock::earliest;
use super::connections::{Client, ConnectionId};
use super::context::{Context, Notice};
use super::jobs::Queue;
use super::message::Message;
use super::pending::Reply;
use crate::NAME;
use crate::agents::{AgentId, Millis};
use crate::config::Config;
use crate::config::palette::Palette;
use crate::platform::panics;
use crate::protocol::client::{FromClient, Launch, ToClient};
use crate::protocol::extension::{ScreenEvent, ToExtension};
use crate::terminal::{Input, Pty, Size};
use crate::ui::layers::review::JobResult;
use crate::ui::{Action, AppState, Highlights, RenderRequest, Ui, highlight};

/// The result of a job that was run for the UI.
pub enum ScreenMessage {
    Highlighted(u64, Option<Highlights>),
    /// `warning` is shown in Pi's conversation if the user is no longer looking at the review.
    Review {
        agent: AgentId,
        result: JobResult,
        warning: Option<String>,
    },
}

pub enum ClientEvent {
    /// The shell has continued a suspended client.
    Resumed,
    HungUp,
}

pub struct Screen {
    ui: Ui,
    pi: PiTerminal,
    /// `None` while detached.
    user: Option<UserTerminal>,
    frames: FrameSchedule,
    attention: Attention,
    /// Input that the UI has not seen yet, and actions that the server has not taken yet.
    inputs: VecDeque<Input>,
    actions: VecDeque<Action>,
    /// Our own lines, to print after Pi's when the server ends.
    exit_messages: String,
}

impl Screen {
    pub fn new(pty: Pty, client: Client) -> Self {
        let size = client.attach.size;
        let mut screen = Self {
            ui: Ui::default(),
            pi: PiTerminal::new(pty, size),
            user: Some(UserTerminal::new(client)),
            frames: FrameSchedule::default(),
            attention: Attention::default(),
            inputs: VecDeque::new(),
            actions: VecDeque::new(),
            exit_messages: String::new(),
        };
        screen.resize(size);
        screen
    }

    /// Takes over from the attached client, if there is one, without waiting for it.
    pub fn attach(&mut self, client: Client) {
        self.disconnect(&ToClient::Exit {
            code: 0,
            text: "[detached: another terminal has attached]\n".into(),
        });
        self.resize(client.attach.size);
        self.pi.user_terminal_changed();
        self.user = Some(UserTerminal::new(client));
    }

    pub fn detach(&mut self, server_id: &str) {
        let text =
            format!("[detached. Agents go on, and `{NAME} attach {server_id}` comes back]\n");
        self.disconnect(&ToClient::Exit { code: 0, text });
    }

    fn disconnect(&mut self, last: &ToClient) -> Option<JoinHandle<()>> {
        Some(
            self.user
                .take()?
                .disconnect(self.pi.emulator.image_release(), last),
        )
    }

    pub fn is_attached(&self) -> bool {
        self.user.is_some()
    }

    /// `message` is `None` when the client's connection has ended.
    pub fn client_sent(
        &mut self,
        from: ConnectionId,
        message: Option<FromClient>,
        now: Millis,
    ) -> Option<ClientEvent> {
        let user = self
            .user
            .as_mut()
            .filter(|user| user.connection() == from)?;
        match message {
            Some(FromClient::Input(bytes)) => self.inputs.extend(user.read(&bytes, now)),
            Some(FromClient::Painted) => user.frame_arrived(),
            Some(FromClient::Resize(size)) => self.resize(size),
            Some(FromClient::Resumed(size)) => {
                user.resume();
                self.resize(size);
                return Some(ClientEvent::Resumed);
            }
            Some(FromClient::Hangup) => return Some(ClientEvent::HungUp),
            None => {
                self.user.take()?.restore(self.pi.emulator.image_release());
                return Some(ClientEvent::HungUp);
            }
        }
        None
    }

    fn resize(&mut self, size: Size) {
        self.ui.resize(size);
        self.user.iter_mut().for_each(UserTerminal::invalidate);
        self.redraw();
    }

    /// Feeds input to the UI until it returns an action. With no input left, writes the keys that were for Pi.
    pub fn next_action(&mut self, app: &AppState) -> Option<Action> {
        while self.actions.is_empty()
            && let Some(input) = self.inputs.pop_front()
        {
            let was_plain = self.ui.is_plain();
            let actions = self.ui.input(input, &mut self.pi.emulator, app);
            // A key that only went to Pi changes nothing until Pi draws.
            if !(was_plain && self.ui.is_plain() && matches!(actions[..], [Action::ToPi(_)])) {
                self.redraw();
            }
            self.actions.extend(actions);
        }
        if self.actions.is_empty() {
            self.pi.flush();
        }
        self.actions.pop_front()
    }

    pub fn send_to_pi(&mut self, bytes: Vec<u8>) {
        self.pi.write(bytes);
    }

    pub fn pi_wrote(&mut self, output: &[u8], now: Millis) {
        let has_terminal = self.user.as_ref().is_some_and(|user| !user.is_suspended());
        match panics::catch(|| self.pi.feed(output, has_terminal, now)) {
            Ok(for_terminal) => self.write(&for_terminal),
            Err(bug) => self.reset_pi_screen(&bug, now),
        }
        self.frames.pi_wrote();
    }

    fn reset_pi_screen(&mut self, bug: &str, now: Millis) {
        self.pi.reset_emulator();
        self.ui.toast(format!("Pi's screen was reset. {bug}"), now);
        self.frames.redraw_soon(now);
    }

    /// Runs `call`. If the UI panics in it, the open views are closed and the server goes on.
    pub fn guard(&mut self, now: Millis, call: impl FnOnce(&mut Self)) {
        if let Err(bug) = panics::catch(|| call(self)) {
            self.ui.close_views(&bug, now);
            self.redraw();
        }
    }

    pub fn pi_size(&self) -> Size {
        self.pi.size()
    }

    pub fn pi_started(&mut self, pty: Pty) {
        self.pi = PiTerminal::new(pty, self.pi.size());
        self.ui.set_pi_exit_reason(None);
    }

    /// Asks the user what becomes of the agents now that Pi has exited.
    pub fn show_pi_exit(&mut self, reason: String) {
        self.pi.pi_exited();
        self.ui.set_pi_exit_reason(Some(reason));
        self.redraw();
    }

    pub fn extension_event(&mut self, event: ScreenEvent, app: &AppState) {
        match event {
            ScreenEvent::DisplaySettings(display) => self.ui.set_display_settings(display),
            ScreenEvent::ToolDrawn { key, lines } => {
                self.ui.drawn(key.parse().unwrap_or_default(), lines)
            }
            ScreenEvent::Prompt { state } => self.ui.set_prompt(state),
            ScreenEvent::Down { ours } => self.inputs.extend(self.ui.down_key_answered(ours, app)),
            ScreenEvent::Suspend => {
                if let Some(user) = &mut self.user {
                    user.suspend(self.pi.emulator.image_release());
                }
            }
        }
    }

    /// Returns a warning for Pi to show.
    pub fn handle(&mut self, message: ScreenMessage, app: &AppState) -> Option<String> {
        match message {
            ScreenMessage::Highlighted(key, runs) => self.ui.highlighted(key, runs),
            ScreenMessage::Review {
                agent,
                result,
                warning,
            } => {
                self.actions
                    .extend(self.ui.review_job_finished(&agent, result, app));
                return warning
                    .filter(|_| !(self.is_attached() && self.ui.reviewed_agent() == Some(&agent)));
            }
        }
        None
    }

    pub fn notice(&mut self, notice: Notice, app: &AppState) {
        self.frames.redraw_soon(app.now);
        match notice {
            Notice::Recalled(agent, texts) => self.ui.recall(&agent, texts),
            Notice::Retried { old, new } => self.ui.replace_pane(&old, new),
            Notice::ChangesCounted(agent) => self.actions.extend(self.ui.reload_review(&agent)),
            Notice::ShowRace(race, problems) => self.ui.open_comparison(race, problems, app),
            Notice::ConversationClosed => self.ui.reset(),
            Notice::AgentsChanged => {
                let text = self
                    .attention
                    .update(app.agents, self.ui.is_window_unfocused());
                if let (Some(text), Some(user), true) = (text, &self.user, app.config.notifications)
                {
                    self.write(&attention::notification(&user.name(), &text));
                }
            }
            Notice::ToPi(_)
            | Notice::Warning(_)
            | Notice::RunEnded
            | Notice::Review(_)
            | Notice::OpenInOtherServer(_) => {}
        }
    }

    /// Takes the reply to the composer's request, which is the new agent's result so far.
    pub fn agent_started(&mut self, reply: Reply, app: &AppState) {
        #[derive(Deserialize)]
        struct Started {
            id: AgentId,
        }
        let started =
            reply.and_then(|json| serde_json::from_str(&json).map_err(|error| error.to_string()));
        self.ui.started(started.map(|Started { id }| id), app);
        self.redraw();
    }

    /// Opens the dashboard, or the drawer with every agent.
    pub fn open_list(&mut self, dashboard: bool, app: &AppState) {
        if dashboard {
            self.ui.open_dashboard();
        } else {
            self.ui.open_drawer(true, app);
        }
    }

    pub fn toast(&mut self, text: String, now: Millis) {
        self.ui.toast(text, now);
        self.redraw();
    }

    pub fn copy(&mut self, text: String, cx: &mut Context) {
        self.write(&format!("\x1b]52;c;{}\x07", BASE64_STANDARD.encode(&text)));
        // Not every terminal supports that sequence, and Pi can reach the system's clipboard.
        cx.tell_pi(ToExtension::Copy { text });
    }

    /// A theme that cannot be read leaves the last good one in place.
    pub fn set_palette(&mut self, palette: Option<&Palette>, config: &Config) {
        if config.theme.is_some() == palette.is_some() {
            let colorless = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
            self.ui.set_palette(palette.cloned(), colorless);
        }
    }

    /// Whether the user has unsent text, in Pi's prompt or in one of our views.
    pub fn has_draft(&self) -> bool {
        self.ui.pi_has_draft() || self.has_own_draft()
    }

    pub fn has_own_draft(&self) -> bool {
        self.ui.has_draft()
    }

    pub fn agents_in_view(&self, app: &AppState) -> Vec<AgentId> {
        panics::catch(|| self.ui.agents_in_view(app)).unwrap_or_default()
    }

    pub fn deadline(&self) -> Option<Millis> {
        let input = self.user.as_ref().and_then(UserTerminal::deadline);
        earliest([
            self.next_frame(),
            input,
            self.pi.deadline(),
            self.ui.deadline(),
        ])
    }

    pub fn tick(&mut self, app: &AppState) {
        self.pi.tick(app.now);
        let (actions, inputs) = self.ui.tick(app);
        if !actions.is_empty() {
            self.redraw();
        }
        self.actions.extend(actions);
        self.inputs.extend(inputs);
        self.inputs
            .extend(self.user.iter_mut().flat_map(|user| user.tick(app.now)));
    }

    pub fn redraw(&mut self) {
        self.frames.redraw();
    }

    pub fn redraw_soon(&mut self, now: Millis) {
        self.frames.redraw_soon(now);
    }

    fn next_frame(&self) -> Option<Millis> {
        self.user.as_ref().filter(|user| user.can_paint())?;
        Some(
            self.frames
                .next_frame()?
                .max(self.pi.frame_deadline().unwrap_or(0)),
        )
    }

    /// Sends a frame if one is due, and returns whether it did.
    pub fn paint(&mut self, app: &AppState) -> bool {
        if self.next_frame().is_none_or(|due| app.now < due) {
            return false;
        }
        let is_own_part_due = self.frames.begin_frame(app.now);
        if let Err(bug) = panics::catch(|| self.draw(is_own_part_due, app)) {
            self.user.iter_mut().for_each(UserTerminal::invalidate);
            if self.ui.recover(&bug, app.now) {
                self.redraw();
            } else {
                self.reset_pi_screen(&bug, app.now);
            }
        }
        true
    }

    fn draw(&mut self, is_own_part_due: bool, app: &AppState) {
        if is_own_part_due {
            self.pi.resize(self.ui.arrange(app));
            self.frames.animate_at(self.ui.next_change(app));
        }
        let modes = self.ui.modes(&self.pi.emulator);
        let frame = self.ui.frame(!is_own_part_due, &mut self.pi.emulator, app);
        if let Some(user) = &mut self.user {
            user.paint(frame, modes);
        }
    }

    /// Asks Pi and the highlighter for what the last frame was drawn without.
    pub fn request_missing(&mut self, cx: &mut Context) {
        if self.pi.take_needs_redraw() {
            // Pi restarts its UI, and so sets its modes and draws everything again.
            cx.tell_pi(ToExtension::Reattach {
                environment: Default::default(),
            });
        }
        for wanted in self.ui.take_render_requests() {
            match wanted {
                RenderRequest::Drawing { key, call } => cx.tell_pi(ToExtension::Draw {
                    key: key.to_string(),
                    call,
                }),
                RenderRequest::Highlight {
                    key,
                    language,
                    code,
                } => cx.jobs.run(
                    Queue::Highlighting,
                    move || Ok(highlight(&language, &code)),
                    move |runs| {
                        Message::Screen(ScreenMessage::Highlighted(key, runs.ok().flatten()))
                    },
                ),
            }
        }
    }

    fn write(&mut self, text: &str) {
        if let Some(user) = &mut self.user {
            user.write(text, self.ui.modes(&self.pi.emulator));
        }
    }

    /// Stops drawing, because the server is ending.
    pub fn freeze(&mut self) {
        self.frames.freeze();
        self.inputs.clear();
    }

    /// Replaces the frozen screen with one line.
    pub fn show_only(&mut self, line: &str) {
        self.write(&format!("\x1b[0m\x1b[2J\x1b[H{line}"));
    }

    pub fn add_exit_message(&mut self, message: &str) {
        self.pi.pi_exited();
        self.exit_messages += &exit_text::line(message);
    }

    /// Gives the client what Pi left on its normal screen, and the warnings that Pi could not show.
    pub async fn exit(mut self, code: u8, warnings: &[String], launch: &Launch) {
        warnings
            .iter()
            .for_each(|warning| self.add_exit_message(warning));
        let text = exit_text::from_pi(
            self.pi.emulator.normal_screen(),
            launch.resume_with.as_deref(),
        ) + &self.exit_messages;
        self.close(ToClient::Exit { code, text }).await;
    }

    pub async fn redirect(self, other_server: &str) {
        self.close(ToClient::Redirect(other_server.into())).await;
    }

    async fn close(mut self, last: ToClient) {
        if let Some(writer) = self.disconnect(&last) {
            let _ = tokio::time::timeout(Duration::from_secs(10), writer).await;
        }
    }
}
