//! Compares the entries of a race: verification, size of change, cost and time.

use ratatui::buffer::Buffer;
use ratatui::layout::{Position, Rect};
use ratatui::style::Stylize;
use ratatui::text::Span;

use super::review::{self, Origin};
use super::{Destination, Layer, LayerContext, Response};
use crate::agents::{Agent, AgentId, ChangeState, figures};
use crate::config::keymap::{Command, Direction};
use crate::terminal::Press;
use crate::ui::drafts::Drafts;
use crate::ui::widgets::badge;
use crate::ui::widgets::text;
use crate::ui::widgets::theme::Theme;
use crate::ui::{AppState, ShellAction};
use crate::view;

const HEADINGS: [&str; 7] = [
    "Agent", "State", "Verify", "Change", "Cost", "Time", "Model",
];

pub struct Comparison {
    race: String,
    selected: usize,
    /// Why entries did not start.
    problems: Vec<String>,
}

impl Comparison {
    /// It starts on `current`, if that is one of the entries.
    pub fn new(race: String, current: Option<&Agent>, app: &AppState) -> Self {
        let selected = entries(&race, app)
            .iter()
            .position(|entry| current.is_some_and(|current| current.id == entry.id));
        Self {
            race,
            selected: selected.unwrap_or(0),
            problems: Vec::new(),
        }
    }

    pub fn with_problems(self, problems: Vec<String>) -> Self {
        Self { problems, ..self }
    }
}

pub fn entries<'a>(race: &str, app: &AppState<'a>) -> Vec<&'a Agent> {
    app.agents
        .all()
        .iter()
        .filter(|agent| agent.spec.race.as_deref() == Some(race))
        .collect()
}

fn cells(agent: &Agent, app: &AppState, theme: &Theme) -> [Span<'static>; 7] {
    let muted = |text: String| theme.span("muted", text);
    let is_landed = matches!(agent.fate(), Some(ChangeState::Landed { .. }));
    let status = || figures::word(agent.run.status());
    let doing = view::agent::step(agent).map_or_else(status, String::from);
    [
        badge::name(agent, "text", theme),
        badge::state(agent, app, theme).unwrap_or_else(|| muted(doing)),
        badge::verify_state(agent, "", theme).unwrap_or_else(|| muted("–".into())),
        muted(match agent.size() {
            Some(changes) if !is_landed => changes.to_string(),
            _ => "–".into(),
        }),
        muted(agent.cost().to_string()),
        muted(figures::duration(
            agent.runs().map(|run| run.duration(app.now)).sum(),
        )),
        muted(agent.model().id.clone()),
    ]
}

impl Layer for Comparison {
    fn draw(&mut self, area: Rect, buffer: &mut Buffer, cx: &mut LayerContext) -> Option<Position> {
        let (app, theme) = (cx.app, cx.theme);
        let entries = entries(&self.race, app);
        let selected = entries.get(self.selected)?;
        let mut table = vec![HEADINGS.map(|heading| theme.span("dim", heading))];
        table.extend(entries.iter().map(|agent| cells(agent, app, theme)));
        table[1 + self.selected][0] = badge::name(selected, "accent", theme).bold();
        let width_of = |column: usize| {
            table
                .iter()
                .map(|row| text::width(&row[column..=column]))
                .max()
                .unwrap_or(0)
        };
        let widths: Vec<usize> = (0..HEADINGS.len())
            .map(|column| width_of(column).min(usize::from(area.width) / 3) + 2)
            .collect();

        let mut rows = vec![theme.rule(
            "border",
            &format!("Race: {}", selected.spec.description),
            area.width,
        )];
        for (at, row) in table.iter().enumerate() {
            let mark = at.checked_sub(1).map_or(" ".into(), |at| {
                badge::mark(entries[at], &entries[at].run, app.now, theme)
            });
            let mut spans = badge::lead(at == self.selected + 1, mark, theme);
            for (cell, width) in row.iter().zip(&widths) {
                spans.extend(text::pad(std::slice::from_ref(cell), width - 2));
                spans.push("  ".into());
            }
            while spans
                .last()
                .is_some_and(|span| span.content.trim().is_empty())
            {
                spans.pop();
            }
            rows.push(spans.into());
        }
        for problem in &self.problems {
            rows.push(theme.span("error", format!("  ✗ {problem}")).into());
        }
        rows.push(theme.rule("borderMuted", &selected.name, area.width));
        let report = match selected.run.error() {
            Some(error) => theme.span("error", text::without_colors(error)),
            _ => theme.span("text", figures::excerpt(&selected.run.totals.text, 4_000)),
        };
        rows.extend(text::indent(
            text::wrap(&[report], usize::from(area.width.saturating_sub(2))),
            &" ".into(),
        ));
        rows.truncate(area.height.saturating_sub(1).into());
        text::draw(&rows, area, buffer);

        let key = |command| app.config.keys.key("dashboard", command);
        let hints = [
            (app.config.keys.pair("dashboard", Command::Move), "select"),
            (key(Command::Review), "diff and land"),
            (key(Command::Open), "open"),
            (key(Command::Shell), "shell"),
            (key(Command::Close), "back"),
        ];
        super::draw_hints(&hints, area, buffer, theme);
        None
    }

    /// It has the dashboard's keys.
    fn key(&mut self, press: Press, _raw: &[u8], cx: &mut LayerContext) -> Response {
        let entries = entries(&self.race, cx.app);
        let Some(selected) = entries.get(self.selected).map(|agent| agent.id.clone()) else {
            return Response::CLOSE;
        };
        match cx.app.config.keys.find("dashboard", press.key) {
            Some(Command::Close) => return Response::CLOSE,
            Some(Command::Open) => return Response::Show(Destination::Pane(selected)),
            Some(Command::Review) => return review::open(selected, Origin::Race),
            Some(Command::Shell) => {
                return Response::Close(vec![ShellAction::for_agent(selected).into()]);
            }
            Some(Command::Move(Direction::Up)) => self.selected = self.selected.saturating_sub(1),
            Some(Command::Move(_)) => self.selected = (self.selected + 1).min(entries.len() - 1),
            _ => {}
        }
        Response::HANDLED
    }

    fn selected_agent(&self, _drafts: &Drafts, app: &AppState) -> Option<AgentId> {
        Some(entries(&self.race, app).get(self.selected)?.id.clone())
    }

    fn lists_agents(&self) -> bool {
        true
    }
}
