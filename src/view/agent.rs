//! An agent's state in words, its row in a list, and its details.

use std::path::PathBuf;

use serde::Serialize;

use super::markdown::{self, Mark};
use crate::agents::figures::{excerpt, one_line};
use crate::agents::{
    Agent, AgentId, BackendKind, ChangeState, Changes, Cost, Dialog, FateKind, Limits, Millis,
    PhaseKind, ReviewNote, Run, RunStatus, Thinking, Usage, Verification, VerifyState,
};
use crate::protocol::page::Version;
use crate::transcript::Transcript;

const MAX_LINE_CHARS: usize = 160;
const MAX_TASK_CHARS: usize = 20_000;

/// The one word that says most about an agent: its status, unless something else matters more.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum State {
    #[serde(rename = "needs you")]
    NeedsYou,
    Stalled,
    Quiet,
    #[serde(untagged)]
    Decided(FateKind),
    #[serde(untagged)]
    Run(RunStatus),
}

pub fn state(agent: &Agent, limits: &Limits, now: Millis) -> State {
    match agent.silence(now) {
        _ if agent.needs_you() => State::NeedsYou,
        _ if let Some(fate) = agent.fate_kind() => State::Decided(fate),
        Some(silence) if silence >= limits.stalled_after => State::Stalled,
        Some(silence) if silence >= limits.quiet_after => State::Quiet,
        _ => State::Run(agent.run.status()),
    }
}

/// What an agent is doing or asking, or why it failed.
pub enum Activity<'a> {
    Asking(&'a Dialog),
    Busy(String),
    Failed(&'a str),
}

pub fn activity<'a>(agent: &'a Agent, transcript: Option<&Transcript>) -> Option<Activity<'a>> {
    Some(match agent.run.error() {
        Some(error) => Activity::Failed(error),
        None if let Some(dialog) = agent.dialog() => Activity::Asking(dialog),
        None if let Some(text) = agent.run.waiting_text() => Activity::Busy(text),
        None if let Some(step) = step(agent) => Activity::Busy(step.into()),
        None => Activity::Busy(agent.run.attempt().and(transcript)?.activity()),
    })
}

/// What a run is busy with while the agent itself is not at work.
pub fn step(agent: &Agent) -> Option<&str> {
    match agent.run.phase() {
        Some(PhaseKind::Queue) => agent.run.waits_for_host(),
        Some(PhaseKind::Setup) => Some("setting up"),
        _ if agent.run.awaits_slot() => Some("has its answer, and waits for a free slot"),
        Some(PhaseKind::Verify) => Some("verifying"),
        None => None,
    }
}

/// The names of the tools that the agent had in this run, in a line.
pub fn tools(agent: &Agent, run: &Run) -> String {
    // An agent names its tools each time that its process starts.
    let named = agent
        .runs()
        .take(run.id.number)
        .map(|run| &run.totals.tools);
    match named
        .filter(|tools| !tools.is_empty())
        .last()
        .or(agent.spec.tools.as_ref())
    {
        Some(tools) if tools.is_empty() => "none".into(),
        Some(tools) => tools.join(", "),
        None => "not known".into(),
    }
}

/// An ACP agent that was given no thinking level chooses its own.
pub fn thinking(agent: &Agent, run: &Run) -> String {
    match (&agent.spec.backend, agent.model_of(run).1) {
        (BackendKind::Acp(_), Thinking::Off) => "default".into(),
        (_, level) => level.to_string(),
    }
}

/// The saved agent and the instructions that the agent was given.
pub fn role(agent: &Agent) -> String {
    let spec = &agent.spec;
    let parts = spec.saved.iter().chain(&spec.custom_prompt);
    let parts = parts.chain([&spec.instructions]).map(String::as_str);
    Vec::from_iter(parts.filter(|part| !part.is_empty())).join(": ")
}

/// The structured answer if there is one, or else the agent's latest text.
pub fn result(run: &Run) -> String {
    match &run.totals.value {
        Some(value) => format!("{value:#}"),
        None => run.totals.text.clone(),
    }
}

/// No field depends on the clock, so the row of an agent that does nothing stays the same.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(rename = "ServerRow"))]
pub struct Row {
    id: AgentId,
    name: String,
    status: RunStatus,
    state: State,
    /// What it is doing, why it failed, or else its description.
    line: String,
    cost: Dollars,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    dialog: Option<Dialog>,
    /// Messages that the agent has not read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pending: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    changes: Option<Changes>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    verify: Option<VerifyState>,
    /// Such as `sandboxed` or `on box`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "site")]
    location: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    work: Option<FateKind>,
    /// Such as `behind a, b`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    behind: Option<String>,
    /// The git tree of its work, which tells when a diff is out of date.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tree: Option<String>,
    /// The user's unsent notes on its diff.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    notes: Vec<ReviewNote>,
    /// It differs when the notes of its pull request do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<u64>,
    /// It waits for a provider's limit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_held: bool,
    /// The agent whose task it tries again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    retry_of: Option<AgentId>,
    runs: Vec<RunTimes>,
    version: Version,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct RunTimes {
    queued: Millis,
    started: Option<Millis>,
    ended: Option<Millis>,
    /// Each is a kind, a start and an end. A span without an end lasts as long as its run.
    spans: Vec<(SpanKind, Millis, Option<Millis>)>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(test, derive(ts_rs::TS))]
enum SpanKind {
    Waiting,
    #[serde(untagged)]
    Phase(PhaseKind),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Dollars {
    known: f64,
    is_partial: bool,
    /// As the terminal writes it.
    text: String,
}

impl Dollars {
    /// A provider bills a request at its end, so nothing is known during the first one.
    fn of(cost: Cost, run: &Run) -> Self {
        let is_early =
            run.attempt().is_some() && run.totals.usage.tokens() == 0 && cost.known == 0.0;
        Self {
            known: cost.known,
            is_partial: cost.is_partial() || is_early,
            text: if is_early {
                "unknown".into()
            } else {
                cost.to_string()
            },
        }
    }
}

fn line(text: &str) -> String {
    one_line(&excerpt(text.trim_start(), MAX_LINE_CHARS))
}

impl Row {
    pub fn of(
        agent: &Agent,
        transcript: Option<&Transcript>,
        version: Version,
        limits: &Limits,
        now: Millis,
    ) -> Self {
        let attempt = agent.run.attempt().into_iter();
        let pending = attempt.flat_map(|attempt| &attempt.pending);
        Self {
            id: agent.id.clone(),
            name: agent.name.clone(),
            status: agent.run.status(),
            state: state(agent, limits, now),
            line: match activity(agent, transcript) {
                Some(Activity::Asking(dialog)) => line(&dialog.title),
                Some(Activity::Busy(text)) => line(&text),
                Some(Activity::Failed(error)) => line(error),
                None => line(&agent.spec.description),
            },
            cost: Dollars::of(agent.cost(), &agent.run),
            dialog: agent.dialog().cloned(),
            pending: pending.map(|text| line(text)).collect(),
            changes: agent.size().map(|changes| Changes {
                paths: Default::default(),
                ..*changes
            }),
            verify: agent.verify_state(),
            location: agent.spec.location.label(),
            work: agent.fate_kind(),
            behind: agent.behind(),
            tree: agent.latest_work().cloned(),
            notes: agent.work.notes.clone(),
            pull_request: None,
            is_held: agent.run.held.is_some(),
            retry_of: agent.spec.retry_of.clone(),
            runs: agent.runs().map(RunTimes::of).collect(),
            version,
        }
    }
}

impl RunTimes {
    fn of(run: &Run) -> Self {
        let phases = run.totals.phases.iter();
        let phases = phases.map(|phase| (SpanKind::Phase(phase.kind), phase.from, phase.until));
        let waits = run.totals.waits.iter();
        let waits = waits.map(|&(from, until)| (SpanKind::Waiting, from, until));
        let started = run.totals.started_at;
        let ended = run.ending().map(|ending| ending.at);
        Self {
            queued: run.queued_at.or(started).or(ended).unwrap_or_default(),
            started,
            ended,
            spans: phases.chain(waits).collect(),
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Details {
    role: String,
    tools: String,
    directory: PathBuf,
    worktree: Option<PathBuf>,
    branch: Option<String>,
    work: Option<ChangeState>,
    verification: Option<Verification>,
    runs: Vec<RunDetails>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
struct RunDetails {
    status: RunStatus,
    task: String,
    model: String,
    thinking: String,
    attempts: u32,
    tool_uses: u32,
    context_tokens: u64,
    usage: Usage,
    cost: Dollars,
    error: Option<String>,
    notes: Vec<String>,
    result: Vec<Mark>,
}

impl Details {
    pub fn of(agent: &Agent) -> Self {
        let worktree = agent.spec.worktree.as_ref();
        Self {
            role: role(agent),
            tools: tools(agent, &agent.run),
            directory: agent.spec.cwd.clone(),
            worktree: worktree.map(|worktree| worktree.path.clone()),
            branch: worktree.map(|worktree| worktree.branch.clone()),
            work: agent.fate().cloned(),
            // While the agent works, this is the round that has sent it back.
            verification: (agent.verdict().map(|(_, verification)| verification))
                .or(agent
                    .run
                    .totals
                    .verification
                    .as_ref()
                    .filter(|_| agent.run.is_active()))
                .cloned(),
            runs: Vec::from_iter(agent.runs().map(|run| RunDetails::of(agent, run))),
        }
    }
}

impl RunDetails {
    fn of(agent: &Agent, run: &Run) -> Self {
        let totals = &run.totals;
        Self {
            status: run.status(),
            task: excerpt(&run.prompt, MAX_TASK_CHARS),
            model: agent.model_of(run).0.to_string(),
            thinking: thinking(agent, run),
            attempts: totals.attempts,
            tool_uses: totals.tool_uses,
            context_tokens: totals.context_tokens,
            usage: totals.usage,
            cost: Dollars::of(agent.cost_of(run), run),
            error: run.error().map(String::from),
            notes: agent.notes_on(run),
            result: match &totals.value {
                Some(_) => vec![markdown::code("json", &result(run))],
                None => markdown::parse(&totals.text),
            },
        }
    }
}
