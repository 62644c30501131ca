//! A text area that behaves like Pi's prompt.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::Span;
use ratatui::widgets::Widget;
use ratatui_textarea::{CursorMove, DataCursor, TextArea, WrapMode};

use super::text;
use super::theme::Theme;
use crate::config::Key;

const MAX_HEIGHT: usize = 6;
/// A paste above this size is replaced by a marker, as in Pi. The text area lays out all of its
/// text on each key, which would be slow.
const LARGE_PASTE: usize = 4_000;

pub struct Editor {
    area: TextArea<'static>,
    /// The marker and the text of each large paste.
    pastes: Vec<(String, String)>,
}

impl Default for Editor {
    fn default() -> Self {
        let mut area = TextArea::default();
        area.set_cursor_line_style(Style::new());
        area.set_wrap_mode(WrapMode::WordOrGlyph);
        Self {
            area,
            pastes: Vec::new(),
        }
    }
}

impl Editor {
    pub fn is_empty(&self) -> bool {
        self.area.is_empty()
    }

    pub fn text(&self) -> String {
        self.pastes
            .iter()
            .fold(self.area.lines().join("\n"), |text, (marker, paste)| {
                text.replacen(marker, paste, 1)
            })
    }

    pub fn take(&mut self) -> String {
        std::mem::take(self).text()
    }

    pub fn insert(&mut self, text: &str) {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        if text.len() > LARGE_PASTE {
            let marker = format!(
                "[paste #{} +{} lines]",
                self.pastes.len() + 1,
                text.lines().count()
            );
            self.area.insert_str(&marker);
            self.pastes.push((marker, text));
        } else {
            self.area.insert_str(text);
        }
    }

    pub fn set(&mut self, text: &str) {
        *self = Self::default();
        self.insert(text);
    }

    /// Moves the cursor a row up or down, and returns whether there was one.
    pub fn move_row(&mut self, is_up: bool) -> bool {
        let before = self.area.cursor();
        self.area.move_cursor(if is_up {
            CursorMove::Up
        } else {
            CursorMove::Down
        });
        self.area.cursor() != before
    }

    /// Moves the cursor to the start of its line, and returns whether it was elsewhere.
    pub fn move_to_line_start(&mut self) -> bool {
        let before = self.area.cursor();
        self.area.move_cursor(CursorMove::Head);
        self.area.cursor() != before
    }

    /// The text from the last space up to the cursor, and whether the whole text starts with it.
    pub fn word_before_cursor(&self) -> (String, bool) {
        let DataCursor(row, column) = self.area.cursor();
        let line = self.area.lines().get(row).into_iter();
        let before: String = line.flat_map(|line| line.chars().take(column)).collect();
        let word = before
            .rsplit(char::is_whitespace)
            .next()
            .unwrap_or_default();
        (word.into(), row == 0 && word.len() == before.len())
    }

    pub fn replace_word(&mut self, new: &str) {
        for _ in self.word_before_cursor().0.chars() {
            self.area.delete_char();
        }
        self.area.insert_str(new);
    }

    pub fn starts_with(&self, c: char) -> bool {
        self.area
            .lines()
            .first()
            .is_some_and(|line| line.starts_with(c))
    }

    /// Draws one row of text below a title.
    pub fn draw_field(
        &mut self,
        title: &str,
        placeholder: &str,
        area: Rect,
        buffer: &mut Buffer,
        theme: &Theme,
    ) -> Option<Position> {
        text::draw([&theme.rule("border", title, area.width)], area, buffer);
        let row = Rect {
            x: area.x + 1,
            y: area.y + 1,
            height: 1,
            ..area
        }
        .intersection(area);
        self.draw(placeholder, true, row, buffer, theme)
    }

    /// Turns a backslash before the cursor into a new line, for terminals that have no shift+enter.
    pub fn continue_line(&mut self) -> bool {
        let DataCursor(row, column) = self.area.cursor();
        let escaped = self
            .area
            .lines()
            .get(row)
            .and_then(|line| line.chars().nth(column.checked_sub(1)?))
            == Some('\\');
        if escaped {
            self.area.delete_char();
            self.area.insert_newline();
        }
        escaped
    }

    pub fn key(&mut self, key: Key, theme: &Theme) {
        let bound = |action: &str| theme.binds(&format!("tui.editor.{action}"), key);
        let area = &mut self.area;
        match () {
            () if theme.binds("tui.input.newLine", key) => area.insert_newline(),
            () if bound("deleteToLineStart") => drop(area.delete_line_by_head()),
            () if bound("undo") => drop(area.undo()),
            () if bound("cursorWordLeft") => area.move_cursor(CursorMove::WordBack),
            () if bound("cursorWordRight") => area.move_cursor(CursorMove::WordForward),
            // These keys are ignored. Below, Shift is removed because it would start a selection,
            // which Pi's prompt does not have.
            () if key.code == KeyCode::Tab || key.modifiers.contains(KeyModifiers::SUPER) => {}
            () => drop(area.input(KeyEvent::new(key.code, key.modifiers - KeyModifiers::SHIFT))),
        }
    }

    pub fn height(&self, columns: u16) -> u16 {
        let rows = |line: &String| {
            text::wrap(&[Span::raw(line)], columns.saturating_sub(1).max(1).into()).len()
        };
        self.area
            .lines()
            .iter()
            .take(MAX_HEIGHT)
            .map(rows)
            .sum::<usize>()
            .min(MAX_HEIGHT) as u16
    }

    /// Returns the cursor's position.
    pub fn draw(
        &mut self,
        placeholder: &str,
        focused: bool,
        area: Rect,
        buffer: &mut Buffer,
        theme: &Theme,
    ) -> Option<Position> {
        let area = area.intersection(buffer.area);
        if area.is_empty() {
            return None;
        }
        self.area.set_placeholder_text(placeholder);
        self.area.set_placeholder_style(theme.style("dim"));
        self.area.set_cursor_style(if focused {
            Style::new().reversed()
        } else {
            Style::new()
        });
        self.area.render(area, buffer);
        area.positions()
            .find(|&at| buffer[at].modifier.contains(Modifier::REVERSED))
    }
}
