//! Turns Pi's finished messages and tool calls into reports.

use serde_json::Value;

use super::{Phase, Pi};
use crate::agents::Report;
use crate::backend::answer;
use crate::backend::pi::messages::{self, string};
use crate::platform::dirs;

impl Pi {
    pub(super) fn message(&mut self, message: &Value) {
        match message["role"].as_str() {
            Some("user") => self.report(Report::Prompted),
            Some("toolResult") => self.report_usage(&message["usage"]),
            Some("assistant") => {
                self.writing = false;
                self.outcome = Some(messages::outcome(message));
                let text = messages::text(&message["content"]);
                if !text.trim().is_empty() {
                    self.report(Report::Text {
                        text,
                        replace: true,
                    });
                    if !messages::is_broken(message) {
                        self.report(Report::MessageEnded);
                    }
                }
                let usage = messages::usage(&message["usage"]);
                self.report(Report::Spent {
                    usage,
                    context_tokens: Some(usage.tokens()).filter(|&tokens| tokens > 0),
                });
            }
            _ => {}
        }
    }

    /// Reports usage outside assistant messages. Pi also counts usage from tools, cache refreshes
    /// and extensions' own model calls.
    pub(super) fn report_usage(&mut self, usage: &Value) {
        self.report(if usage.is_object() {
            Report::Spent {
                usage: messages::usage(usage),
                context_tokens: None,
            }
        } else {
            Report::Activity
        });
    }

    pub(super) fn tool_ended(&mut self, event: &Value) {
        let edited = self.editing.remove(&string(&event["toolCallId"]));
        let has_failed = event["isError"] == true;
        if !has_failed && let Some(path) = edited {
            let path = dirs::resolve(path.trim_start_matches('@'), "".as_ref());
            self.report(Report::Touched(path));
        }
        // Pi rejects an answer of the wrong type before the server sees it. That counts as a failed
        // submission too.
        if event["toolName"] == answer::TOOL && has_failed && self.phase == Phase::Working {
            let problems = self
                .problems
                .take()
                .unwrap_or_else(|| messages::text(&event["result"]["content"]));
            self.report(Report::Submitted(Err(problems)));
        }
        // RPC does not report when a dialog is abandoned. But a dialog that opened during tool
        // calls cannot outlast them.
        self.open_tools = self.open_tools.saturating_sub(1);
        if self.open_tools == 0 {
            self.withdraw(|with_tools| with_tools);
        }
        self.report(Report::Activity);
    }
}
