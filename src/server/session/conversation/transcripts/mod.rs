//! The transcripts in memory. One is read from disk when it is needed, and old ones are dropped.

mod search;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::path::PathBuf;

use serde_json::Value;

use super::ConversationMessage;
use crate::agents::{Agent, AgentId, Agents, Error, Millis, RequestId};
use crate::backend::pi::session;
use crate::protocol::page::Version;
use crate::server::jobs::Queue;
use crate::server::session::context::SessionContext;
use crate::transcript::{self, Block, Tone, Transcript, Update};
use crate::view::Source;

/// Transcripts kept of agents that have no process and are not on screen.
const MAX_KEPT: usize = 24;

pub enum TranscriptMessage {
    /// What comes before the part that has been read so far.
    Part(Box<Transcript>),
    Loaded(Result<(), Error>),
}

#[derive(Default)]
pub struct Transcripts {
    loaded: HashMap<AgentId, Transcript>,
    /// Agents whose transcripts are only on disk, with the names of their session files.
    unloaded: HashMap<AgentId, String>,
    loading: HashSet<AgentId>,
    /// Counts the changes to all transcripts.
    changes: u64,
    /// The value of `changes` when an agent's blocks were last numbered anew.
    generations: HashMap<AgentId, u64>,
    search: search::Search,
}

impl Transcripts {
    pub fn on_disk(agents: &Agents, conversation: u64) -> Self {
        // A page may still hold versions from the last time that this conversation was open.
        let changes = conversation << 32;
        let files = agents
            .all()
            .iter()
            .map(|agent| (agent.id.clone(), agent.session_name()));
        Self {
            unloaded: files.collect(),
            changes,
            generations: (agents.all().iter())
                .map(|agent| (agent.id.clone(), changes))
                .collect(),
            ..Self::default()
        }
    }

    pub fn loaded(&self) -> &HashMap<AgentId, Transcript> {
        &self.loaded
    }

    pub fn has_unloaded(&self) -> bool {
        !self.unloaded.is_empty()
    }

    pub fn changes(&self) -> u64 {
        self.changes
    }

    pub fn version(&self, agent: &AgentId) -> Version {
        Version {
            generation: self.generations.get(agent).copied().unwrap_or(0),
            revision: self.loaded.get(agent).map_or(0, Transcript::revision),
        }
    }

    /// A transcript that is only on disk stays there. One that is being loaded is whole only there.
    pub fn source(&self, agent: &Agent, cx: &SessionContext) -> Source {
        let folder = cx.folder;
        let version = self.version(&agent.id);
        match self.unloaded.get(&agent.id) {
            Some(name) => Source::file(folder.path().join(name), version),
            None if self.loading.contains(&agent.id) => {
                Source::file(folder.path().join(agent.session_name()), version)
            }
            None => {
                let transcript = self.loaded.get(&agent.id).cloned();
                Source::memory(transcript.unwrap_or_default(), version)
            }
        }
    }

    fn begin_generation(&mut self, agent: &AgentId) {
        self.changes += 1;
        self.generations.insert(agent.clone(), self.changes);
    }

    pub fn apply(&mut self, agent: &AgentId, change: Update) {
        self.changes += 1;
        self.loaded.entry(agent.clone()).or_default().apply(change);
    }

    pub fn add_notice(&mut self, agent: &AgentId, tone: Tone, text: String, now: Millis) {
        self.apply(agent, Update::Clock(now));
        self.apply(agent, Update::Add(Block::Notice(tone, text)));
    }

    /// Reads the session file from its end, so that the newest part shows first.
    pub fn load(&mut self, agent: &Agent, cx: &SessionContext) {
        let Some(name) = self.unloaded.remove(&agent.id) else {
            return;
        };
        self.loading.insert(agent.id.clone());
        self.begin_generation(&agent.id);
        let file = cx.folder.path().join(name);
        let must_exist = agent.was_prompted();
        let wait_for_writes = cx.folder.wait_for_writes();
        let send = cx.sender();
        let id = agent.id.clone();
        let read = move || {
            wait_for_writes();
            let send = |part| {
                send(ConversationMessage::Transcript(
                    id.clone(),
                    TranscriptMessage::Part(Box::new(part)),
                ))
            };
            match session::read_from_end(&file, send) {
                Err(error) if must_exist || error.kind() != ErrorKind::NotFound => Err(
                    Error::failed(format!("Cannot read {}: {error}", file.display())),
                ),
                _ => Ok(()),
            }
        };
        let id = agent.id.clone();
        cx.run(Queue::Parallel, read, |read| {
            ConversationMessage::Transcript(id, TranscriptMessage::Loaded(read))
        });
    }

    pub fn receive(&mut self, agent: AgentId, message: TranscriptMessage) {
        self.begin_generation(&agent);
        let mut earlier = Transcript::default();
        match message {
            TranscriptMessage::Part(part) => earlier = *part,
            TranscriptMessage::Loaded(read) => {
                self.loading.remove(&agent);
                let Err(error) = read else { return };
                earlier.apply(Update::Add(Block::Notice(Tone::Error, error.message)));
            }
        }
        self.loaded.entry(agent).or_default().prepend(earlier);
    }

    /// Session files are written on the journal's thread, so a result is delivered only after its transcript.
    pub fn append(&self, agent: AgentId, file: PathBuf, entry: Value, cx: &SessionContext) {
        let files = cx.session_files.clone();
        let send = cx.sender();
        cx.folder.after_writes(move || {
            if let Err(error) = files.append(&file, session::line(entry).into_bytes()) {
                let text = format!(
                    "Cannot write {}: {error}. The agent goes on.",
                    file.display()
                );
                send(ConversationMessage::Show(
                    agent,
                    vec![Update::Add(Block::Notice(Tone::Error, text))],
                ));
            }
        });
    }

    /// Only our own notices are lost, since the session files have the rest.
    pub fn unload_old(&mut self, agents: &Agents, is_in_use: impl Fn(&AgentId) -> bool) {
        if self.loaded.len() <= MAX_KEPT {
            return;
        }
        let unused = self
            .loaded
            .keys()
            .filter(|id| !is_in_use(id) && !self.loading.contains(id));
        let mut ended: Vec<&Agent> = unused
            .filter_map(|id| agents.get(id))
            .filter(|agent| !agent.run.is_active())
            .collect();
        ended.sort_by_key(|agent| agent.run.ending().map(|ending| Reverse(ending.at)));
        for agent in ended.into_iter().skip(MAX_KEPT) {
            let unloaded = self.loaded.remove(&agent.id);
            tokio::task::spawn_blocking(move || drop(unloaded));
            self.begin_generation(&agent.id);
            self.unloaded.insert(agent.id.clone(), agent.session_name());
        }
    }

    /// Replies with the whole transcript as JSON, which a job builds.
    pub fn send_log(&self, request: RequestId, agent: &Agent, cx: &SessionContext) {
        if self.unloaded.contains_key(&agent.id) || self.loading.contains(&agent.id) {
            let file = cx.folder.path().join(agent.session_name());
            return cx.jobs.answer(Queue::Parallel, request, move || {
                let read = session::read(&file).map_err(|error| {
                    Error::failed(format!("cannot read {}: {error}", file.display()))
                })?;
                Ok(transcript::to_json(read.blocks()))
            });
        }
        let blocks = self
            .loaded
            .get(&agent.id)
            .map_or(Vec::new(), |loaded| loaded.blocks().to_vec());
        cx.jobs.answer(Queue::Parallel, request, move || {
            Ok(transcript::to_json(&blocks))
        });
    }
}
