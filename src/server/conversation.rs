//! The open conversation: its core, its records on disk, and the carrying out of the core's effects.

use std::collections::{HashMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;
use tempfile::TempDir;

use super::Server;
use super::answers::OpenCall;
use super::attention::Attention;
use super::children::Children;
use super::shell::{Shell, Started};
use super::spares::Spares;
use crate::agents::{AgentId, Agents, Caller, Effect, Event, Limits, Millis, RequestId, RunId};
use crate::git::Cancel;
use crate::platform::process::Signal;
use crate::protocol::extension::{Session, ToExtension};
use crate::store::{self, ConversationLock, History, Journal};
use crate::transcript::{Block, Change, Tone, Transcript};

pub struct Conversation {
    /// Pi's id for the session. `None` between sessions.
    id: Option<String>,
    /// `None` when there is nowhere to keep agents, and so there can be none.
    pub home: Option<Home>,
    pub agents: Agents,
    pub transcripts: HashMap<AgentId, Transcript>,
    /// Agents whose transcripts are only on disk, and their session files; and those that are being read.
    pub unloaded: HashMap<AgentId, String>,
    pub loading: HashSet<AgentId>,
    pub children: Children,
    pub spares: Spares,
    pub calls: HashMap<RequestId, OpenCall>,
    /// Characters of results that calls have given the model in its current turn.
    pub told: usize,
    pub nested_calls: u64,
    /// Shell commands that wait for runs to end.
    pub watchers: Vec<(Vec<RunId>, Shell)>,
    /// Agents that the user has asked for, while Pi is asked what they would inherit.
    pub offers: VecDeque<Started>,
    pub attention: Attention,
    /// Why the core has just turned the user down.
    refusal: Option<String>,
    /// Ended runs whose cost Pi has not been told.
    pub unbilled: Vec<RunId>,
    /// Calls whose agent is being prepared, and whether each has been aborted meanwhile.
    pub preparing: HashMap<RequestId, bool>,
    /// When calls that wait are next told how their agents are doing.
    pub progress_due: Option<Millis>,
    /// The request of a one-shot Pi that will not exit while agents work.
    pub lingering: Option<u64>,
    /// The ids in the outbox when the extension was last poked.
    poked: Vec<String>,
    /// Ends the fetches and checkouts for this conversation's agents when it closes.
    pub closed: Cancel,
}

pub struct Home {
    pub folder: PathBuf,
    pub journal: Journal,
    tenure: Tenure,
}

/// What makes the folder ours.
enum Tenure {
    Claimed {
        _claim: ConversationLock,
    },
    /// The conversation is not saved, and its agents' files go with it.
    Temporary {
        _folder: TempDir,
    },
}

impl Conversation {
    pub fn none(limits: Limits) -> Self {
        let (transcripts, unloaded, children, calls, preparing, poked) = Default::default();
        let agents = Agents::new(limits);
        Self {
            id: None,
            home: None,
            agents,
            transcripts,
            unloaded,
            children,
            calls,
            loading: HashSet::new(),
            spares: Spares::default(),
            told: 0,
            watchers: Vec::new(),
            offers: VecDeque::new(),
            attention: Attention::default(),
            refusal: None,
            nested_calls: 0,
            unbilled: Vec::new(),
            preparing,
            progress_due: None,
            lingering: None,
            poked,
            closed: Cancel::default(),
        }
    }

    pub fn is_open(&self) -> bool {
        self.id.is_some()
    }

    pub fn folder(&self) -> &Path {
        self.home
            .as_ref()
            .map_or(Path::new(""), |home| &home.folder)
    }

    pub fn change(&mut self, agent: &AgentId, change: Change) {
        self.transcripts
            .entry(agent.clone())
            .or_default()
            .apply(change);
    }
}

/// If another launch has the conversation open, gives its server's id instead.
fn load(session: &Session, server: &str) -> Result<Result<(PathBuf, Tenure, History), String>> {
    let Some(file) = &session.file else {
        let folder = tempfile::Builder::new()
            .prefix("pi-agents-")
            .tempdir()
            .context("cannot create a temporary folder")?;
        return Ok(Ok((
            folder.path().join("agents"),
            Tenure::Temporary { _folder: folder },
            History::default(),
        )));
    };
    let claim = match ConversationLock::take(file, server)? {
        Ok(claim) => claim,
        Err(rival) => return Ok(Err(rival)),
    };
    let folder = store::folder_for(file);
    let history = store::read(&folder)?;
    Ok(Ok((folder, Tenure::Claimed { _claim: claim }, history)))
}

impl Server {
    pub(super) fn open_conversation(
        &mut self,
        request: u64,
        session: Session,
        delivered: Vec<String>,
    ) {
        if self.conversation.id.as_ref() == Some(&session.id) {
            // Whatever Pi has been reloaded for, the spares do not have it.
            self.drop_spares(|_| true);
            return self.greet(request, delivered);
        }
        self.close_conversation(None);
        let (mailbox, id) = (self.mailbox.clone(), self.id());
        self.preparer.run(move || {
            let loaded = load(&session, &id);
            mailbox.then(move |server| {
                server.conversation.id = Some(session.id);
                match loaded {
                    Ok(Ok((folder, tenure, history))) => server.move_in(folder, tenure, history),
                    // Pi is still waiting for our answer, so it has not taken a turn.
                    Ok(Err(rival)) => {
                        server.rival = Some(rival);
                        return server.quit(Signal::SIGTERM);
                    }
                    Err(error) => {
                        server.warn(format!("Agents are off in this conversation: {error:#}."))
                    }
                }
                server.greet(request, delivered);
            });
        });
    }

    fn move_in(&mut self, folder: PathBuf, tenure: Tenure, history: History) {
        if !history.damaged.is_empty() {
            let lines: Vec<String> = history
                .damaged
                .iter()
                .take(10)
                .map(usize::to_string)
                .collect();
            self.warn(format!(
                "The journal in {} has unreadable lines ({}). The rest is restored.",
                folder.display(),
                lines.join(", ")
            ));
        }
        let mailbox = self.mailbox.clone();
        let journal = Journal::new(folder.clone(), move |problem| {
            mailbox.then(|server| server.warn(problem))
        });
        self.conversation.home = Some(Home {
            folder,
            journal,
            tenure,
        });
        let (agents, effects) = Agents::restore(
            self.settings.config.limits.clone(),
            history.entries,
            self.clock.now(),
        );
        self.conversation.unloaded = agents
            .all()
            .iter()
            .map(|agent| (agent.id.clone(), agent.session_name()))
            .collect();
        self.conversation.agents = agents;
        self.carry_out(effects);
    }

    fn greet(&mut self, request: u64, delivered: Vec<String>) {
        self.feed(Event::Collected(delivered));
        let ended = self
            .conversation
            .agents
            .all()
            .iter()
            .flat_map(|agent| agent.runs().map(move |run| (agent, run)));
        self.reply(
            request,
            Ok(self.mail(self.bills(ended.filter(|(_, run)| !run.is_active())))),
        );
        self.show_warnings();
    }

    /// Stops and records every agent, and answers `request` once their processes are gone.
    pub(super) fn close_conversation(&mut self, request: Option<u64>) {
        self.conversation.closed.cancel();
        self.feed(Event::Close);
        self.drop_spares(|_| true);
        let closed = std::mem::replace(
            &mut self.conversation,
            Conversation::none(self.settings.config.limits.clone()),
        );
        for call in closed.preparing.keys() {
            self.reply(call.0, Err::<(), _>("The conversation was closed.".into()));
        }
        let answer = request.map(|id| {
            self.parent.sender(&ToExtension::Reply {
                id,
                value: Value::Null,
            })
        });
        let Conversation { home, children, .. } = closed;
        while self.closing.try_join_next().is_some() {}
        self.closing.spawn(async move {
            children.gone().await;
            if let Some(Home {
                journal, tenure, ..
            }) = home
            {
                journal.close().await;
                drop(tenure);
            }
            answer.into_iter().for_each(|send| send());
        });
        if let Some(screen) = &mut self.screen {
            screen.ui.reset();
        }
    }

    pub(super) fn feed(&mut self, event: Event) {
        let effects = self.conversation.agents.handle(event, self.clock.now());
        self.carry_out(effects);
        let outbox = self.conversation.agents.outbox();
        let items: Vec<String> = outbox.items.iter().map(|item| item.id()).collect();
        let settled = outbox.wake || !self.conversation.agents.is_unsettled();
        if items.iter().any(|id| !self.conversation.poked.contains(id)) {
            self.tell(&ToExtension::Poke);
        }
        self.conversation.poked = items;
        if let Some(request) = self.conversation.lingering.take_if(|_| settled) {
            self.reply(request, Ok(()));
        }
        self.answer_watchers();
        self.call_for_attention();
        self.schedule_progress();
        self.schedule_counts();
        self.redraw_soon();
    }

    pub(super) fn feed_for_user(&mut self, event: Event) -> Result<(), String> {
        self.feed(event);
        self.conversation.refusal.take().map_or(Ok(()), Err)
    }

    fn carry_out(&mut self, effects: Vec<Effect>) {
        for effect in effects {
            match (effect, &mut self.screen) {
                (Effect::Record(entry), _) => {
                    if let Some(home) = &self.conversation.home {
                        home.journal.append(*entry);
                    }
                }
                (Effect::SetUp(run), _) => self.set_up(run),
                (Effect::Spawn(agent), _) => self.spawn(&agent),
                (Effect::Command(agent, command), _) => self.command(&agent, command),
                (Effect::Kill(agent), _) => {
                    self.conversation.children.end(&agent);
                    self.conversation.change(&agent, Change::Close);
                }
                (Effect::Answer { call, act, runs }, _) => self.answer(call, act, &runs),
                (
                    Effect::Refuse {
                        caller: Caller::Model { call, .. } | Caller::Parent(call),
                        reason,
                    },
                    _,
                ) => self.refuse(call, reason),
                (
                    Effect::Refuse {
                        caller: Caller::User,
                        reason,
                    },
                    _,
                ) => self.conversation.refusal = Some(reason),
                (Effect::Notice(agent, text), _) => self
                    .conversation
                    .change(&agent, Change::Add(Block::Notice(Tone::Warning, text))),
                (Effect::Recalled(agent, texts), Some(screen)) => screen.ui.recall(agent, texts),
                (Effect::Ended(run), _) => {
                    let status = self
                        .conversation
                        .agents
                        .run(&run)
                        .map(|(_, run)| run.word());
                    tracing::info!(%run, status, "a run has ended");
                    self.conversation.change(&run.agent, Change::Close);
                    self.conversation.unbilled.push(run);
                    self.mailbox.then(Self::unload_old_transcripts);
                }
                (Effect::RemoveWorktree(agent), _) => self.tidy(agent),
                (Effect::CountChanges(run), _) => self.count(run.agent.clone(), Some(run)),
                (Effect::Recalled(..), None) => {}
            }
        }
    }
}
