//! The user's terminal, reached through the attached client.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::task::JoinHandle;

use crate::agents::Millis;
use crate::protocol::client::ToClient;
use crate::server::clock::take_due;
use crate::server::connections::{Client, ConnectionId};
use crate::terminal::{Frame, Framer, Indicators, Input, LEAVE, Modes, Painter};

const MAX_FRAMES_IN_FLIGHT: usize = 2;
/// While the terminal is this far behind, the images and other sequences of shells are dropped.
const MAX_BYTES_IN_FLIGHT: usize = 32 << 20;
/// Frames count as one until they add up to this many bytes, so that an echoed key needs no answer from the client.
const MIN_COUNTED_BYTES: usize = 2_048;

pub struct UserTerminal {
    client: Client,
    framer: Framer,
    /// When to stop waiting for the rest of an input sequence.
    input_deadline: Option<Millis>,
    painter: Painter,
    /// The size of each frame that the client has not written yet.
    frames_in_flight: VecDeque<usize>,
    uncounted_bytes: usize,
    suspended: bool,
    /// What Pi has turned on, in case the client is killed before it can turn it off.
    indicators: Indicators,
}

impl UserTerminal {
    pub fn new(client: Client) -> Self {
        client.send(&ToClient::Welcome);
        Self {
            client,
            framer: Framer::default(),
            input_deadline: None,
            painter: Painter::default(),
            frames_in_flight: VecDeque::new(),
            uncounted_bytes: 0,
            suspended: false,
            indicators: Indicators::default(),
        }
    }

    pub fn connection(&self) -> ConnectionId {
        self.client.link.id
    }

    /// `TERM` and `TERM_PROGRAM` together, in lower case.
    pub fn name(&self) -> String {
        let values = ["TERM", "TERM_PROGRAM"].map(|name| self.client.attach.environment.get(name));
        values
            .into_iter()
            .flatten()
            .flatten()
            .map(|name| name.to_lowercase())
            .collect()
    }

    /// The server in one of whose shell panes the client runs.
    pub fn enclosing_server(&self) -> Option<&str> {
        self.client.attach.enclosing_server.as_deref()
    }

    /// Splits bytes into keys, mouse events and replies.
    pub fn read(&mut self, bytes: &[u8], now: Millis) -> Vec<Input> {
        let inputs = self.framer.feed(bytes);
        let wait = self
            .framer
            .timeout(Duration::from_millis(self.client.attach.escape_ms));
        self.input_deadline = wait.map(|wait| now + wait.as_millis() as Millis);
        inputs
    }

    pub fn deadline(&self) -> Option<Millis> {
        self.input_deadline
    }

    /// Returns an unfinished input sequence that has waited too long.
    pub fn tick(&mut self, now: Millis) -> Vec<Input> {
        take_due(&mut self.input_deadline, now)
            .then(|| self.framer.flush())
            .into_iter()
            .flatten()
            .collect()
    }

    pub fn is_suspended(&self) -> bool {
        self.suspended
    }

    pub fn can_paint(&self) -> bool {
        !self.suspended && self.frames_in_flight.len() < MAX_FRAMES_IN_FLIGHT
    }

    pub fn paint(&mut self, frame: Frame, modes: Modes) {
        let mut out = String::new();
        self.painter.set_modes(modes, &mut out);
        self.painter.paint(frame, &mut out);
        self.send_counted(out);
    }

    /// Writes what a shell's program has sent for the terminal itself. There is no limit to how much that can be.
    pub fn forward(&mut self, text: &str, modes: Modes) {
        if !self.suspended && self.frames_in_flight.iter().sum::<usize>() < MAX_BYTES_IN_FLIGHT {
            let mut out = String::new();
            self.painter.set_modes(modes, &mut out);
            self.send_counted(out + text);
        }
    }

    fn send_counted(&mut self, out: String) {
        self.uncounted_bytes += out.len();
        if self.uncounted_bytes >= MIN_COUNTED_BYTES {
            self.frames_in_flight
                .push_back(std::mem::take(&mut self.uncounted_bytes));
            self.client.send(&ToClient::Frame(out));
        } else if !out.is_empty() {
            self.client.send(&ToClient::Write(out));
        }
    }

    pub fn frame_arrived(&mut self) {
        self.frames_in_flight.pop_front();
    }

    /// Makes the next frame a full one.
    pub fn invalidate(&mut self) {
        self.painter.invalidate();
    }

    /// Writes text, after any change of modes that the text may depend on.
    pub fn write(&mut self, text: &str, modes: Modes) {
        if self.suspended {
            return;
        }
        let mut out = String::new();
        self.painter.set_modes(modes, &mut out);
        self.indicators.observe(text);
        out.push_str(text);
        if !out.is_empty() {
            self.client.send(&ToClient::Write(out));
        }
    }

    /// `delete_images` is the sequence that removes Pi's images, here and below.
    pub fn suspend(&mut self, delete_images: &str) {
        if !std::mem::replace(&mut self.suspended, true) {
            self.release(delete_images, &ToClient::Suspend);
        }
    }

    pub fn resume(&mut self) {
        self.suspended = false;
    }

    /// Sends the client its last message, and returns the task that is still writing to it.
    pub fn disconnect(mut self, delete_images: &str, last: &ToClient) -> JoinHandle<()> {
        self.release(delete_images, last);
        self.client.writer
    }

    /// Restores the terminal of a client that was killed and could not do it.
    pub fn restore(mut self, delete_images: &str) {
        let reset = [delete_images, LEAVE, &self.indicators.turn_off()].concat();
        if let Some(terminal) = self.client.terminal.filter(|_| !self.suspended) {
            std::thread::spawn(move || terminal.reset(&reset));
        }
    }

    fn release(&mut self, delete_images: &str, then: &ToClient) {
        let mut out = delete_images.to_owned();
        self.painter.release(&mut out);
        self.client.send(&ToClient::Write(out));
        self.client.send(then);
    }
}
