//! What the model and the user ask of agents, and the calls that wait for an answer.

use super::id::{slug, unique_name};
use super::*;

pub(super) struct Wait {
    pub call: RequestId,
    runs: Vec<RunId>,
    act: Act,
    pub until: Option<Millis>,
    /// The agent that is calling, if it is not the main model.
    pub owner: Option<usize>,
    /// A script expects finished results, and its model cannot answer a question while it runs.
    scripted: bool,
}

impl Wait {
    fn caller(&self) -> Actor {
        self.owner.map_or(Actor::Model, |_| Actor::Agent)
    }

    /// The main model waits for one agent, in a row that shows how it is doing.
    fn is_shown_in_pi(&self) -> bool {
        self.act != Act::Looked && self.owner.is_none()
    }

    /// The call began the run, so the run ends with it.
    fn is_foreground(&self) -> bool {
        matches!(self.act, Act::Started | Act::Resumed)
    }
}

impl Agents {
    /// The calls that wait for this agent's latest run.
    pub fn waiting_for<'a>(&'a self, agent: &'a Agent) -> impl Iterator<Item = RequestId> + 'a {
        self.waits
            .iter()
            .filter(|wait| wait.is_shown_in_pi() && wait.runs.contains(&agent.run.id))
            .map(|wait| wait.call)
    }

    /// Whether a call waits for the run of one agent.
    pub fn is_awaited(&self) -> bool {
        self.waits.iter().any(Wait::is_shown_in_pi)
    }

    pub(super) fn is_awaited_by_script(&self, run: &RunId) -> bool {
        let needs_run = |id| self.with_awaited_runs(id).iter().any(|own| own.id == *run);
        self.waits
            .iter()
            .any(|wait| wait.scripted && wait.runs.iter().any(needs_run) && !self.is_over(wait))
    }

    /// Fails if no run with this prompt can be queued now.
    pub fn check_start(&self, prompt: &str) -> Result<(), Error> {
        check_length(prompt.len())?;
        if self.queue.len() + self.waiting.len() >= MAX_QUEUED {
            return Err(Error::refused(
                "The queue is full: the limit is 1,000 queued runs. Wait for some to end.",
            ));
        }
        let reason = self.reason_to_refuse_all();
        reason.map_or(Ok(()), |reason| Err(Error::refused(reason)))
    }

    /// The same for another run of an agent that exists.
    pub(super) fn check_resume(&self, at: usize, prompt: &str) -> Result<(), Error> {
        match self.agents[at].setup_error() {
            Some(reason) => Err(Error::refused(reason)),
            None => self.check_start(prompt),
        }
    }

    /// Why no run at all may start now.
    pub(super) fn reason_to_refuse_all(&self) -> Option<String> {
        self.limits
            .refusal
            .clone()
            .or_else(|| self.over_total().then(|| self.total_spent()))
    }

    fn total_spent(&self) -> String {
        let spent = self.total_cost();
        format!(
            "This conversation's agents have spent {spent}, which reaches maxTotalCost. Only the user can raise it."
        )
    }

    pub(super) fn start(&mut self, mut task: Task, caller: Caller) {
        let mut checked = self.check_start(&task.prompt);
        if caller.actor() == Actor::Agent && self.running_parent(&task.spec).is_none() {
            checked = checked.and(Err(Error::refused("The agent that asked has ended.")));
        }
        if let Err(reason) = checked {
            return self.effects.push(Effect::Refuse { caller, reason });
        }
        if let Some(worktree) = &mut task.spec.worktree
            && let Some(other) = self
                .active()
                .find(|other| other.spec.cwd.starts_with(&worktree.path))
        {
            worktree.notes.push(format!(
                "Warning: agent {} is working in this worktree too, and your edits may collide.",
                other.name
            ));
        }
        let wanted = task.name.unwrap_or_else(|| slug(&task.spec.description));
        let name = unique_name(&wanted, self.agents.iter().map(|agent| agent.name.as_str()));
        if name != wanted {
            task.spec.taken_name.get_or_insert(wanted);
        }
        self.record(Entry::Agent {
            id: task.id.clone(),
            name: name.clone(),
            spec: Box::new(task.spec.clone()),
        });
        let run = self.new_run(
            RunId {
                agent: task.id,
                number: 1,
            },
            task.prompt,
            caller,
        );
        let at = self.add(Agent::new(name, task.spec, run));
        self.enqueue(at);
        self.tell_what_the_worktree_lacks(at, caller);
        for note in self.agents[at].spec.notes.clone() {
            self.add_notice(at, note);
        }
        if let Some(error) = self.agents[at].spec.failure.clone() {
            self.end(at, RunOutcome::Failed { error });
        }
        self.answer(at, Act::Started, caller);
    }

    fn new_run(&mut self, id: RunId, prompt: String, caller: Caller) -> Run {
        self.batch += u64::from(!self.is_busy());
        self.record(Entry::Run {
            run: id.clone(),
            prompt: prompt.clone(),
            by: caller.actor(),
            at: self.now,
        });
        Run {
            queued_at: Some(self.now),
            ..Run::new(id, prompt, caller.actor(), self.batch)
        }
    }

    pub(super) fn send(&mut self, at: usize, text: String, when: When, caller: Caller) {
        if when == When::NextStep
            && text.len() <= MAX_PROMPT_BYTES
            && let Some(act) = self.take_as_answer(at, &text, caller.actor())
        {
            return self.answer(at, act, caller);
        }
        let when = if when == When::AfterRun {
            when
        } else {
            When::NextStep
        };
        let run = &self.agents[at].run;
        let checked = match &run.status {
            Status::Waiting { .. } | Status::Queued | Status::SettingUp { .. } => {
                check_length(run.prompt.len() + text.len())
            }
            Status::Running(attempt) if attempt.pending.len() >= MAX_PENDING => {
                Err(Error::refused(format!(
                    "{} has not read its messages yet: the limit is {MAX_PENDING} pending steers.",
                    self.agents[at].name
                )))
            }
            Status::Running(_) => check_length(text.len()),
            Status::Limited => {
                check_length(run.unread.iter().map(String::len).sum::<usize>() + text.len())
            }
            Status::Ended(_) => self.check_resume(at, &text),
        };
        if let Err(reason) = checked {
            return self.effects.push(Effect::Refuse { caller, reason });
        }
        let note = (caller == Caller::User).then(|| user_note(&text));
        let run = &mut self.agents[at].run;
        let act = match &mut run.status {
            Status::Limited | Status::SettingUp { .. } if run.totals.pause.is_some() => {
                run.totals.steers.push(text.clone());
                run.unread.push(text.clone());
                self.add_notice(
                    at,
                    format!("It reads this when the limit has lifted: {text}"),
                );
                self.record_pause(at);
                Act::Steered
            }
            Status::Limited
            | Status::Waiting { .. }
            | Status::Queued
            | Status::SettingUp { .. } => {
                run.prompt = format!("{}\n\n{text}", run.prompt);
                let entry = Entry::Amended {
                    run: run.id.clone(),
                    text: text.clone(),
                };
                self.record(entry);
                self.add_notice(at, format!("It reads this with its task: {text}"));
                Act::Amended
            }
            Status::Running(attempt) => {
                run.totals.steers.push(text.clone());
                run.unread.push(text.clone());
                if attempt.verifying.is_some() {
                    self.resume_work(at, text);
                } else {
                    attempt.pending.push(text.clone());
                    self.command(at, Command::Steer(text, when));
                }
                Act::Steered
            }
            Status::Ended(_) => {
                self.resume(at, text, caller);
                Act::Resumed
            }
        };
        self.agents[at].run.totals.notes.extend(note);
        self.answer(at, act, caller);
    }

    /// Begins another run of an agent whose latest run has ended.
    pub(super) fn resume(&mut self, at: usize, prompt: String, caller: Caller) {
        self.continue_dependencies(at, caller.actor());
        let last = &self.agents[at].run.id;
        let id = RunId {
            number: last.number + 1,
            ..last.clone()
        };
        let run = self.new_run(id, prompt, caller);
        self.return_to_first_model(at);
        self.agents[at].begin(run);
        self.enqueue(at);
    }

    pub(super) fn stop_for(&mut self, at: usize, caller: Caller) {
        let act = if self.agents[at].run.is_active() {
            Act::Stopped
        } else {
            Act::Looked
        };
        self.stop(
            at,
            if caller == Caller::User {
                Cause::User
            } else {
                Cause::Model
            },
        );
        self.answer(at, act, caller);
    }

    pub(super) fn interrupt(&mut self, at: usize) {
        match self.agents[at].run.attempt() {
            Some(attempt) if attempt.pending.is_empty() => self.stop(at, Cause::User),
            Some(_) => self.command(at, Command::Interrupt),
            None if self.running.contains(&at) || self.agents[at].run.is_limited() => {
                self.stop(at, Cause::User)
            }
            None if self.compacting.contains(&at) => {
                self.kill(at);
                self.add_notice(at, "The compaction was cancelled.".into());
            }
            None => {}
        }
    }

    pub(super) fn recall(&mut self, at: usize) {
        if self.agents[at]
            .run
            .attempt()
            .is_some_and(|attempt| !attempt.pending.is_empty())
        {
            self.command(at, Command::Recall);
        }
    }

    pub(super) fn choose(&mut self, at: usize, dialog: String, choice: Choice) {
        if !self.choose_answer(at, &dialog, &choice) && self.close_dialog(at, &dialog).is_some() {
            self.command(at, Command::Choose { dialog, choice });
        }
    }

    pub(super) fn dismiss(&mut self, at: usize) {
        if !self.agents[at].run.is_active() {
            self.agents[at].dismissed = true;
            self.record(Entry::Dismissed {
                agent: self.agents[at].id.clone(),
            });
        }
    }

    pub(super) fn watch(
        &mut self,
        call: RequestId,
        agents: &[AgentId],
        until: Millis,
        scripted: bool,
    ) {
        let runs = agents
            .iter()
            .filter_map(|id| Some(self.get(id)?.run.id.clone()))
            .collect();
        self.waits.push(Wait {
            call,
            runs,
            act: Act::Looked,
            until: Some(until),
            owner: None,
            scripted,
        });
    }

    pub(super) fn abort(&mut self, call: RequestId) {
        let Some(wait) = self.waits.iter_mut().find(|wait| wait.call == call) else {
            return;
        };
        wait.until = Some(self.now);
        let owned = if wait.is_foreground() {
            wait.runs.clone()
        } else {
            Vec::new()
        };
        for run in owned {
            if let Some(at) = self.at(&run.agent)
                && self.agents[at].run.id == run
            {
                self.stop(at, Cause::Call);
            }
        }
    }

    pub(super) fn background(&mut self, agent: &AgentId) {
        for wait in &mut self.waits {
            if wait.is_shown_in_pi() && wait.runs.iter().any(|run| run.agent == *agent) {
                wait.act = Act::Backgrounded;
                wait.until = Some(self.now);
            }
        }
    }

    /// Even an immediate answer goes through a wait, so that it sees the slots already filled.
    pub(super) fn answer(&mut self, at: usize, act: Act, caller: Caller) {
        self.answer_with(self.agents[at].run.id.clone(), at, act, caller);
    }

    pub(super) fn answer_with(&mut self, run: RunId, at: usize, act: Act, caller: Caller) {
        let Some(call) = caller.call() else { return };
        let owner = match caller.actor() {
            Actor::Agent => self.running_parent(&self.agents[at].spec),
            _ => None,
        };
        if let Some(owner) = owner {
            self.set_slot_lent(owner, true);
        }
        let until = (matches!(caller, Caller::Model { wait: false, .. })
            && self.agents[at].run.count != Count::Awaited)
            .then_some(self.now);
        self.waits.push(Wait {
            call,
            runs: vec![run],
            act,
            until,
            owner,
            scripted: matches!(
                caller,
                Caller::Model { scripted: true, .. } | Caller::Parent { scripted: true, .. }
            ),
        });
    }

    pub(super) fn is_over(&self, wait: &Wait) -> bool {
        // A caller that went on waiting could never answer.
        let asks_caller = |id| {
            let mut runs = self.with_awaited_runs(id).into_iter();
            runs.any(|run| run.by == wait.caller() && run.question().is_some())
        };
        wait.until.is_some_and(|until| until <= self.now)
            || (!wait.scripted && wait.runs.iter().any(asks_caller))
            || wait
                .runs
                .iter()
                .all(|id| self.run(id).is_none_or(|(_, run)| run.is_reportable()))
    }

    pub(super) fn answer_waits(&mut self) {
        for mut wait in std::mem::take(&mut self.waits) {
            // An agent goes on only once it has a slot again.
            let slot_lent = wait
                .owner
                .and_then(|owner| self.agents[owner].run.attempt())
                .is_some_and(|attempt| attempt.slot_lent);
            if slot_lent {
                wait.until = None;
            }
            if !slot_lent && self.is_over(&wait) {
                for run in &wait.runs {
                    if wait.owner.is_none() {
                        self.returned(run);
                    }
                    self.show_questions(run, wait.caller(), wait.act, wait.scripted);
                }
                self.effects.push(Effect::Answer {
                    call: wait.call,
                    act: wait.act,
                    runs: wait.runs,
                });
            } else {
                self.waits.push(wait);
            }
        }
    }
}

fn check_length(bytes: usize) -> Result<(), Error> {
    if bytes > MAX_PROMPT_BYTES {
        return Err(Error::invalid(
            "The text is too long: the limit for a prompt is 4 MiB. Put it in a file and name the file.",
        ));
    }
    Ok(())
}

/// How a result mentions something that the user typed to the agent.
pub(super) fn user_note(text: &str) -> String {
    format!(
        "The user wrote to this agent directly: {:?}",
        figures::excerpt(text, 500)
    )
}
