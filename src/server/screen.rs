//! The two terminals: input from the client to the UI and Pi, and frames from both back to the client.

use std::time::Duration;

use tokio::task::JoinHandle;

use super::Server;
use super::connections::Client;
use crate::agents::{Millis, figures};
use crate::platform::process::Signal;
use crate::protocol::client::{FromClient, ToClient};
use crate::terminal::{Emulator, Framer, Indicators, Input, LEAVE, Painter, Pty, Size};
use crate::ui::{Action, Ui};

/// Agents' output is drawn at most this often. Pi's is drawn at once.
const AGENT_FRAME: Millis = 33;
/// A frame of Pi's that never ends is shown as it is.
const LONGEST_FRAME: Millis = 250;
const REPLY_PATIENCE: Millis = 1_000;
const MOST_FRAMES_IN_FLIGHT: u8 = 2;
/// Frames count as one until they add up to this many bytes, so that an echoed key needs no answer from the client.
const SMALLEST_COUNTED: usize = 2_048;

pub struct Screen {
    pub ui: Ui,
    pty: Pty,
    emulator: Emulator,
    pub pi_size: Size,
    framer: Framer,
    /// Input on its way to Pi.
    pub for_pi: Vec<u8>,
    /// Pi is to be told to ask for the colours again, once it listens.
    recolor: bool,
    painter: Painter,
    client: Option<Client>,
    suspended: bool,
    frames_in_flight: u8,
    uncounted: usize,
    /// Pi has written since the last frame.
    pi_ahead: bool,
    paint_at: Option<Millis>,
    /// When the UI changes by itself.
    animate_at: Option<Millis>,
    /// When to stop waiting for the rest of an input sequence, and for the end of Pi's frame.
    flush_at: Option<Millis>,
    frame_overdue_at: Option<Millis>,
    /// Our own lines, to print after Pi's when the server ends.
    last_words: String,
    /// For the reset of a terminal whose client was killed.
    indicators: Indicators,
    /// When to stop holding our replies to Pi's queries for a terminal that does not answer.
    replies_due: Option<Millis>,
}

impl Screen {
    pub fn new(pty: Pty, client: Client) -> Self {
        let size = client.attach.size;
        let mut screen = Self {
            ui: Ui::default(),
            pty,
            emulator: Emulator::new(size),
            pi_size: size,
            framer: Framer::default(),
            for_pi: Vec::new(),
            painter: Painter::default(),
            client: None,
            recolor: false,
            suspended: false,
            frames_in_flight: 0,
            uncounted: 0,
            pi_ahead: false,
            paint_at: Some(0),
            animate_at: None,
            flush_at: None,
            frame_overdue_at: None,
            last_words: String::new(),
            indicators: Indicators::default(),
            replies_due: None,
        };
        screen.welcome(client);
        screen.recolor = false;
        screen
    }

    pub fn welcome(&mut self, client: Client) {
        self.ui.resize(client.attach.size);
        // The terminal that was asked has gone.
        self.for_pi
            .extend(self.emulator.replies.answer_all().bytes());
        client.send(&ToClient::Welcome);
        (
            self.suspended,
            self.frames_in_flight,
            self.flush_at,
            self.framer,
            self.painter,
        ) = Default::default();
        (self.client, self.recolor) = (Some(client), true);
    }

    /// Sends the client away, and gives the task that is still writing to it.
    pub fn dismiss(&mut self, last: ToClient) -> Option<JoinHandle<()>> {
        self.release_terminal();
        self.send(&last);
        self.client.take().map(|client| client.writer)
    }

    pub fn is_attached(&self) -> bool {
        self.client.is_some()
    }

    pub fn terminal_name(&self) -> String {
        let variables = self.client.iter().flat_map(|client| {
            ["TERM", "TERM_PROGRAM"].map(|name| client.attach.environment.get(name))
        });
        variables
            .flatten()
            .flatten()
            .map(|name| name.to_lowercase())
            .collect()
    }

    /// Leaves Pi's last words on screen, but none of its modes.
    pub fn pi_ended(&mut self, why: String) {
        self.emulator.feed(LEAVE.as_bytes());
        self.frame_overdue_at = None;
        self.ui.set_absence(Some(why));
    }

    pub fn add_last_words(&mut self, words: &str) {
        self.emulator.feed(LEAVE.as_bytes());
        let words = words.replace(|c: char| figures::is_control(c) && c != '\n', " ");
        self.last_words += &format!("{words}\n");
    }

    /// Replaces the screen with a line of ours, after the loop has ended.
    pub fn show_while_ending(&mut self, line: &str) {
        self.forward(&format!("\x1b[0m\x1b[2J\x1b[H{line}"));
    }

    pub fn pi_started(&mut self, pty: Pty) {
        (self.pty, self.emulator) = (pty, Emulator::new(self.pi_size));
        self.ui.set_absence(None);
    }

    fn send(&self, message: &ToClient) {
        if let Some(client) = &self.client {
            client.send(message);
        }
    }

    fn is_watched(&self) -> bool {
        self.client.is_some() && !self.suspended
    }

    fn can_paint(&self) -> bool {
        self.is_watched() && self.frames_in_flight < MOST_FRAMES_IN_FLIGHT
    }

    /// When our own part of the screen is to be drawn again.
    fn own_frame(&self) -> Option<Millis> {
        self.paint_at.into_iter().chain(self.animate_at).min()
    }

    /// The earliest time for the next frame, if one is wanted.
    fn next_frame(&self) -> Option<Millis> {
        let wanted = if self.pi_ahead {
            Some(0)
        } else {
            self.own_frame()
        }
        .filter(|_| self.can_paint())?;
        Some(wanted.max(self.frame_overdue_at.unwrap_or(0)))
    }

    pub fn deadline(&self) -> Option<Millis> {
        [
            self.next_frame(),
            self.flush_at,
            self.replies_due,
            self.ui.patience(),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Writes to the user's terminal, after any change of modes that the text may depend on.
    pub fn forward(&mut self, text: &str) {
        let mut out = String::new();
        if self.is_watched() {
            self.painter
                .set_modes(self.ui.modes(&self.emulator), &mut out);
            self.indicators.observe(text);
            out.push_str(text);
        }
        if !out.is_empty() {
            self.send(&ToClient::Write(out));
        }
    }

    fn release_terminal(&mut self) {
        let mut out = self.emulator.image_release().to_owned();
        self.painter.release(&mut out);
        self.send(&ToClient::Write(out));
    }

    /// Gives the client what Pi left on its normal screen, and waits until that has been sent.
    pub async fn leave(mut self, code: u8, rival: Option<String>, resume_with: Option<&str>) {
        let text = farewell(self.emulator.normal_screen(), resume_with) + &self.last_words;
        if let Some(writer) =
            self.dismiss(rival.map_or(ToClient::Exit { code, text }, ToClient::Redirect))
        {
            let _ = tokio::time::timeout(Duration::from_secs(10), writer).await;
        }
    }
}

/// Pi's last words, with its resume command changed into one that starts us.
fn farewell(mut lines: Vec<String>, resume_with: Option<&str>) -> String {
    if let Some(label) = lines
        .iter()
        .rposition(|line| line.contains("To resume this session:"))
    {
        // An older Pi has the command beside its label, not below it.
        let at = label + usize::from(!lines[label].contains(" pi "));
        if let Some((before, arguments)) = lines.get(at).and_then(|line| line.split_once("pi "))
            && (at == label || before.is_empty())
        {
            match resume_with {
                Some(program) => lines[at] = format!("{before}{program} {arguments}"),
                None => drop(lines.drain(label..=at)),
            }
        }
    }
    lines.into_iter().map(|line| line + "\n").collect()
}

impl Server {
    pub(super) fn hear_client(&mut self, number: u64, message: Option<FromClient>) {
        let now = self.clock.now();
        let Some(screen) = self.screen.as_mut().filter(|screen| {
            screen
                .client
                .as_ref()
                .is_some_and(|client| client.number == number)
        }) else {
            return;
        };
        match message {
            Some(FromClient::Input(bytes)) => {
                let inputs = screen.framer.feed(&bytes);
                let escape = Duration::from_millis(
                    screen
                        .client
                        .as_ref()
                        .map_or(10, |client| client.attach.escape_ms),
                );
                screen.flush_at = screen
                    .framer
                    .patience(escape)
                    .map(|patience| now + patience.as_millis() as Millis);
                self.route(inputs);
            }
            Some(FromClient::Painted) => {
                screen.frames_in_flight = screen.frames_in_flight.saturating_sub(1)
            }
            Some(message @ (FromClient::Resize(size) | FromClient::Resumed(size))) => {
                screen.ui.resize(size);
                screen.painter.invalidate();
                if matches!(message, FromClient::Resumed(_)) {
                    screen.suspended = false;
                    self.signal_pi(Signal::SIGCONT);
                }
                self.redraw();
            }
            Some(FromClient::Hangup) => self.hang_up(),
            None => {
                // The client was killed, and could not put its terminal back.
                let reset = [
                    screen.emulator.image_release(),
                    LEAVE,
                    &screen.indicators.turn_off(),
                ]
                .concat();
                if let Some(loan) = screen
                    .client
                    .take()
                    .and_then(|client| client.loan)
                    .filter(|_| !screen.suspended)
                {
                    std::thread::spawn(move || loan.reset(&reset));
                }
                self.hang_up();
            }
        }
    }

    /// One input at a time, since each may act on what the one before it did.
    pub(super) fn route(&mut self, inputs: Vec<Input>) {
        for input in inputs {
            let Some((screen, app)) = self.view() else {
                return;
            };
            let was_plain = screen.ui.is_plain();
            let actions = screen.ui.input(input, &mut screen.emulator, &app);
            // A key that only went to Pi changes nothing until Pi draws.
            if !(was_plain && screen.ui.is_plain() && matches!(actions[..], [Action::ToPi(_)])) {
                self.redraw();
            }
            actions.into_iter().for_each(|action| self.act(action));
        }
        // What was read together is written together, as bare Pi would have got it.
        if let Some(screen) = self
            .screen
            .as_mut()
            .filter(|screen| !screen.for_pi.is_empty())
        {
            screen.pty.write(std::mem::take(&mut screen.for_pi));
        }
    }

    pub(super) fn pi_wrote(&mut self, bytes: &[u8]) {
        let now = self.clock.now();
        let Some(screen) = &mut self.screen else {
            return;
        };
        let mut requests = screen.emulator.feed(bytes);
        screen.forward(&requests.to_terminal);
        if !screen.is_watched() {
            requests.to_pi += &screen.emulator.replies.answer_all();
        }
        screen.replies_due = screen
            .emulator
            .replies
            .is_holding()
            .then(|| screen.replies_due.unwrap_or(now + REPLY_PATIENCE));
        // The report of a change of scheme. Pi decides by the colours that it then asks for.
        if screen.recolor && requests.to_terminal.contains("\x1b[?u") && screen.is_watched() {
            screen.recolor = false;
            requests.to_pi += "\x1b[?997;1n";
        }
        if !requests.to_pi.is_empty() {
            screen.pty.write(requests.to_pi.into_bytes());
        }
        screen.frame_overdue_at = screen
            .emulator
            .in_frame()
            .then(|| screen.frame_overdue_at.unwrap_or(now + LONGEST_FRAME));
        screen.pi_ahead = true;
    }

    pub(super) fn suspend(&mut self) {
        let Some(screen) = self.screen.as_mut().filter(|screen| screen.is_watched()) else {
            return;
        };
        screen.release_terminal();
        screen.send(&ToClient::Suspend);
        screen.suspended = true;
    }

    pub(super) fn tick_screen(&mut self) {
        let Some((screen, app)) = self.view() else {
            return;
        };
        let (now, actions) = (app.now, screen.ui.tick(&app));
        let mut inputs = screen.ui.overdue(now);
        if screen.replies_due.take_if(|due| *due <= now).is_some() {
            screen
                .for_pi
                .extend(screen.emulator.replies.release().bytes());
        }
        if screen.flush_at.take_if(|due| *due <= now).is_some() {
            inputs.extend(screen.framer.flush());
        }
        actions.into_iter().for_each(|action| self.act(action));
        self.route(inputs);
    }

    pub(super) fn redraw(&mut self) {
        if let Some(screen) = &mut self.screen {
            screen.paint_at = Some(0);
        }
    }

    pub(super) fn redraw_soon(&mut self) {
        if let Some(screen) = &mut self.screen {
            screen
                .paint_at
                .get_or_insert(self.clock.now() + AGENT_FRAME);
        }
    }

    /// Sends a frame if one is due, and says whether it did.
    pub(super) fn paint(&mut self) -> bool {
        let Some((screen, app)) = self.view() else {
            return false;
        };
        if screen.next_frame().is_none_or(|due| app.now < due) {
            return false;
        }
        let only_pi = screen.own_frame().is_none_or(|due| app.now < due);
        if !only_pi {
            let size = screen.ui.arrange(&app);
            if std::mem::replace(&mut screen.pi_size, size) != size {
                screen.emulator.resize(size);
                screen.pty.resize(size);
            }
            (screen.paint_at, screen.animate_at) = (None, screen.ui.next_change(&app));
        }
        screen.pi_ahead = false;
        let mut out = String::new();
        screen
            .painter
            .set_modes(screen.ui.modes(&screen.emulator), &mut out);
        screen.painter.paint(
            screen.ui.frame(only_pi, &mut screen.emulator, &app),
            &mut out,
        );
        screen.uncounted += out.len();
        if screen.uncounted >= SMALLEST_COUNTED {
            (screen.uncounted, screen.frames_in_flight) = (0, screen.frames_in_flight + 1);
            screen.send(&ToClient::Frame(out));
        } else if !out.is_empty() {
            screen.send(&ToClient::Write(out));
        }
        true
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_resume_command_is_ours_whether_it_is_below_its_label_or_beside_it() {
        for gap in ["\n", " "] {
            let said = |program: &str| {
                format!("pi is done\nTo resume this session:{gap}{program} --session 1\n")
            };
            let lines = || said("pi").lines().map(String::from).collect();
            assert_eq!(super::farewell(lines(), Some("ours")), said("ours"));
            assert_eq!(super::farewell(lines(), None), "pi is done\n");
        }
    }
}
