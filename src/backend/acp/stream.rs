//! Turns the updates of one prompt into transcript changes, session entries and reports.

use std::collections::HashSet;
use std::path::PathBuf;

use agent_client_protocol_schema::v1::{
    ContentChunk, MessageId, Plan, PlanEntryStatus, ToolCall, ToolCallId, ToolCallStatus,
    ToolCallUpdate,
};
use serde_json::{Value, json};

use super::calls;
use super::output::Output;
use crate::agents::{Millis, Report};
use crate::backend::Step;
use crate::backend::pi::messages as pi;
use crate::transcript::{Block, Tool, ToolState, Update};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    Thinking,
}

struct Message {
    kind: Kind,
    id: Option<MessageId>,
    text: String,
}

struct OpenCall {
    call: ToolCall,
    /// The call as the transcript has it.
    shown: Tool,
    started_at: Millis,
}

#[derive(Default)]
pub struct Stream {
    cwd: PathBuf,
    message: Option<Message>,
    open: Vec<OpenCall>,
    /// Agents send updates for a call that has ended, and those must not open it again.
    ended: HashSet<ToolCallId>,
    /// The last text, unless a tool call came after it.
    answer: String,
    plan: String,
}

impl Stream {
    pub fn new(cwd: PathBuf) -> Self {
        Self {
            cwd,
            ..Self::default()
        }
    }

    pub fn has_open_calls(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn call(&self, id: &ToolCallId) -> Option<&ToolCall> {
        let mut calls = self.open.iter().map(|open| &open.call);
        calls.find(|call| call.tool_call_id == *id)
    }

    pub fn chunk(&mut self, kind: Kind, chunk: ContentChunk, out: &mut Output) {
        let more = pi::text(&json!([calls::part(&chunk.content)]));
        let continues = |message: &Message| message.kind == kind && message.id == chunk.message_id;
        let is_first = !self.message.as_ref().is_some_and(continues);
        if is_first && more.trim().is_empty() {
            return;
        }
        if is_first {
            self.end_message(out);
            let block = match kind {
                Kind::Text => Block::Text(String::new()),
                Kind::Thinking => Block::Thinking(String::new()),
            };
            out.change(Update::Begin);
            out.change(Update::Part(0, block));
        }
        let message = self.message.get_or_insert(Message {
            kind,
            id: chunk.message_id,
            text: String::new(),
        });
        message.text.push_str(&more);
        out.change(Update::Grow(0, more.clone()));
        if kind == Kind::Text {
            out.report(Report::Text {
                text: more,
                replace: is_first,
            });
        }
    }

    pub fn end_message(&mut self, out: &mut Output) {
        let Some(Message { kind, text, .. }) = self.message.take() else {
            return;
        };
        let part = match kind {
            Kind::Text => json!({ "type": "text", "text": text }),
            Kind::Thinking => json!({ "type": "thinking", "thinking": text }),
        };
        out.show(json!({ "role": "assistant", "content": [part] }));
        if kind == Kind::Text {
            self.answer = text;
            out.report(Report::MessageEnded);
        }
    }

    /// The text so far stays in the transcript, but is not what the turn ends with.
    pub fn drop_answer(&mut self, out: &mut Output) {
        self.end_message(out);
        self.answer.clear();
    }

    /// Returns whether the call has ended.
    pub fn start_call(&mut self, call: ToolCall, now: Millis, out: &mut Output) -> bool {
        let known = (self.open.iter()).position(|open| open.call.tool_call_id == call.tool_call_id);
        let at = known.unwrap_or(self.open.len());
        if let Some(open) = self.open.get_mut(at) {
            open.call = call;
        } else {
            self.drop_answer(out);
            out.report(Report::ToolUsed);
            // Some providers use an id again, so the call gets its block here, and is not looked up.
            let shown = calls::as_tool(&call);
            out.change(Update::Add(Block::Tool(Box::new(Tool {
                state: ToolState::Running,
                ..shown.clone()
            }))));
            self.open.push(OpenCall {
                call,
                shown,
                started_at: now,
            });
        }
        self.show_call(at, out)
    }

    /// Returns whether the call has ended.
    pub fn update_call(&mut self, update: ToolCallUpdate, now: Millis, out: &mut Output) -> bool {
        let id = update.tool_call_id;
        match (self.open.iter()).position(|open| open.call.tool_call_id == id) {
            Some(at) => {
                let (call, mut fields) = (&mut self.open[at].call, update.fields);
                // The title of a finished call often tells its result, and no longer names the tool.
                if call.status != ToolCallStatus::Pending {
                    fields.title = None;
                }
                call.update(fields);
                calls::add_printed(call, update.meta);
                self.show_call(at, out)
            }
            None if self.ended.contains(&id) => false,
            None => {
                let mut call = ToolCall::new(id, "tool");
                call.update(update.fields);
                self.start_call(call, now, out)
            }
        }
    }

    fn show_call(&mut self, at: usize, out: &mut Output) -> bool {
        let OpenCall { call, shown, .. } = &mut self.open[at];
        // A call is announced before its arguments have arrived.
        let latest = calls::as_tool(call);
        if latest != *shown {
            shown.clone_from(&latest);
            out.change(Update::ToolStarted {
                id: latest.id,
                parent: None,
                name: latest.name,
                args: latest.args,
            });
        }
        if calls::is_over(call) {
            let open = self.open.remove(at);
            self.end_call(open, out);
            return true;
        }
        if !call.content.is_empty() || calls::printed(call).is_some() {
            let result = calls::result(call);
            out.change(pi::tool_output(
                &result["toolCallId"],
                &result,
                ToolState::Running,
            ));
        }
        false
    }

    /// A call is stored together with its result, because only then are its arguments final.
    fn end_call(&mut self, open: OpenCall, out: &mut Output) {
        let OpenCall { call, shown, .. } = &open;
        let part = json!({ "type": "toolCall", "id": shown.id, "name": shown.name, "arguments": shown.args });
        let started = jiff::Timestamp::from_millisecond(open.started_at as i64).unwrap_or_default();
        out.push(Step::AppendToSession(json!({
            "type": "message", "timestamp": started.to_string(),
            "message": { "role": "assistant", "content": [part] },
        })));
        out.show(calls::result(call));
        if calls::can_write(call) {
            out.report(Report::Writing);
        }
        if calls::changes_files(call) && call.status == ToolCallStatus::Completed {
            for path in calls::paths(call) {
                out.report(Report::Touched(self.cwd.join(path)));
            }
        }
        self.ended.insert(open.call.tool_call_id);
    }

    pub fn plan(&mut self, plan: &Plan, out: &mut Output) {
        let lines = plan.entries.iter().map(|entry| {
            let mark = match entry.status {
                PlanEntryStatus::Completed => "[x]",
                PlanEntryStatus::InProgress => "[>]",
                _ => "[ ]",
            };
            format!("\n{mark} {}", entry.content)
        });
        let text = String::from_iter(lines);
        if text != self.plan && !text.is_empty() {
            self.note(format!("Plan{text}"), out);
            self.plan = text;
        }
    }

    /// A line that is no part of the agent's messages.
    pub fn note(&mut self, text: String, out: &mut Output) {
        self.end_message(out);
        out.show(json!({ "role": "custom", "display": true, "content": Value::from(text) }));
    }

    /// Stores whatever is still open, and returns the text that the turn ended with.
    pub fn close(&mut self, out: &mut Output) -> String {
        self.end_message(out);
        for open in std::mem::take(&mut self.open) {
            self.end_call(open, out);
        }
        std::mem::take(&mut self.answer)
    }
}
