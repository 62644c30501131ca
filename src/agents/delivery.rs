//! The outbox: the results that the parent has not received, and whether to wake its model for
//! them.

use super::run::Stall;
use super::*;

pub enum OutboxItem<'a> {
    Result(&'a Agent, &'a Run),
    Stalled(&'a Agent),
    Question(&'a Agent, &'a Question),
    /// The user has landed or discarded the agent's work.
    Decision(&'a Agent),
}

impl<'a> OutboxItem<'a> {
    pub fn run(&self) -> (&'a Agent, &'a Run) {
        match *self {
            Self::Result(agent, run) => (agent, run),
            Self::Stalled(agent) | Self::Decision(agent) | Self::Question(agent, _) => {
                (agent, &agent.run)
            }
        }
    }

    /// The item counts as delivered once this id is in the parent's session.
    pub fn id(&self) -> String {
        match self {
            Self::Result(_, run) => run.id.to_string(),
            Self::Stalled(agent) => stall_id(agent),
            Self::Question(_, question) => question.id.clone(),
            Self::Decision(agent) => agent.announcement_id(),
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
                .is_some_and(|attempt| attempt.stall == Stall::Unreported)
        });
        let questions = self.running.iter().filter_map(|&at| {
            let agent = &self.agents[at];
            let question = agent.run.question().filter(|question| {
                agent.run.by == Actor::Model && question.delivery == Delivery::Undelivered
            })?;
            Some(OutboxItem::Question(agent, question))
        });
        // Questions come first, because an agent waits for each, and not all items may fit into this turn.
        let items: Vec<_> = questions
            .chain(results.map(|(agent, run)| OutboxItem::Result(agent, run)))
            .chain(stalled.map(OutboxItem::Stalled))
            .chain(
                self.agents
                    .iter()
                    .filter(|agent| agent.work.announcement().is_some())
                    .map(OutboxItem::Decision),
            )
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
        let stopped = matches!(run.outcome(), Some(RunOutcome::Stopped { .. }));
        // The model is not woken for a run that the user started, because it did not ask for that
        // run. It is not woken for a stopped run, because whoever stopped the run already knows.
        if run.by == Actor::User || stopped || matches!(item, OutboxItem::Decision(_)) {
            return false;
        }
        match self.limits.wake {
            Wake::Each => true,
            Wake::Batch => {
                run.outcome() != Some(&RunOutcome::Done)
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

    /// Records which results are in the parent's session. A result that was returned to a call but
    /// is not in the session was lost, so it is sent again.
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
        self.announcements_collected(delivered);
        self.questions_collected(delivered);
        for &at in &self.running {
            if delivered.contains(&stall_id(&self.agents[at]))
                && let Some(attempt) = self.agents[at].run.attempt_mut()
            {
                attempt.stall = Stall::Reported;
            }
        }
    }
}
