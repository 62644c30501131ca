//! Draws the review pane: the files, the lines of one with the notes on them, and what is being asked.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::Stylize;

use super::{Question, Review};
use crate::agents::{Agent, figures};
use crate::config::keymap::Command;
use crate::git::changes::{Diff, File, Kind};
use crate::ui::AppState;
use crate::ui::widgets::render_cache;
use crate::ui::widgets::text::{self, Row};
use crate::ui::widgets::theme::Theme;

impl Review {
    pub fn draw(
        &mut self,
        agent: &Agent,
        area: Rect,
        buffer: &mut Buffer,
        app: &AppState,
        theme: &Theme,
    ) -> Option<Position> {
        let (paragraphs, keys) = self
            .question
            .as_ref()
            .map(Question::describe)
            .unwrap_or_default();
        let columns = usize::from(area.width.saturating_sub(2));
        let asked: Vec<Row> = paragraphs
            .iter()
            .flat_map(|(token, text)| {
                text::wrap(&[theme.span(token, figures::excerpt(text, 2_000))], columns)
            })
            .collect();
        let height = self.writing.as_ref().map_or(
            asked.len().min(usize::from(area.height / 2)) as u16,
            |(_, editor)| editor.height(area.width),
        );
        let bands = [
            Constraint::Length(2),
            Constraint::Fill(1),
            Constraint::Length(height + u16::from(height > 0)),
            Constraint::Length(1),
        ];
        let [head, body, below, footer] = Layout::vertical(bands).areas(area);

        let totals = self
            .loaded()
            .map(|diff| format!(" · {}", diff.totals()))
            .unwrap_or_default();
        let about = match &agent.spec.worktree {
            Some(worktree) if self.loaded().is_some_and(|diff| diff.branch_only) => {
                format!("The worktree is gone. This is what its branch {} has.", worktree.branch)
            }
            Some(worktree) => {
                let since = self.loaded().map_or(std::slice::from_ref(&worktree.start), |diff| &diff.since);
                let since: Vec<String> = since.iter().map(|commit| format!("{commit:.7}")).collect();
                format!("{} since {}, committed or not", worktree.branch, since.join(" and "))
            }
            None => {
                "No worktree: these are the files that its edit and write calls touched, against the last commit".into()
            }
        };
        let about = Row::from(vec![
            theme.span("muted", format!(" {about} ")),
            theme.span("warning", agent.overlap().unwrap_or_default()),
        ]);
        text::draw(
            [
                &theme.rule(
                    "border",
                    &format!("Review {}{totals}", agent.name),
                    area.width,
                ),
                &about,
            ],
            head,
            buffer,
        );
        match &self.diff {
            Some(Ok(diff)) if !diff.files.is_empty() => self.draw_changes(body, buffer, theme),
            Some(Ok(diff)) => {
                let moved_on = agent
                    .spec
                    .worktree
                    .as_ref()
                    .is_some_and(|worktree| diff.since != [worktree.start.as_str()]);
                let text = if moved_on {
                    " There is nothing left to land."
                } else {
                    " Nothing has changed."
                };
                text::draw([&Row::from(theme.span("muted", text))], body, buffer)
            }
            Some(Err(error)) => text::draw(
                &text::wrap(&[theme.span("error", format!(" {error}"))], columns),
                body,
                buffer,
            ),
            None => text::draw([&Row::from(theme.span("muted", " Reading…"))], body, buffer),
        }

        let keys = match (&self.question, &self.writing) {
            (_, Some(_)) => vec![("enter".into(), "keep the note")],
            (Some(_), _) => keys,
            _ => {
                let offered =
                    app.config
                        .keys
                        .of("review")
                        .filter(|binding| match binding.command {
                            Command::Send => !self.notes.is_empty(),
                            Command::Land | Command::Remove => agent.spec.worktree.is_some(),
                            command => !matches!(command, Command::Move(_)),
                        });
                offered
                    .map(|binding| (binding.keys[0].to_string(), binding.meaning))
                    .collect()
            }
        };
        text::draw(
            [&Row::from(
                [
                    vec![" ".into()],
                    theme.hints(&keys, area.width.saturating_sub(1)),
                ]
                .concat(),
            )],
            footer,
            buffer,
        );
        let title = self
            .writing
            .as_ref()
            .map(|(note, _)| format!("{}:{}", note.path, note.line.number))
            .unwrap_or_default();
        text::draw(
            [theme.rule("borderAccent", &title, area.width)]
                .iter()
                .chain(&text::indent(asked, &" ".into()).collect::<Vec<_>>()),
            below,
            buffer,
        );
        self.writing.as_mut()?.1.draw(
            "A note for the agent",
            true,
            Rect {
                y: below.y + 1,
                height,
                ..below
            }
            .intersection(below),
            buffer,
            theme,
        )
    }

    fn draw_changes(&mut self, area: Rect, buffer: &mut Buffer, theme: &Theme) {
        let Some(Diff { files, .. }) = self.loaded() else {
            return;
        };
        let split = match area.width {
            100.. => Layout::horizontal([
                Constraint::Length((area.width / 4).max(32)),
                Constraint::Fill(1),
            ])
            .spacing(1),
            _ => Layout::vertical([
                Constraint::Length((files.len().min(99) as u16).min(area.height / 4).max(1)),
                Constraint::Fill(1),
            ]),
        };
        let [list, lines] = split.areas(area);
        let selected = files
            .iter()
            .position(|file| file.path == self.path)
            .unwrap_or(0);
        let first = selected
            .saturating_sub(usize::from(list.height / 2))
            .min(files.len().saturating_sub(list.height.into()));
        let rows: Vec<Row> = files
            .iter()
            .skip(first)
            .take(list.height.into())
            .map(|file| self.file_row(file, list.width.into(), theme))
            .collect();
        text::draw(&rows, list, buffer);

        let file = &files[selected];
        let renamed = if let Kind::RenamedFrom(old) = &file.kind {
            format!("{old} → ")
        } else {
            String::new()
        };
        let mut rows = vec![theme.rule(
            "borderMuted",
            &format!("{renamed}{} · {}/{}", file.path, selected + 1, files.len()),
            lines.width,
        )];
        rows.extend(file.lines.is_none().then(|| {
            theme
                .span(
                    "muted",
                    " This file is binary, or larger than the limit of 2 MiB.",
                )
                .into()
        }));
        let (room, columns) = (
            usize::from(lines.height.saturating_sub(1)).max(1),
            usize::from(lines.width),
        );
        self.page = room;
        self.top = self
            .top
            .clamp(self.cursor.saturating_sub(room), self.cursor);
        while self.top < self.cursor
            && (self.top..=self.cursor)
                .map(|at| self.line_rows(at, columns, theme).len())
                .sum::<usize>()
                > room
        {
            self.top += 1;
        }
        rows.extend(
            (self.top..self.top + room)
                .flat_map(|at| self.line_rows(at, columns, theme))
                .take(room),
        );
        text::draw(&rows, lines, buffer);
    }

    fn file_row(&self, file: &File, columns: usize, theme: &Theme) -> Row {
        let kind = match file.kind {
            Kind::New => theme.span("toolDiffAdded", "A "),
            Kind::Deleted => theme.span("toolDiffRemoved", "D "),
            Kind::Changed => theme.span("warning", "M "),
            Kind::RenamedFrom(_) => theme.span("accent", "R "),
        };
        let noted = if self.notes.iter().any(|note| note.path == file.path) {
            " ✎"
        } else {
            ""
        };
        let counts = file
            .lines
            .map_or(format!("{noted} binary"), |(added, removed)| {
                format!("{noted} +{added} −{removed}")
            });
        let (chosen, room) = (
            file.path == self.path,
            columns.saturating_sub(4 + counts.chars().count()),
        );
        // The end of a path says more than its start.
        let excess = file.path.chars().count().saturating_sub(room);
        let name: String = (excess > 0)
            .then_some('…')
            .into_iter()
            .chain(file.path.chars().skip(excess + excess.min(1)))
            .collect();
        let name = text::pad(
            &[if chosen {
                theme.span("accent", name).bold()
            } else {
                theme.span("text", name)
            }],
            room,
        );
        [
            vec![theme.span("accent", if chosen { "→ " } else { "  " }), kind],
            name,
            vec![theme.span("muted", counts)],
        ]
        .concat()
        .into()
    }

    /// A line of the diff, wrapped, and the note on it.
    fn line_rows(&self, at: usize, columns: usize, theme: &Theme) -> Vec<Row> {
        let Some(line) = self.lines().get(at) else {
            return Vec::new();
        };
        let pointer = theme.span("accent", if at == self.cursor { "→" } else { " " });
        let (token, tint) = match line.sign {
            '@' => return vec![vec![pointer, theme.span("mdLink", &line.text)].into()],
            '+' => ("toolDiffAdded", "toolSuccessBg"),
            '-' => ("toolDiffRemoved", "toolErrorBg"),
            _ => ("toolDiffContext", ""),
        };
        let (code, room) = (
            render_cache::paint(
                &line.text,
                self.colors.get(at).map_or(&[], Vec::as_slice),
                theme,
            ),
            columns.saturating_sub(9).max(1),
        );
        let mut gutter = Some(vec![
            pointer,
            theme.span(token, format!("{:>5} {} ", line.number, line.sign)),
        ]);
        let mut lead = |row: Row| {
            Row::from(
                [
                    gutter.take().unwrap_or_else(|| vec![" ".repeat(9).into()]),
                    row.spans,
                ]
                .concat(),
            )
        };
        let mut rows: Vec<Row> = text::wrap(&code, room)
            .into_iter()
            .map(|row| lead(row).style(theme.style(tint)))
            .collect();
        for note in self
            .notes
            .iter()
            .filter(|note| note.path == self.path && note.line == *line)
        {
            rows.extend(
                text::wrap(&[theme.span("warning", format!("✎ {}", note.text))], room)
                    .into_iter()
                    .map(&mut lead),
            );
        }
        rows
    }
}
