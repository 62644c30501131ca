//! Lists the running sessions, switches to one, and starts Pi in another directory.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Stylize;

use super::{Layer, LayerContext, Response, draw_hints};
use crate::agents::figures;
use crate::config::keymap::Command;
use crate::platform::dirs;
use crate::protocol::control::Status;
use crate::terminal::Press;
use crate::ui::widgets::editor::Editor;
use crate::ui::widgets::text::{self, Row};
use crate::ui::widgets::theme::Theme;
use crate::ui::{Action, SessionsAction};

const QUESTIONS_SHOWN: usize = 3;

/// The running servers, as they last answered.
#[derive(Default)]
pub struct Sessions {
    pub own_id: String,
    pub all: Vec<Status>,
}

impl Sessions {
    pub fn others(&self) -> impl Iterator<Item = &Status> {
        self.all.iter().filter(|status| status.id != self.own_id)
    }

    pub fn questions_elsewhere(&self) -> usize {
        self.others().map(|status| status.needs_you).sum()
    }
}

#[derive(Default)]
pub struct SessionList {
    /// `None` until the user moves. Until then, the selection is on the session that they most likely want.
    selected: Option<String>,
    /// The directory for a new session, while the user types it.
    directory: Option<Editor>,
    /// The session on each row, as last drawn.
    drawn: Vec<(u16, String)>,
}

impl SessionList {
    fn position(&self, sessions: &Sessions) -> usize {
        let rank = |(_, status): &(usize, &Status)| {
            (
                Some(&status.id) != self.selected.as_ref(),
                status.id == sessions.own_id,
                status.needs_you == 0,
            )
        };
        sessions
            .all
            .iter()
            .enumerate()
            .min_by_key(rank)
            .map_or(0, |(at, _)| at)
    }

    fn step(&mut self, by: isize, sessions: &Sessions) {
        let next = sessions
            .all
            .get(self.position(sessions).saturating_add_signed(by));
        self.selected = next
            .map(|status| status.id.clone())
            .or(self.selected.take());
    }
}

fn rows(
    status: &Status,
    is_selected: bool,
    is_own: bool,
    path_columns: usize,
    theme: &Theme,
) -> Vec<Row> {
    let agents = match (status.agents, status.shells) {
        (0, 0) => "no agents".into(),
        (0, shells) => figures::count(shells, "shell"),
        _ => status.summary(),
    };
    let shown = if is_own {
        "this one"
    } else if status.attached {
        "in another terminal"
    } else {
        "detached"
    };
    let path = text::keep_end(&dirs::abbreviate(&status.cwd), path_columns);
    let path = if is_selected {
        theme.span("accent", path).bold()
    } else {
        theme.span("text", path)
    };
    let lead = vec![theme.span("accent", if is_selected { "→ " } else { "  " })];
    let facts = vec![theme.span("muted", format!("  {agents} · {shown} · {}", status.id))];
    let questions = status.questions.iter().take(QUESTIONS_SHOWN).cloned();
    let unnamed = status.needs_you.saturating_sub(questions.len());
    let questions =
        questions.chain((unnamed > 0).then(|| figures::count(unnamed, "more question")));
    [Row::from(
        [lead, text::pad(&[path], path_columns), facts].concat(),
    )]
    .into_iter()
    .chain(questions.map(|question| theme.span("warning", format!("    ? {question}")).into()))
    .collect()
}

impl Layer for SessionList {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut LayerContext) -> Option<Position> {
        let (sessions, theme, selected) = (cx.sessions, cx.theme, self.position(cx.sessions));
        let widest = sessions
            .all
            .iter()
            .map(|status| text::width(&[dirs::abbreviate(&status.cwd).into()]))
            .max();
        let path_columns = widest.unwrap_or(0).min(usize::from(area.width) / 2);
        let room =
            usize::from(
                area.height
                    .saturating_sub(if self.directory.is_some() { 4 } else { 2 }),
            );
        let mut lines = Vec::new();
        for (at, status) in sessions.all.iter().enumerate() {
            let own = rows(
                status,
                at == selected,
                status.id == sessions.own_id,
                path_columns,
                theme,
            );
            lines.extend(own.into_iter().map(|row| (row, status.id.clone())));
            if at == selected {
                lines.drain(..lines.len().saturating_sub(room));
            }
        }
        lines.truncate(room);
        let title = theme.rule("border", "Sessions", area.width);
        text::draw(
            [&title].into_iter().chain(lines.iter().map(|(row, _)| row)),
            area,
            buffer,
        );
        self.drawn = (area.y + 1..)
            .zip(lines)
            .map(|(y, (_, id))| (y, id))
            .collect();

        let Some(editor) = &mut self.directory else {
            let keys = &cx.app.config.keys;
            let others = keys
                .of("sessions")
                .filter(|binding| !matches!(binding.command, Command::Move(_)));
            let others = others.map(|binding| (binding.keys[0].to_string(), binding.meaning));
            let hints: Vec<_> = [(keys.pair("sessions", Command::Move), "select")]
                .into_iter()
                .chain(others)
                .collect();
            draw_hints(&hints, area, buffer, theme);
            return None;
        };
        draw_hints(
            &[("enter", "start Pi there"), ("esc", "back")],
            area,
            buffer,
            theme,
        );
        let field = Rect {
            y: area.bottom().saturating_sub(3),
            ..area
        }
        .intersection(area);
        editor.draw_field(
            "New session",
            "Its directory, such as ~/code/shop or ../api",
            field,
            buffer,
            theme,
        )
    }

    fn key(&mut self, press: Press, _raw: &[u8], cx: &mut LayerContext) -> Response {
        if let Some(editor) = &mut self.directory {
            match press.key.to_string().as_str() {
                "esc" => self.directory = None,
                "enter" => {
                    return Response::Handled(vec![Action::Sessions(SessionsAction::Start(
                        editor.text(),
                    ))]);
                }
                _ => editor.key(press.typed, cx.theme),
            }
            return Response::HANDLED;
        }
        match cx.app.config.keys.find("sessions", press.key) {
            Some(Command::Move(direction)) => self.step(direction.sign(), cx.sessions),
            Some(Command::New) => self.directory = Some(Editor::default()),
            Some(Command::Open)
                if let Some(status) = cx.sessions.all.get(self.position(cx.sessions)) =>
            {
                let other = Some(status.id.clone()).filter(|id| *id != cx.sessions.own_id);
                return Response::Close(Vec::from_iter(
                    other.map(|id| Action::Sessions(SessionsAction::Switch(id))),
                ));
            }
            Some(Command::Close) => return Response::CLOSE,
            _ => {}
        }
        Response::HANDLED
    }

    fn paste(&mut self, text: &str, _raw: &[u8], _cx: &mut LayerContext) -> Response {
        self.directory
            .iter_mut()
            .for_each(|editor| editor.insert(text.trim()));
        Response::HANDLED
    }

    fn wheel(&mut self, _at: Position, notches: isize, cx: &mut LayerContext) {
        self.step(notches, cx.sessions);
    }

    fn click(&mut self, at: Position) -> Response {
        let clicked = self.drawn.iter().find(|(y, _)| *y == at.y);
        self.selected = clicked.map(|(_, id)| id.clone()).or(self.selected.take());
        Response::HANDLED
    }

    fn lists_sessions(&self) -> bool {
        true
    }
}
