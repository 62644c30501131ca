//! What Pi is told about runs: answers to calls, progress while they wait, and the outbox's mail.

use serde_json::json;

use super::Server;
use super::nested::Asker;
use crate::agents::result::{self, AgentResult, BATCH_CAP};
use crate::agents::{Act, Agent, Delivery, Millis, OutboxItem, RequestId, Run, RunId, figures};
use crate::protocol::extension::{
    Answer, Progress, ResultBatch, ResultMessage, ResultRow, RunUsage, ToExtension,
};
use crate::transcript::Notation;

const PROGRESS_SOON: Millis = 100;
const PROGRESS_STEADY: Millis = 1_000;
/// Room for the line that names the results which did not fit.
const LEFT_OUT_NOTE: usize = 300;
const CALLS_SHOWN: usize = 50;

#[derive(Default)]
pub struct OpenCall {
    pub scripted: bool,
    /// For `TaskOutput`, which answers with a list: where in each result to start.
    pub page: Option<usize>,
    /// `None` for the main Pi.
    pub asker: Option<Asker>,
}

impl Server {
    fn results(&self, runs: &[(&Agent, &Run)], offset: usize, cap: usize) -> Vec<AgentResult> {
        result::within(
            cap,
            runs,
            offset,
            self.conversation.folder(),
            self.clock.now(),
        )
    }

    /// What is left of the cap on all that reaches the model in one turn.
    fn room(&self) -> usize {
        BATCH_CAP.saturating_sub(self.conversation.told)
    }

    pub(super) fn refuse(&mut self, call: RequestId, reason: String) {
        match self
            .conversation
            .calls
            .remove(&call)
            .and_then(|open| open.asker)
        {
            Some(asker) => self.answer_asker(&asker, json!({ "error": reason })),
            None => self.reply(call.0, Err::<(), _>(reason)),
        }
    }

    pub(super) fn answer(&mut self, call: RequestId, act: Act, runs: &[RunId]) {
        let OpenCall {
            scripted,
            page,
            asker,
        } = self.conversation.calls.remove(&call).unwrap_or_default();
        let sharing = 1 + self
            .conversation
            .calls
            .values()
            .filter(|call| !call.scripted)
            .count();
        let mut runs: Vec<_> = runs
            .iter()
            .filter_map(|id| self.conversation.agents.run(id))
            .collect();
        let cap = if scripted {
            usize::MAX
        } else {
            (self.room() / sharing).saturating_sub(LEFT_OUT_NOTE)
        };
        let mut results = self.results(&runs, page.unwrap_or(0), cap);
        if results.len() < runs.len() {
            // What the model has not seen yet matters most, and then what is newest.
            runs.reverse();
            runs.sort_by_key(|(_, run)| run.delivery == Delivery::Delivered);
            results = self.results(&runs, page.unwrap_or(0), cap);
        }
        let left_out: Vec<String> = runs
            .drain(results.len()..)
            .map(|(agent, _)| agent.name.clone())
            .collect();
        let mut texts: Vec<String> = results.iter().map(|result| result.answer(act)).collect();
        texts.extend((!left_out.is_empty()).then(|| {
            format!(
                "[There is no room for {}. TaskOutput with `ids` gives them.]",
                figures::some_of(&left_out)
            )
        }));
        let answer = Answer {
            text: if texts.is_empty() {
                "There are no agents in this conversation.".into()
            } else {
                texts.join("\n\n")
            },
            structured: if page.is_some() {
                json!(results)
            } else {
                json!(results.first())
            },
            reports: results.iter().map(ResultRow::from).collect(),
            delivers: runs
                .iter()
                .filter(|(_, run)| run.delivery == Delivery::Returned)
                .map(|(_, run)| run.id.to_string())
                .collect(),
        };
        if !scripted {
            self.conversation.told += answer.text.chars().count();
        }
        match asker {
            Some(asker) => self.answer_asker(&asker, json!(answer)),
            None => self.reply(call.0, Ok(answer)),
        }
    }

    pub(super) fn bills<'a>(
        &self,
        runs: impl Iterator<Item = (&'a Agent, &'a Run)>,
    ) -> Vec<RunUsage> {
        let bill = |(agent, run): (&Agent, &Run)| RunUsage {
            id: run.id.to_string(),
            model: agent.spec.model.clone(),
            usage: run.tally.usage,
        };
        runs.map(bill)
            .filter(|bill| bill.usage.tokens() > 0 || bill.usage.cost > 0.0)
            .collect()
    }

    pub(super) fn mail(&self, bills: Vec<RunUsage>) -> ResultBatch {
        let outbox = self.conversation.agents.outbox();
        let runs: Vec<_> = outbox.items.iter().map(OutboxItem::run).collect();
        let letter = |(item, result): (&OutboxItem, AgentResult)| {
            let (text, mut report) = (result.framed(), ResultRow::from(&result));
            let OutboxItem::Stalled(agent) = item else {
                return ResultMessage {
                    id: item.id(),
                    text,
                    report,
                };
            };
            let silence = figures::duration(agent.silence(self.clock.now()).unwrap_or_default());
            report.text = format!("Stalled: no sign of life for {silence}.");
            let text = format!(
                "{} It is still running; steer it, stop it, or leave it.\n{text}",
                report.text
            );
            ResultMessage {
                id: item.id(),
                text,
                report,
            }
        };
        ResultBatch {
            messages: outbox
                .items
                .iter()
                .zip(self.results(&runs, 0, self.room()))
                .map(letter)
                .collect(),
            wake: outbox.wake,
            usages: bills,
        }
    }

    pub(super) fn schedule_progress(&mut self) {
        let soon = self.clock.now() + PROGRESS_SOON;
        let due = &mut self.conversation.progress_due;
        *due = self
            .conversation
            .agents
            .is_awaited()
            .then(|| due.unwrap_or(soon).min(soon));
    }

    pub(super) fn send_progress(&mut self) {
        let (now, agents) = (self.clock.now(), &self.conversation.agents);
        for agent in agents.active() {
            for call in agents.waiting_for(agent) {
                self.tell(&ToExtension::Progress {
                    id: call.0,
                    progress: self.progress(agent, now),
                });
            }
        }
        self.conversation.progress_due = agents.is_awaited().then_some(now + PROGRESS_STEADY);
    }

    fn progress(&self, agent: &Agent, now: Millis) -> Progress {
        let tally = &agent.run.tally;
        let tools = self
            .conversation
            .transcripts
            .get(&agent.id)
            .into_iter()
            .flat_map(|transcript| transcript.tools());
        let started = tools
            .filter(|tool| !tool.args.is_null())
            .take(CALLS_SHOWN.min(tally.tool_uses as usize));
        let mut calls: Vec<String> = started.map(|tool| Notation::of(tool).to_string()).collect();
        calls.reverse();
        let state = match agent.run.word() {
            _ if agent.needs_you() => "needs you · ",
            "queued" => "queued · ",
            _ => "",
        };
        let context = figures::context(tally.context_tokens, agent.spec.model.context_window);
        let footer = format!(
            "{state}{} · {context} · {}",
            agent.spec.model.id,
            figures::duration(agent.run.duration(now))
        );
        Progress {
            calls,
            total: tally.tool_uses,
            footer,
        }
    }
}
