//! The requests that wait for runs to end, other than tool calls. The core keeps those.

use serde_json::Value;

use super::results::ResultSource;
use crate::agents::{OutboxItem, RequestId, RunId};
use crate::server::context::Context;
use crate::server::pending::WaitsFor;

pub enum Until {
    /// `agents wait`. The reply has the results of these runs.
    Ended(Vec<RunId>),
    /// A one-shot Pi, which must not exit while agents work or before it has seen their results.
    ResultOrIdle,
}

#[derive(Default)]
pub struct Waiters(Vec<(RequestId, Until)>);

impl Waiters {
    pub fn add(&mut self, request: RequestId, until: Until, from: ResultSource, cx: &mut Context) {
        cx.pending.wait_for(request, WaitsFor::Conversation);
        self.0.push((request, until));
        self.agents_changed(from, cx);
    }

    pub fn agents_changed(&mut self, from: ResultSource, cx: &mut Context) {
        let has_ended = |id: &RunId| {
            from.agents
                .run(id)
                .is_none_or(|(_, run)| run.is_reportable())
        };
        let needs_model = || {
            let outbox = from.agents.outbox();
            outbox.wake
                || outbox
                    .items
                    .iter()
                    .any(|item| matches!(item, OutboxItem::Question(..)))
        };
        self.0.retain(|(request, until)| {
            match until {
                Until::Ended(runs) if runs.iter().all(has_ended) => {
                    cx.reply(
                        *request,
                        Value::from_iter(runs.iter().map(|run| from.whole_result(run))),
                    );
                }
                Until::ResultOrIdle if needs_model() || !from.agents.is_unsettled() => {
                    cx.reply(*request, ())
                }
                _ => {}
            }
            cx.pending.is_open(*request)
        });
    }
}
