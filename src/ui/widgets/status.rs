//! The bottom row: the latest batch of agents in one line.

use ratatui::text::Span;

use super::badge;
use super::text::{self, Row};
use super::theme::Theme;
use crate::agents::{Agent, Agents, Cost, Millis, RunStatus, figures};
use crate::ui::AppState;

const VISIBLE_AFTER_END: Millis = 60_000;

/// The time until which the status line stays visible after its batch has ended.
pub fn visible_until(agents: &Agents) -> Option<Millis> {
    agents
        .batch()
        .filter(|agent| !agent.dismissed)
        .filter_map(|agent| Some(agent.run.ending()?.at + VISIBLE_AFTER_END))
        .max()
}

pub fn is_shown(app: &AppState) -> bool {
    app.agents.is_busy() || visible_until(app.agents).is_some_and(|until| app.now < until)
}

/// What the status line says of the screen itself.
pub struct View {
    /// The key that works now.
    pub hint: Option<(String, &'static str)>,
    /// Panes that have no room.
    pub hidden_panes: usize,
    pub is_watching_all: bool,
    pub questions_elsewhere: usize,
}

pub fn line(view: View, columns: u16, app: &AppState, theme: &Theme) -> Row {
    let hidden = view.hidden_panes;
    let elsewhere = view.questions_elsewhere;
    let batch: Vec<&Agent> = app.agents.batch().collect();
    // A retry takes the place of the agent that had failed or was stopped.
    let is_replaced = |agent: &Agent| {
        agent.run.is_unfinished()
            && (app.agents.latest_retry(&agent.id)).is_some_and(|retry| {
                retry.run.batch == agent.run.batch
                    && retry.runs().all(|run| run.queued_at >= agent.run.queued_at)
            })
    };
    let tasks = batch.iter().filter(|agent| !is_replaced(agent));
    let statuses = Vec::from_iter(tasks.map(|agent| agent.run.status()));
    let count = |status| statuses.iter().filter(|other| **other == status).count();
    let needing = batch.iter().filter(|agent| agent.needs_you()).count();
    let held = batch
        .iter()
        .filter_map(|agent| agent.run.held.as_ref().filter(|held| !held.is_due));
    let held_until = held
        .min_by_key(|held| held.until)
        .map(|held| format!("queued, limit until {}", held.time()));
    let is_held = held_until.is_some();
    let mut mark = match () {
        () if count(RunStatus::Running) > needing => theme.span("accent", badge::spinner(app.now)),
        () if needing + elsewhere > 0 => theme.span("warning", "?"),
        () if held_until.is_some() => theme.span("warning", "·"),
        () if count(RunStatus::Failed) > 0 => theme.span("error", "✗"),
        () if count(RunStatus::Done) == 0 => theme.span("warning", "■"),
        () => theme.span("success", "✓"),
    };
    let some = |token: &str, number: usize, what: &str| {
        (number > 0).then(|| vec![theme.span(token, format!("{number} {what}"))])
    };
    let counted =
        |token, number, one, many| some(token, number, if number == 1 { one } else { many });
    let cost: Cost = batch.iter().map(|agent| agent.cost_of(&agent.run)).sum();
    let agents = app.agents.all().len();
    let total = app.agents.total_cost();
    let has_more = agents > batch.len() || batch.iter().any(|agent| !agent.earlier.is_empty());
    let spent = if total.known > 0.0 {
        format!(", {total}")
    } else {
        String::new()
    };
    let mut parts = [
        Some(vec![theme.span("accent", "Agents")]),
        Some(vec![theme.span(
            "muted",
            format!("{}/{} completed", count(RunStatus::Done), statuses.len()),
        )]),
        counted("warning", needing, "needs you", "need you"),
        some("error", count(RunStatus::Failed), "failed"),
        some("muted", count(RunStatus::Stopped), "stopped"),
        match held_until {
            Some(text) => some("warning", count(RunStatus::Queued), &text),
            None => some("muted", count(RunStatus::Queued), "queued"),
        },
        (cost.known > 0.0).then(|| vec![theme.span("muted", cost.to_string())]),
        has_more.then(|| {
            vec![theme.span(
                "muted",
                format!("{}{spent} in all", figures::count(agents, "agent")),
            )]
        }),
        some("accent", app.agents.count_unread(), "unread"),
        view.is_watching_all
            .then(|| vec![theme.span("accent", "watching all")]),
        counted("muted", hidden, "pane hidden", "panes hidden"),
        counted(
            "warning",
            elsewhere,
            "question in another session",
            "questions in other sessions",
        ),
        view.hint
            .map(|(key, meaning)| theme.hints(&[(&key, meaning)], u16::MAX)),
    ];
    if !is_shown(app) {
        parts[..9].fill(None);
        if elsewhere == 0 {
            mark = theme.span("muted", "·");
        }
    }
    // The key that answers a question matters more than the count of hidden panes.
    let (sooner, later) = if needing > 0 { (10, 12) } else { (12, 10) };
    let mut drop_order = vec![6, 4, 0, 7, 8, sooner, 3, later, 9, 1];
    // A limit matters more than any other wait in the queue.
    drop_order.insert(if is_held { 7 } else { 1 }, 5);
    let mut drop_order = drop_order.into_iter();
    loop {
        let shown: Vec<Vec<Span>> = parts.iter().flatten().cloned().collect();
        let spans = [
            vec![Span::raw(" "), mark.clone(), Span::raw(" ")],
            shown.join(&theme.span("dim", " | ")),
        ]
        .concat();
        match drop_order.next() {
            Some(at) if text::width(&spans) > usize::from(columns) => parts[at] = None,
            _ => return Row::from(spans),
        }
    }
}
