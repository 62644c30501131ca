//! Keeps the jobs that change a worktree from racing with a run that begins in it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use crate::git::Cancel;
use crate::platform::lock;

/// It outlasts conversations, because a job may still be running when its conversation opens again.
#[derive(Default)]
pub struct Worktrees {
    uses: RefCell<HashMap<PathBuf, Arc<Uses>>>,
    /// Cancels the landings and snapshots that shutdown has waited too long for.
    pub overdue: Cancel,
}

#[derive(Default)]
struct Uses {
    runs_begun: AtomicU64,
    /// Held while a job removes the worktree or commits in it.
    changing: Mutex<()>,
}

/// Lets a job change a worktree, unless a run has begun there since the reservation was made.
pub struct Reservation {
    uses: Arc<Uses>,
    runs_begun: u64,
}

impl Reservation {
    pub fn run<T>(self, job: impl FnOnce() -> T) -> Option<T> {
        let _changing = lock(&self.uses.changing);
        (self.uses.runs_begun.load(Ordering::SeqCst) == self.runs_begun).then(job)
    }
}

impl Worktrees {
    pub fn reserve(&self, path: &Path) -> Reservation {
        let uses = self.uses_of(path);
        Reservation {
            runs_begun: uses.runs_begun.load(Ordering::SeqCst),
            uses,
        }
    }

    /// Cancels the reservations that have not been used. The returned function blocks until a job
    /// that is already changing the worktree has finished.
    pub fn begin_run(&self, path: &Path) -> impl FnOnce() + Send + use<> {
        let uses = self.uses_of(path);
        uses.runs_begun.fetch_add(1, Ordering::SeqCst);
        move || drop(uses.changing.lock())
    }

    fn uses_of(&self, path: &Path) -> Arc<Uses> {
        self.uses
            .borrow_mut()
            .entry(path.into())
            .or_default()
            .clone()
    }
}
