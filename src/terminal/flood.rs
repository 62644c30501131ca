//! Leaves out of a shell's flood the plain lines that would scroll out of its history before anyone could see them.

use super::emulator::SHELL_HISTORY;

const MAX_BYTES: usize = 2 << 20;
/// Too few lines of this length fit in [`MAX_BYTES`] for any to be left out, so collecting them would only stall the program.
const LONG_LINE_BYTES: usize = 2 << 10;
const ESC: u8 = 0x1b;
/// Enough to fill the history, and to push out all that a tall screen had before.
const LINES_KEPT: usize = SHELL_HISTORY + 1_000;

/// Collects output for as long as it is only lines of text.
#[derive(Default)]
pub struct Flood {
    bytes: Vec<u8>,
    /// The output is inside an escape sequence's string, such as text for the clipboard, which can have lines too.
    is_in_string: bool,
    follows_escape: bool,
}

fn is_plain(bytes: &[u8]) -> bool {
    let is_text = |byte: u8| (byte >= b' ') | (byte == b'\t') | (byte == b'\r') | (byte == b'\n');
    // Without an early exit, the compiler checks many bytes at once.
    bytes.iter().fold(true, |all, &byte| all & is_text(byte))
}

impl Flood {
    /// Returns whether more may be added before [`Self::take`].
    pub fn add(&mut self, bytes: &[u8]) -> bool {
        let has_lines = bytes.len() < LONG_LINE_BYTES || bytes.contains(&b'\n');
        let is_text = has_lines && !self.is_in_string && !self.follows_escape && is_plain(bytes);
        if !is_text {
            self.drop_unseen_lines();
            for &byte in bytes {
                self.follow(byte);
            }
        }
        self.bytes.extend_from_slice(bytes);
        if is_text && self.bytes.len() > MAX_BYTES {
            self.drop_unseen_lines();
        }
        is_text && self.bytes.len() <= MAX_BYTES
    }

    fn follow(&mut self, byte: u8) {
        match (
            std::mem::replace(&mut self.follows_escape, byte == ESC),
            byte,
        ) {
            (true, b']' | b'P' | b'_' | b'^' | b'X') => self.is_in_string = true,
            (true, b'\\') | (_, 0x07) => self.is_in_string = false,
            _ => {}
        }
    }

    /// The first line stays, because it may end a sequence or a character that began earlier.
    fn drop_unseen_lines(&mut self) {
        let ends = self.bytes.windows(2).enumerate();
        let mut ends = ends
            .filter(|(_, pair)| matches!(pair, [b'\r', b'\n']))
            .map(|(at, _)| at);
        if let Some((first, kept_from)) = ends.next().zip(ends.nth_back(LINES_KEPT)) {
            self.bytes.drain(first..kept_from);
        }
    }

    /// `is_text` is what the last [`Self::add`] has returned.
    pub fn take(&mut self, is_text: bool) -> Vec<u8> {
        if is_text {
            self.drop_unseen_lines();
        }
        std::mem::take(&mut self.bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::terminal::{Emulator, Size};

    /// Returns the output after it has passed through a `Flood` in reads of this size.
    fn thinned(output: &[u8], size: usize) -> Vec<u8> {
        let (mut flood, mut kept) = (Flood::default(), Vec::new());
        for read in output.chunks(size) {
            if !flood.add(read) {
                kept.extend(flood.take(false));
            }
        }
        [kept, flood.take(true)].concat()
    }

    #[test]
    fn the_screen_the_history_and_the_clipboard_are_as_without_it() {
        let lines = String::from_iter((0..20_000).map(|number| format!("{number}\té日\r\n")));
        let long = "x".repeat(10_000);
        let output =
            format!("old\x1b[H\x1b[31m{lines}\x1b]52;c;{lines}\x07{lines}{long}\x1b[32mend");
        let show = |output: &[u8]| {
            let mut emulator = Emulator::for_shell(Size {
                columns: 11,
                rows: 5,
            });
            (emulator.feed(output), emulator.normal_screen())
        };
        let whole = show(output.as_bytes());
        for size in [1, 4_095] {
            let kept = thinned(output.as_bytes(), size);
            assert!(kept.len() < output.len() * 2 / 3);
            assert!(show(&kept) == whole, "reads of {size}");
        }
    }
}
