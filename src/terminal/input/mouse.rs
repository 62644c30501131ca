//! Decodes mouse reports from the user's terminal, and encodes them again for Pi's terminal.

use ratatui::layout::Position;

use crate::terminal::{Modes, Tracking};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mouse {
    pub at: Position,
    /// The button, with the bits for modifiers, motion and the wheel.
    code: u16,
    released: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gesture {
    Down(Button),
    Drag,
    Up,
    Move,
    /// The number of wheel steps. Up is negative.
    Wheel(isize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Button {
    Left,
    Other,
}

const MOTION: u16 = 32;
const WHEEL: u16 = 64;
const NO_BUTTON: u16 = 3;

impl Mouse {
    pub(super) fn decode(raw: &[u8]) -> Option<Self> {
        let (code, x, y, released) = if let [_, _, b'M', code, x, y] = *raw {
            let [code, x, y] = [code, x, y].map(|byte| u16::from(byte.saturating_sub(32)));
            (code, x, y, code & (MOTION | WHEEL | NO_BUTTON) == NO_BUTTON)
        } else {
            let body = str::from_utf8(raw).ok()?.strip_prefix("\x1b[<")?;
            let mut fields = body
                .strip_suffix(['M', 'm'])?
                .split(';')
                .map(|field| field.parse::<u16>().ok());
            (
                fields.next()??,
                fields.next()??,
                fields.next()??,
                body.ends_with('m'),
            )
        };
        Some(Self {
            at: Position::new(x.saturating_sub(1), y.saturating_sub(1)),
            code,
            released,
        })
    }

    pub fn gesture(&self) -> Gesture {
        match (self.code & (WHEEL | MOTION), self.code & NO_BUTTON) {
            _ if self.released => Gesture::Up,
            (0, 0) if self.code < 128 => Gesture::Down(Button::Left),
            (0, _) => Gesture::Down(Button::Other),
            (MOTION, NO_BUTTON) => Gesture::Move,
            (MOTION, _) => Gesture::Drag,
            (_, 0) => Gesture::Wheel(-1),
            (_, 1) => Gesture::Wheel(1),
            _ => Gesture::Wheel(0),
        }
    }

    /// The report for a program with these modes, if it asked for this kind of event.
    pub fn encode(&self, at: Position, modes: &Modes) -> Option<Vec<u8>> {
        let needs = match self.gesture() {
            Gesture::Move => Tracking::Motion,
            Gesture::Drag => Tracking::Drags,
            _ => Tracking::Clicks,
        };
        let (x, y) = (at.x + 1, at.y + 1);
        if modes.tracking < needs {
            None
        } else if modes.sgr_mouse {
            Some(
                format!(
                    "\x1b[<{};{x};{y}{}",
                    self.code,
                    if self.released { 'm' } else { 'M' }
                )
                .into_bytes(),
            )
        } else {
            let byte = |value: u16| u8::try_from(value.saturating_add(32)).ok();
            let code = if self.released {
                self.code | NO_BUTTON
            } else {
                self.code
            };
            Some(vec![0x1b, b'[', b'M', byte(code)?, byte(x)?, byte(y)?])
        }
    }
}
