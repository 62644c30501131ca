//! Draws the dashboard: totals, the runs with their lanes, and below them details beside events.

use ratatui::buffer::Buffer;
use ratatui::layout::{Constraint, Layout, Position, Rect};
use ratatui::style::Stylize;

use super::{Dashboard, details, events, listed, timeline};
use crate::agents::{Agent, Run, figures};
use crate::config::keymap::{Binding, Command};
use crate::ui::AppState;
use crate::ui::widgets::badge;
use crate::ui::widgets::text::{self, Row};
use crate::ui::widgets::theme::Theme;
use crate::view::{self, search};

fn totals(runs: &[(&Agent, &Run)], app: &AppState) -> String {
    let tokens = runs.iter().map(|(_, run)| run.totals.usage.tokens()).sum();
    let calls = runs
        .iter()
        .map(|(_, run)| run.totals.tool_uses as usize)
        .sum();
    let counts = [
        (app.agents.all().len(), "agent"),
        (runs.len(), "run"),
        (calls, "tool call"),
    ]
    .map(|(number, noun)| figures::count(number, noun));
    format!(
        "Dashboard · {} · {} tokens · {}",
        counts.join(" · "),
        figures::tokens(tokens),
        (app.agents.total_cost().fact()).unwrap_or(figures::dollars(0.0))
    )
}

impl Dashboard {
    pub(super) fn draw_page(
        &mut self,
        area: Rect,
        buffer: &mut Buffer,
        app: &AppState,
        theme: &Theme,
    ) -> Option<Position> {
        let runs = listed(app);
        // From here on the selection stays with its run when the order changes.
        let chosen = self.selected(app);
        self.selected = chosen.map(|(_, run)| run.id.clone());
        let selected = self.position(&runs);
        let list_height = (runs.len().min(999) as u16 + 1)
            .min(area.height * 2 / 5)
            .max(2);
        let bands = [
            Constraint::Length(1),
            Constraint::Length(list_height),
            Constraint::Fill(1),
            Constraint::Length(1),
        ];
        let [title, list, lower, footer] = Layout::vertical(bands).areas(area);
        let heading = theme.rule("border", &totals(&runs, app), area.width);
        text::draw([&heading], title, buffer);
        let Some(&(agent, run)) = runs.get(selected) else {
            let hint = theme.span("muted", " No agents yet. Ask Pi to delegate something.");
            text::draw([&Row::from(hint)], list, buffer);
            return self.draw_footer(chosen, footer, buffer, app, theme);
        };
        self.draw_list(&runs, selected, list, buffer, app, theme);

        let halves = if area.width >= 120 {
            Layout::horizontal([Constraint::Fill(1); 2]).spacing(1)
        } else {
            Layout::vertical([Constraint::Fill(3), Constraint::Fill(2)])
        };
        let [about, events] = halves.areas(lower);
        let heading = theme.rule(
            "borderMuted",
            &format!("{} · run {} · {}", agent.name, run.id.number, agent.id),
            about.width,
        );
        let facts = details::facts(agent, run, about.width.into(), about.height.into(), theme);
        text::draw([&heading].into_iter().chain(&facts), about, buffer);
        let query = self.query.text();
        let room = usize::from(events.height.saturating_sub(1));
        if !query.is_empty() {
            self.scrolled = self
                .scrolled
                .max((self.hit + 1).saturating_sub(room))
                .min(self.hit);
        }
        let own = match app.transcripts.get(&agent.id) {
            Some(own) if query.is_empty() => Some(search::events(&agent.id, own, "")),
            _ => None,
        };
        let all = self.hits().iter().cloned().chain(own.into_iter().flatten());
        let row = |(at, event): (usize, search::Event)| {
            let is_selected = (!query.is_empty()).then_some(at == self.hit);
            let agent = app.agents.get(&event.agent)?;
            Some(events::row(&event, agent, is_selected, theme))
        };
        let mut found = Vec::from_iter(all.take(room + self.scrolled).enumerate().filter_map(row));
        found.reverse();
        self.scrolled = found.len().saturating_sub(room);
        let heading = if query.is_empty() {
            "Events".into()
        } else if !self.has_current_hits() {
            "Searching…".into()
        } else if self.hits().len() == search::MAX_HITS {
            format!("The first {} events with {query:?}", search::MAX_HITS)
        } else if found.is_empty() {
            format!("No event has {query:?}")
        } else {
            format!("Events of all agents with {query:?}")
        };
        let heading = theme.rule("borderMuted", &heading, events.width);
        text::draw([&heading].into_iter().chain(&found), events, buffer);
        self.draw_footer(chosen, footer, buffer, app, theme)
    }

    fn draw_list(
        &mut self,
        runs: &[(&Agent, &Run)],
        selected: usize,
        area: Rect,
        buffer: &mut Buffer,
        app: &AppState,
        theme: &Theme,
    ) {
        let room = usize::from(area.height.saturating_sub(1)).max(1);
        let columns = usize::from(area.width);
        self.top = self
            .top
            .clamp((selected + 1).saturating_sub(room), selected);
        let shown = &runs[self.top..runs.len().min(self.top + room)];
        let names = shown
            .iter()
            .map(|(agent, _)| text::width(&[agent.name.as_str().into()]))
            .max()
            .unwrap_or(0)
            .clamp(8, (columns / 4).max(8));
        let lanes = columns.saturating_sub(names + 32);
        // The axis is the selected run's batch, so that a run of last week does not flatten today's.
        let axis = timeline::axis(runs[selected].1, runs.iter().map(|(_, run)| *run), app.now);

        let length = figures::duration(axis.end - axis.start);
        let scale = format!("0s{length:>rest$}", rest = lanes.saturating_sub(2));
        let place = if runs.len() > room {
            format!("    {}/{}", selected + 1, runs.len())
        } else {
            String::new()
        };
        let scale = if lanes > 8 { &scale } else { "" };
        let heading = format!("{place:<width$}{scale}", width = names + 31);
        let mut rows = vec![Row::from(theme.span("dim", heading))];
        for (at, (agent, run)) in (self.top..).zip(shown) {
            let latest = run.id == agent.run.id;
            let token = if at == selected {
                "accent"
            } else if latest {
                "text"
            } else {
                "muted"
            };
            let name = if latest {
                badge::name(agent, token, theme)
            } else {
                theme.span(token, format!("  run {}", run.id.number))
            };
            let name = if at == selected { name.bold() } else { name };
            let state = latest
                .then(|| badge::state(agent, app, theme))
                .flatten()
                .unwrap_or_else(|| theme.span("muted", figures::word(run.status())));
            let figures = format!(
                "{:>7}{:>8} ",
                figures::duration(run.duration(app.now)),
                (agent.cost_of(run).dollars()).map_or("unknown".into(), figures::dollars)
            );
            let mark = badge::mark(agent, run, app.now, theme);
            let transcript = app.transcripts.get(&agent.id);
            let lane = timeline::lane(run, transcript, &axis, lanes, app.now, theme);
            rows.push(
                [
                    badge::lead(at == selected, mark, theme),
                    text::pad(&[name], names + 1),
                    vec![" ".into()],
                    text::pad(&[state], 9),
                    vec![theme.span("muted", figures)],
                    lane,
                ]
                .concat()
                .into(),
            );
        }
        text::draw(&rows, area, buffer);
        self.drawn = (area.y + 1..)
            .zip(shown)
            .map(|(y, (_, run))| (y, run.id.clone()))
            .collect();
    }

    fn draw_footer(
        &mut self,
        selected: Option<(&Agent, &Run)>,
        area: Rect,
        buffer: &mut Buffer,
        app: &AppState,
        theme: &Theme,
    ) -> Option<Position> {
        let area = Rect {
            x: 1,
            width: area.width.saturating_sub(1),
            ..area
        };
        if self.searching {
            return self
                .query
                .draw("Search the events of all agents", true, area, buffer, theme);
        }
        let spans = match &self.confirm {
            Some(confirm) => confirm.spans(area.width, &app.config.keys, theme),
            None => {
                let bindings = app.config.keys.of("dashboard").filter(|binding| {
                    match (binding.command, selected) {
                        (Command::Close, _) => true,
                        (Command::Move(_), _) | (_, None) => false,
                        (Command::Review, Some((agent, _))) => agent.may_have_changes(),
                        (Command::Stop, Some((agent, _))) => agent.run.is_active(),
                        (Command::Retry, Some((agent, _))) => agent.run.is_unfinished(),
                        (Command::Copy | Command::Edit, Some((_, run))) => {
                            !view::agent::result(run).is_empty()
                        }
                        _ => true,
                    }
                });
                let hint = |binding: &Binding| (binding.keys[0].to_string(), binding.meaning);
                theme.hints(&Vec::from_iter(bindings.map(hint)), area.width)
            }
        };
        text::draw([&Row::from(spans)], area, buffer);
        None
    }
}
