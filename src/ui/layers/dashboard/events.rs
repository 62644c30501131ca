//! The dashboard's list of events: those of one agent, or those of all agents that match a search.

use ratatui::style::Stylize;

use crate::agents::figures::{duration, excerpt};
use crate::agents::{Agent, Millis, Run};
use crate::ui::AppState;
use crate::ui::widgets::badge;
use crate::ui::widgets::text::Row;
use crate::ui::widgets::theme::Theme;

pub struct Event<'a> {
    pub agent: &'a Agent,
    /// Its place in the agent's transcript.
    pub block: usize,
    time: Millis,
    kind: &'static str,
    line: String,
}

/// Newest first, one agent after another. With no query, they are those of `selected`.
pub fn find<'a>(
    selected: Option<&'a Agent>,
    query: &str,
    app: &AppState<'a>,
) -> impl Iterator<Item = Event<'a>> {
    let (query, transcripts) = (query.to_lowercase(), app.transcripts);
    let agents: Vec<&Agent> = if query.is_empty() {
        Vec::from_iter(selected)
    } else {
        app.agents.all().iter().rev().collect()
    };
    let blocks = agents
        .into_iter()
        .filter_map(move |agent| Some((agent, transcripts.get(&agent.id)?)))
        .flat_map(|(agent, transcript)| {
            (0..transcript.blocks().len())
                .rev()
                .map(move |block| (agent, transcript, block))
        });
    blocks.filter_map(move |(agent, transcript, block)| {
        let (kind, text) = transcript.blocks()[block].describe();
        let line = text
            .lines()
            .find(|line| !line.trim().is_empty() && line.to_lowercase().contains(&query))?;
        Some(Event {
            agent,
            block,
            time: transcript.time(block),
            kind,
            line: excerpt(line.trim(), 300),
        })
    })
}

impl<'a> Event<'a> {
    pub fn run(&self) -> &'a Run {
        let mut started = self
            .agent
            .runs()
            .filter(|run| run.tally.started_at.is_some_and(|start| start <= self.time));
        started.next_back().unwrap_or(&self.agent.run)
    }

    /// The time is counted from the start of the event's run. `is_selected` is `None` outside a search.
    pub fn row(&self, is_selected: Option<bool>, theme: &Theme) -> Row {
        let start = self.run().tally.started_at.unwrap_or(self.time);
        let time = format!("+{}", duration(self.time.saturating_sub(start)));
        let mut spans = vec![
            theme.span(
                "accent",
                if is_selected == Some(true) {
                    "→"
                } else {
                    " "
                },
            ),
            theme.span("dim", format!("{time:>7} ")),
            theme.span("muted", format!("{:<9}", self.kind.trim_end_matches("ion"))),
        ];
        if is_selected.is_some() {
            spans.extend([badge::name(self.agent, "accent", theme), " ".into()]);
        }
        let line = theme.span("text", &self.line);
        spans.push(if is_selected == Some(true) {
            line.bold()
        } else {
            line
        });
        spans.into()
    }
}
