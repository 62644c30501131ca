//! Turns frames into the bytes that update the user's terminal, sending only what changed.

use std::borrow::Cow;
use std::fmt::Write;

use super::{Modes, Pen, Placement};

/// One grapheme cluster on screen. An empty cell has no text.
#[derive(Clone, Debug, PartialEq)]
pub struct Glyph<'a> {
    pub text: &'a str,
    pub width: u16,
    pub pen: Cow<'a, Pen>,
}

/// A stretch of one row, ready to be sent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Strip(String);

impl Strip {
    pub fn new<'a>(x: u16, y: u16, glyphs: impl Iterator<Item = Glyph<'a>>) -> Self {
        let mut out = format!("\x1b[{};{}H", y + 1, x + 1);
        let mut pen = Pen::default();
        let mut column = x;
        let mut blanks = 0;
        // Erased cells stay erased, so that the terminal's own selection copies no trailing spaces.
        let erase = |out: &mut String, blanks: &mut u16, column: u16| {
            if *blanks > 0 {
                let _ = write!(out, "\x1b[{}X\x1b[{}G", std::mem::take(blanks), column + 1);
            }
        };
        for glyph in glyphs {
            if *glyph.pen != pen {
                erase(&mut out, &mut blanks, column);
                pen.write_change(&glyph.pen, &mut out);
                pen = glyph.pen.into_owned();
            }
            if glyph.text.is_empty() && pen == Pen::default() {
                blanks += glyph.width;
            } else {
                erase(&mut out, &mut blanks, column);
                if glyph.width == 1 && glyph.text.chars().nth(1).is_none() {
                    out.push(glyph.text.chars().next().filter(|c| !c.is_control()).unwrap_or(' '));
                } else {
                    // Terminals disagree on how wide a cluster is. What follows it must not move.
                    let _ = write!(out, "\x1b[{}X", glyph.width);
                    out.extend(glyph.text.chars().filter(|c| !c.is_control()));
                    let _ = write!(out, "\x1b[{}G", column + glyph.width + 1);
                }
            }
            column += glyph.width;
        }
        erase(&mut out, &mut blanks, column);
        pen.write_change(&Pen::default(), &mut out);
        Self(out)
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
    /// Makes the next frame complete, for a terminal whose content is no longer known.
    pub fn invalidate(&mut self) {
        self.shown.strips.clear();
    }

    pub fn set_modes(&mut self, modes: Modes, out: &mut String) {
        std::mem::replace(&mut self.modes, modes).write_change(&modes, out);
    }

    /// Takes back what outlasts the alternate screen: images, and the cursor's shape.
    pub fn release(&mut self, out: &mut String) {
        if !self.shown.images.is_empty() {
            out.push_str(CLEAR_IMAGES);
        }
        self.set_modes(Modes { cursor_shape: 0, ..self.modes }, out);
        *self = Self::default();
    }

    pub fn paint(&mut self, frame: Frame, out: &mut String) {
        if frame == self.shown {
            return;
        }
        let afresh = frame.strips.len() != self.shown.strips.len();
        out.push_str("\x1b[?2026h");
        if afresh || self.shown.cursor.visible {
            out.push_str("\x1b[?25l");
        }
        for (at, strip) in frame.strips.iter().enumerate() {
            if afresh || self.shown.strips[at] != *strip {
                out.push_str(&strip.0);
            }
        }
        if afresh || frame.images != self.shown.images {
            if !self.shown.images.is_empty() {
                out.push_str(CLEAR_IMAGES);
            }
            for image in &frame.images {
                let _ = write!(out, "\x1b[{};{}H\x1b_Ga=p,q=2,C=1,{}\x1b\\", image.y + 1, image.x + 1, image.controls);
            }
        }
        let Cursor { x, y, visible } = frame.cursor;
        let _ = write!(out, "\x1b[{};{}H{}\x1b[?2026l", y + 1, x + 1, if visible { "\x1b[?25h" } else { "" });
        self.shown = frame;
    }
}
