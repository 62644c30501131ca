//! Which transcripts are in memory: one is read from disk when it is needed, and old ones are let go.

use std::cmp::Reverse;
use std::io::ErrorKind;

use super::Server;
use super::conversation::Conversation;
use crate::agents::AgentId;
use crate::backend::pi::session;
use crate::transcript::{Block, Change, Tone, Transcript};

/// Transcripts kept of agents that have no process and are not on screen.
const MOST_KEPT: usize = 24;

impl Server {
    pub(super) fn load_transcript(&mut self, id: &AgentId) {
        let conversation = &mut self.conversation;
        let Some(name) = conversation.unloaded.remove(id) else {
            return;
        };
        let (file, id, mailbox) = (
            conversation.folder().join(name),
            id.clone(),
            self.mailbox.clone(),
        );
        let ran = conversation
            .agents
            .get(&id)
            .is_some_and(|agent| agent.was_prompted());
        conversation.loading.insert(id.clone());
        tokio::task::spawn_blocking(move || {
            let give = |earlier| {
                let id = id.clone();
                mailbox.then(move |server| {
                    let Conversation {
                        agents,
                        transcripts,
                        ..
                    } = &mut server.conversation;
                    if agents.get(&id).is_some() {
                        transcripts.entry(id).or_default().prepend(earlier);
                    }
                });
            };
            if let Err(error) = session::read_from_end(&file, give)
                && (ran || error.kind() != ErrorKind::NotFound)
            {
                let mut notice = Transcript::default();
                notice.apply(Change::Add(Block::Notice(
                    Tone::Error,
                    format!("Cannot read {}: {error}", file.display()),
                )));
                give(notice);
            }
            mailbox.then(move |server| _ = server.conversation.loading.remove(&id));
        });
    }

    /// Their session files have all but our own notices.
    pub(super) fn unload_old_transcripts(&mut self) {
        if self.conversation.transcripts.len() <= MOST_KEPT {
            return;
        }
        let in_view = self.agents_in_view();
        let Conversation {
            agents,
            transcripts,
            unloaded,
            loading,
            children,
            ..
        } = &mut self.conversation;
        let at_rest = transcripts
            .keys()
            .filter(|id| !children.has(id) && !loading.contains(id) && !in_view.contains(id));
        let mut at_rest: Vec<_> = at_rest
            .filter_map(|id| agents.get(id))
            .filter(|agent| !agent.run.is_active())
            .collect();
        at_rest.sort_by_key(|agent| agent.run.ending().map(|ending| Reverse(ending.at)));
        for agent in at_rest.into_iter().skip(MOST_KEPT) {
            transcripts.remove(&agent.id);
            unloaded.insert(agent.id.clone(), agent.session_name());
        }
    }

    fn agents_in_view(&mut self) -> Vec<AgentId> {
        let Some((screen, app)) = self.view() else {
            return Vec::new();
        };
        screen
            .ui
            .agents_in_view(&app)
            .into_iter()
            .cloned()
            .collect()
    }

    pub(super) fn load_open_transcripts(&mut self) {
        if self.conversation.unloaded.is_empty() {
            return;
        }
        self.agents_in_view()
            .iter()
            .for_each(|agent| self.load_transcript(agent));
    }
}
