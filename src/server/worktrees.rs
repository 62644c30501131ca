//! Keeps the making and the removing of worktrees from racing each other.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use tokio::sync::oneshot;

use super::Server;
use super::worker::Worker;
use crate::agents::{AgentId, Event, Worktree};
use crate::git::worktree;

pub struct Worktrees {
    /// Does all of git's writing, one job after another.
    pub git: Worker,
    /// How often a process has been started in each worktree.
    entries: HashMap<PathBuf, Arc<AtomicU64>>,
}

impl Worktrees {
    pub fn new() -> Self {
        Self { git: Worker::new(), entries: HashMap::new() }
    }

    /// Calls off any removal that has not begun. Gives a blocking job that has the worktree exist.
    pub fn enter(&mut self, worktree: Worktree) -> impl FnOnce() -> Result<()> + Send + use<> {
        self.entries.entry(worktree.path.clone()).or_default().fetch_add(1, Ordering::SeqCst);
        let (done, made) = oneshot::channel();
        self.git.run(move || drop(done.send(worktree::ensure_exists(&worktree))));
        move || made.blocking_recv()?
    }
}

impl Server {
    pub(super) fn tidy(&mut self, agent: AgentId) {
        let Some(worktree) = self.conversation.agents.get(&agent).and_then(|agent| agent.spec.worktree.clone()) else {
            return;
        };
        let entries = self.worktrees.entries.entry(worktree.path.clone()).or_default().clone();
        let (before, git, mailbox) = (entries.load(Ordering::SeqCst), self.worktrees.git.clone(), self.mailbox.clone());
        let (working, finished) = oneshot::channel::<()>();
        let id = agent.clone();
        let remove = move || {
            let _working = working;
            if entries.load(Ordering::SeqCst) == before {
                let removed = worktree::remove_if_clean(&worktree);
                let again = removed.is_err();
                let note = removed.unwrap_or_else(|error| {
                    format!("The worktree could not be removed, which will be tried again: {error:#}")
                });
                mailbox.then(move |server| server.feed(Event::Tidied { agent, note, again }));
            }
        };
        self.conversation.children.after_exit(id, async move {
            git.run(remove);
            let _ = finished.await;
        });
    }
}
