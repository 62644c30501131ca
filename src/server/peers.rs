//! Keeps track of the user's other sessions. Each server tells the others when its questions change, so none has to poll.

use super::clock::take_due;
use super::context::Context;
use super::jobs::Queue;
use super::message::Message;
use crate::agents::Millis;
use crate::protocol::control::Request;
use crate::protocol::servers;

/// While the list of sessions is open.
const LIST_INTERVAL: Millis = 1_000;
/// While another session has a question. A server that is killed cannot say that its questions are gone.
const QUESTION_INTERVAL: Millis = 5_000;

#[derive(Default)]
pub struct Peers {
    refresh_at: Option<Millis>,
    is_refreshing: bool,
    /// The questions that the others have been told of.
    announced: Vec<String>,
}

impl Peers {
    pub fn refresh(&mut self) {
        self.refresh_at = Some(0);
    }

    pub fn refreshed(&mut self, is_listing: bool, has_questions: bool, now: Millis) {
        self.is_refreshing = false;
        let interval = is_listing
            .then_some(LIST_INTERVAL)
            .or(has_questions.then_some(QUESTION_INTERVAL));
        self.refresh_at = self.refresh_at.or(interval.map(|interval| now + interval));
    }

    pub fn deadline(&self) -> Option<Millis> {
        (!self.is_refreshing).then_some(self.refresh_at?)
    }

    pub fn tick(&mut self, cx: &Context) {
        if !self.is_refreshing && take_due(&mut self.refresh_at, cx.now()) {
            self.is_refreshing = true;
            cx.jobs.run(
                Queue::Parallel,
                || Ok(servers::with_screens()),
                |all| Message::SessionsListed(all.unwrap_or_default()),
            );
        }
    }

    pub fn announce(&mut self, questions: Vec<String>, cx: &Context) {
        if std::mem::replace(&mut self.announced, questions) != self.announced {
            let own_id = cx.server_id.clone();
            cx.jobs.run_or_warn(Queue::Parallel, move || {
                servers::tell_others(&own_id, || Request::QuestionsChanged);
                Ok(())
            });
        }
    }
}
