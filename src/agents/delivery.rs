//! The outbox: what the parent is still owed, and whether it is worth waking the model for.

use super::run::Stall;
use super::*;

pub enum OutboxItem<'a> {
    Result(&'a Agent, &'a Run),
    Stalled(&'a Agent),
}

impl<'a> OutboxItem<'a> {
    pub fn run(&self) -> (&'a Agent, &'a Run) {
        match *self {
            Self::Result(agent, run) => (agent, run),
            Self::Stalled(agent) => (agent, &agent.run),
        }
    }

    /// What the parent's session has to hold for this to count as delivered.
    pub fn id(&self) -> String {
        match self {
            Self::Result(_, run) => run.id.to_string(),
            Self::Stalled(agent) => stall_id(agent),
        }
    }
}

pub struct Outbox<'a> {
    pub items: Vec<OutboxItem<'a>>,
    pub wake: bool,
}

fn stall_id(agent: &Agent) -> String {
    format!("{}.stalled", agent.run.id)
}

impl Agents {
    pub fn outbox(&self) -> Outbox<'_> {
        let results = self
            .undelivered()
            .filter(|(_, run)| run.delivery == Delivery::Undelivered && run.is_reportable());
        let stalled = self.running.iter().map(|&at| &self.agents[at]);
        let stalled = stalled.filter(|agent| {
            agent
                .run
                .attempt()
                .is_some_and(|attempt| attempt.stall == Stall::Untold)
        });
        let items: Vec<_> = results
            .map(|(agent, run)| OutboxItem::Result(agent, run))
            .chain(stalled.map(OutboxItem::Stalled))
            .collect();
        Outbox {
            wake: items.iter().any(|item| self.wakes(item)),
            items,
        }
    }

    /// Ended runs that are not known to be in the parent's session.
    fn undelivered(&self) -> impl Iterator<Item = (&Agent, &Run)> {
        self.undelivered.iter().filter_map(|id| self.run(id))
    }

    fn wakes(&self, item: &OutboxItem) -> bool {
        let (_, run) = item.run();
        let stopped = matches!(run.outcome(), Some(Outcome::Stopped { .. }));
        // Whoever stopped a run knows about it, and the model did not ask for one that the user began.
        if run.by == Actor::User || stopped {
            return false;
        }
        match self.limits.wake {
            Wake::Each => true,
            Wake::Batch => {
                run.outcome() != Some(&Outcome::Done)
                    || !self.active().any(|agent| agent.run.by == Actor::Model)
            }
            Wake::Never => false,
        }
    }

    pub(super) fn returned(&mut self, id: &RunId) {
        if let Some(run) = self.run_mut(id).filter(|run| {
            !run.is_active() && run.by != Actor::Agent && run.delivery == Delivery::Undelivered
        }) {
            run.delivery = Delivery::Returned;
        }
    }

    /// A result that a call took and that is not in the session was lost on the way, so it is owed again.
    pub(super) fn collected(&mut self, delivered: &[String]) {
        for id in std::mem::take(&mut self.undelivered) {
            let arrived = delivered.contains(&id.to_string());
            if let Some(run) = self.run_mut(&id) {
                run.delivery = if arrived {
                    Delivery::Delivered
                } else {
                    Delivery::Undelivered
                };
            }
            if arrived {
                self.record(Entry::Delivered { run: id });
            } else {
                self.undelivered.push(id);
            }
        }
        for &at in &self.running {
            if delivered.contains(&stall_id(&self.agents[at]))
                && let Some(attempt) = self.agents[at].run.attempt_mut()
            {
                attempt.stall = Stall::Told;
            }
        }
    }
}
