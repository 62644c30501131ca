//! Scrolls through Pi's history in its regular (not fullscreen) mode. Pi relies on the terminal's
//! scrollback for that, which is not available on our alternate screen.

use crossterm::event::KeyCode;

use crate::config::Key;
use crate::terminal::Emulator;
use crate::ui::widgets::selection::Selection;

pub const HINTS: [(&str, &str); 5] = [
    ("↑↓", "move"),
    ("v", "select"),
    ("y", "copy"),
    ("esc", "back"),
    ("g/G", "top/end"),
];

#[derive(Default)]
pub struct Scrollback {
    /// The top line while scrolled back. The position is kept when Pi redraws its history after a
    /// resize.
    top: Option<usize>,
    /// While the keyboard controls scrolling: the cursor's line, and the line where a selection
    /// began.
    marker: Option<(usize, Option<usize>)>,
}

pub fn text(selection: Selection, width: u16, pi: &mut Emulator) -> String {
    let mut text = String::new();
    for line in selection.lines() {
        let wraps = pi.wraps(line);
        selection.copy((line, 0), pi.glyphs(line, width), wraps, &mut text);
    }
    text
}

impl Scrollback {
    pub fn top(&self, pi: &Emulator) -> usize {
        self.top.unwrap_or(usize::MAX).min(pi.history())
    }

    pub fn is_active(&self) -> bool {
        self.top.is_some() || self.has_keyboard()
    }

    pub fn has_keyboard(&self) -> bool {
        self.marker.is_some()
    }

    pub fn selection(&self) -> Option<Selection> {
        self.marker
            .map(|(line, anchor)| Selection::whole_lines(line, anchor.unwrap_or(line)))
    }

    pub fn scroll(&mut self, lines: isize, pi: &Emulator) {
        self.top =
            Some(self.top(pi).saturating_add_signed(lines)).filter(|&top| top < pi.history());
    }

    pub fn take_keyboard(&mut self, rows: u16, pi: &mut Emulator) {
        let row = if self.top.is_some() {
            rows / 2
        } else {
            pi.cursor().y
        };
        self.marker = Some((self.top(pi) + usize::from(row), None));
    }

    /// Handles a key. Returns the text to copy, if the key was a copy command.
    pub fn key(&mut self, key: Key, columns: u16, rows: u16, pi: &mut Emulator) -> Option<String> {
        let (line, anchor) = self.marker.as_mut()?;
        let page = rows.max(2) as isize - 1;
        let by = match key.code {
            KeyCode::Up | KeyCode::Char('k') => -1,
            KeyCode::Down | KeyCode::Char('j') => 1,
            KeyCode::PageUp | KeyCode::Char('b' | 'u') => -page,
            KeyCode::PageDown | KeyCode::Char('f' | 'd') => page,
            KeyCode::Home | KeyCode::Char('g') => isize::MIN,
            KeyCode::End | KeyCode::Char('G') => isize::MAX,
            KeyCode::Char('v' | 'V' | ' ') => {
                *anchor = anchor.xor(Some(*line));
                0
            }
            KeyCode::Enter | KeyCode::Char('y') => {
                return std::mem::take(self)
                    .selection()
                    .map(|selection| text(selection, columns, pi));
            }
            KeyCode::Esc | KeyCode::Char('q' | 'c') => {
                *self = Self::default();
                return None;
            }
            _ => 0,
        };
        *line = line
            .saturating_add_signed(by)
            .min(pi.history() + page as usize);
        let line = *line;
        self.top = Some(self.top(pi).clamp(line.saturating_sub(page as usize), line));
        None
    }
}
