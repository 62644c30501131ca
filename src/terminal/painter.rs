//! Turns frames into the bytes that update the user's terminal, sending only what changed.

use std::borrow::Cow;
use std::fmt::Write;
use std::rc::Rc;

use super::{Modes, Pen, Placement};

/// One grapheme cluster on screen. An empty cell has no text.
#[derive(Clone, Debug, PartialEq)]
pub struct Glyph<'a> {
    pub text: &'a str,
    pub width: u16,
    pub pen: Cow<'a, Pen>,
}

/// A part of one row, encoded and ready to be sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strip {
    bytes: Rc<str>,
    /// The terminal may draw this strip wider than measured, and so overwrite the start of the next
    /// strip.
    may_spill: bool,
}

/// How to position the text after a grapheme cluster. Terminals disagree on the width of some
/// clusters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// The terminal decides the position, as it does when Pi runs alone.
    Flowing,
    /// The text is moved to its measured column, so that borders stay aligned.
    Anchored,
}

impl Strip {
    pub fn new<'a>(x: u16, y: u16, fit: Fit, glyphs: impl Iterator<Item = Glyph<'a>>) -> Self {
        let mut out = String::new();
        let mut pen = Pen::default();
        let (mut column, mut blanks, mut may_spill) = (x, 0, false);
        for glyph in glyphs {
            column += glyph.width;
            // Erased cells stay erased, so that the terminal's own selection copies no trailing
            // spaces.
            if glyph.text.is_empty() && *glyph.pen == Pen::default() {
                blanks += glyph.width;
                continue;
            }
            if blanks > 0 {
                let _ = write!(out, "\x1b[{}C", std::mem::take(&mut blanks));
            }
            if *glyph.pen != pen {
                pen.write_change(&glyph.pen, &mut out);
                pen = glyph.pen.into_owned();
            }
            match glyph.text.as_bytes() {
                [] => out.push(' '),
                [b' '..=b'~'] => {
                    out.push_str(glyph.text);
                    continue;
                }
                _ => out.extend(glyph.text.chars().filter(|c| !c.is_control())),
            }
            if glyph.width > 1 || glyph.text.chars().nth(1).is_some() {
                may_spill = true;
                if fit == Fit::Anchored {
                    let _ = write!(out, "\x1b[{}G", column + 1);
                }
            }
        }
        pen.write_change(&Pen::default(), &mut out);
        let bytes = if column == x {
            out
        } else {
            format!("\x1b[{};{}H\x1b[{}X{out}", y + 1, x + 1, column - x)
        };
        Self {
            bytes: bytes.into(),
            may_spill,
        }
    }
}

/// Input methods need the position even while the cursor is hidden.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Cursor {
    pub x: u16,
    pub y: u16,
    pub visible: bool,
}

#[derive(Debug, Default, PartialEq)]
pub struct Frame {
    /// Row by row, left to right, covering the screen.
    pub strips: Vec<Strip>,
    pub cursor: Cursor,
    pub images: Vec<Placement>,
}

#[derive(Default)]
pub struct Painter {
    shown: Frame,
    modes: Modes,
}

const CLEAR_IMAGES: &str = "\x1b_Ga=d,d=a,q=2\x1b\\";

impl Painter {
    /// Makes the next paint redraw everything. Call this when the terminal's content is no longer
    /// known.
    pub fn invalidate(&mut self) {
        self.shown.strips.clear();
    }

    pub fn set_modes(&mut self, modes: Modes, out: &mut String) {
        std::mem::replace(&mut self.modes, modes).write_change(&modes, out);
    }

    /// Resets the state that remains after the alternate screen is closed: images and the cursor's
    /// shape.
    pub fn release(&mut self, out: &mut String) {
        if !self.shown.images.is_empty() {
            out.push_str(CLEAR_IMAGES);
        }
        self.set_modes(
            Modes {
                cursor_shape: 0,
                ..self.modes
            },
            out,
        );
        *self = Self::default();
    }

    pub fn paint(&mut self, frame: Frame, out: &mut String) {
        if frame == self.shown {
            return;
        }
        let full_redraw = frame.strips.len() != self.shown.strips.len();
        out.push_str("\x1b[?2026h");
        if full_redraw || self.shown.cursor.visible {
            out.push_str("\x1b[?25l");
        }
        let mut spilled = false;
        for (at, strip) in frame.strips.iter().enumerate() {
            let changed = full_redraw || self.shown.strips[at] != *strip;
            if changed || spilled {
                out.push_str(&strip.bytes);
            }
            spilled = (changed || spilled) && strip.may_spill;
        }
        if full_redraw || frame.images != self.shown.images {
            if !self.shown.images.is_empty() {
                out.push_str(CLEAR_IMAGES);
            }
            for image in &frame.images {
                let _ = write!(
                    out,
                    "\x1b[{};{}H\x1b_Ga=p,q=2,C=1,{}\x1b\\",
                    image.y + 1,
                    image.x + 1,
                    image.controls
                );
            }
        }
        let Cursor { x, y, visible } = frame.cursor;
        let _ = write!(
            out,
            "\x1b[{};{}H{}\x1b[?2026l",
            y + 1,
            x + 1,
            if visible { "\x1b[?25h" } else { "" }
        );
        self.shown = frame;
    }
}
