//! Collects a driver's steps, and frames its JSON-RPC messages.

use std::collections::HashMap;

use agent_client_protocol_schema::v1::Error;
use serde::Serialize;
use serde_json::{Value, json};

use crate::agents::Report;
use crate::backend::Step;
use crate::backend::pi::messages as pi;
use crate::transcript::{Tone, Update};

/// What one of our requests is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Initialize,
    OpenSession,
    Choose,
    Prompt,
    Steer,
}

#[derive(Default)]
pub struct Output {
    steps: Vec<Step>,
    last_id: u64,
    unanswered: HashMap<u64, Purpose>,
}

impl Output {
    pub fn take(&mut self) -> Vec<Step> {
        std::mem::take(&mut self.steps)
    }

    pub fn push(&mut self, step: Step) {
        self.steps.push(step);
    }

    pub fn report(&mut self, report: Report) {
        self.push(Step::Report(report));
    }

    pub fn change(&mut self, change: Update) {
        self.push(Step::Change(change));
    }

    /// A line that only the open transcript shows.
    pub fn notice(&mut self, tone: Tone, text: String) {
        self.change(Update::notice(tone, text));
    }

    /// Adds a message in Pi's shape to the transcript and the session file.
    pub fn show(&mut self, message: Value) {
        self.steps.extend(pi::finished(&message).map(Step::Change));
        self.store(message);
    }

    pub fn store(&mut self, message: Value) {
        self.push(Step::AppendToSession(
            json!({ "type": "message", "message": message }),
        ));
    }

    pub fn request(&mut self, purpose: Purpose, method: &str, params: impl Serialize) {
        self.last_id += 1;
        self.unanswered.insert(self.last_id, purpose);
        self.write(json!({ "id": self.last_id, "method": method, "params": params }));
    }

    /// `None` if the response belongs to no request of ours.
    pub fn answered(&mut self, id: &Value) -> Option<Purpose> {
        self.unanswered.remove(&id.as_u64()?)
    }

    pub fn notify(&mut self, method: &str, params: impl Serialize) {
        self.write(json!({ "method": method, "params": params }));
    }

    pub fn respond(&mut self, id: &Value, result: impl Serialize) {
        self.write(json!({ "id": id, "result": result }));
    }

    pub fn refuse(&mut self, id: &Value, error: Error) {
        self.write(json!({ "id": id, "error": error }));
    }

    fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.push(Step::Write(message));
    }
}
