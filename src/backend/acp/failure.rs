//! Notices a failure that a program reports in its updates, before it ends the turn as if all were well.

use agent_client_protocol_schema::v1::{ContentBlock, NoticeSeverity, SessionUpdate};
use serde_json::Value;

use crate::agents::figures::excerpt;

/// What the updates of one turn have said about failures.
#[derive(Default)]
pub struct Failure {
    /// Codex has set its thread's status to `systemError`.
    has_system_error: bool,
    /// Codex sends the reason as a piece of text that belongs to no message.
    reason: Option<String>,
    /// Gemini has retried a model request, and no request has been completed since.
    is_retrying: bool,
    last_warning: Option<String>,
}

impl Failure {
    pub fn observe(&mut self, update: &SessionUpdate) {
        match update {
            SessionUpdate::SessionInfoUpdate(info) => {
                let meta = Value::from(info.meta.clone());
                match meta["codex"]["threadStatus"]["type"].as_str() {
                    Some("systemError") => self.has_system_error = true,
                    Some("active") => self.has_system_error = false,
                    _ => {}
                }
            }
            SessionUpdate::AgentMessageChunk(chunk) if chunk.message_id.is_none() => {
                if let ContentBlock::Text(text) = &chunk.content {
                    self.reason = Some(text.text.clone());
                }
            }
            SessionUpdate::Notice(notice) if notice.severity != NoticeSeverity::Info => {
                let lines = [&notice.title].into_iter().chain(&notice.description);
                self.last_warning = Some(Vec::from_iter(lines.cloned()).join("\n"));
            }
            SessionUpdate::AgentThoughtChunk(_) => self.is_retrying |= is_retry(update),
            SessionUpdate::UsageUpdate(_) | SessionUpdate::ToolCall(_) => self.is_retrying = false,
            _ => {}
        }
    }

    /// A warning may be all that says why a turn has no answer.
    pub fn with_last_warning(&self, error: String) -> String {
        match &self.last_warning {
            Some(warning) => format!("{error} Its last warning: {}", excerpt(warning, 2_000)),
            None => error,
        }
    }

    /// Why the turn has failed, if it has.
    pub fn cause(&self) -> Option<String> {
        if self.has_system_error {
            let reason = self.reason.as_deref().unwrap_or("it gave no reason.");
            return Some(excerpt(reason.trim(), 2_000));
        }
        let broken = "its model's answer broke off, and so did each retry.";
        self.is_retrying.then(|| broken.into())
    }
}

/// Whether Gemini says that it asks its model again. The text so far is then no answer.
pub fn is_retry(update: &SessionUpdate) -> bool {
    let SessionUpdate::AgentThoughtChunk(chunk) = update else {
        return false;
    };
    Value::from(chunk.meta.clone())["retry"] == true
}
