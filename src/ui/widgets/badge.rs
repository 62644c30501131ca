//! Shows an agent's state as a symbol and a few words. State is never shown by colour alone.

use ratatui::text::Span;

use super::theme::Theme;
use crate::agents::{Agent, Millis, Run, RunStatus, VerifyState, figures};
use crate::changes::publishing::Mood;
use crate::ui::AppState;
use crate::view::{self, agent::State};

pub const SPINNER_STEP: Millis = 80;

pub fn spinner(now: Millis) -> &'static str {
    const FRAMES: [&str; 10] = ["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"];
    FRAMES[(now / SPINNER_STEP) as usize % FRAMES.len()]
}

pub fn mark(agent: &Agent, run: &Run, now: Millis, theme: &Theme) -> Span<'static> {
    match run.status() {
        _ if run.is_active() && agent.needs_you() => theme.span("warning", "?"),
        RunStatus::Queued => theme.span("muted", "·"),
        RunStatus::Running => theme.span("accent", spinner(now)),
        RunStatus::Done => theme.span("success", "✓"),
        RunStatus::Failed => theme.span("error", "✗"),
        RunStatus::Stopped => theme.span("warning", "■"),
    }
}

/// How a row in a list of agents begins.
pub fn lead(is_selected: bool, mark: Span<'static>, theme: &Theme) -> Vec<Span<'static>> {
    let arrow = if is_selected { "→ " } else { "  " };
    vec![theme.span("accent", arrow), mark, " ".into()]
}

pub fn checkbox(is_marked: bool, theme: &Theme) -> Span<'static> {
    if is_marked {
        theme.span("accent", "[x]")
    } else {
        theme.span("dim", "[ ]")
    }
}

/// The agent's name, in its saved agent's colour or else in that of `token`.
pub fn name(agent: &Agent, token: &str, theme: &Theme) -> Span<'static> {
    let color = agent.spec.color.as_ref();
    let own = color.and_then(|color| theme.agent_color(color));
    Span::styled(agent.name.clone(), own.unwrap_or(theme.style(token)))
}

/// The state as a word, or `None` if the symbol is enough.
pub fn state(agent: &Agent, app: &AppState, theme: &Theme) -> Option<Span<'static>> {
    let state = view::agent::state(agent, app.agents.limits(), app.now);
    let token = match state {
        State::Run(RunStatus::Running | RunStatus::Done) => return None,
        State::NeedsYou | State::Quiet => "warning",
        State::Decided(_) => "accent",
        State::Stalled | State::Run(RunStatus::Failed) => "error",
        State::Run(RunStatus::Queued | RunStatus::Stopped) => "muted",
    };
    Some(theme.span(token, figures::word(state)))
}

/// Such as `verify passed`, with `label` first. `None` if the work has not been verified.
pub fn verify_state(agent: &Agent, label: &str, theme: &Theme) -> Option<Span<'static>> {
    Some(match agent.verify_state()? {
        VerifyState::Passed => theme.span("success", format!("{label}passed")),
        VerifyState::Failed => theme.span("error", format!("{label}failed")),
        VerifyState::NotVerified => theme.span("warning", "not verified"),
        VerifyState::ChangedSince => {
            theme.span("warning", format!("changed since {label}").trim_end())
        }
    })
}

pub fn token_of(mood: Mood) -> &'static str {
    match mood {
        Mood::Good => "success",
        Mood::Neutral => "text",
        Mood::Doubtful => "warning",
        Mood::Bad => "error",
    }
}

/// Such as `#12 checks failed`. `None` if the work has not been pushed.
pub fn pull_request(agent: &Agent, app: &AppState, theme: &Theme) -> Option<Span<'static>> {
    let (mood, text) = app
        .publications
        .get(&agent.id)?
        .summary(agent.latest_work());
    Some(theme.span(token_of(mood), text))
}

/// Returns facts such as `needs you · model · 41k/1M · $0.12 · 2m10s`. They are taken in the order
/// of their importance, and one that does not fit is left out.
pub fn facts(agent: &Agent, columns: usize, app: &AppState, theme: &Theme) -> Vec<Span<'static>> {
    let used = agent
        .runs()
        .map(|run| run.totals.context_tokens)
        .rfind(|&tokens| tokens > 0)
        .unwrap_or(0);
    let context = match agent.compacts_at() {
        Some(limit) => format!("{} autocompact", figures::context(used, limit)),
        None => figures::context(used, agent.model().context_window),
    };
    let muted = |text: String| Some(theme.span("muted", text));
    let time = (agent.run.totals.started_at).and(Some(agent.run.duration(app.now)));
    let worktree = agent.spec.worktree.as_ref();
    let is_undecided = agent.fate().is_none();
    let facts = [
        state(agent, app, theme),
        muted(agent.model().id.clone()),
        muted(context),
        agent.cost().fact().and_then(muted),
        time.and_then(|time| muted(figures::duration(time))),
        worktree.map(|worktree| theme.span("mdLink", &worktree.branch)),
        match agent.size() {
            Some(changes) if worktree.is_some() && is_undecided => {
                Some(theme.span("mdLink", changes.to_string()))
            }
            _ => None,
        },
        if is_undecided && !agent.run.is_active() {
            verify_state(agent, "verify ", theme)
        } else {
            None
        },
        (agent.spec.location.label()).map(|label| theme.span("accent", label)),
        agent.behind().map(|behind| theme.span("warning", behind)),
        pull_request(agent, app, theme),
    ];
    let (branch, changes) = (5, 6);
    let mut chosen = [false; 11];
    let join = |chosen: &[bool]| -> Vec<Span<'static>> {
        let shown = facts.iter().enumerate().filter(|(at, _)| chosen[*at]);
        let gap = |at: usize| {
            if at == changes && chosen[branch] {
                " "
            } else {
                " · "
            }
        };
        shown
            .filter_map(|(at, fact)| Some([theme.span("muted", gap(at)), fact.clone()?]))
            .flatten()
            .skip(1)
            .collect()
    };
    for at in [0, 8, 10, 9, 7, changes, branch, 4, 2, 3, 1] {
        chosen[at] = true;
        chosen[at] = super::text::width(&join(&chosen)) <= columns;
    }
    join(&chosen)
}
