//! Loads the transcript of a restored agent, when it is first needed.

use std::io::ErrorKind;

use super::Server;
use crate::agents::AgentId;
use crate::backend::pi::session;
use crate::transcript::{Block, Change, Tone, Transcript};

impl Server {
    pub(super) fn load_transcript(&mut self, id: &AgentId) {
        let conversation = &mut self.conversation;
        let Some(name) = conversation.unloaded.remove(id) else { return };
        let (file, id, mailbox) = (conversation.folder().join(name), id.clone(), self.mailbox.clone());
        let ran = conversation.agents.get(&id).is_some_and(|agent| agent.runs().any(|run| run.tally.prompted));
        tokio::task::spawn_blocking(move || {
            let earlier = session::read(&file).unwrap_or_else(|error| {
                let mut transcript = Transcript::default();
                if ran || error.kind() != ErrorKind::NotFound {
                    transcript.apply(Change::Add(Block::Notice(
                        Tone::Error,
                        format!("Cannot read {}: {error}", file.display()),
                    )));
                }
                transcript
            });
            mailbox.then(move |server| {
                if server.conversation.agents.get(&id).is_some() {
                    server.conversation.transcripts.entry(id).or_default().prepend(earlier);
                }
            });
        });
    }

    pub(super) fn load_open_transcripts(&mut self) {
        if self.conversation.unloaded.is_empty() {
            return;
        }
        let Some((screen, world)) = self.view() else { return };
        for agent in screen.ui.agents_in_view(&world).into_iter().cloned().collect::<Vec<_>>() {
            self.load_transcript(&agent);
        }
    }
}
