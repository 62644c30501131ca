//! Draws the list of changes, what is known of the one at the cursor, and the question or progress below it.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Span;

use super::{ChangesLayer, METHODS, Question, Selection};
use crate::agents::figures;
use crate::config::keymap::{Binding, Command};
use crate::ui::AppState;
use crate::ui::layers::LayerContext;
use crate::ui::widgets::badge;
use crate::ui::widgets::text::{self, Row};
use crate::ui::widgets::theme::Theme;
use crate::workspace::listing::{Listed, State};

const MIN_LAST_COLUMN: usize = 12;

type Paragraphs = Vec<(&'static str, String)>;

impl ChangesLayer {
    pub(super) fn draw_page(&mut self, area: Rect, buffer: &mut Buffer, cx: &LayerContext) {
        let (app, theme, own) = (cx.app, cx.theme, &cx.drafts.changes);
        let (rows, columns) = (app.changes.shown(), usize::from(area.width));
        let at = own.position(&rows);
        let wrap = |paragraphs: Paragraphs, room: usize| {
            let wrap = |(token, text): (&str, String)| {
                text::wrap(
                    &[theme.span(token, text::without_colors(&text))],
                    columns.saturating_sub(2),
                )
            };
            let mut lines = Vec::from_iter(paragraphs.into_iter().flat_map(wrap));
            // A command's output says at its end why it has failed.
            if lines.len() > room.max(4) {
                lines.splice(
                    2..lines.len() + 3 - room.max(4),
                    [theme.span("muted", "…").into()],
                );
            }
            Vec::from_iter(text::indent(lines, &" ".into()))
        };
        let height = usize::from(area.height);
        let room = (height / 3).max(height.saturating_sub(rows.len() + 10));
        let mut below = Vec::new();
        if let (Some(row), None, None) = (rows.get(at), &own.question, &app.changes.progress) {
            below.push(theme.rule("borderMuted", &row.change.name, area.width));
            below.extend(wrap(details(row, app), room));
        }
        let status = status(own, app);
        if !status.is_empty() {
            below.push(theme.rule("borderAccent", "", area.width));
            below.extend(wrap(status, room));
        }
        let mut hints = theme.hint_rows(&hints(own, rows.get(at).copied(), app), area.width);
        hints.truncate(2);
        let heights = [
            Constraint::Length(1),
            Constraint::Fill(1),
            Constraint::Length(below.len() as u16),
            Constraint::Length(hints.len() as u16),
        ];
        let [head, body, bottom, footer] = Layout::vertical(heights).areas(area);

        text::draw(
            [&theme.rule("border", &title(&rows, own, app), area.width)],
            head,
            buffer,
        );
        let height = usize::from(body.height).max(1);
        self.top = self
            .top
            .clamp((at + 1).saturating_sub(height), at)
            .min(rows.len().saturating_sub(height));
        let lines = match &app.changes.rows {
            None => wrap(vec![("muted", "Reading…".into())], room),
            Some(Err(error)) => wrap(vec![("error", format!("{error}."))], room),
            Some(Ok(_)) if rows.is_empty() => wrap(
                vec![(
                    "muted",
                    "This repository has no changes. An agent in a worktree makes one.".into(),
                )],
                room,
            ),
            Some(Ok(_)) => table(&rows, own, at, columns, app, theme)
                .into_iter()
                .skip(self.top)
                .collect(),
        };
        text::draw(&lines, body, buffer);
        text::draw(&below, bottom, buffer);
        text::draw(&hints, footer, buffer);
    }
}

fn title(rows: &[&Listed], own: &Selection, app: &AppState) -> String {
    let count = |is_it: &dyn Fn(&Listed) -> bool| rows.iter().filter(|row| is_it(row)).count();
    let left_out = count(&|row| row.left_out.is_some());
    let ready = count(&|row| row.state == State::Ready && row.left_out.is_none());
    let marked = count(&|row| own.marked.contains(&row.change.id));
    let parts = [
        Some("Changes".into()),
        (app.changes.rows.is_some()).then(|| format!("{ready} ready")),
        (left_out > 0).then(|| format!("{left_out} left out")),
        (marked > 0).then(|| format!("{marked} marked")),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join(" · ")
}

fn cells(row: &Listed, is_at_cursor: bool, app: &AppState, theme: &Theme) -> [Span<'static>; 5] {
    let name = theme.span(
        if is_at_cursor { "accent" } else { "text" },
        &row.change.name,
    );
    let state = match row.state {
        State::Ready if row.left_out.is_some() => theme.span("error", "left out"),
        State::Ready => theme.span("text", "ready"),
        State::Working => theme.span("accent", "working"),
        State::Landed => theme.span("success", "landed"),
        other => theme.span("muted", figures::word(other)),
    };
    let size = row.agent.changes.as_ref().filter(|_| row.has_work());
    let verify = badge::verify_state(&row.agent, "", theme)
        .filter(|_| row.state == State::Ready && row.left_out.is_none());
    let reason = (row.left_out.as_ref()).map(|(reason, _)| figures::one_line(&reason.text));
    let warning = reason.or_else(|| app.agents.get(&row.change.id)?.behind());
    let warning = warning.or(row.overlap());
    // The pull request's checks have tested what will be merged.
    let pull_request =
        badge::pull_request(&row.agent, app, theme).filter(|_| row.left_out.is_none());
    [
        if is_at_cursor { name.bold() } else { name },
        state,
        theme.span("mdLink", size.map(ToString::to_string).unwrap_or_default()),
        pull_request.or(verify).unwrap_or_default(),
        warning.map_or(
            theme.span("muted", figures::one_line(&row.change.about.title)),
            |text| theme.span("warning", text),
        ),
    ]
}

fn table(
    rows: &[&Listed],
    own: &Selection,
    cursor: usize,
    columns: usize,
    app: &AppState,
    theme: &Theme,
) -> Vec<Row> {
    let cells = Vec::from_iter(
        rows.iter()
            .enumerate()
            .map(|(at, row)| cells(row, at == cursor, app, theme)),
    );
    let widest = |column: usize| {
        cells
            .iter()
            .map(|row| text::width(&row[column..=column]))
            .max()
            .unwrap_or(0)
    };
    let widths = [widest(0).min(columns / 3), widest(1), widest(2), widest(3)];
    let line = |(at, (row, cells)): (usize, (&&Listed, &[Span<'static>; 5]))| {
        let mark = badge::checkbox(own.marked.contains(&row.change.id), theme);
        let mut spans = badge::lead(at == cursor, mark, theme);
        for (cell, width) in cells.iter().zip(widths).filter(|(_, width)| *width > 0) {
            spans.extend(text::pad(std::slice::from_ref(cell), width));
            spans.push("  ".into());
        }
        if text::width(&spans) + MIN_LAST_COLUMN <= columns {
            spans.push(cells[4].clone());
        }
        text::clip(&spans, columns)
    };
    rows.iter().zip(&cells).enumerate().map(line).collect()
}

fn details(row: &Listed, app: &AppState) -> Paragraphs {
    let about = &row.change.about;
    let mut paragraphs = Vec::new();
    paragraphs.extend(
        (row.left_out.iter())
            .map(|(reason, _)| ("error", format!("Left out: {}", reason.in_full()))),
    );
    if row.left_out.is_none() {
        paragraphs.push((
            "muted",
            format!(
                "{} · {}",
                row.change.worktree.branch,
                figures::one_line(&about.title)
            ),
        ));
    }
    if let Some(publication) = app.publications.get(&row.change.id) {
        paragraphs.extend(
            publication
                .address()
                .map(|address| ("mdLink", address.clone())),
        );
        paragraphs.extend(publication.doubt().map(|text| ("warning", text)));
    }
    if let (State::Ready, Some(reason)) = (row.state, row.reason_to_skip()) {
        paragraphs.push((
            "muted",
            format!("It is not marked with the others, because {reason}."),
        ));
    }
    if let (None, Some(file), true) = (
        app.agents.get(&row.change.id),
        &about.session_file,
        row.left_out.is_some(),
    ) {
        paragraphs.push((
            "muted",
            format!(
                "Its agent is in another conversation: --session {}",
                file.display()
            ),
        ));
    }
    paragraphs
}

fn status(own: &Selection, app: &AppState) -> Paragraphs {
    match (&own.question, &app.changes.progress) {
        (Some(question), _) => [own.news.clone(), vec![("accent", question.text(app))]].concat(),
        (None, Some(progress)) => [
            own.news.clone(),
            vec![("accent", format!("{} {progress}", badge::spinner(app.now)))],
        ]
        .concat(),
        _ if own.is_for_question => vec![(
            "accent",
            "The model asks to land the marked changes. Answer it in Pi.".into(),
        )],
        _ => own.news.clone(),
    }
}

fn hints(own: &Selection, row: Option<&Listed>, app: &AppState) -> Vec<(String, &'static str)> {
    let cancel = ("esc".to_owned(), "cancel");
    match own.question {
        Some(Question::Land(_)) => {
            let methods = METHODS
                .iter()
                .skip(1)
                .map(|(key, meaning, _)| (key.to_string(), *meaning));
            return [("enter".into(), METHODS[0].1)]
                .into_iter()
                .chain(methods)
                .chain([cancel])
                .collect();
        }
        Some(Question::Discard(_)) => return vec![("y".into(), "discard"), cancel],
        Some(Question::Undo) => return vec![("enter".into(), "take it back"), cancel],
        None => {}
    }
    if own.handed_over.is_some() {
        return vec![cancel];
    }
    let is_landing = app.changes.progress.is_some();
    let offered = app
        .config
        .keys
        .of("changes")
        .filter(|binding| match binding.command {
            Command::Move(_) | Command::Page(_) => false,
            Command::Close => true,
            Command::Stop => is_landing,
            Command::Review => row.is_some(),
            Command::Shell => row.is_some_and(|row| !row.is_removed),
            _ if is_landing || own.is_for_question => false,
            Command::Send => row.is_some_and(|row| row.message_for_agent(app.agents).is_some()),
            Command::Undo => true,
            _ => row.is_some(),
        });
    let has_marks = !own.marked.is_empty();
    let meaning = |binding: &Binding| match binding.command {
        Command::Land if has_marks => "land the marked",
        Command::Discard if has_marks => "discard the marked",
        Command::Stop => "cancel the landing",
        Command::Select if row.is_some_and(|row| own.marked.contains(&row.change.id)) => "unmark",
        _ => binding.meaning,
    };
    offered
        .map(|binding| (binding.keys[0].to_string(), meaning(binding)))
        .collect()
}
