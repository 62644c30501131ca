//! The requests that wait for runs to end, other than tool calls. The core keeps those.

use crate::agents::{Agents, OutboxItem, RequestId, RunId};
use crate::server::pending::WaitsFor;
use crate::server::response::Response;
use crate::server::session::context::SessionContext;

#[derive(Default)]
pub struct Waiters(Vec<(RequestId, Option<Vec<RunId>>)>);

impl Waiters {
    /// Without runs, the caller is a one-shot Pi. It must not exit while agents work, or before it has seen their results.
    pub fn add(
        &mut self,
        request: RequestId,
        runs: Option<Vec<RunId>>,
        agents: &Agents,
        cx: &mut SessionContext,
    ) {
        cx.pending.wait_for(request, WaitsFor::Conversation);
        self.0.push((request, runs));
        self.agents_changed(agents, cx);
    }

    pub fn agents_changed(&mut self, agents: &Agents, cx: &mut SessionContext) {
        let has_ended = |id: &RunId| agents.run(id).is_none_or(|(_, run)| run.is_reportable());
        let needs_model = || {
            let outbox = agents.outbox();
            outbox.wake
                || (outbox.items.iter()).any(|item| matches!(item, OutboxItem::Question(..)))
        };
        self.0.retain(|(request, runs)| {
            match runs {
                Some(runs) if runs.iter().all(has_ended) => {
                    let runs = runs.iter().filter_map(|run| agents.run(run));
                    let results = runs
                        .map(|(agent, run)| cx.whole_result(agent, run))
                        .collect();
                    cx.pending.finish(*request, Ok(Response::Agents(results)));
                }
                None if needs_model() || !agents.is_unsettled() => cx.reply(*request, ()),
                _ => {}
            }
            cx.pending.is_open(*request)
        });
    }
}
