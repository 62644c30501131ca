//! Keeps the counts of agents' changed files and lines current.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::{ConversationId, ConversationMessage};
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

    pub fn tick(&mut self, agents: &Agents, conversation: ConversationId, cx: &SessionContext) {
        if !take_due(&mut self.due, cx.now()) {
            return;
        }
        for agent in agents
            .active()
            .filter(|agent| agent.run.attempt().is_some() && agent.may_have_changes())
        {
            if !self.counting.contains_key(&agent.id) {
                self.count(agent, None, conversation, cx);
            }
        }
        self.agents_changed(agents, cx.now());
    }

    /// `ended_run` is the run whose result waits for this count. Each count has a thread of its
    /// own, so that a large repository holds up no other agent's result.
    pub fn count(
        &mut self,
        agent: &Agent,
        ended_run: Option<RunId>,
        conversation: ConversationId,
        cx: &SessionContext,
    ) {
        self.last_number += 1;
        let verified = agent
            .spec
            .worktree
            .clone()
            .filter(|_| agent.work.verified_tree.is_some() && !agent.run.is_active());
        self.counting.insert(agent.id.clone(), self.last_number);
        let (subject, agent, number, started) = (
            subject(agent, cx.cwd()),
            agent.id.clone(),
            self.last_number,
            Instant::now(),
        );
        cx.jobs.run(
            Queue::Parallel,
            move || {
                let changes = changes::read(&subject, None)
                    .ok()
                    .map(|diff| diff.changes());
                Ok((
                    changes,
                    verified.and_then(|worktree| snapshot::tree_id(&worktree).ok()),
                ))
            },
            move |read| {
                let (changes, tree) = read.unwrap_or_default();
                let counted = Counted {
                    agent,
                    number,
                    ended_run,
                    changes,
                    tree,
                    took: started.elapsed(),
                };
                conversation.message(ConversationMessage::Counted(Box::new(counted)))
            },
        );
    }

    /// Returns the events for the core. A count that a later one has overtaken has no figures in it.
    pub fn finish(&mut self, counted: Counted) -> Vec<Event> {
        self.last_took = counted.took;
        let is_latest = self.counting.get(&counted.agent) == Some(&counted.number);
        if is_latest {
            self.counting.remove(&counted.agent);
        }
        let tree = counted
            .tree
            .filter(|_| is_latest)
            .map(|tree| Event::Work(counted.agent.clone(), Box::new(WorkEvent::TreeRead(tree))));
        let changes = Event::ChangesCounted {
            agent: counted.agent,
            changes: counted.changes.filter(|_| is_latest),
            last: counted.ended_run,
        };
        tree.into_iter().chain([changes]).collect()
    }
}
