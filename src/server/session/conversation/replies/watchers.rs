//! Decides when the browser view gets the list of agents. Its process asks again after each answer, so a slow page only
//! gets fewer answers.

use crate::agents::{Millis, RequestId};
use crate::protocol::page::Revision;
use crate::server::context::Context;

const MIN_INTERVAL: Millis = 80;
/// An answer comes this often even without a change, which shows that the server is alive.
const MAX_INTERVAL: Millis = 5_000;

#[derive(Default)]
pub struct Watchers {
    waiting: Vec<Watcher>,
    answered_at: Millis,
}

struct Watcher {
    request: RequestId,
    seen: Revision,
    asked_at: Millis,
}

impl Watcher {
    fn due_time(&self, revision: Revision, answered_at: Millis) -> Millis {
        if self.seen == revision {
            self.asked_at + MAX_INTERVAL
        } else {
            answered_at + MIN_INTERVAL
        }
    }
}

impl Watchers {
    pub fn add(&mut self, request: RequestId, seen: Revision, asked_at: Millis) {
        self.waiting.push(Watcher {
            request,
            seen,
            asked_at,
        });
    }

    /// A page asks again right after each answer.
    pub fn has_any(&self, now: Millis) -> bool {
        !self.waiting.is_empty() || now < self.answered_at + MAX_INTERVAL
    }

    pub fn deadline(&self, revision: Revision) -> Option<Millis> {
        let waiting = self.waiting.iter();
        waiting
            .map(|watcher| watcher.due_time(revision, self.answered_at))
            .min()
    }

    /// The pages that are to get the list of agents by this time.
    pub fn take_due(&mut self, time: Millis, revision: Revision, cx: &Context) -> Vec<RequestId> {
        self.waiting
            .retain(|watcher| cx.pending.is_open(watcher.request));
        let is_due = |watcher: &mut Watcher| watcher.due_time(revision, self.answered_at) <= time;
        let due = self.waiting.extract_if(.., is_due);
        let due = Vec::from_iter(due.map(|watcher| watcher.request));
        if !due.is_empty() {
            self.answered_at = cx.now();
        }
        due
    }
}
