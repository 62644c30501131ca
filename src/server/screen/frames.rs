//! Decides when the next frame is drawn, and whether our own part of it must be drawn again.

use crate::agents::Millis;
use crate::server::clock::earliest;

/// Agents' output is drawn at most this often. Pi's output is drawn at once.
const AGENT_FRAME_INTERVAL: Millis = 33;

#[derive(Default)]
pub struct FrameSchedule {
    pi_has_written: bool,
    redraw_at: Option<Millis>,
    /// When the UI changes by itself, as a spinner does.
    animate_at: Option<Millis>,
    frozen: bool,
}

impl FrameSchedule {
    pub fn pi_wrote(&mut self) {
        self.pi_has_written = true;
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

    pub fn next_frame(&self) -> Option<Millis> {
        earliest([
            self.pi_has_written.then_some(0),
            self.redraw_at,
            self.animate_at,
        ])
        .filter(|_| !self.frozen)
    }

    /// Starts a frame, and returns whether our own part is due.
    pub fn begin_frame(&mut self, now: Millis) -> bool {
        self.pi_has_written = false;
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
