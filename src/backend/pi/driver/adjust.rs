//! Sends Pi the user's changes of model and their compactions, one at a time and ahead of the next prompt.

use std::collections::VecDeque;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Phase, Pi};
use crate::agents::{Model, Report, Thinking};
use crate::backend::Step;
use crate::transcript::{Tone, Update};

#[derive(Default)]
pub struct Adjustments {
    waiting: VecDeque<Value>,
    /// Pi handles its commands concurrently, so the next one waits for the response.
    is_awaiting_response: bool,
}

impl Pi {
    pub(super) fn set_model(&mut self, model: &Model, thinking: Thinking) {
        self.adjustments.waiting.extend([
            json!({ "type": "set_model", "provider": model.provider, "modelId": model.id }),
            json!({ "type": "set_thinking_level", "level": thinking }),
        ]);
        self.proceed();
    }

    pub(super) fn compact(&mut self, instructions: String) {
        let mut command = json!({ "type": "compact" });
        if !instructions.is_empty() {
            command["customInstructions"] = instructions.into();
        }
        self.adjustments.waiting.push_back(command);
        self.proceed();
    }

    /// Sends the next adjustment, or else the prompt that has waited for them.
    pub(super) fn proceed(&mut self) {
        if self.phase == Phase::Starting || self.adjustments.is_awaiting_response {
            return;
        }
        if let Some(mut command) = self.adjustments.waiting.pop_front() {
            command["id"] = "adjust".into();
            self.adjustments.is_awaiting_response = true;
            self.write(command);
        } else if let Some(prompt) = self.prompt.take() {
            self.refusal = None;
            self.begin(&prompt);
        }
    }

    pub(super) fn model_kept(&mut self, model: &Value) {
        if let Ok(model) = Model::deserialize(model) {
            self.report(Report::HasModel(model));
        }
    }

    pub(super) fn adjusted(&mut self, command: Option<&str>, error: Option<String>) {
        self.adjustments.is_awaiting_response = false;
        // Pi reports a failed compaction in an event too.
        if command == Some("compact") {
            self.report(Report::CompactionEnded);
        } else if let Some(error) = error {
            let notice = Update::notice(Tone::Error, format!("The agent keeps its model: {error}"));
            self.steps.push(Step::Change(notice));
            self.write(json!({ "type": "get_state", "id": "kept model" }));
        }
        self.proceed();
    }
}
