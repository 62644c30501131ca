//! Handles two terminals: the one that we emulate for Pi, and the user's, which we read and paint.

mod emulator;
mod indicators;
mod input;
mod modes;
mod painter;
mod pen;
mod pty;

use serde::{Deserialize, Serialize};

pub use emulator::{Emulator, Placement, cluster_width};
pub use indicators::Indicators;
pub use input::{Button, Framer, Gesture, Input, Kind, Mouse, Press};
pub use modes::{ENTER, LEAVE, Modes, Tracking};
pub use painter::{Cursor, Fit, Frame, Glyph, Painter, Strip};
pub use pen::Pen;
pub use pty::{Pty, PtyEvent};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Size {
    pub columns: u16,
    pub rows: u16,
}
