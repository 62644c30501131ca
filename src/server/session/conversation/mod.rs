//! One conversation: its core, and the parts that carry out the core's effects.

mod children;
mod commands;
mod compose;
mod counts;
mod effects;
pub mod folder;
mod last_diff;
mod mentions;
mod pane_commands;
mod pending_starts;
mod places;
mod preloaded;
mod processes;
mod progress;
mod races;
mod results;
mod review;
mod search;
mod site;
mod spares;
mod starting;
mod tools;
mod transcripts;
mod user;
mod waiters;
mod watchers;
mod worktree_jobs;

use std::path::Path;

pub use self::children::ProcessId;
pub use self::folder::Opened;

use self::children::Children;
use self::commands::RunCommands;
use self::counts::{Counted, Counts};
use self::folder::{Folder, LockedFolder};
use self::pane_commands::PaneCommands;
use self::pending_starts::{PendingStarts, Preparation};
use self::progress::ProgressUpdates;
use self::races::Races;
use self::results::{ResultSource, Results};
use self::review::ReviewMessage;
use self::spares::{ConversationParts, Spares};
use self::transcripts::Transcripts;
use self::waiters::{Until, Waiters};
use self::watchers::Watchers;
use super::SessionMessage;
use super::context::SessionContext;
use crate::agents::{AgentId, Agents, Event, Limits, MainModel, Millis, RequestId, RunId};
use crate::config::Config;
use crate::git::Cancel;
use crate::protocol::extension::SpareHint;
use crate::server::clock::earliest;
use crate::server::context::{Context, Notice};
use crate::server::message::Message;
use crate::server::pending::to_reply;
use crate::transcript::{Change, Tone, Transcript};

/// Numbers the conversations of one server.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ConversationId(u64);

impl ConversationId {
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    fn message(self, message: ConversationMessage) -> Message {
        SessionMessage::Conversation(self, message).into()
    }

    fn event(self, event: Event) -> Message {
        self.message(ConversationMessage::Core(Box::new(event)))
    }
}

/// The results of a conversation's jobs.
pub enum ConversationMessage {
    Core(Box<Event>),
    Preparing(RequestId, Result<Preparation, String>),
    WorktreeMissing(RunId),
    /// The notes say how it came to be there.
    WorktreePresent(RunId, Vec<String>),
    /// With the agent's name, in case its conversation has closed.
    Review(AgentId, String, Box<ReviewMessage>),
    /// With the agent that the place was made for.
    Place(AgentId, crate::place::News),
    /// Work has come back from a place after its run had ended.
    WorkReturned(AgentId),
    RaceBaseRead(RequestId, Result<String, String>),
    TranscriptChanges(AgentId, Vec<Change>),
    /// With what the agent is to be told of it.
    UserCommandFinished(AgentId, Option<String>),
    Counted(Box<Counted>),
    SpareSourcesChecked(String),
    TranscriptPart(AgentId, Box<Transcript>),
    TranscriptLoaded(AgentId, Result<(), String>),
    TranscriptError(AgentId, String),
}

pub struct Conversation {
    id: ConversationId,
    /// Pi's id for the conversation. `None` until it has opened.
    session_id: Option<String>,
    /// Ends the checkouts for this conversation's agents when it closes.
    closed: Cancel,
    agents: Agents,
    folder: Folder,
    starts: PendingStarts,
    children: Children,
    spares: Spares,
    preloaded: preloaded::Preloaded,
    search: search::Search,
    last_diff: last_diff::LastDiff,
    transcripts: Transcripts,
    results: Results,
    progress: ProgressUpdates,
    waiters: Waiters,
    counts: Counts,
    commands: RunCommands,
    places: places::Places,
    pane_commands: PaneCommands,
    races: Races,
    watchers: Watchers,
}

impl Conversation {
    pub fn new(id: ConversationId, limits: Limits) -> Self {
        Self {
            id,
            session_id: None,
            closed: Cancel::default(),
            agents: Agents::new(limits),
            folder: Folder::default(),
            starts: PendingStarts::default(),
            children: Children::default(),
            spares: Spares::default(),
            preloaded: Default::default(),
            search: Default::default(),
            last_diff: Default::default(),
            transcripts: Transcripts::default(),
            results: Results::default(),
            progress: ProgressUpdates::default(),
            waiters: Waiters::default(),
            counts: Counts::default(),
            commands: RunCommands::default(),
            places: places::Places::default(),
            pane_commands: PaneCommands::default(),
            races: Races::default(),
            watchers: Watchers::default(),
        }
    }

    pub fn id(&self) -> ConversationId {
        self.id
    }

    pub fn session_id(&self) -> Option<&String> {
        self.session_id.as_ref()
    }

    pub fn agents(&self) -> &Agents {
        &self.agents
    }

    pub fn transcripts(&self) -> &Transcripts {
        &self.transcripts
    }

    pub fn folder_path(&self) -> &Path {
        self.folder.path()
    }

    pub fn after_journal(&self, action: impl FnOnce() + Send + 'static) {
        self.folder.after_writes(action);
    }

    /// Whether an agent is being prepared, is queued or is running.
    pub fn is_busy(&self) -> bool {
        self.agents.is_busy() || self.starts.is_preparing()
    }

    pub fn runs_user_command(&self) -> bool {
        self.pane_commands.is_running()
    }

    fn runs(&self, now: Millis) -> ResultSource<'_> {
        ResultSource {
            agents: &self.agents,
            folder: self.folder.path(),
            now,
        }
    }

    /// Restores the agents from the folder's journal. Without a folder, no agent can start.
    pub fn open(
        &mut self,
        session_id: String,
        folder: Option<LockedFolder>,
        cx: &mut SessionContext,
    ) {
        self.session_id = Some(session_id);
        if let Some(locked) = folder {
            let (folder, entries) = Folder::new(locked, cx);
            let (agents, effects) = Agents::restore(cx.config.limits.clone(), entries, cx.now());
            (self.transcripts, self.folder, self.agents) =
                (Transcripts::on_disk(&agents, self.id), folder, agents);
            let _ = self.carry_out(effects, cx);
            self.watchers.agents_changed();
        }
    }

    /// Pi has opened the conversation, for the first time or after a reload or restart.
    pub fn pi_opened(
        &mut self,
        request: RequestId,
        delivered: Vec<String>,
        cx: &mut SessionContext,
    ) {
        // The spares lack whatever Pi was reloaded for.
        self.spares.end_all(&mut self.children);
        for run in self
            .agents
            .all()
            .iter()
            .flat_map(|agent| agent.runs())
            .filter(|run| !run.is_active())
        {
            self.results.report_usage_of(run.id.clone());
        }
        self.collect(request, delivered, cx);
    }

    /// Replies with the results that Pi has not received. `delivered` are those that have reached its session.
    pub fn collect(&mut self, request: RequestId, delivered: Vec<String>, cx: &mut SessionContext) {
        self.feed(Event::Collected(delivered), cx);
        let batch = self.results.collect(ResultSource {
            agents: &self.agents,
            folder: self.folder.path(),
            now: cx.now(),
        });
        cx.reply(request, batch);
    }

    pub fn main_model_event(&mut self, event: MainModel, cx: &mut SessionContext) {
        if self
            .agents
            .all()
            .iter()
            .any(|agent| !agent.run.questions.is_empty())
        {
            self.feed(Event::MainModel(event), cx);
        }
    }

    pub fn wait_for_agents(&mut self, request: RequestId, cx: &mut SessionContext) {
        self.main_model_event(MainModel::AwaitsResults, cx);
        let runs = ResultSource {
            agents: &self.agents,
            folder: self.folder.path(),
            now: cx.now(),
        };
        self.waiters.add(request, Until::ResultOrIdle, runs, cx);
    }

    pub fn expect_calls(&mut self, hint: Option<SpareHint>, calls: usize, cx: &SessionContext) {
        self.preloaded.expect_calls(hint.as_ref(), calls, cx);
        if self.spares.expect_calls(hint, calls) {
            self.spares.begin_refill(self.id, cx);
        }
    }

    pub fn config_changed(&mut self, previous: &Config, cx: &mut SessionContext) {
        // A process keeps the tools that it was started with.
        if previous.exclude_tools != cx.config.exclude_tools {
            self.feed(Event::EndProcessesIn("/".into()), cx);
        }
        self.feed(Event::Configure(cx.config.limits.clone()), cx);
        self.spares.begin_refill(self.id, cx);
    }

    pub fn load_transcript(&mut self, id: &AgentId, cx: &Context) {
        if let Some(agent) = self.agents.get(id) {
            self.transcripts.load(agent, self.id, &self.folder, cx);
        }
    }

    pub fn unload_transcripts(&mut self, in_view: &[AgentId]) {
        self.transcripts.unload_old(&self.agents, |agent| {
            self.children.has_process(agent) || in_view.contains(agent)
        });
    }

    /// Stops and records every agent.
    pub fn stop(&mut self, cx: &mut SessionContext) {
        self.closed.cancel();
        self.starts.cancel_all();
        self.pane_commands.cancel_all();
        self.feed(Event::Close, cx);
        self.answer_watchers(Millis::MAX, cx);
        self.preloaded.stop();
        self.spares.end_all(&mut self.children);
    }

    /// Replies to `request` once the processes are gone and the folder is free.
    pub fn close(self, request: Option<RequestId>, cx: &Context) {
        let Self {
            children,
            preloaded,
            folder,
            agents,
            transcripts,
            last_diff,
            ..
        } = self;
        // Freeing a long transcript takes many milliseconds.
        let freed = tokio::task::spawn_blocking(move || drop((last_diff, agents, transcripts)));
        cx.jobs.spawn(async move {
            children.wait_for_exits().await;
            preloaded.wait_for_exits().await;
            folder.close().await;
            let _ = freed.await;
            request.map_or(Message::JobFinished, |request| {
                Message::Reply(request, to_reply(()))
            })
        });
    }

    pub fn handle(
        &mut self,
        from: ConversationId,
        message: ConversationMessage,
        cx: &mut SessionContext,
    ) {
        match message {
            // A closed conversation's start may have made a worktree, which must be removed again.
            ConversationMessage::Preparing(request, step) => {
                self.preparation_advanced(request, step, cx)
            }
            ConversationMessage::Review(agent, name, message) => {
                self.review_job_finished(from, agent, &name, *message, cx)
            }
            _ if from != self.id => {}
            ConversationMessage::WorktreePresent(run, notes) => {
                self.set_up_worktree(&run, notes, cx)
            }
            ConversationMessage::Place(owner, news) => self.place_sent(owner, news, cx),
            ConversationMessage::WorkReturned(agent) => {
                if let Some(agent) = self
                    .agents
                    .get(&agent)
                    .filter(|agent| agent.may_have_changes())
                {
                    self.counts.count(agent, None, self.id, cx);
                }
            }
            ConversationMessage::RaceBaseRead(request, base) => {
                self.start_entries(request, base, cx)
            }
            ConversationMessage::TranscriptChanges(agent, changes) => {
                for change in [Change::Clock(cx.now())].into_iter().chain(changes) {
                    self.transcripts.apply(&agent, change);
                }
            }
            ConversationMessage::UserCommandFinished(agent, report) => {
                self.pane_commands.finished(agent, report)
            }
            ConversationMessage::Core(event) => self.feed(*event, cx),
            ConversationMessage::WorktreeMissing(run) => {
                if let Some(worktree) = self.worktree_of(&run.agent) {
                    // Landing and discarding remove the branch too.
                    let may_restart = self
                        .agents
                        .get(&run.agent)
                        .is_some_and(|agent| agent.work.was_decided());
                    worktree_jobs::recreate(
                        run,
                        worktree,
                        may_restart,
                        self.closed.clone(),
                        self.id,
                        cx,
                    );
                }
            }
            ConversationMessage::Counted(counted) => {
                cx.notify(Notice::ChangesCounted(counted.agent.clone()));
                for event in self.counts.finish(*counted) {
                    self.feed(event, cx);
                }
            }
            ConversationMessage::SpareSourcesChecked(fingerprint) => {
                let parts = ConversationParts {
                    agents: &self.agents,
                    children: &mut self.children,
                    folder: &self.folder,
                };
                self.spares.refill(&fingerprint, parts, cx);
            }
            ConversationMessage::TranscriptPart(agent, earlier) => {
                self.transcripts.prepend(agent, *earlier)
            }
            ConversationMessage::TranscriptLoaded(agent, read) => {
                self.transcripts.finish_loading(agent, read)
            }
            ConversationMessage::TranscriptError(agent, text) => {
                self.transcripts
                    .add_notice(&agent, Tone::Error, text, cx.now())
            }
        }
    }

    pub fn deadline(&self, config: &Config) -> Option<Millis> {
        earliest([
            self.agents.deadline(),
            self.progress.deadline(),
            self.counts.deadline(),
            self.watchers_deadline(),
            self.spares.deadline(config),
            self.preloaded.deadline(config),
        ])
    }

    pub fn tick(&mut self, cx: &mut SessionContext) {
        if self.agents.deadline().is_some_and(|due| due <= cx.now()) {
            self.feed(Event::Tick, cx);
        }
        self.progress.tick(&self.agents, &self.transcripts, cx);
        self.answer_watchers(cx.now(), cx);
        self.counts.tick(&self.agents, self.id, cx);
        self.spares.tick(self.id, &mut self.children, cx);
        self.preloaded.tick(cx);
    }
}
