//! Checks worktrees before runs and removes them afterwards, and keeps the two from racing each other.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use tokio::sync::oneshot;

use super::Server;
use super::git_queues::GitQueues;
use crate::agents::{AgentId, Event, RunId, Worktree};
use crate::git::{removal, worktree};

#[derive(Default)]
pub struct Worktrees {
    pub git: GitQueues,
    uses: HashMap<PathBuf, Arc<Uses>>,
}

/// Orders the runs in one worktree with the jobs that remove it or commit in it.
#[derive(Default)]
struct Uses {
    runs_begun: AtomicU64,
    /// Held during such a job. A run's check waits for it.
    busy: Mutex<()>,
}

/// Lets a job change a worktree, unless a run has begun there since this was made.
pub struct Reservation {
    uses: Arc<Uses>,
    runs_begun: u64,
}

impl Reservation {
    pub fn run<T>(self, job: impl FnOnce() -> T) -> Option<T> {
        let _busy = self
            .uses
            .busy
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        (self.uses.runs_begun.load(Ordering::SeqCst) == self.runs_begun).then(job)
    }
}

impl Worktrees {
    pub fn reserve(&mut self, path: &Path) -> Reservation {
        let uses = self.uses.entry(path.into()).or_default().clone();
        Reservation {
            runs_begun: uses.runs_begun.load(Ordering::SeqCst),
            uses,
        }
    }
}

impl Server {
    /// Only making a worktree again waits in its repository's queue, where another agent's fetch may be stalled.
    pub(super) fn set_up(&mut self, run: RunId) {
        let Some(worktree) = self
            .conversation
            .agents
            .get(&run.agent)
            .and_then(|agent| agent.spec.worktree.clone())
        else {
            return;
        };
        let uses = self
            .worktrees
            .uses
            .entry(worktree.path.clone())
            .or_default()
            .clone();
        uses.runs_begun.fetch_add(1, Ordering::SeqCst);
        let (git, mailbox) = (self.worktrees.git.clone(), self.mailbox.clone());
        let (session, cancel) = (self.cwd(), self.conversation.closed.clone());
        let answer = move |outcome: Result<Vec<String>>| {
            let outcome =
                outcome.map_err(|error| format!("The agent's worktree cannot be used: {error:#}."));
            mailbox.then(move |server| server.feed(Event::SetUp { run, outcome }));
        };
        tokio::task::spawn_blocking(move || {
            drop(uses.busy.lock());
            match worktree::is_present(&worktree) {
                Ok(false) => git.run(&worktree.repo.clone(), move || {
                    answer(worktree::remake(&worktree, &session, &cancel))
                }),
                checked => answer(checked.map(|_| Vec::new())),
            }
        });
    }

    /// Removes a new worktree whose agent did not start, unless another agent has taken it.
    pub(super) fn take_back_if_unused(&mut self, created: worktree::Created) {
        let Worktree { repo, path, .. } = created.worktree.clone();
        if !self
            .conversation
            .agents
            .all()
            .iter()
            .any(|agent| agent.spec.cwd.starts_with(&path))
        {
            let reservation = self.worktrees.reserve(&path);
            self.worktrees
                .git
                .run(&repo, move || _ = reservation.run(|| created.take_back()));
        }
    }

    pub(super) fn tidy(&mut self, agent: AgentId) {
        let Some(worktree) = self
            .conversation
            .agents
            .get(&agent)
            .and_then(|agent| agent.spec.worktree.clone())
        else {
            return;
        };
        let reservation = self.worktrees.reserve(&worktree.path);
        let (git, mailbox) = (self.worktrees.git.clone(), self.mailbox.clone());
        let (working, finished) = oneshot::channel::<()>();
        let (id, repo) = (agent.clone(), worktree.repo.clone());
        let remove = move || {
            let _working = working;
            if let Some(removed) = reservation.run(|| removal::remove_if_clean(&worktree)) {
                let again = removed.is_err();
                let note = removed.unwrap_or_else(|error| {
                    format!(
                        "The worktree could not be removed, which will be tried again: {error:#}"
                    )
                });
                mailbox.then(move |server| server.feed(Event::RemovalTried { agent, note, again }));
            }
        };
        self.conversation.children.after_exit(id, async move {
            git.run(&repo, remove);
            let _ = finished.await;
        });
    }
}
