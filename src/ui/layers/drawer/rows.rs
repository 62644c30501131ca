//! Makes the drawer's rows: one for each agent, and the details of the selected one.

use ratatui::style::Stylize;
use ratatui::text::Span;

use super::list::{AgentList, retry_of};
use crate::agents::figures::{self, excerpt, one_line, short_list};
use crate::agents::{Agent, Dialog, Form, RunStatus};
use crate::ui::AppState;
use crate::ui::widgets::badge;
use crate::ui::widgets::text::{self, Row};
use crate::ui::widgets::theme::Theme;
use crate::view::agent::{Activity, activity};

pub const MAX_DETAIL_ROWS: usize = 3;
const GAP: usize = 2;
/// The facts leave this much for what the agent does.
const MIN_LINE_COLUMNS: usize = 24;
const MAX_FACT_COLUMNS: usize = 24;
/// With this much room, a task is shown beside what its agent does.
const COLUMNS_FOR_BOTH: usize = 56;
const MAX_DOING_COLUMNS: usize = 80;
const MAX_TEXT_CHARS: usize = 300;

const FACTS: usize = 8;
/// The indexes of [`facts`], with the most important first.
const IMPORTANCE: [usize; FACTS] = [0, 1, 3, 4, 2, 5, 6, 7];

fn facts(agent: &Agent, app: &AppState, theme: &Theme) -> [Option<Span<'static>>; FACTS] {
    let muted = |text: String| theme.span("muted", text);
    let is_open = agent.fate().is_none();
    let after = || {
        let names = names(app.agents.dependencies_of(agent));
        let is_said = agent.run.waiting_text().is_some();
        names
            .filter(|_| !is_said)
            .map(|names| muted(format!("after {names}")))
    };
    let verify = || {
        badge::verify_state(agent, "verify ", theme).filter(|_| is_open && !agent.run.is_active())
    };
    let size = (agent.size()).filter(|_| is_open && agent.spec.worktree.is_some());
    let overlap = || agent.overlap().map(|_| theme.span("warning", "overlap"));
    let time =
        (agent.run.totals.started_at).map(|_| figures::duration(agent.run.duration(app.now)));
    [
        badge::state(agent, app, theme).or_else(overlap),
        (agent.behind().map(|behind| theme.span("warning", behind))).or_else(after),
        size.map(|size| theme.span("mdLink", size.to_string())),
        badge::pull_request(agent, app, theme).or_else(verify),
        (agent.spec.location.label()).map(|label| theme.span("accent", label)),
        time.map(muted),
        agent.cost().fact().map(muted),
        Some(muted(agent.model().id.clone())),
    ]
}

fn names<'a>(agents: impl Iterator<Item = &'a Agent>) -> Option<String> {
    let names = Vec::from_iter(agents.map(|agent| agent.name.clone()));
    (!names.is_empty()).then(|| short_list(&names))
}

fn short(text: &str) -> String {
    one_line(&excerpt(text.trim_start(), MAX_TEXT_CHARS))
}

/// What it is doing or asking, or why it has failed.
fn doing(agent: &Agent, app: &AppState, theme: &Theme) -> Option<Span<'static>> {
    Some(match activity(agent, app.transcripts.get(&agent.id))? {
        Activity::Failed(error) if let Some(retry) = retry_of(agent, app) => theme.span(
            "dim",
            format!("retried as {} · {}", retry.name, short(error)),
        ),
        Activity::Failed(error) => theme.span("error", short(error)),
        Activity::Busy(text) => theme.span("dim", short(&text)),
        Activity::Asking(Dialog { title, form, .. }) => {
            let text = match form {
                Form::Confirm { message } => format!("approval: {title} {message}"),
                _ => format!("answer: {title}"),
            };
            theme.span("warning", format!("waiting for your {}", short(&text)))
        }
    })
}

fn width_of(span: &Span) -> usize {
    text::width(std::slice::from_ref(span))
}

/// One row for each agent, in columns. `selected` is an index of `agents`.
pub fn table(
    agents: &[&Agent],
    selected: usize,
    list: &AgentList,
    columns: usize,
    app: &AppState,
    theme: &Theme,
) -> Vec<Row> {
    let start = |(at, agent): (usize, &&Agent)| {
        let mut spans = badge::lead(
            at == selected,
            badge::mark(agent, &agent.run, app.now, theme),
            theme,
        );
        if list.has_marks() {
            spans.splice(
                1..1,
                [badge::checkbox(list.is_marked(agent), theme), " ".into()],
            );
        }
        if let Some(above) = agent.spec.ancestors.checked_sub(1) {
            spans.push(theme.span("dim", format!("{}└ ", "  ".repeat(above as usize))));
        }
        let name = badge::name(agent, if at == selected { "accent" } else { "text" }, theme);
        spans.push(if at == selected { name.bold() } else { name });
        spans
    };
    let starts = Vec::from_iter(agents.iter().enumerate().map(start));
    let start_width = starts
        .iter()
        .map(|spans| text::width(spans))
        .max()
        .unwrap_or(0);
    let start_width = start_width.min(columns / 3 + 4);

    let facts = Vec::from_iter(agents.iter().map(|agent| facts(agent, app, theme)));
    let (mut widths, mut room) = ([0; FACTS], columns.saturating_sub(start_width + 4));
    for at in IMPORTANCE {
        let widest = facts.iter().flat_map(|row| &row[at]).map(width_of).max();
        let width = widest.map_or(0, |widest| widest.min(MAX_FACT_COLUMNS) + GAP);
        // The less a fact matters, the more room it leaves.
        if width + MIN_LINE_COLUMNS * at.min(1) + at.saturating_sub(4) * 10 <= room {
            (widths[at], room) = (width, room - width);
        }
    }

    let doings = Vec::from_iter(agents.iter().map(|agent| doing(agent, app, theme)));
    let tasks = Vec::from_iter(
        agents
            .iter()
            .map(|agent| theme.span("text", short(&agent.spec.description))),
    );
    let task_width = tasks.iter().map(width_of).max().unwrap_or(0);
    let has_both = room >= COLUMNS_FOR_BOTH;
    let is_idle = doings.iter().all(Option::is_none);
    room = room.min(task_width + if is_idle { 0 } else { MAX_DOING_COLUMNS });
    let row = |(at, start): (usize, &Vec<Span<'static>>)| {
        let unread = if app.agents.is_unread(agents[at]) {
            " ● "
        } else {
            "   "
        };
        let mut spans = text::pad(start, start_width);
        spans.push(theme.span("accent", unread));
        let task = std::slice::from_ref(&tasks[at]);
        let line = match doings[at].clone() {
            Some(doing) if has_both => [
                text::pad(task, task_width.min(room * 2 / 5)),
                vec!["  ".into(), doing],
            ]
            .concat(),
            Some(doing) => vec![doing],
            None => task.to_vec(),
        };
        let mut cells = facts[at]
            .iter()
            .zip(widths)
            .filter(|(_, width)| *width > 0)
            .peekable();
        let empty = std::iter::from_fn(|| cells.next_if(|(fact, _)| fact.is_none()));
        spans.extend(text::pad(
            &line,
            room + empty.map(|(_, width)| width).sum::<usize>(),
        ));
        for (fact, width) in cells {
            spans.push(" ".repeat(GAP).into());
            spans.extend(text::pad(fact.as_slice(), width - GAP));
        }
        Row::from(spans)
    };
    starts.iter().enumerate().map(row).collect()
}

pub fn details(agent: &Agent, columns: usize, app: &AppState, theme: &Theme) -> Vec<Row> {
    let room = columns.saturating_sub(6);
    let joined = |parts: Vec<Span<'static>>| {
        let parts = Vec::from_iter(parts.into_iter().map(|part| vec![part]));
        parts.join(&theme.span("muted", " · "))
    };
    let result = Some(short(&agent.run.totals.text))
        .filter(|text| agent.run.status() == RunStatus::Done && !text.is_empty());
    let outcome = doing(agent, app, theme).or(result.map(|text| theme.span("dim", text)));
    let task = theme.span("text", excerpt(&short(&agent.spec.description), room / 2));

    let comes_after = |other: &&Agent| {
        app.agents
            .dependencies_of(other)
            .any(|below| below.id == agent.id)
    };
    let chain = [
        ("after", names(app.agents.dependencies_of(agent))),
        ("before", names(app.agents.all().iter().filter(comes_after))),
    ];
    let chain = (chain.into_iter())
        .filter_map(|(word, names)| Some(theme.span("muted", format!("{word} {}", names?))));
    let overlap =
        (agent.overlap()).map(|overlap| theme.span("warning", format!("overlap: {overlap}")));

    let lines: [_; MAX_DETAIL_ROWS] = [
        joined([task].into_iter().chain(outcome).collect()),
        badge::facts(agent, room, app, theme),
        joined(chain.chain(overlap).collect()),
    ];
    let rows = lines.into_iter().filter(|line| !line.is_empty());
    text::indent(
        rows.map(Row::from).collect(),
        &theme.span("borderMuted", "    │ "),
    )
    .collect()
}
