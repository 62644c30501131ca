//! Scrolls through the history of a shell, or of Pi in its regular (not fullscreen) mode. Both rely on the terminal's
//! scrollback, which is not available on our alternate screen.

use crate::config::keymap::{Command, Keymap};
use crate::terminal::Emulator;
use crate::ui::widgets::selection::Selection;

pub fn hints(keys: &Keymap) -> [(String, &'static str); 5] {
    let key = |command| keys.key("scrollback", command);
    [
        (keys.pair("scrollback", Command::Move), "move"),
        (key(Command::Select), "select"),
        (key(Command::Copy), "copy"),
        (key(Command::Close), "back"),
        (keys.pair("scrollback", Command::Edge), "top/end"),
    ]
}

#[derive(Default)]
pub struct Scrollback {
    /// The top line while scrolled back. The position is kept when Pi redraws its history after a
    /// resize.
    top: Option<usize>,
    /// While the keyboard controls scrolling: the cursor's line, and the line where a selection
    /// began.
    marker: Option<(usize, Option<usize>)>,
}

pub fn text(selection: Selection, width: u16, screen: &mut Emulator) -> String {
    let mut text = String::new();
    for line in selection.lines() {
        let wraps = screen.wraps(line);
        selection.copy((line, 0), screen.glyphs(line, width), wraps, &mut text);
    }
    text
}

impl Scrollback {
    pub fn top(&self, screen: &Emulator) -> usize {
        self.top.unwrap_or(usize::MAX).min(screen.history())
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

    pub fn scroll(&mut self, lines: isize, screen: &Emulator) {
        self.top = Some(self.top(screen).saturating_add_signed(lines))
            .filter(|&top| top < screen.history());
    }

    pub fn take_keyboard(&mut self, rows: u16, screen: &mut Emulator) {
        let row = if self.top.is_some() {
            rows / 2
        } else {
            screen.cursor().y
        };
        self.marker = Some((self.top(screen) + usize::from(row), None));
    }

    /// Returns the text to copy, if that is the command.
    pub fn handle(
        &mut self,
        command: Command,
        columns: u16,
        rows: u16,
        screen: &mut Emulator,
    ) -> Option<String> {
        let (line, anchor) = self.marker.as_mut()?;
        let page = rows.max(2) as isize - 1;
        let by = match command {
            Command::Move(direction) => direction.sign(),
            Command::Page(direction) => direction.sign() * page,
            Command::Edge(direction) => direction.sign() * isize::MAX,
            Command::Select => {
                *anchor = anchor.xor(Some(*line));
                0
            }
            Command::Copy => {
                return std::mem::take(self)
                    .selection()
                    .map(|selection| text(selection, columns, screen));
            }
            Command::Close => {
                *self = Self::default();
                return None;
            }
            _ => 0,
        };
        *line = line
            .saturating_add_signed(by)
            .min(screen.history() + page as usize);
        let line = *line;
        self.top = Some(
            self.top(screen)
                .clamp(line.saturating_sub(page as usize), line),
        );
        None
    }
}
