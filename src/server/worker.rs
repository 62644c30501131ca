//! A thread that does blocking jobs one after another.

use std::sync::mpsc;

#[derive(Clone)]
pub struct Worker(mpsc::Sender<Box<dyn FnOnce() + Send>>);

impl Worker {
    pub fn new() -> Self {
        let (jobs, queue) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        std::thread::spawn(move || queue.into_iter().for_each(|job| job()));
        Self(jobs)
    }

    pub fn run(&self, job: impl FnOnce() + Send + 'static) {
        let _ = self.0.send(Box::new(job));
    }

    /// Waits for every job that is queued now.
    pub async fn drain(&self) {
        let (working, done) = tokio::sync::oneshot::channel::<()>();
        self.run(move || drop(working));
        let _ = done.await;
    }
}
