//! The journal's entries, and how they rebuild the core. `docs/journal.md` describes the format.

use serde::Serialize;

use super::*;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Entry {
    Agent { id: AgentId, name: String, spec: Box<Spec> },
    Run { run: RunId, prompt: String, by: Actor, at: Millis },
    Amended { run: RunId, text: String },
    Progress { run: RunId, tally: Tally, at: Millis },
    Ended { run: RunId, ending: Ending, tally: Tally },
    Delivered { run: RunId },
    Dismissed { agent: AgentId },
    Measured { agent: AgentId, changes: Changes },
    Tidied { agent: AgentId, note: String, again: bool },
}

impl Agents {
    /// Replays a journal. Runs that it leaves open were lost in a crash, and end as stopped.
    pub fn restore(limits: Limits, entries: Vec<Entry>, now: Millis) -> (Self, Vec<Effect>) {
        let mut core = Self::new(limits);
        let mut announced = HashMap::new();
        let mut last_seen = HashMap::new();
        for entry in entries {
            if let Entry::Run { run, at, .. } | Entry::Progress { run, at, .. } = &entry {
                last_seen.insert(run.agent.clone(), *at);
            }
            core.replay(entry, &mut announced);
        }
        for at in 0..core.agents.len() {
            core.now = last_seen.get(&core.agents[at].id).copied().unwrap_or_default();
            core.stop(at, Cause::Crash);
        }
        core.now = now;
        core.awaited_counts.iter_mut().for_each(|(_, until)| *until = now + changes::COUNT_PATIENCE);
        core.effects.retain(|effect| !matches!(effect, Effect::Tidy(_)));
        core.tidy();
        let effects = std::mem::take(&mut core.effects);
        (core, effects)
    }

    /// `None` when the entry refers to something that a damaged line should have introduced.
    fn replay(&mut self, entry: Entry, announced: &mut HashMap<AgentId, (String, Spec)>) -> Option<()> {
        match entry {
            Entry::Agent { id, name, spec } => drop(announced.insert(id, (name, *spec))),
            Entry::Run { run, prompt, by, at } => {
                let run = Run::new(run, prompt, by, 0);
                if let Some((name, spec)) = announced.remove(&run.id.agent) {
                    self.add(Agent::new(name, spec, run));
                } else {
                    let agent = self.at(&run.id.agent)?;
                    let agent = &mut self.agents[agent];
                    if agent.run.is_active() {
                        agent.run.status =
                            Status::Ended(Ending { at, outcome: Outcome::Stopped { cause: Cause::Crash } });
                    }
                    agent.begin(run);
                }
            }
            Entry::Amended { run, text } => self.run_mut(&run)?.prompt += &format!("\n\n{text}"),
            Entry::Progress { run, tally, .. } => self.run_mut(&run)?.tally = tally,
            Entry::Ended { run: id, ending, tally } => {
                let run = self.run_mut(&id)?;
                (run.status, run.tally) = (Status::Ended(ending), tally);
                let owed = run.by != Actor::Agent;
                let at = self.at(&id.agent)?;
                self.agents[at].untidy =
                    self.agents[at].spec.worktree.as_ref().is_some_and(|worktree| worktree.cleanup);
                self.undelivered.extend(owed.then_some(id));
            }
            Entry::Delivered { run } => {
                self.run_mut(&run)?.delivery = Delivery::Delivered;
                self.undelivered.retain(|id| *id != run);
            }
            Entry::Dismissed { agent } => {
                let at = self.at(&agent)?;
                self.agents[at].dismissed = true;
            }
            Entry::Measured { agent, changes } => {
                let at = self.at(&agent)?;
                self.agents[at].changes = Some(changes);
            }
            Entry::Tidied { agent, note, again } => {
                let at = self.at(&agent)?;
                self.agents[at].untidy = again;
                self.agents[at].run.tally.notes.push(note);
            }
        }
        Some(())
    }
}
