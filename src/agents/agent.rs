//! An agent: one conversation, with the runs that it has had.

use std::collections::BTreeMap;

use super::{
    Actor, AgentId, ChangeFacts, Changes, Count, Dialog, Ending, Millis, Run, RunId, RunOutcome,
    Spec, Status, Work,
};

#[derive(Clone, Debug)]
pub struct Agent {
    pub id: AgentId,
    pub name: String,
    pub spec: Spec,
    /// The latest run. Earlier runs are never active.
    pub run: Run,
    pub earlier: Vec<Run>,
    /// Hidden from the drawer until its next run.
    pub dismissed: bool,
    /// The agent's worktree should be removed, and has not been removed yet.
    pub worktree_removal_due: bool,
    pub changes: Option<Changes>,
    pub facts: Option<ChangeFacts>,
    pub work: Work,
    /// The files that other agents have also changed, by the other agent's name.
    pub(super) overlaps: BTreeMap<String, Vec<String>>,
    /// The names of the agents that have changed their files since this one took them.
    pub(super) behind: Vec<String>,
    pub has_process: bool,
    /// The settings have changed since the agent's process started, so the process is ended after
    /// the run.
    pub(super) process_outdated: bool,
}

impl Agent {
    pub(super) fn new(name: String, spec: Spec, run: Run) -> Self {
        let id = run.id.agent.clone();
        Self {
            id,
            name,
            spec,
            run,
            earlier: Vec::new(),
            dismissed: false,
            worktree_removal_due: false,
            changes: None,
            facts: None,
            work: Work::default(),
            overlaps: BTreeMap::new(),
            behind: Vec::new(),
            has_process: false,
            process_outdated: false,
        }
    }

    /// An agent of another conversation, as far as its change needs one. Its one run is done.
    pub fn stand_in(id: AgentId, name: String, spec: Spec) -> Self {
        let mut run = Run::new(
            RunId {
                agent: id,
                number: 1,
            },
            spec.description.clone(),
            Actor::User,
            0,
        );
        run.status = Status::Ended(Ending {
            at: 0,
            outcome: RunOutcome::Done,
        });
        Self::new(name, spec, run)
    }

    pub fn runs(&self) -> impl DoubleEndedIterator<Item = &Run> {
        self.earlier.iter().chain([&self.run])
    }

    pub(super) fn runs_mut(&mut self) -> impl Iterator<Item = &mut Run> {
        self.earlier.iter_mut().chain([&mut self.run])
    }

    pub(super) fn begin(&mut self, run: Run) {
        self.earlier.push(std::mem::replace(&mut self.run, run));
        (self.dismissed, self.work.stored.fate) = (false, None);
    }

    /// The size of its work. `None` while the last count of a run that has ended is still being made.
    pub fn size(&self) -> Option<&Changes> {
        (self.changes.as_ref()).filter(|_| self.run.count == Count::Current)
    }

    /// The oldest question that waits for the user.
    pub fn dialog(&self) -> Option<&Dialog> {
        self.run.attempt()?.dialogs.first()
    }

    pub fn needs_you(&self) -> bool {
        self.dialog().is_some()
    }

    /// How long a running agent has sent nothing. `None` while it waits for the user or for its
    /// subagents.
    pub fn silence(&self, now: Millis) -> Option<Millis> {
        self.run
            .attempt()
            .filter(|attempt| attempt.is_working())
            .map(|attempt| now.saturating_sub(attempt.last_activity_at))
    }

    /// Whether the worktree should go, now that the run has ended. One whose setup failed stays for inspection.
    pub(super) fn wants_cleanup(&self) -> bool {
        let totals = &self.run.totals;
        let setup_failed = matches!(self.run.outcome(), Some(RunOutcome::Failed { .. }))
            && totals.started_at.is_some()
            && totals.attempts == 0;
        !setup_failed
            && self
                .spec
                .worktree
                .as_ref()
                .is_some_and(|worktree| worktree.cleanup)
    }

    /// The error message for an agent whose setup failed. It cannot run, because it lacks the
    /// worktree or the fork that was requested.
    pub fn setup_error(&self) -> Option<String> {
        self.spec.failure.as_ref().map(|failure| {
            format!(
                "{} cannot run, so start a new agent instead. {failure}",
                self.name
            )
        })
    }

    /// The name of the agent's session file. Each attempt at the first run starts a new
    /// conversation.
    pub fn session_name(&self) -> String {
        self.id
            .session_name(self.earlier.first().unwrap_or(&self.run).totals.attempts)
    }

    /// Whether any prompt has reached the agent's conversation.
    pub fn was_prompted(&self) -> bool {
        self.runs().any(|run| run.totals.prompted)
    }

    /// The latest prompt, preceded by the prompts of runs that ended before the agent read them.
    pub(super) fn unread_prompts(&self) -> String {
        let newest_first = self.earlier.iter().rev();
        let unread = newest_first.take_while(|run| !run.totals.prompted).count();
        join_prompts(self.runs().skip(self.earlier.len() - unread))
    }

    /// All of the agent's prompts, steering messages and answers, so that a new agent can redo the task.
    pub fn whole_task(&self) -> String {
        join_prompts(self.runs())
    }

    /// The same for the runs that had begun by then.
    pub fn task_until(&self, time: Millis) -> String {
        let is_earlier = |run: &&Run| run.id.number == 1 || run.queued_at <= Some(time);
        join_prompts(self.runs().take_while(is_earlier))
    }
}

fn join_prompts<'a>(runs: impl Iterator<Item = &'a Run>) -> String {
    runs.flat_map(|run| {
        [&run.prompt]
            .into_iter()
            .chain(&run.totals.steers)
            .chain(&run.totals.answers)
    })
    .map(String::as_str)
    .collect::<Vec<_>>()
    .join("\n\n")
}
