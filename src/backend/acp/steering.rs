//! Holds messages until the agent can read them, so that the user can still recall them.

use agent_client_protocol_schema::v1::{ContentBlock, SessionId};
use serde_json::json;

use super::output::{Output, Purpose};
use crate::agents::{Report, When};

#[derive(Default)]
pub struct Steering {
    held: Vec<(String, When)>,
    /// The messages that were sent during a turn, until the agent says whether it took them.
    sent: Option<Vec<String>>,
}

/// An agent takes text that starts with `/` for one of its commands.
pub fn as_prompt(text: &str) -> Vec<ContentBlock> {
    if text.trim_start().starts_with('/') {
        vec![format!("Message: {text}").into()]
    } else {
        vec![text.into()]
    }
}

impl Steering {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn is_sending(&self) -> bool {
        self.sent.is_some()
    }

    pub fn hold(&mut self, text: String, when: When, out: &mut Output) {
        self.held.push((text, when));
        self.report(out);
    }

    pub fn take(&mut self, out: &mut Output) -> Vec<String> {
        let texts = self.held.drain(..).map(|(text, _)| text).collect();
        self.report(out);
        texts
    }

    /// The core still lists the messages, so the run's result says that they were not read.
    pub fn abandon(&mut self) {
        *self = Self::default();
    }

    /// Sends the steers, and a note on the budget, into the running turn.
    pub fn send(&mut self, note: Option<String>, session: &SessionId, out: &mut Output) {
        if self.is_sending() {
            return;
        }
        let due = self
            .held
            .extract_if(.., |(_, when)| *when == When::NextStep);
        let due = Vec::from_iter(due.map(|(text, _)| text));
        let text = Vec::from_iter(due.iter().cloned().chain(note)).join("\n\n");
        if text.is_empty() {
            return;
        }
        let meta = json!({ "steering": { "idleBehavior": "promptRequired" } });
        let params = json!({ "sessionId": session, "prompt": as_prompt(&text), "_meta": meta });
        out.request(Purpose::Steer, "_session/steering", params);
        self.sent = Some(due);
    }

    /// Returns the messages that the agent has read. If it took none, they wait for the end of the turn.
    pub fn answered(&mut self, is_taken: bool, out: &mut Output) -> Vec<String> {
        let mut sent = self.sent.take().unwrap_or_default();
        if !is_taken {
            let again = sent.drain(..).map(|text| (text, When::AfterRun));
            self.held.splice(..0, again);
        }
        self.report(out);
        sent
    }

    fn report(&self, out: &mut Output) {
        let held = self.held.iter().map(|(text, _)| text);
        let unread = self.sent.iter().flatten().chain(held);
        out.report(Report::Pending(unread.cloned().collect()));
    }
}
