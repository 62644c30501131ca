//! The dashboard's list of events: those of one agent, or those of all agents that match a search.

use ratatui::style::Stylize;

use crate::agents::figures::duration;
use crate::agents::{Agent, Run};
use crate::ui::widgets::badge;
use crate::ui::widgets::text::Row;
use crate::ui::widgets::theme::Theme;
use crate::view::search::Event;

pub fn run_of<'a>(event: &Event, agent: &'a Agent) -> &'a Run {
    let mut started = agent.runs().filter(|run| {
        run.totals
            .started_at
            .is_some_and(|start| start <= event.time)
    });
    started.next_back().unwrap_or(&agent.run)
}

/// The time is counted from the start of the event's run. `is_selected` is `None` outside a search.
pub fn row(event: &Event, agent: &Agent, is_selected: Option<bool>, theme: &Theme) -> Row {
    let start = run_of(event, agent).totals.started_at.unwrap_or(event.time);
    let time = format!("+{}", duration(event.time.saturating_sub(start)));
    let mark = if is_selected == Some(true) {
        "→"
    } else {
        " "
    };
    let mut spans = vec![
        theme.span("accent", mark),
        theme.span("dim", format!("{time:>7} ")),
        theme.span(
            "muted",
            format!("{:<9}", event.kind.trim_end_matches("ion")),
        ),
    ];
    if is_selected.is_some() {
        spans.extend([badge::name(agent, "accent", theme), " ".into()]);
    }
    let line = theme.span("text", &event.line);
    spans.push(if is_selected == Some(true) {
        line.bold()
    } else {
        line
    });
    spans.into()
}
