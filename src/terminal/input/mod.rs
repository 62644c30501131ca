//! Splits the user's input into keys, pastes, mouse events and terminal replies, and keeps the raw
//! bytes.

mod encode;
mod keys;
mod mouse;
#[cfg(test)]
mod tests;

use std::time::Duration;

pub use keys::Press;
pub use mouse::{Button, Gesture, Mouse};

const ESC: u8 = 0x1b;
const PASTE_START: &[u8] = b"\x1b[200~";
const PASTE_END: &[u8] = b"\x1b[201~";
const MAX_CSI_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub kind: Kind,
    pub raw: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Key(Press),
    /// A key release, or a key that we have no name for.
    Other,
    Paste,
    Mouse(Mouse),
    Focus(bool),
    /// The terminal's answer to a program's query.
    Reply,
}

impl Input {
    /// The pasted text, without the bracketed-paste markers.
    pub fn pasted(&self) -> &[u8] {
        let rest = self.raw.strip_prefix(PASTE_START).unwrap_or(&self.raw);
        rest.strip_suffix(PASTE_END).unwrap_or(rest)
    }
}

#[derive(Default)]
pub struct Framer {
    pending: Vec<u8>,
    /// How much of an unfinished paste or string has been searched for its end.
    searched: usize,
}

impl Framer {
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Input> {
        self.pending.extend_from_slice(bytes);
        let mut inputs = Vec::new();
        let mut start = 0;
        while let Some(length) = measure(&self.pending[start..], self.searched) {
            inputs.push(classify(&self.pending[start..start + length]));
            start += length;
            self.searched = 0;
        }
        self.pending.drain(..start);
        self.searched = self.pending.len();
        inputs
    }

    /// How long to wait for the rest of an unfinished sequence before [`Self::flush`].
    /// `escape` is the time for a lone ESC, which is also a key.
    pub fn timeout(&self, escape: Duration) -> Option<Duration> {
        match self.pending.as_slice() {
            [] => None,
            [ESC] | [ESC, ESC] => Some(escape),
            [ESC, _] => Some(escape.max(Duration::from_millis(50))),
            paste if paste.starts_with(PASTE_START) => Some(Duration::from_secs(5)),
            _ => Some(Duration::from_millis(500)),
        }
    }

    /// Stops waiting, and interprets an unfinished sequence as it is.
    pub fn flush(&mut self) -> Vec<Input> {
        self.searched = 0;
        match std::mem::take(&mut self.pending).as_slice() {
            [] => Vec::new(),
            [ESC, ESC] => vec![classify(&[ESC]); 2],
            paste if paste.starts_with(PASTE_START) => vec![classify(&[paste, PASTE_END].concat())],
            rest => vec![classify(rest)],
        }
    }
}

/// The length of the first input, or `None` if it is not complete.
fn measure(bytes: &[u8], searched: usize) -> Option<usize> {
    let through = |ending: &[u8]| {
        let from = searched.saturating_sub(ending.len()).max(2);
        bytes[from..]
            .windows(ending.len())
            .position(|window| window == ending)
            .map(|at| from + at + ending.len())
    };
    match bytes {
        [] | [ESC] | [ESC, ESC] | [ESC, b'[' | b'O' | b']' | b'_' | b'P'] => None,
        _ if bytes.starts_with(PASTE_START) => through(PASTE_END),
        // The Linux console's function keys, and the oldest mouse reports.
        [ESC, b'[', b'[', ..] => bytes.get(3).map(|_| 4),
        [ESC, b'[', b'M', ..] => bytes.get(5).map(|_| 6),
        [ESC, b'[', rest @ ..] => match rest
            .iter()
            .take(MAX_CSI_BYTES)
            .position(|byte| !(0x20..0x40).contains(byte))
        {
            Some(at) => Some(2 + at + usize::from((0x40..0x7f).contains(&rest[at]))),
            None => (rest.len() >= MAX_CSI_BYTES).then_some(2 + MAX_CSI_BYTES),
        },
        [ESC, b'O', 0x40..0x7f, ..] => Some(3),
        [ESC, b']', b'0'..=b'9', ..] => {
            through(b"\x07").into_iter().chain(through(b"\x1b\\")).min()
        }
        [ESC, b'_', b'G', ..] | [ESC, b'P', b'0' | b'1' | b'>' | b'!', ..] => through(b"\x1b\\"),
        // Some terminals send Alt+arrow as ESC followed by the arrow key. Before any other
        // sequence, the first ESC is the Esc key.
        [ESC, ESC, b'[' | b'O', rest @ ..] => rest
            .first()
            .map(|last| if matches!(last, b'A'..=b'D') { 4 } else { 1 }),
        [ESC, ESC, ..] => Some(1),
        [ESC, rest @ ..] => character(rest).map(|length| 1 + length),
        _ => character(bytes),
    }
}

fn character(bytes: &[u8]) -> Option<usize> {
    let head = &bytes[..bytes.len().min(4)];
    match head.utf8_chunks().next()?.valid().chars().next() {
        Some(c) => Some(c.len_utf8()),
        None => str::from_utf8(head).err()?.error_len(),
    }
}

fn classify(raw: &[u8]) -> Input {
    let kind = match raw {
        _ if raw.starts_with(PASTE_START) => Kind::Paste,
        [ESC, b'[', b'I'] => Kind::Focus(true),
        [ESC, b'[', b'O'] => Kind::Focus(false),
        [ESC, b'[', b'<' | b'M', ..] => Mouse::decode(raw).map_or(Kind::Other, Kind::Mouse),
        [ESC, b'[', b'?' | b'>' | b'=', ..] | [ESC, b'[', b'0'..=b'9', .., b't' | b'n' | b'y'] => {
            Kind::Reply
        }
        [ESC, b']' | b'_' | b'P', _, ..] => Kind::Reply,
        _ => str::from_utf8(raw)
            .ok()
            .and_then(keys::decode)
            .map_or(Kind::Other, Kind::Key),
    };
    Input {
        kind,
        raw: raw.to_vec(),
    }
}
