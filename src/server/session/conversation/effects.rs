//! Gives the core its events, and carries out the effects that it returns.

use super::results::ResultSource;
use super::{Conversation, worktree_jobs};
use crate::agents::{AgentId, Caller, Effect, Event, RunId, Worktree, figures};
use crate::protocol::extension::ToExtension;
use crate::server::context::Notice;
use crate::server::session::context::SessionContext;
use crate::transcript::{Change, Tone};

impl Conversation {
    pub(super) fn feed(&mut self, event: Event, cx: &mut SessionContext) {
        if let Err(reason) = self.try_feed(event, cx) {
            cx.warn(reason);
        }
    }

    /// Gives the core an event. The error is its reason for refusing a caller that has no tool call to answer.
    pub(super) fn try_feed(&mut self, event: Event, cx: &mut SessionContext) -> Result<(), String> {
        let now = cx.now();
        let effects = self.agents.handle(event, now);
        let outcome = self.carry_out(effects, cx);
        if self.results.has_news(&self.agents) {
            cx.tell_pi(ToExtension::Poke);
        }
        self.waiters.agents_changed(
            ResultSource {
                agents: &self.agents,
                folder: self.folder.path(),
                now,
            },
            cx,
        );
        self.progress.agents_changed(&self.agents, now);
        self.counts.agents_changed(&self.agents, now);
        self.watchers.agents_changed();
        cx.notify(Notice::AgentsChanged);
        outcome
    }

    pub(super) fn carry_out(
        &mut self,
        effects: Vec<Effect>,
        cx: &mut SessionContext,
    ) -> Result<(), String> {
        let mut outcome = Ok(());
        for effect in effects {
            match effect {
                Effect::Record(entry) => self.folder.record(*entry),
                Effect::Spawn(agent) => _ = self.spawn(&agent, cx),
                Effect::Command(agent, command) => self.children.command(&agent, command),
                Effect::Kill(agent) => self.end_process(&agent, cx),
                Effect::Answer { call, act, runs } => {
                    let from = ResultSource {
                        agents: &self.agents,
                        folder: self.folder.path(),
                        now: cx.now(),
                    };
                    let answer = self.results.answer(call, act, &runs, from, &cx.pending);
                    cx.reply(call, answer);
                }
                Effect::Refuse { caller, reason } => match caller {
                    Caller::Model { call, .. } | Caller::Parent { call, .. } => {
                        cx.refuse(call, reason)
                    }
                    Caller::AbsentModel => cx.warn(format!("An agent could not start: {reason}")),
                    Caller::User => outcome = Err(reason),
                },
                Effect::Notice(agent, text) => {
                    self.transcripts
                        .add_notice(&agent, Tone::Warning, text, cx.now())
                }
                Effect::Recalled(agent, texts) => cx.notify(Notice::Recalled(agent, texts)),
                Effect::Ended(run) => self.run_ended(run, cx),
                Effect::SetUp(run) => match self.worktree_of(&run.agent) {
                    Some(worktree) => worktree_jobs::check(run, worktree, self.id, cx),
                    None => self.set_up_worktree(&run, Vec::new(), cx),
                },
                Effect::Verify(run, check) => {
                    if let Some(agent) = self.agents.get(&run.agent) {
                        let place = self.places.of(&agent.id);
                        self.commands.verify(agent, place, check, self.id, cx);
                    }
                }
                Effect::CancelCommand(run) => self.commands.cancel(&run),
                Effect::RemoveWorktree(id) => {
                    if let Some((agent, worktree)) = self.agents.get(&id).zip(self.worktree_of(&id))
                    {
                        let workspace = cx.workspace(agent, cx.worktrees.landings.clone());
                        worktree_jobs::remove_if_clean(
                            id,
                            &worktree,
                            workspace,
                            &mut self.children,
                            self.id,
                            cx,
                        );
                    }
                }
                Effect::CountChanges(run) => {
                    if let Some(agent) = self.agents.get(&run.agent) {
                        self.counts.count(agent, Some(run), self.id, cx);
                    }
                }
            }
            self.update_transcripts(cx);
        }
        outcome
    }

    fn run_ended(&mut self, run: RunId, cx: &mut SessionContext) {
        let status = self
            .agents
            .run(&run)
            .map(|(_, run)| figures::word(run.status()));
        tracing::info!(%run, status, "a run has ended");
        self.transcripts.apply(&run.agent, Change::Close);
        self.commands.cancel(&run);
        self.release_place(&run.agent, cx);
        self.results.report_usage_of(run);
        cx.notify(Notice::RunEnded);
    }

    pub(super) fn set_up_worktree(
        &mut self,
        run: &RunId,
        notes: Vec<String>,
        cx: &mut SessionContext,
    ) {
        // The worktree was made again, so an idle process is still in the deleted folder.
        if let Some(worktree) = self.worktree_of(&run.agent).filter(|_| !notes.is_empty()) {
            self.feed(Event::EndProcessesIn(worktree.path), cx);
        }
        if let Some((agent, _)) = self.agents.run(run).filter(|(_, run)| run.is_active()) {
            if let Err(error) = self.places.assign(agent, self.agents.all(), self.id, cx) {
                let (run, outcome) = (run.clone(), Err(format!("{error:#}")));
                return cx
                    .mailbox
                    .send(self.id.event(Event::SetUp { run, outcome }));
            }
            let places = (
                self.places.take_closing(&agent.id),
                self.places.of(&agent.id),
            );
            self.commands.set_up(agent, places, notes, self.id, cx);
        }
    }

    pub(super) fn worktree_of(&self, agent: &AgentId) -> Option<Worktree> {
        self.agents.get(agent)?.spec.worktree.clone()
    }
}
