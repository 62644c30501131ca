//! The callers that wait to hear of the agents: Pi and its tool calls, shell commands, and pages.

mod progress;
mod results;
mod waiters;
mod watchers;

use std::collections::HashMap;

use self::progress::ProgressUpdates;
pub use self::results::CallOptions;
use self::results::Results;
use self::waiters::Waiters;
use self::watchers::Watchers;
use crate::agents::{Act, AgentId, Agents, Millis, RequestId, RunId};
use crate::protocol::extension::ToExtension;
use crate::protocol::page::Revision;
use crate::server::clock::earliest;
use crate::server::session::context::SessionContext;
use crate::transcript::Transcript;

#[derive(Default)]
pub struct Replies {
    results: Results,
    progress: ProgressUpdates,
    waiters: Waiters,
    watchers: Watchers,
    /// Counts the core's events.
    events: u64,
}

impl Replies {
    pub fn agents_changed(&mut self, agents: &Agents, cx: &mut SessionContext) {
        self.events += 1;
        if self.results.has_news(agents) {
            cx.tell_pi(ToExtension::Poke);
        }
        self.waiters.agents_changed(agents, cx);
        self.progress.agents_changed(agents, cx.now());
    }

    pub fn events(&self) -> u64 {
        self.events
    }

    pub fn expect_answer(&mut self, call: RequestId, options: CallOptions) {
        self.results.expect_answer(call, options);
    }

    pub fn answer(
        &mut self,
        call: RequestId,
        act: Act,
        runs: &[RunId],
        agents: &Agents,
        cx: &mut SessionContext,
    ) {
        let answer = self.results.answer(call, act, runs, agents, cx);
        cx.reply(call, answer);
    }

    /// Replies with the results that Pi has not received.
    pub fn collect(&mut self, request: RequestId, agents: &Agents, cx: &mut SessionContext) {
        let batch = self.results.collect(agents, cx);
        cx.reply(request, batch);
    }

    pub fn report_usage_of(&mut self, run: RunId) {
        self.results.report_usage_of(run);
    }

    /// Without runs, the caller is a one-shot Pi. It must not exit while agents work, or before it has seen their results.
    pub fn wait_for_runs(
        &mut self,
        request: RequestId,
        runs: Option<Vec<RunId>>,
        agents: &Agents,
        cx: &mut SessionContext,
    ) {
        self.waiters.add(request, runs, agents, cx);
    }

    pub fn watch(&mut self, request: RequestId, seen: Revision, now: Millis) {
        self.watchers.add(request, seen, now);
    }

    pub fn deadline(&self, revision: Revision) -> Option<Millis> {
        earliest([self.progress.deadline(), self.watchers.deadline(revision)])
    }

    pub fn send_progress(
        &mut self,
        agents: &Agents,
        transcripts: &HashMap<AgentId, Transcript>,
        cx: &mut SessionContext,
    ) {
        self.progress.tick(agents, transcripts, cx);
    }

    /// The pages that are to get the list of agents by this time.
    pub fn take_due_watchers(
        &mut self,
        time: Millis,
        revision: Revision,
        cx: &SessionContext,
    ) -> Vec<RequestId> {
        self.watchers.take_due(time, revision, cx)
    }
}
