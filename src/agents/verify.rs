//! Runs the verify command when an agent has answered, and sends the agent back to work if it fails.

use serde::Serialize;

use super::*;

/// Which command verifies an agent's runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Verify {
    #[default]
    Off,
    /// The config's command, if it has one and the agent has work to land.
    Configured,
    /// The saved agent's command, for every run.
    Command(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Verification {
    pub passed: bool,
    /// `None` if the command was ended or could not start.
    pub exit_code: Option<i32>,
    /// How many times the agent was sent back.
    pub rounds: u32,
    /// The end of the command's output.
    pub output: String,
}

/// The outcome of running the command once.
#[derive(Clone, Debug, PartialEq)]
pub struct Checked {
    pub verification: Verification,
    /// Such as "`npm test` exited with code 1".
    pub summary: String,
    /// For the run's result.
    pub notes: Vec<String>,
    pub max_rounds: u32,
}

/// Names one run of the command, so that the result of a cancelled one can be ignored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CheckId(u64);

impl Agents {
    /// The run ends now, or after its verification.
    pub(super) fn answered(&mut self, at: usize) {
        let Agent { spec, run, .. } = &mut self.agents[at];
        // Work in a sandbox or on a host has to come back first.
        let is_over = spec.verify == Verify::Off && spec.location.is_local();
        let (Status::Running(attempt), false) = (&mut run.status, is_over) else {
            return self.end(at, RunOutcome::Done);
        };
        self.last_check.0 += 1;
        attempt.verifying = Some(self.last_check);
        attempt.pause_timeout(self.now);
        // The answer must outlast a crash during the command.
        run.totals.text = attempt.messages.report(&run.totals.text);
        attempt.messages = Default::default();
        let entry = Entry::Answered {
            run: run.id.clone(),
            totals: run.totals.clone(),
            at: self.now,
        };
        let effect = Effect::Verify(run.id.clone(), self.last_check);
        self.record(entry);
        self.effects.push(effect);
    }

    /// `checked` is `None` if no command applied to the run.
    pub(super) fn verified(&mut self, at: usize, id: CheckId, checked: Option<Checked>) {
        let over_cost = self.has_reached_cost_limit(at);
        let run = &mut self.agents[at].run;
        if run
            .attempt()
            .is_none_or(|attempt| attempt.verifying != Some(id))
        {
            return;
        }
        let Some(mut checked) = checked else {
            return self.end(at, RunOutcome::Done);
        };
        let totals = &mut run.totals;
        let rounds = totals.verify_rounds;
        checked.verification.rounds = rounds;
        totals.verification = Some(checked.verification.clone());
        checked.notes.retain(|note| !totals.notes.contains(note));
        totals.notes.extend(checked.notes.clone());
        let over_budget = over_cost || totals.budget_exhausted;
        let Checked {
            summary,
            verification,
            max_rounds,
            notes,
        } = checked;
        for note in notes {
            self.add_notice(at, note);
        }
        self.work_event(at, WorkEvent::Verified(verification.clone()));
        if verification.passed {
            self.end(at, RunOutcome::Done);
        } else if rounds >= max_rounds || over_budget {
            self.end(
                at,
                RunOutcome::Failed {
                    error: format!("Verify failed: {summary}.\n{}", verification.output),
                },
            );
        } else {
            self.agents[at].run.totals.verify_rounds += 1;
            let prompt = format!(
                "Verify failed: {summary}. Fix the cause, then give your full report again. The end of its output:\n\n{}",
                verification.output
            );
            self.resume_work(at, prompt);
        }
    }

    /// Gives the agent another prompt in the same run. A verification that is under way is cancelled.
    pub(super) fn resume_work(&mut self, at: usize, mut prompt: String) {
        let agent = &mut self.agents[at];
        if let Some(attempt) = agent.run.attempt_mut() {
            attempt.verifying = None;
            attempt.last_activity_at = self.now;
            attempt.ticking_since = Some(self.now);
            // A structured answer has to be given again too.
            (attempt.reminded, attempt.repaired) = (false, false);
            // A driver no longer has the steers that were unread when it settled.
            attempt.pending.push(prompt);
            prompt = std::mem::take(&mut attempt.pending).join("\n\n");
        }
        agent.run.totals.value = None;
        self.effects
            .push(Effect::CancelCommand(agent.run.id.clone()));
        self.ensure_process(at);
        self.command(at, Command::Prompt(prompt));
    }
}
