//! The terminal that Pi runs in: its PTY, and the emulator that holds its screen.

use crate::agents::Millis;
use crate::platform::panics;
use crate::server::clock::take_due;
use crate::terminal::{Emulator, LEAVE, Pty, Size};

/// A frame of Pi's that never ends is shown as it is.
const MAX_FRAME_TIME: Millis = 250;
/// How long our replies to Pi's queries wait for the user's terminal to answer earlier ones.
const MAX_REPLY_DELAY: Millis = 1_000;
const KEYBOARD_QUERY: &str = "\x1b[?u";
/// Pi answers this report by asking the terminal for its colours.
const COLOR_SCHEME_CHANGED: &str = "\x1b[?997;1n";

pub struct PiTerminal {
    pty: Pty,
    pub emulator: Emulator,
    size: Size,
    /// Input that was read together is written together, as bare Pi would have received it.
    unwritten: Vec<u8>,
    /// Another terminal has attached, and Pi has not been told to ask for its colours.
    colors_outdated: bool,
    /// The emulator has lost what Pi drew.
    needs_redraw: bool,
    frame_deadline: Option<Millis>,
    reply_deadline: Option<Millis>,
}

impl PiTerminal {
    pub fn new(pty: Pty, size: Size) -> Self {
        Self {
            pty,
            emulator: Emulator::new(size),
            size,
            unwritten: Vec::new(),
            colors_outdated: false,
            needs_redraw: false,
            frame_deadline: None,
            reply_deadline: None,
        }
    }

    pub fn size(&self) -> Size {
        self.size
    }

    pub fn resize(&mut self, size: Size) {
        if std::mem::replace(&mut self.size, size) != size {
            self.emulator.resize(size);
            self.pty.resize(size);
        }
    }

    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.unwritten.extend(bytes.as_ref());
    }

    pub fn flush(&mut self) {
        if !self.unwritten.is_empty() {
            self.pty.write(std::mem::take(&mut self.unwritten));
        }
    }

    /// Takes Pi's output, and returns the part of it that is for the user's terminal.
    pub fn feed(&mut self, output: &[u8], has_terminal: bool, now: Millis) -> String {
        let requests = self.emulator.feed(output);
        self.write(requests.to_pi);
        if !has_terminal {
            self.answer_queries();
        }
        // Pi listens for the report from when it queries the keyboard.
        if self.colors_outdated && has_terminal && requests.to_terminal.contains(KEYBOARD_QUERY) {
            self.colors_outdated = false;
            self.write(COLOR_SCHEME_CHANGED);
        }
        self.reply_deadline = self
            .emulator
            .replies
            .is_holding()
            .then(|| self.reply_deadline.unwrap_or(now + MAX_REPLY_DELAY));
        self.frame_deadline = self
            .emulator
            .in_frame()
            .then(|| self.frame_deadline.unwrap_or(now + MAX_FRAME_TIME));
        requests.to_terminal
    }

    pub fn user_terminal_changed(&mut self) {
        self.answer_queries();
        self.colors_outdated = true;
    }

    /// Answers the queries that no terminal is going to answer.
    fn answer_queries(&mut self) {
        let answers = self.emulator.replies.answer_all();
        self.write(answers);
    }

    /// Keeps Pi's last output on screen, and turns off its modes.
    pub fn pi_exited(&mut self) {
        let _ = panics::catch(|| self.emulator.feed(LEAVE.as_bytes()));
        self.frame_deadline = None;
    }

    pub fn reset_emulator(&mut self) {
        self.emulator = Emulator::new(self.size);
        (self.frame_deadline, self.reply_deadline) = (None, None);
        self.needs_redraw = true;
    }

    pub fn take_needs_redraw(&mut self) -> bool {
        std::mem::take(&mut self.needs_redraw)
    }

    /// While Pi is in the middle of a frame: when to stop waiting for its end.
    pub fn frame_deadline(&self) -> Option<Millis> {
        self.frame_deadline
    }

    pub fn deadline(&self) -> Option<Millis> {
        self.reply_deadline
    }

    pub fn tick(&mut self, now: Millis) {
        if take_due(&mut self.reply_deadline, now) {
            let replies = self.emulator.replies.release();
            self.write(replies);
        }
    }
}
