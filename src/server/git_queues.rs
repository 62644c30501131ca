//! One queue of git jobs for each repository. Git's locks do not wait, and a slow hook must hold up no other repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use super::worker::Worker;

#[derive(Clone, Default)]
pub struct GitQueues(Arc<Mutex<HashMap<PathBuf, Worker>>>);

impl GitQueues {
    /// `repo` is the repository's main checkout.
    pub fn run(&self, repo: &Path, job: impl FnOnce() + Send + 'static) {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(repo.into())
            .or_insert_with(Worker::new)
            .run(job);
    }

    /// Waits for every job that is queued now.
    pub async fn drain(&self) {
        let workers: Vec<Worker> = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .values()
            .cloned()
            .collect();
        for worker in workers {
            worker.drain().await;
        }
    }
}
