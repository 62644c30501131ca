//! Decides when the next frame is drawn, and whether our own part of it must be drawn again.

use std::collections::HashMap;

use crate::agents::Millis;
use crate::server::clock::earliest;
use crate::terminal::TerminalId;

/// Agents' output is drawn at most this often. Pi's output is drawn at once.
const AGENT_FRAME_INTERVAL: Millis = 33;
/// So is a shell's, apart from its first output after a key or a pause.
const SHELL_FRAME_INTERVAL: Millis = 16;

#[derive(Default)]
pub struct FrameSchedule {
    /// When the terminals' new output is to be drawn.
    output_at: Option<Millis>,
    /// The shell that has been sent a key, and has written nothing since.
    awaited_echo: Option<TerminalId>,
    /// The shells that have just written, and when.
    wrote_at: HashMap<TerminalId, Millis>,
    redraw_at: Option<Millis>,
    /// When the UI changes by itself, as a spinner does.
    animate_at: Option<Millis>,
    frozen: bool,
}

impl FrameSchedule {
    pub fn key_sent(&mut self, to: TerminalId) {
        self.awaited_echo = Some(to);
    }

    pub fn terminal_wrote(&mut self, id: TerminalId, now: Millis) {
        self.wrote_at
            .retain(|_, at| *at + SHELL_FRAME_INTERVAL > now);
        let is_echo = self
            .awaited_echo
            .take_if(|awaited| *awaited == id)
            .is_some();
        // We do not see the text that the client writes straight to a shell.
        let is_urgent = id == TerminalId::PI || self.wrote_at.insert(id, now).is_none() || is_echo;
        self.output_at = earliest([
            self.output_at,
            Some(if is_urgent {
                0
            } else {
                now + SHELL_FRAME_INTERVAL
            }),
        ]);
    }

    pub fn redraw(&mut self) {
        self.redraw_at = Some(0);
    }

    pub fn redraw_soon(&mut self, now: Millis) {
        self.redraw_at.get_or_insert(now + AGENT_FRAME_INTERVAL);
    }

    /// No frame is drawn after this.
    pub fn freeze(&mut self) {
        self.frozen = true;
    }

    pub fn is_frozen(&self) -> bool {
        self.frozen
    }

    pub fn next_frame(&self) -> Option<Millis> {
        if self.frozen {
            return None;
        }
        earliest([self.output_at, self.redraw_at, self.animate_at])
    }

    /// Starts a frame, and returns whether our own part is due.
    pub fn begin_frame(&mut self, now: Millis) -> bool {
        self.output_at = None;
        let is_due = earliest([self.redraw_at, self.animate_at]).is_some_and(|due| due <= now);
        if is_due {
            (self.redraw_at, self.animate_at) = (None, None);
        }
        is_due
    }

    pub fn animate_at(&mut self, time: Option<Millis>) {
        self.animate_at = time;
    }
}
