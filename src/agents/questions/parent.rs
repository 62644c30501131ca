//! Follows what the parent knows of a question. It gets one from a call that returns early, or from the outbox.

use crate::agents::{Act, Actor, Agent, Agents, Delivery, RunId};

#[derive(Clone, Debug)]
pub enum MainModel {
    /// It begins a response, and these deliveries are new in its context.
    Read(Vec<String>),
    /// It has finished its work for now.
    Settled,
    /// It has finished its work, and gets another turn only when a result arrives. That is so with `-p`.
    AwaitsResults,
    Gone,
}

impl Agents {
    /// A call by `to` is answered with the state of this run.
    pub(in crate::agents) fn show_questions(
        &mut self,
        id: &RunId,
        to: Actor,
        act: Act,
        scripted: bool,
    ) {
        let now = self.now;
        let Some(run) = self.run_mut(id).filter(|run| run.by == to) else {
            return;
        };
        for question in &mut run.questions {
            match (question.is_open(), scripted, to) {
                (false, ..) => question.is_parent_deciding = false,
                // The model may never see what a script has seen, and a script that polls is waiting too.
                (_, true, _) if act == Act::Looked => question.start_clock(now),
                (_, true, _) => {}
                (.., Actor::Agent) => {
                    question.reached_parent(now);
                    question.is_parent_deciding = true;
                }
                _ if question.delivery == Delivery::Undelivered => {
                    question.delivery = Delivery::Returned
                }
                _ => {}
            }
        }
    }

    /// A question that was returned to a call and is not in the session was lost, so it is sent again.
    pub(in crate::agents) fn questions_collected(&mut self, delivered: &[String]) {
        for &at in &self.running {
            match self.agents[at].run.question_mut() {
                Some(question) if delivered.contains(&question.id) => {
                    question.reached_parent(self.now)
                }
                Some(question) if question.delivery == Delivery::Returned => {
                    question.delivery = Delivery::Undelivered
                }
                _ => {}
            }
        }
    }

    pub(in crate::agents) fn main_model_event(&mut self, event: MainModel) {
        for at in 0..self.agents.len() {
            let run = &mut self.agents[at].run;
            if run.by != Actor::Model || run.questions.is_empty() {
                continue;
            }
            match &event {
                MainModel::Read(ids) => {
                    for question in run
                        .questions
                        .iter_mut()
                        .filter(|question| ids.contains(&question.id))
                    {
                        question.reached_parent(self.now);
                        question.is_parent_deciding = true;
                    }
                    if ids.contains(&run.id.to_string()) {
                        run.parent_has_decided();
                    }
                }
                MainModel::Settled => run.parent_has_decided(),
                MainModel::AwaitsResults => {
                    run.parent_has_decided();
                    if run.question().is_some_and(|question| {
                        question.delivery == Delivery::Delivered && !question.can_ask_user
                    }) {
                        self.go_on_unanswered(
                            at,
                            "The parent did not answer, and there is no user to ask.",
                        );
                    }
                }
                MainModel::Gone => run
                    .question_mut()
                    .into_iter()
                    .for_each(|question| question.start_clock(self.now)),
            }
        }
    }

    /// A prompt for an agent that is about to finish without the result of a subagent that has asked it something.
    /// There is one for each question.
    pub(in crate::agents) fn subagent_reminder(&mut self, at: usize) -> Option<String> {
        let parent = Some(self.agents[at].id.clone());
        let mut subagents = self
            .agents
            .iter_mut()
            .filter(|agent| agent.run.by == Actor::Agent && agent.spec.parent == parent);
        subagents.find_map(|Agent { name, run, .. }| {
            let question = run.questions.iter_mut().find(|question| question.is_parent_deciding && !question.was_parent_reminded)?;
            question.was_parent_reminded = true;
            Some(format!("{name} asked you a question, and you do not have its result yet. Answer it with SendMessage, which waits for the result. If you finish now, {name} is stopped."))
        })
    }
}
