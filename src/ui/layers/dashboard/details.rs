//! The lower half of the dashboard: what one run is, and what has happened.

use serde_json::json;

use super::result_of;
use crate::agents::figures::{self, excerpt, one_line};
use crate::agents::{Agent, Outcome, Run};
use crate::ui::AppState;
use crate::ui::widgets::text::{self, Row};
use crate::ui::widgets::theme::Theme;

const LABEL: usize = 10;

pub fn facts(agent: &Agent, run: &Run, columns: usize, height: usize, theme: &Theme) -> Vec<Row> {
    let (spec, tally) = (&agent.spec, &run.tally);
    let error = if let Some(Outcome::Failed { error }) = run.outcome() {
        error.clone()
    } else {
        String::new()
    };
    let role = spec
        .saved
        .iter()
        .chain(spec.custom_prompt.iter())
        .chain([&spec.instructions])
        .filter(|part| !part.is_empty());
    let tools = spec.tools.as_ref().map_or("the usual".into(), |tools| {
        if tools.is_empty() {
            "none".into()
        } else {
            tools.join(", ")
        }
    });
    let tokens = |count| figures::tokens(count);
    let facts = [
        ("Error", error, 3),
        ("Task", run.prompt.clone(), 3),
        ("Role", role.cloned().collect::<Vec<_>>().join(": "), 2),
        (
            "Model",
            format!(
                "{} · thinking {}",
                spec.model,
                json!(spec.thinking).as_str().unwrap_or_default()
            ),
            1,
        ),
        (
            "Tools",
            format!(
                "{tools} · {}",
                figures::count(tally.tool_uses as usize, "call")
            ),
            1,
        ),
        (
            "Used",
            format!(
                "{} · ↑{} ↓{} · {}",
                figures::count(tally.attempts as usize, "attempt"),
                tokens(tally.usage.tokens() - tally.usage.output),
                tokens(tally.usage.output),
                figures::dollars(tally.usage.cost)
            ),
            1,
        ),
        (
            "Worktree",
            spec.worktree
                .as_ref()
                .map(|worktree| format!("{} at {}", worktree.branch, worktree.path.display()))
                .unwrap_or_default(),
            2,
        ),
        ("Notes", tally.notes.join(" "), 2),
        (
            if run.is_active() { "Latest" } else { "Result" },
            result_of(run),
            height,
        ),
    ];
    let room = columns.saturating_sub(LABEL + 1).max(1);
    let mut rows = Vec::new();
    for (label, value, most) in facts.into_iter().filter(|(_, value, _)| !value.is_empty()) {
        let most = if height < 14 && most != height {
            1
        } else {
            most
        };
        let value = theme.span(
            if label == "Error" { "error" } else { "text" },
            one_line(&excerpt(&value, (most * room).saturating_sub(most * 4))),
        );
        for (at, row) in text::wrap(&[value], room)
            .into_iter()
            .take(most)
            .enumerate()
        {
            rows.push(Row::from(
                [
                    text::pad(
                        &[theme.span(
                            "muted",
                            if at == 0 {
                                format!(" {label}")
                            } else {
                                String::new()
                            },
                        )],
                        LABEL,
                    ),
                    row.spans,
                ]
                .concat(),
            ));
        }
    }
    rows
}

/// The newest `count` events, oldest first: this agent's, or every agent's that have the query in them.
pub fn events(agent: &Agent, query: &str, count: usize, app: &AppState, theme: &Theme) -> Vec<Row> {
    let query = query.to_lowercase();
    let agents = app
        .agents
        .all()
        .iter()
        .rev()
        .filter(|other| !query.is_empty() || other.id == agent.id);
    let blocks = agents.flat_map(|agent| {
        app.transcripts
            .get(&agent.id)
            .into_iter()
            .flat_map(|transcript| transcript.blocks().iter().rev())
            .map(move |block| (agent, &**block))
    });
    let row = |(agent, block): (&Agent, &crate::transcript::Block)| {
        let (kind, text) = block.describe();
        let line = text
            .lines()
            .find(|line| !line.trim().is_empty() && line.to_lowercase().contains(&query))?;
        let who = if query.is_empty() {
            String::new()
        } else {
            format!("{} ", agent.name)
        };
        let label = text::pad(&[theme.span("muted", format!(" {kind}"))], LABEL);
        Some(Row::from(
            [
                label,
                vec![
                    theme.span("accent", who),
                    theme.span("text", excerpt(line.trim(), 300)),
                ],
            ]
            .concat(),
        ))
    };
    let mut rows: Vec<Row> = blocks.filter_map(row).take(count).collect();
    rows.reverse();
    rows
}
