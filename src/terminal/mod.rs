//! Handles two kinds of terminal: those that we emulate for Pi and for shells, and the user's, which we read and paint.

mod emulator;
mod flood;
mod indicators;
mod input;
mod modes;
mod painter;
mod pen;
mod pty;
mod reply_router;

use serde::{Deserialize, Serialize};

pub use emulator::{Emulator, Placement, Requests, cluster_width};
pub use indicators::Indicators;
pub use input::{Button, Framer, Gesture, Input, Kind, Mouse, Press};
pub use modes::{ENTER, LEAVE, Modes, Tracking};
pub use painter::{Cursor, Fit, Frame, Glyph, Painter, Strip};
pub use pen::Pen;
pub use pty::{Pty, PtyEvent};
pub use reply_router::ReplyRouter;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub columns: u16,
    pub rows: u16,
}

/// Names one of the terminals that we emulate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TerminalId(pub u32);

impl TerminalId {
    pub const PI: Self = Self(0);
}

/// The screens of the terminals that we emulate.
pub trait Emulators {
    fn get(&mut self, id: TerminalId) -> Option<&mut Emulator>;

    fn modes(&mut self, id: TerminalId) -> Modes {
        self.get(id)
            .map(|emulator| emulator.modes())
            .unwrap_or_default()
    }
}
