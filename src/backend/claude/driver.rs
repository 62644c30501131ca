//! Drives one `claude` process. The driver holds steering messages until a turn ends, so that the
//! user can still recall them.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::answer::Answer;
use super::launch::SIGN_IN;
use super::messages::{self, items};
use super::tools::Selection;
use crate::agents::{Command, Millis, Report, Usage, Verdict, When, figures};
use crate::backend::pi::messages::{self as pi, string};
use crate::backend::{Driver, Step};
use crate::transcript::{Block, Change, Tone};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Starting,
    Idle,
    Working,
    Interrupted,
}

pub struct Claude {
    setup: Value,
    phase: Phase,
    prompt: Option<String>,
    held: Vec<(String, When)>,
    /// The ids of messages that were sent to Claude, but that Claude has not read yet.
    unread: HashSet<String>,
    /// Claude's id for the conversation, set when the id is written to the session file.
    session: Value,
    /// Whether there is a conversation that a later process would resume.
    stored: bool,
    /// The id of the hook request that waits for the turn's budget verdict.
    turn: Option<String>,
    /// The usage of the message that is streaming.
    usage: Usage,
    message: Value,
    writing: bool,
    answer: Answer,
    /// The total cost in dollars that has been reported so far.
    cost: f64,
    signed_out: bool,
    /// The file path of each unfinished edit or write call, by call id.
    editing: HashMap<String, String>,
    pub(super) tools: Selection,
    pub(super) schema: Option<Value>,
    pub(super) refusal: Option<String>,
    /// Permission requests that wait for the user.
    pub(super) asked: HashMap<String, Value>,
    pub(super) steps: Vec<Step>,
}

/// Builds a control request. `purpose` is put in the request id, so that the response can be
/// recognized.
fn control(purpose: &str, request: Value) -> Value {
    json!({ "type": "control_request", "request_id": format!("{purpose}:{}", uuid::Uuid::new_v4()), "request": request })
}

impl Driver for Claude {
    fn start(&mut self) -> Vec<Step> {
        vec![Step::Write(control("setup", self.setup.take()))]
    }

    fn command(&mut self, command: Command) -> Vec<Step> {
        match command {
            Command::Prompt(prompt) if self.phase == Phase::Starting => self.prompt = Some(prompt),
            Command::Prompt(prompt) => {
                self.refusal = None;
                self.send(&prompt);
            }
            Command::Steer(text, when) => {
                self.held.push((text, when));
                self.report_pending();
            }
            Command::Interrupt if self.phase == Phase::Working && !self.held.is_empty() => {
                self.phase = Phase::Interrupted;
                self.steps.push(Step::Write(control(
                    "interrupt",
                    json!({ "subtype": "interrupt" }),
                )));
            }
            Command::Interrupt => {}
            // Claude was interrupted in order to read these messages, so they cannot be recalled.
            Command::Recall if self.phase == Phase::Interrupted => {}
            Command::Recall => {
                let texts = self.take_held(|_| true);
                self.report(Report::Recalled(texts));
            }
            Command::Choose { dialog, choice } => self.choose(&dialog, &choice),
            Command::Verdict(verdict) => self.next_turn(verdict),
        }
        std::mem::take(&mut self.steps)
    }

    fn record(&mut self, record: Value, _: Millis) -> Vec<Step> {
        match record["type"].as_str().unwrap_or_default() {
            _ if record["parent_tool_use_id"].is_string() => self.report(Report::Heard),
            "control_response" => self.response(&record["response"]),
            "control_request" => self.request(string(&record["request_id"]), &record["request"]),
            "control_cancel_request" => {
                let id = string(&record["request_id"]);
                self.turn.take_if(|turn| *turn == id);
                self.steps.extend(
                    self.asked
                        .remove(&id)
                        .map(|_| Step::Report(Report::Withdrawn(id))),
                );
            }
            "stream_event" => self.streamed(&record["event"]),
            "assistant" => self.assistant(&record),
            "user" => self.user(&record),
            "result" => self.result(&record),
            "system" if record["subtype"] == "api_retry" => {
                let delay = figures::duration(
                    record["retry_delay_ms"].as_f64().unwrap_or_default() as Millis,
                );
                let text = format!(
                    "Retrying ({}/{}) in {delay}…",
                    record["attempt"], record["max_retries"]
                );
                self.steps.extend(
                    [
                        Change::Finish(Vec::new()),
                        Change::Add(Block::Notice(Tone::Warning, text)),
                    ]
                    .map(Step::Change),
                );
                self.report(Report::Heard);
            }
            "system" if record["subtype"] == "init" => {
                let note = self
                    .tools
                    .unmatched(&pi::strings(&record["tools"]))
                    .filter(|_| !self.stored);
                self.report(note.map_or(Report::Heard, Report::Note));
            }
            // Claude echoes a message only when the model responds. In a stored conversation, the
            // message is already saved at this point.
            "system" if record["status"] == "requesting" && self.stored => {
                self.report(Report::Prompted)
            }
            "system" if record["subtype"] == "compact_boundary" => {
                self.show(json!({ "role": "custom", "display": true, "content": "Claude compacted the context." }));
            }
            _ => self.report(Report::Heard),
        }
        std::mem::take(&mut self.steps)
    }

    fn shutdown_records(&self) -> Vec<Value> {
        vec![control("interrupt", json!({ "subtype": "interrupt" }))]
    }
}

impl Claude {
    pub(super) fn new(setup: Value, tools: Selection, schema: Option<Value>, stored: bool) -> Self {
        let (prompt, held, unread, session, turn, usage) = Default::default();
        let (writing, cost, signed_out, editing, refusal, asked, steps) = Default::default();
        let phase = Phase::Starting;
        Self {
            setup,
            phase,
            prompt,
            held,
            unread,
            session,
            stored,
            turn,
            usage,
            message: Value::Null,
            writing,
            answer: Answer::default(),
            cost,
            signed_out,
            editing,
            tools,
            schema,
            refusal,
            asked,
            steps,
        }
    }

    pub(super) fn report(&mut self, report: Report) {
        self.steps.push(Step::Report(report));
    }

    fn report_pending(&mut self) {
        self.report(Report::Pending(
            self.held.iter().map(|(text, _)| text.clone()).collect(),
        ));
    }

    fn take_held(&mut self, due: impl Fn(When) -> bool) -> Vec<String> {
        let texts = self
            .held
            .extract_if(.., |(_, when)| due(*when))
            .map(|(text, _)| text)
            .collect();
        self.report_pending();
        texts
    }

    /// Adds a message in Pi's shape to the transcript and the session file.
    fn show(&mut self, message: Value) {
        self.steps.extend(pi::finished(&message).map(Step::Change));
        self.steps.push(Step::AppendToSession(
            json!({ "type": "message", "message": message }),
        ));
    }

    fn send(&mut self, text: &str) {
        self.phase = Phase::Working;
        let id = uuid::Uuid::new_v4().to_string();
        // Claude treats a message that starts with `/` as a command. Without `client_composed`,
        // Claude attaches each file named after an `@`, whatever tools the agent has.
        let content = if text.trim_start().starts_with('/') {
            format!("Message: {text}")
        } else {
            text.into()
        };
        self.steps.push(Step::Write(
            json!({ "type": "user", "uuid": id, "client_composed": true, "message": { "role": "user", "content": content } }),
        ));
        self.unread.insert(id);
        self.show(json!({ "role": "user", "content": text }));
    }

    /// The budget check needs the cost so far. During a run, Claude reports the cost only on
    /// request.
    pub(super) fn end_turn(&mut self, hook: String) {
        self.turn = Some(hook);
        self.ask_cost("turn");
    }

    fn ask_cost(&mut self, purpose: &str) {
        self.steps.push(Step::Write(control(
            purpose,
            json!({ "subtype": "get_session_cost" }),
        )));
    }

    fn next_turn(&mut self, Verdict { note, refusal }: Verdict) {
        self.refusal = refusal;
        let Some(hook) = self.turn.take() else { return };
        let due = if self.phase == Phase::Working {
            self.take_held(|when| when == When::NextStep)
        } else {
            Vec::new()
        };
        if !due.is_empty() {
            self.send(&due.join("\n\n"));
        }
        let context = note.map(
            |note| json!({ "hookSpecificOutput": { "hookEventName": "PostToolBatch", "additionalContext": note } }),
        );
        self.reply(&hook, context.unwrap_or(json!({})));
    }

    fn spent(&mut self, total: Option<f64>) {
        let cost = total.map_or(0.0, |total| (total - self.cost).max(0.0));
        self.cost += cost;
        self.report(Report::Spent {
            usage: Usage {
                cost,
                ..Usage::default()
            },
            context_tokens: None,
        });
    }

    fn response(&mut self, response: &Value) {
        let text = string(&response["response"]["text"]);
        let total = text
            .split_whitespace()
            .find_map(|word| word.strip_prefix('$')?.replace(',', "").parse().ok());
        match string(&response["request_id"])
            .split(':')
            .next()
            .unwrap_or_default()
        {
            "setup" if response["subtype"] == "error" => {
                self.steps.push(Step::SetupFailed(format!(
                    "Claude could not be set up: {}",
                    string(&response["error"])
                )));
            }
            // A resumed conversation may already have a cost, which must not be counted again.
            "setup" => self.ask_cost("baseline"),
            "baseline" => {
                (self.phase, self.cost) = (Phase::Idle, total.unwrap_or_default());
                self.steps.push(Step::Ready);
                if let Some(prompt) = self.prompt.take() {
                    self.send(&prompt);
                }
            }
            "message" => self.spent(total),
            "turn" if self.turn.is_some() => {
                self.spent(total);
                self.report(Report::Turn);
            }
            _ => {}
        }
    }

    fn streamed(&mut self, event: &Value) {
        match event["type"].as_str().unwrap_or_default() {
            "message_start" => {
                (self.usage, self.message, self.writing) =
                    (Usage::default(), event["message"]["id"].clone(), false);
                messages::count(&mut self.usage, &event["message"]["usage"]);
            }
            "content_block_start" => {
                self.steps.extend(
                    [Change::Begin]
                        .into_iter()
                        .chain(messages::opened(&event["content_block"]))
                        .map(Step::Change),
                );
            }
            "content_block_delta" => {
                self.steps
                    .extend(messages::grown(&event["delta"]).map(Step::Change));
                if let Some(text) = event["delta"]["text"].as_str() {
                    let replace = !std::mem::replace(&mut self.writing, true)
                        && !self.answer.continues_in(&self.message);
                    return self.report(Report::Text {
                        text: text.into(),
                        replace,
                    });
                }
            }
            // The cost is requested after each message, because the run may be stopped before the
            // turn ends.
            "message_stop" => self.ask_cost("message"),
            "message_delta" => {
                if self
                    .answer
                    .stopped(&self.message, &event["delta"]["stop_reason"])
                {
                    self.report(Report::MessageEnded);
                }
                messages::count(&mut self.usage, &event["usage"]);
                self.report(Report::Spent {
                    usage: self.usage,
                    context_tokens: Some(self.usage.tokens()),
                });
            }
            _ => {}
        }
        self.report(Report::Heard);
    }

    fn assistant(&mut self, record: &Value) {
        self.signed_out = record["error"] == "authentication_failed";
        for call in items(&record["message"]["content"]).filter(|part| part["type"] == "tool_use") {
            if call["name"] == "Edit" || call["name"] == "Write" {
                self.editing
                    .insert(string(&call["id"]), string(&call["input"]["file_path"]));
            }
            self.report(Report::ToolUsed);
        }
        if let Some(text) = self.answer.add(record).map(String::from) {
            self.report(Report::Text {
                text,
                replace: true,
            });
        }
        self.show(messages::assistant(record));
    }

    fn user(&mut self, record: &Value) {
        // Claude echoes a message once it is in a conversation that can be resumed.
        if self.unread.remove(&string(&record["uuid"])) {
            if self.session != record["session_id"] {
                self.session = record["session_id"].clone();
                self.steps.push(Step::AppendToSession(
                    json!({ "type": "claude", "session": self.session }),
                ));
            }
            self.stored = true;
            self.report(Report::Prompted);
        }
        for part in
            items(&record["message"]["content"]).filter(|part| part["type"] == "tool_result")
        {
            let edited = self
                .editing
                .remove(&string(&part["tool_use_id"]))
                .filter(|_| part["is_error"] != true);
            self.report(edited.map_or(Report::Heard, |path| Report::Touched(path.into())));
            self.show(messages::tool_result(part, &record["tool_use_result"]));
        }
    }

    fn result(&mut self, result: &Value) {
        let outcome = messages::outcome(result).map_err(|error| match self.signed_out {
            true => format!("Claude Code is signed out. {SIGN_IN}. ({error})"),
            false => error,
        });
        if self.phase == Phase::Starting {
            return self.steps.extend(outcome.err().map(Step::SetupFailed));
        }
        self.spent(result["total_cost_usd"].as_f64());
        self.steps.push(Step::Change(Change::Close));
        self.steps.extend(
            self.asked
                .drain()
                .map(|(id, _)| Step::Report(Report::Withdrawn(id))),
        );
        let answer = std::mem::take(&mut self.answer);
        self.steps.extend(outcome.as_ref().ok().map(|text| {
            Step::Report(Report::Text {
                text: answer.or(text),
                replace: true,
            })
        }));
        self.unread
            .retain(|id| !items(&result["user_message_uuids"]).any(|read| read == id));
        let can_continue = outcome.is_ok() || self.phase == Phase::Interrupted;
        if can_continue && !self.held.is_empty() {
            let prompt = self.take_held(|_| true).join("\n\n");
            self.send(&prompt);
        } else if !can_continue || self.unread.is_empty() {
            self.held.clear();
            self.unread.clear();
            self.phase = Phase::Idle;
            self.report(Report::Settled(outcome.map(drop)));
        }
    }
}
