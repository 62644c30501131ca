//! Shows an agent's question and reads the user's answer. Nothing is preselected, and a paste never
//! submits an answer.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Stylize;

use crate::agents::{Choice, Dialog, Form};
use crate::config::keymap::{Command, Direction, Keymap};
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
    /// Rows of the question that fit, as last drawn.
    room: usize,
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
            room: 0,
        }
    }

    fn options(&self) -> Vec<&str> {
        match &self.dialog.form {
            Form::Select { options } | Form::Question { options } => {
                options.iter().map(String::as_str).collect()
            }
            Form::Confirm { .. } => vec!["Yes", "No"],
            Form::Input { .. } | Form::Editor { .. } => Vec::new(),
        }
    }

    fn takes_text(&self) -> bool {
        matches!(
            self.dialog.form,
            Form::Input { .. } | Form::Editor { .. } | Form::Question { .. }
        )
    }

    pub fn is_agents_own(&self) -> bool {
        matches!(self.dialog.form, Form::Question { .. })
    }

    /// What the user has typed in answer to the agent's own question.
    pub fn own_words(&self) -> Option<String> {
        Some(self.editor.text()).filter(|text| self.is_agents_own() && !text.trim().is_empty())
    }

    /// About how many rows the agent's own question needs at this width. It is 0 for other dialogs.
    pub fn rows_needed(&self, columns: u16) -> usize {
        let texts = self.options().into_iter().chain(self.dialog.title.lines());
        let rows = texts.map(|line| text::width(&[line.into()]) / usize::from(columns.max(1)) + 1);
        // The pane's title, a rule, the text field and the hints take a row each.
        if self.is_agents_own() {
            rows.sum::<usize>() + 4
        } else {
            0
        }
    }

    /// Whether the arrow keys and `enter` are for the options.
    fn is_choosing(&self) -> bool {
        !self.takes_text() || (!self.options().is_empty() && self.editor.is_empty())
    }

    pub fn paste(&mut self, text: &str) -> Reply {
        if !self.takes_text() {
            return Reply::Typing;
        }
        self.selected = None;
        self.editor.insert(text);
        Reply::Pending
    }

    pub fn key(&mut self, press: Press, keys: &Keymap, theme: &Theme) -> Reply {
        let confirm = matches!(self.dialog.form, Form::Confirm { .. });
        let last = self.options().len().saturating_sub(1);
        // A letter counts as typed, and not by its position on a US keyboard. The Russian word for "no" starts on the `y` key.
        let key = if press.typed.text().is_some() {
            press.typed
        } else {
            press.key
        };
        let is_typing = self.takes_text() && key.text().is_some();
        let command = keys.find("question", key);
        match if is_typing { None } else { command } {
            Some(Command::Decline) if self.own_words().is_some() => self.editor = Editor::default(),
            Some(Command::Decline) => return Reply::Chosen(Choice::Declined),
            Some(Command::Close) => return Reply::Left,
            // One row stays in view.
            Some(Command::Page(direction)) => {
                self.scrolled = self
                    .scrolled
                    .saturating_add_signed(direction.sign() * (self.room.max(2) as isize - 1))
            }
            Some(Command::Open) if !self.is_choosing() => {
                let is_blank = self.is_agents_own() && self.own_words().is_none();
                return if is_blank {
                    Reply::Pending
                } else {
                    Reply::Chosen(Choice::Value(self.editor.text()))
                };
            }
            command
                if self.takes_text()
                    && !(self.is_choosing()
                        && matches!(command, Some(Command::Move(_) | Command::Open))) =>
            {
                self.selected = None;
                self.editor.key(press.typed, theme)
            }
            Some(Command::Move(Direction::Up)) => {
                self.selected = Some(self.selected.map_or(last, |at| at.saturating_sub(1)))
            }
            Some(Command::Move(_)) => {
                self.selected = Some(self.selected.map_or(0, |at| (at + 1).min(last)))
            }
            Some(Command::Open) => {
                return match self
                    .selected
                    .and_then(|at| Some((at, *self.options().get(at)?)))
                {
                    Some((at, _)) if confirm => Reply::Chosen(Choice::Confirmed(at == 0)),
                    Some((_, option)) => Reply::Chosen(Choice::Value(option.into())),
                    None => Reply::Pending,
                };
            }
            Some(answer @ (Command::Yes | Command::No)) if confirm => {
                return Reply::Chosen(Choice::Confirmed(answer == Command::Yes));
            }
            _ if key.text().is_some() => return Reply::Typing,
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
        keys: &Keymap,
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
        // The rest of a long option matters as much as its start.
        let option = |(at, option): (usize, &str)| {
            let (token, mark) = if self.selected == Some(at) {
                ("accent", "→ ")
            } else {
                ("text", "  ")
            };
            let lines = text::wrap(
                &[theme.span(token, option)],
                columns.saturating_sub(2).max(1),
            );
            let marks = [mark].into_iter().chain(std::iter::repeat("  "));
            Vec::from_iter(lines.into_iter().zip(marks).map(|(line, mark)| {
                Row::from([vec![theme.span(token, mark)], line.spans].concat())
            }))
        };
        let max_rows = (height.saturating_sub(2) / 2).max(2);
        let options: Vec<Vec<Row>> = self.options().into_iter().enumerate().map(option).collect();
        let rows_before = |at: usize| options.iter().take(at).map(Vec::len).sum::<usize>();
        let selected = self.selected.unwrap_or(0);
        let first = rows_before(selected + 1)
            .saturating_sub(max_rows)
            .min(rows_before(selected));
        let from_first = options.concat().into_iter().skip(first);
        let mut answers: Vec<Row> = from_first.take(max_rows).collect();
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
        self.room = room;
        let key = |command| keys.key("question", command);
        let choose = if rows_before(options.len()) > max_rows {
            format!("choose from {}", options.len())
        } else {
            "choose".into()
        };
        let hints = [
            (question.len() > room).then(|| {
                (
                    keys.pair("question", Command::Page)
                        .replace("page", "pg")
                        .replace("pgdown", "pgdn"),
                    "read it all",
                )
            }),
            matches!(self.dialog.form, Form::Confirm { .. }).then(|| {
                (
                    format!("{}/{}", key(Command::Yes), key(Command::No)),
                    "answer",
                )
            }),
            self.is_choosing()
                .then(|| (keys.pair("question", Command::Move), choose.as_str())),
            Some((key(Command::Open), "answer")),
            Some((key(Command::Close), "later")),
            Some((key(Command::Decline), "decline")),
        ];
        let hints = Row::from(theme.hints(
            &hints.into_iter().flatten().collect::<Vec<_>>(),
            inner.width,
        ));
        let in_view = question.into_iter().skip(self.scrolled).take(room);
        let rows: Vec<Row> = in_view.chain(answers).chain([hints]).collect();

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
        let placeholder = match &self.dialog.form {
            Form::Input { placeholder } => placeholder,
            Form::Question { options } if options.is_empty() => "Type your answer",
            Form::Question { .. } => "Or type your own answer",
            _ => "",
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
