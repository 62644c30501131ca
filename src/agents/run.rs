//! A run: one task in an agent's conversation, from the queue to the delivery of its result.

use std::collections::BTreeSet;
use std::ops::AddAssign;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::answer::Messages;
use super::budget::Meter;
use super::limits::LimitsMet;
use super::{CheckId, Dialog, Held, Millis, Pause, Phase, Question, RunId, Verification};

#[derive(Clone, Debug)]
pub struct Run {
    pub id: RunId,
    pub prompt: String,
    pub by: Actor,
    /// Runs that overlap in time share a batch. Restored runs are in batch 0.
    pub batch: u64,
    /// `None` if the run's line in the journal is damaged.
    pub queued_at: Option<Millis>,
    pub status: Status,
    pub totals: RunTotals,
    pub delivery: Delivery,
    pub count: Count,
    /// Set while a provider's limit keeps it in the queue.
    pub held: Option<Held>,
    /// Only the last one can be waiting. A restored run has none.
    pub questions: Vec<Question>,
    /// The steers that are not known to be in the agent's conversation. Unlike [`Attempt::pending`], this has those
    /// that are on their way as a prompt, and it outlasts a failed attempt.
    pub(super) unread: Vec<String>,
    /// For the reply to a call that does not wait. The run's result does not repeat them.
    pub(super) start_notes: Vec<String>,
}

impl Run {
    pub(super) fn new(id: RunId, prompt: String, by: Actor, batch: u64) -> Self {
        Self {
            id,
            prompt,
            by,
            batch,
            queued_at: None,
            status: Status::Queued,
            totals: RunTotals::default(),
            delivery: Delivery::Undelivered,
            count: Count::Current,
            held: None,
            questions: Vec::new(),
            unread: Vec::new(),
            start_notes: Vec::new(),
        }
    }

    pub fn is_active(&self) -> bool {
        self.ending().is_none()
    }

    /// Whether the main conversation still needs this run's result.
    pub(super) fn is_undelivered(&self) -> bool {
        self.by != Actor::Agent && self.delivery != Delivery::Delivered
    }

    /// Whether it has failed or was stopped.
    pub fn is_unfinished(&self) -> bool {
        matches!(self.status(), RunStatus::Failed | RunStatus::Stopped)
    }

    pub fn is_reportable(&self) -> bool {
        !self.is_active() && self.count != Count::Awaited
    }

    pub fn ending(&self) -> Option<&Ending> {
        match &self.status {
            Status::Ended(ending) => Some(ending),
            _ => None,
        }
    }

    pub fn attempt(&self) -> Option<&Attempt> {
        match &self.status {
            Status::Running(attempt) => Some(attempt),
            _ => None,
        }
    }

    pub(super) fn dialogs(&self) -> impl Iterator<Item = &Dialog> {
        self.attempt()
            .into_iter()
            .flat_map(|attempt| &attempt.dialogs)
    }

    pub(super) fn attempt_mut(&mut self) -> Option<&mut Attempt> {
        self.running_mut().map(|(attempt, _)| attempt)
    }

    pub(super) fn running_mut(&mut self) -> Option<(&mut Attempt, &mut RunTotals)> {
        match &mut self.status {
            Status::Running(attempt) => Some((attempt, &mut self.totals)),
            _ => None,
        }
    }

    pub fn outcome(&self) -> Option<&RunOutcome> {
        self.ending().map(|ending| &ending.outcome)
    }

    /// The time since the run left the queue.
    pub fn duration(&self, now: Millis) -> Millis {
        let end = self.ending().map_or(now, |ending| ending.at);
        self.totals
            .started_at
            .map_or(0, |start| end.saturating_sub(start))
    }

    pub fn error(&self) -> Option<&str> {
        match self.outcome()? {
            RunOutcome::Failed { error } => Some(error),
            _ => None,
        }
    }

    pub fn status(&self) -> RunStatus {
        match self.outcome() {
            None if matches!(
                self.status,
                Status::Waiting { .. } | Status::Queued | Status::Limited
            ) =>
            {
                RunStatus::Queued
            }
            None if self.waits_for_host().is_some() => RunStatus::Queued,
            None => RunStatus::Running,
            Some(RunOutcome::Done) => RunStatus::Done,
            Some(RunOutcome::Failed { .. }) => RunStatus::Failed,
            Some(RunOutcome::Stopped { .. }) => RunStatus::Stopped,
        }
    }
}

/// The status as it appears in tool results and on screen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub enum RunStatus {
    Queued,
    Running,
    Done,
    Failed,
    Stopped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Actor {
    Model,
    User,
    /// A parent agent. It receives the result instead of the main conversation.
    Agent,
}

#[derive(Clone, Debug)]
pub enum Status {
    /// `names` are the agents that it comes after, and that are still at work.
    Waiting {
        names: Vec<String>,
    },
    Queued,
    /// A provider's limit has sent it back to the queue. Its totals have the [`Pause`].
    Limited,
    /// The run has a slot, and its worktree is being checked. `last_error` is why the previous
    /// attempt failed.
    SettingUp {
        last_error: Option<String>,
        /// Why the host has not started the run yet.
        waiting: Option<String>,
    },
    Running(Attempt),
    Ended(Ending),
}

/// The state of the count of changed lines and files, which starts when a run ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Current,
    /// The result is held until the count finishes.
    Awaited,
    /// The count took too long, so the result is delivered without it.
    Late,
}

/// The state of a run while a process works on it.
#[derive(Clone, Debug, Default)]
pub struct Attempt {
    pub last_activity_at: Millis,
    /// Time that counts towards the timeout. Time spent waiting for the user does not count.
    pub(super) spent: Millis,
    pub(super) ticking_since: Option<Millis>,
    pub(super) meter: Meter,
    pub(super) messages: Messages,
    pub(super) reminded: bool,
    pub(super) repaired: bool,
    pub(super) stall: Stall,
    pub(super) limits_met: LimitsMet,
    /// The agent is waiting for its subagents or for an answer, and has given up its slot until then.
    pub slot_lent: bool,
    /// Messages that the agent has not read yet.
    pub pending: Vec<String>,
    pub dialogs: Vec<Dialog>,
    /// The agent has answered, and the verify command is running.
    pub verifying: Option<CheckId>,
}

impl Attempt {
    /// Whether the agent itself is at work, and not waiting for the user, its subagents or the verify command.
    pub(super) fn is_working(&self) -> bool {
        self.dialogs.is_empty() && !self.slot_lent && self.verifying.is_none()
    }

    pub(super) fn pause_timeout(&mut self, now: Millis) {
        self.spent += self
            .ticking_since
            .take()
            .map_or(0, |since| now.saturating_sub(since));
    }
}

/// Whether a run has stalled. The parent is notified only once.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Stall {
    #[default]
    No,
    Unreported,
    Reported,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ending {
    pub at: Millis,
    #[serde(flatten)]
    pub outcome: RunOutcome,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", rename_all = "lowercase")]
pub enum RunOutcome {
    Done,
    Failed { error: String },
    Stopped { cause: Cause },
}

/// Why a run was stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cause {
    User,
    Model,
    /// The call that waited for the run has ended, because of Esc or a script that finished early.
    Call,
    /// The conversation was closed.
    Closed,
    Crash,
}

/// What a run has produced and used so far.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RunTotals {
    pub started_at: Option<Millis>,
    pub attempts: u32,
    /// Whether the prompt has reached the agent's conversation.
    pub prompted: bool,
    /// The latest text that the agent wrote. When the run is done, this is its answer.
    pub text: String,
    pub value: Option<Value>,
    /// The tools that the agent had, if its process started in this run.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<String>,
    pub tool_uses: u32,
    /// When the agent began to wait for the user's answer, and when it had one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub waits: Vec<(Millis, Option<Millis>)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub phases: Vec<Phase>,
    /// Whether it has used a tool that can write.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub could_write: bool,
    pub touched: BTreeSet<PathBuf>,
    pub context_tokens: u64,
    pub usage: Usage,
    pub budget_exhausted: bool,
    /// Messages sent to the agent during the run. A retry needs them too.
    pub steers: Vec<String>,
    /// The question whose answer the agent does not have yet.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    /// Each question that was answered, with its answer. A retry needs them too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub answers: Vec<String>,
    /// Which of the agent's fallback models the run has moved to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause: Option<Box<Pause>>,
    /// Notes to include in the result besides the answer.
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
    /// How many times a failed verify has sent the agent back. Only a run that waits for a limit is restored, and its pause has this.
    #[serde(skip)]
    pub verify_rounds: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    /// US dollars.
    pub cost: f64,
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input + self.output + self.cache_read + self.cache_write
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input += more.input;
        self.output += more.output;
        self.cache_read += more.cache_read;
        self.cache_write += more.cache_write;
        self.cost += more.cost;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    Undelivered,
    /// The result was returned to a tool call, but is not yet known to be in the parent's session.
    Returned,
    Delivered,
}
