//! The terminal modes that Pi asks for, and the sequences that put the user's terminal in them.

use std::fmt::Write;

/// Takes over the user's terminal: alternate screen, no wrapping, bracketed paste, SGR mouse
/// reports.
pub const ENTER: &str = "\x1b[?1049h\x1b[?7l\x1b[?2004h\x1b[?1006h\x1b[H\x1b[2J";

/// Undoes [`ENTER`] and any [`Modes`], even in the middle of a frame. The keyboard flags are reset
/// first, because the alternate screen has its own stack of them.
pub const LEAVE: &str = concat!(
    "\x18\x1b[?2026l\x1b[<u\x1b[>4;0m\x1b[?1003l\x1b[?1002l\x1b[?1000l\x1b[?1006l\x1b[?1004l\x1b[?2031l\x1b[?2004l",
    "\x1b[?1l\x1b>\x1b]8;;\x1b\\\x1b[0m\x1b[?7h\x1b[?1049l\x1b[?25h"
);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modes {
    /// The kitty keyboard protocol's flags.
    pub keyboard: u16,
    pub modify_other_keys: u16,
    pub tracking: Tracking,
    pub focus: bool,
    pub color_scheme: bool,
    pub application_cursor: bool,
    pub application_keypad: bool,
    pub cursor_shape: u16,
    // These two modes are always on in the user's terminal, so they only decide what is sent to Pi.
    pub sgr_mouse: bool,
    pub bracketed_paste: bool,
}

/// Which mouse events are reported. The values are the modes' numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tracking {
    #[default]
    Off = 0,
    Clicks = 1000,
    Drags = 1002,
    Motion = 1003,
}

impl Modes {
    /// Writes the sequences that change a terminal's modes from `self` to `next`.
    pub fn write_change(&self, next: &Self, out: &mut String) {
        if self.keyboard != next.keyboard {
            if self.keyboard != 0 {
                out.push_str("\x1b[<u");
            }
            if next.keyboard != 0 {
                let _ = write!(out, "\x1b[>{}u", next.keyboard);
            }
        }
        if self.modify_other_keys != next.modify_other_keys {
            let _ = write!(out, "\x1b[>4;{}m", next.modify_other_keys);
        }
        let retrack = self.tracking != next.tracking;
        let switches = [
            (
                retrack && self.tracking != Tracking::Off,
                self.tracking as u16,
                false,
            ),
            (
                retrack && next.tracking != Tracking::Off,
                next.tracking as u16,
                true,
            ),
            (self.focus != next.focus, 1004, next.focus),
            (
                self.color_scheme != next.color_scheme,
                2031,
                next.color_scheme,
            ),
            (
                self.application_cursor != next.application_cursor,
                1,
                next.application_cursor,
            ),
        ];
        for (_, mode, on) in switches.into_iter().filter(|(changed, ..)| *changed) {
            let _ = write!(out, "\x1b[?{mode}{}", if on { 'h' } else { 'l' });
        }
        if self.application_keypad != next.application_keypad {
            out.push_str(if next.application_keypad {
                "\x1b="
            } else {
                "\x1b>"
            });
        }
        if self.cursor_shape != next.cursor_shape {
            let _ = write!(out, "\x1b[{} q", next.cursor_shape);
        }
    }
}
