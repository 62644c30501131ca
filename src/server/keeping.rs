//! Writes the session files of agents whose own process does not.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Server;
use crate::agents::AgentId;
use crate::backend::pi::session;
use crate::store::{self, RETRY_AFTER};
use crate::transcript::{Block, Change, Tone};

/// What each file has not taken yet. It outlasts the agent's process and its conversation.
#[derive(Default)]
pub struct Unwritten(BTreeMap<PathBuf, Vec<u8>>);

impl Unwritten {
    pub fn flush(&mut self) {
        // A folder that has been deleted will never take it.
        self.0.retain(|file, backlog| {
            append(file, backlog).is_err_and(|error| error.kind() != io::ErrorKind::NotFound)
        });
    }
}

fn append(file: &Path, backlog: &mut Vec<u8>) -> io::Result<()> {
    store::drain(
        backlog,
        &mut File::options().create(true).append(true).open(file)?,
    )
}

impl Server {
    /// On the loop, because whatever follows may read the file. It is one append, and is not synced.
    pub(super) fn keep(&mut self, agent: &AgentId, file: PathBuf, entry: Value) {
        let mut line = session::line(entry).into_bytes();
        if let Some(backlog) = self.unwritten.0.get_mut(&file) {
            backlog.extend(line);
        } else if let Err(error) = append(&file, &mut line) {
            let text = format!(
                "Cannot write {}: {error}. The agent goes on.",
                file.display()
            );
            self.conversation
                .change(agent, Change::Add(Block::Notice(Tone::Error, text)));
            if self.unwritten.0.is_empty() {
                self.write_later();
            }
            self.unwritten.0.insert(file, line);
        }
    }

    fn write_later(&self) {
        let mailbox = self.mailbox.clone();
        tokio::spawn(async move {
            tokio::time::sleep(RETRY_AFTER).await;
            mailbox.then(|server| {
                server.unwritten.flush();
                if !server.unwritten.0.is_empty() {
                    server.write_later();
                }
            });
        });
    }
}
