//! Sends prompts and steering messages to Pi, and tracks the messages that it has not read.

use serde_json::json;

use super::{ClearReason, Phase, Pi};
use crate::agents::{Report, When};
use crate::backend::Step;

/// Pi treats a message that starts with `/` as a command, so such a message gets a leading space.
fn escape_command(message: &str) -> String {
    if message.starts_with('/') {
        format!(" {message}")
    } else {
        message.to_owned()
    }
}

impl Pi {
    /// Returns the pending steps. Pi handles commands concurrently, so `clear_queue` is sent only
    /// after every steering message has reached the queue.
    pub(super) fn finish(&mut self) -> Vec<Step> {
        if !self.clear_reasons.is_empty()
            && self.sent.is_empty()
            && !std::mem::replace(&mut self.clearing, true)
        {
            self.write(json!({ "type": "clear_queue", "id": "clear" }));
        }
        std::mem::take(&mut self.steps)
    }

    pub(super) fn begin(&mut self, prompt: &str) {
        (self.phase, self.outcome) = (Phase::Working, None);
        // One of the agent's extensions may already have sent a prompt, which waits for this reply.
        if let Some(request) = self.unprompted.take() {
            self.reply(&request, &self.current_verdict());
        }
        self.write(
            json!({ "type": "prompt", "id": "prompt", "message": escape_command(prompt), "streamingBehavior": "steer" }),
        );
        for (text, when) in std::mem::take(&mut self.held) {
            self.steer(text, when);
        }
    }

    pub(super) fn steer(&mut self, text: String, when: When) {
        self.steers += 1;
        let kind = if when == When::NextStep {
            "steer"
        } else {
            "follow_up"
        };
        self.write(
            json!({ "type": kind, "id": self.steers.to_string(), "message": escape_command(&text) }),
        );
        self.sent.push((self.steers, text));
    }

    pub(super) fn settle(&mut self) {
        self.phase = Phase::Settling;
        self.clear_reasons.push_back(ClearReason::Settle);
    }

    /// Until Pi has acknowledged a message, it cannot be told from an equal one in the queue. So the report waits for that.
    pub(super) fn report_pending(&mut self) {
        if !self.sent.is_empty() {
            return;
        }
        let held = self.held.iter().map(|(text, _)| text);
        let pending = self.queued.iter().chain(held);
        self.report(Report::Pending(pending.cloned().collect()));
    }

    pub(super) fn cleared(&mut self, reason: ClearReason, taken: Vec<String>) {
        self.held
            .splice(0..0, taken.into_iter().map(|text| (text, When::NextStep)));
        let unread = |held: &mut Vec<(String, When)>| {
            held.drain(..).map(|(text, _)| text).collect::<Vec<_>>()
        };
        match reason {
            // Pi was interrupted in order to read these messages, and needs them to continue.
            ClearReason::Recall if self.phase == Phase::Interrupted => {}
            ClearReason::Recall => {
                let texts = unread(&mut self.held);
                self.report(Report::Recalled(texts));
            }
            ClearReason::Interrupt if self.phase == Phase::Working && !self.held.is_empty() => {
                self.phase = Phase::Interrupted;
                self.write(json!({ "type": "abort" }));
                self.withdraw(|_| true);
            }
            ClearReason::Interrupt => {}
            ClearReason::Settle => {
                match self
                    .outcome
                    .take()
                    .unwrap_or_else(|| Err("The agent ended without an answer.".into()))
                {
                    Ok(()) if !self.held.is_empty() => {
                        let prompt = unread(&mut self.held).join("\n\n");
                        self.begin(&prompt);
                    }
                    outcome => {
                        self.report_pending();
                        self.held.clear();
                        self.withdraw(|_| true);
                        self.phase = Phase::Idle;
                        self.report(Report::Settled(outcome));
                        return self.steps.extend(
                            self.unprompted
                                .as_ref()
                                .map(|_| Step::Report(Report::Unprompted)),
                        );
                    }
                }
            }
        }
        self.report_pending();
    }
}
