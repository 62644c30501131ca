//! Keeps the counts of agents' changed files and lines current.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::ConversationMessage;
use crate::agents::{Agent, AgentId, Agents, Changes, Event, Millis, RunId, WorkEvent};
use crate::git::changes;
use crate::git::snapshot;
use crate::server::clock::take_due;
use crate::server::jobs::Queue;
use crate::server::session::context::SessionContext;
use crate::view::diff::subject;

const MIN_INTERVAL: Millis = 1_000;

pub struct Counted {
    pub agent: AgentId,
    number: u64,
    ended_run: Option<RunId>,
    changes: Option<Changes>,
    /// The worktree's git tree, if its work has been verified and so may have changed since.
    tree: Option<String>,
    took: Duration,
}

#[derive(Default)]
pub struct Counts {
    /// The agents whose changes are being counted, each with the number of its latest count.
    counting: HashMap<AgentId, u64>,
    last_number: u64,
    last_took: Duration,
    due: Option<Millis>,
}

impl Counts {
    /// Counting takes at most a tenth of the time, however large the repository.
    pub fn agents_changed(&mut self, agents: &Agents, now: Millis) {
        let interval =
            self.last_took.as_millis() as Millis * 10 * agents.limits().max_concurrent as Millis;
        let is_wanted = agents.active().any(Agent::may_have_changes);
        self.due = is_wanted.then(|| self.due.unwrap_or(now + interval.max(MIN_INTERVAL)));
    }

    pub fn deadline(&self) -> Option<Millis> {
        self.due
    }

    pub fn tick(&mut self, agents: &Agents, cx: &SessionContext) {
        if !take_due(&mut self.due, cx.now()) {
            return;
        }
        for agent in agents
            .active()
            .filter(|agent| agent.run.attempt().is_some() && agent.may_have_changes())
        {
            if !self.counting.contains_key(&agent.id) {
                self.count(agent, None, cx);
            }
        }
        self.agents_changed(agents, cx.now());
    }

    /// `ended_run` is the run whose result waits for this count. Each count has a thread of its
    /// own, so that a large repository holds up no other agent's result.
    pub fn count(&mut self, agent: &Agent, ended_run: Option<RunId>, cx: &SessionContext) {
        self.last_number += 1;
        let number = self.last_number;
        self.counting.insert(agent.id.clone(), number);
        let mut verified = None;
        if agent.work.verified_tree.is_some() && !agent.run.is_active() {
            verified = agent.spec.worktree.clone();
        }
        let subject = subject(agent, cx.cwd());
        let agent = agent.id.clone();
        let started = Instant::now();
        let read = move || {
            let changes = changes::read(&subject, None).map(|diff| diff.changes());
            Ok((
                changes.ok(),
                verified.and_then(|worktree| snapshot::tree_id(&worktree).ok()),
            ))
        };
        cx.run(Queue::Parallel, read, move |read| {
            let (changes, tree) = read.unwrap_or_default();
            let took = started.elapsed();
            ConversationMessage::Counted(Box::new(Counted {
                agent,
                number,
                ended_run,
                changes,
                tree,
                took,
            }))
        });
    }

    /// Returns the events for the core. A count that a later one has overtaken has no figures in it.
    pub fn finish(&mut self, mut counted: Counted) -> Vec<Event> {
        self.last_took = counted.took;
        if self.counting.get(&counted.agent) == Some(&counted.number) {
            self.counting.remove(&counted.agent);
        } else {
            counted.changes = None;
            counted.tree = None;
        }
        let read = counted.tree.map(WorkEvent::TreeRead);
        let tree = read.map(|read| Event::Work(counted.agent.clone(), Box::new(read)));
        let changes = Event::ChangesCounted(counted.agent, counted.changes, counted.ended_run);
        tree.into_iter().chain([changes]).collect()
    }
}
