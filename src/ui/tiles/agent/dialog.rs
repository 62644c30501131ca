//! Shows an agent's question and reads the user's answer. Nothing is preselected, and a paste never
//! submits an answer.

use crossterm::event::KeyCode;
use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Stylize;

use crate::agents::{Choice, Dialog, Form};
use crate::config::Key;
use crate::terminal::Press;
use crate::ui::widgets::editor::Editor;
use crate::ui::widgets::text::{self, Row};
use crate::ui::widgets::theme::Theme;

pub struct DialogView {
    pub dialog: Dialog,
    selected: Option<usize>,
    editor: Editor,
    /// Rows of a long question that are scrolled past.
    scrolled: usize,
}

pub enum Reply {
    Pending,
    Chosen(Choice),
    /// The user left the question without answering it.
    Left,
    /// The user is writing a message, and has not noticed the question.
    Typing,
}

impl DialogView {
    pub fn new(dialog: &Dialog) -> Self {
        let mut editor = Editor::default();
        if let Form::Editor { prefill } = &dialog.form {
            prefill
                .split_inclusive('\n')
                .for_each(|line| editor.insert(line));
        }
        Self {
            dialog: dialog.clone(),
            selected: None,
            editor,
            scrolled: 0,
        }
    }

    fn options(&self) -> Vec<&str> {
        match &self.dialog.form {
            Form::Select { options } => options.iter().map(String::as_str).collect(),
            Form::Confirm { .. } => vec!["Yes", "No"],
            Form::Input { .. } | Form::Editor { .. } => Vec::new(),
        }
    }

    fn takes_text(&self) -> bool {
        matches!(self.dialog.form, Form::Input { .. } | Form::Editor { .. })
    }

    pub fn paste(&mut self, text: &str) -> Reply {
        if !self.takes_text() {
            return Reply::Typing;
        }
        self.editor.insert(text);
        Reply::Pending
    }

    pub fn key(&mut self, press: Press, theme: &Theme) -> Reply {
        let confirm = matches!(self.dialog.form, Form::Confirm { .. });
        let last = self.options().len().saturating_sub(1);
        match press.key.bare() {
            _ if Some(press.key) == Key::parse("ctrl+c") => return Reply::Chosen(Choice::Declined),
            Some(KeyCode::Esc) => return Reply::Left,
            Some(KeyCode::PageUp) => self.scrolled = self.scrolled.saturating_sub(3),
            Some(KeyCode::PageDown) => self.scrolled += 3,
            Some(KeyCode::Enter) if self.takes_text() => {
                return Reply::Chosen(Choice::Value(self.editor.text()));
            }
            _ if self.takes_text() => self.editor.key(press.typed, theme),
            Some(KeyCode::Up) => {
                self.selected = Some(self.selected.map_or(last, |at| at.saturating_sub(1)))
            }
            Some(KeyCode::Down) => {
                self.selected = Some(self.selected.map_or(0, |at| (at + 1).min(last)))
            }
            Some(KeyCode::Enter) => {
                return match self
                    .selected
                    .and_then(|at| Some((at, *self.options().get(at)?)))
                {
                    Some((at, _)) if confirm => Reply::Chosen(Choice::Confirmed(at == 0)),
                    Some((_, option)) => Reply::Chosen(Choice::Value(option.into())),
                    None => Reply::Pending,
                };
            }
            // Match the typed letter, not its position on a US keyboard. The Russian word for "no"
            // starts on the `y` key.
            Some(_) if confirm && matches!(press.typed.text(), Some('y' | 'n')) => {
                return Reply::Chosen(Choice::Confirmed(press.typed.text() == Some('y')));
            }
            Some(KeyCode::Char(_)) => return Reply::Typing,
            _ => {}
        }
        Reply::Pending
    }

    /// Draws at the bottom of `area`. Returns the height used and the cursor's position.
    pub fn draw(
        &mut self,
        name: &str,
        area: Rect,
        buffer: &mut Buffer,
        theme: &Theme,
    ) -> (u16, Option<Position>) {
        let inner = Rect {
            x: area.x + 1,
            width: area.width.saturating_sub(2),
            ..area
        };
        let (columns, height) = (usize::from(inner.width), usize::from(area.height));
        let mut question = text::wrap(
            &[
                theme.span("muted", format!("{name} asks: ")),
                theme.span("accent", &self.dialog.title).bold(),
            ],
            columns,
        );
        if let Form::Confirm { message } = &self.dialog.form {
            question.extend(text::wrap(&[theme.span("text", message)], columns));
        }
        let option = |(at, option): (usize, &str)| match self.selected == Some(at) {
            true => Row::from(theme.span("accent", format!("→ {option}"))),
            false => Row::from(theme.span("text", format!("  {option}"))),
        };
        let max_rows = (height.saturating_sub(2) / 2).max(2);
        let first = (self.selected.unwrap_or(0) + 1).saturating_sub(max_rows);
        let mut answers: Vec<Row> = self
            .options()
            .into_iter()
            .enumerate()
            .skip(first)
            .take(max_rows)
            .map(option)
            .collect();
        let field = if self.takes_text() {
            self.editor.height(inner.width).min(max_rows as u16)
        } else {
            0
        };
        answers.resize(answers.len() + usize::from(field), Row::default());

        // The user must be able to read everything that they approve, so a question that does not
        // fit scrolls.
        let room = height.saturating_sub(answers.len() + 2).max(1);
        self.scrolled = self.scrolled.min(question.len().saturating_sub(room));
        let hints = [
            (question.len() > room).then_some(("pgup/pgdn", "read it all")),
            matches!(self.dialog.form, Form::Confirm { .. }).then_some(("y/n", "answer")),
            (!self.takes_text()).then_some(("↑↓", "choose")),
            Some(("enter", "answer")),
            Some(("esc", "later")),
            Some(("ctrl+c", "decline")),
        ];
        let hints = Row::from(theme.hints(
            &hints.into_iter().flatten().collect::<Vec<_>>(),
            inner.width,
        ));
        let rows: Vec<Row> = question
            .into_iter()
            .skip(self.scrolled)
            .take(room)
            .chain(answers)
            .chain([hints])
            .collect();

        let used = (rows.len() + 1).min(height) as u16;
        let top = area.bottom() - used;
        text::draw(
            [&Row::from(
                theme.span("warning", "─".repeat(area.width.into())),
            )],
            Rect {
                y: top,
                height: used,
                ..area
            },
            buffer,
        );
        text::draw(
            &rows,
            Rect {
                y: top + 1,
                height: used.saturating_sub(1),
                ..inner
            },
            buffer,
        );
        let placeholder = if let Form::Input { placeholder } = &self.dialog.form {
            placeholder
        } else {
            ""
        };
        let field = Rect {
            y: area.bottom().saturating_sub(1 + field),
            height: field,
            ..inner
        }
        .intersection(area);
        (
            used,
            self.editor.draw(placeholder, true, field, buffer, theme),
        )
    }
}
