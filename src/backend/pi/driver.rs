//! Drives one `pi --mode rpc` process: its setup, its runs, and messages that arrive while a run is
//! ending.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};

use super::dialogs;
use super::messages::{self, string, strings};
use crate::agents::{Choice, Command, Millis, Report, Verdict, When};
use crate::backend::answer::{self, Schema};
use crate::backend::{Driver, Step};
use crate::platform::dirs;

/// The title of the input dialogs that the child extension uses to send requests to the server.
pub(super) const CHANNEL: &str = "pi-agents-tui:channel";
const SETUP_COMMAND: &str = "/pi-agents-setup";

#[derive(Debug, Default, PartialEq)]
enum Phase {
    #[default]
    Starting,
    Idle,
    Working,
    /// The turn was aborted so that the agent reads the held messages at once.
    Interrupted,
    /// Pi has settled. The run is over unless messages are left in Pi's queue.
    Settling,
}

/// Why Pi's queue is being emptied.
#[derive(Debug)]
enum ClearReason {
    Settle,
    Recall,
    Interrupt,
}

#[derive(Default)]
pub struct Pi {
    setup: Value,
    phase: Phase,
    prompt: Option<String>,
    /// Unread messages are in one of three places: in Pi's queue, sent but not yet acknowledged, or
    /// held by the driver.
    queued: Vec<String>,
    sent: Vec<(u64, String)>,
    held: Vec<(String, When)>,
    steers: u64,
    clear_reasons: VecDeque<ClearReason>,
    clearing: bool,
    /// Whether the latest assistant message is an answer.
    outcome: Option<Result<(), String>>,
    /// The streaming message has begun its text, which replaces the previous message's text.
    writing: bool,
    open_tools: usize,
    /// The file path of each unfinished edit or write call, by call id.
    editing: HashMap<String, String>,
    /// Dialogs that wait for the user, and whether a tool call was running when each one opened.
    dialogs: Vec<(String, bool)>,
    /// The id of the channel request that waits for the turn's budget verdict.
    turn: Option<String>,
    /// The id of the channel request for a prompt that an extension sent outside a run. While the
    /// request is unanswered, the prompt does not reach the model and costs nothing.
    unprompted: Option<String>,
    /// Why tool calls are refused. It is kept when a steering message is resent as a prompt.
    refusal: Option<String>,
    schema: Option<Schema>,
    /// The validation errors of the answer that is being submitted.
    problems: Option<String>,
    steps: Vec<Step>,
}

impl Driver for Pi {
    fn start(&mut self) -> Vec<Step> {
        vec![Step::Write(
            json!({ "type": "prompt", "id": "setup", "message": SETUP_COMMAND }),
        )]
    }

    fn command(&mut self, command: Command) -> Vec<Step> {
        match command {
            Command::Prompt(prompt) if self.phase == Phase::Starting => self.prompt = Some(prompt),
            Command::Prompt(prompt) => {
                self.refusal = None;
                self.begin(&prompt);
            }
            Command::Steer(text, when) if self.phase == Phase::Working => self.steer(text, when),
            Command::Steer(text, when) => self.held.push((text, when)),
            Command::Interrupt if self.phase == Phase::Working => {
                self.clear_reasons.push_back(ClearReason::Interrupt)
            }
            Command::Interrupt => {}
            Command::Recall if self.phase == Phase::Starting => {
                self.cleared(ClearReason::Recall, Vec::new())
            }
            Command::Recall => self.clear_reasons.push_back(ClearReason::Recall),
            Command::Choose { dialog, choice } => {
                self.dialogs.retain(|(id, _)| *id != dialog);
                self.write(dialogs::answer(&dialog, choice));
            }
            Command::Verdict(verdict) => {
                self.refusal.clone_from(&verdict.refusal);
                if let Some(request) = self.turn.take() {
                    self.reply(&request, &json!(verdict));
                }
            }
        }
        self.finish()
    }

    fn record(&mut self, record: Value, now: Millis) -> Vec<Step> {
        self.steps
            .extend(messages::change(&record).map(Step::Change));
        match record["type"].as_str().unwrap_or_default() {
            "response" => self.response(&record),
            "extension_ui_request" if record["title"] == CHANNEL => self.channel(&record),
            "extension_ui_request" => {
                if let Some(dialog) = dialogs::read(&record, now) {
                    self.dialogs.push((dialog.id.clone(), self.open_tools > 0));
                    self.report(Report::Asked(dialog));
                }
            }
            "message_update" if record["assistantMessageEvent"]["type"] == "text_delta" => {
                let replace = !std::mem::replace(&mut self.writing, true);
                self.report(Report::Text {
                    text: string(&record["assistantMessageEvent"]["delta"]),
                    replace,
                });
            }
            "message_end" => self.message(&record["message"]),
            "tool_execution_start" => {
                self.open_tools += 1;
                if record["toolName"] == "edit" || record["toolName"] == "write" {
                    self.editing.insert(
                        string(&record["toolCallId"]),
                        string(&record["args"]["path"]),
                    );
                }
                self.report(Report::ToolUsed);
            }
            "tool_execution_end" => self.tool_ended(&record),
            "compaction_end" if record["result"].is_object() => {
                let context_tokens = record["result"]["estimatedTokensAfter"].as_u64();
                self.report(Report::Spent {
                    usage: messages::usage(&record["result"]["usage"]),
                    context_tokens,
                });
            }
            "entry_appended" => self.report_usage(&record["entry"]["usage"]),
            "queue_update" => {
                self.queued = [strings(&record["steering"]), strings(&record["followUp"])].concat();
                self.report_pending();
            }
            "agent_settled" if matches!(self.phase, Phase::Working | Phase::Interrupted) => {
                if self.phase == Phase::Interrupted {
                    self.outcome = Some(Ok(()));
                }
                self.settle();
            }
            _ => self.report(Report::Heard),
        }
        self.finish()
    }

    /// The queue is cleared first, because Pi would start on the queued messages after the abort.
    fn shutdown_records(&self) -> Vec<Value> {
        let declines = self
            .dialogs
            .iter()
            .map(|(id, _)| id)
            .chain(&self.turn)
            .map(|id| dialogs::answer(id, Choice::Declined));
        [json!({ "type": "clear_queue" }), json!({ "type": "abort" })]
            .into_iter()
            .chain(declines)
            .collect()
    }
}

impl Pi {
    pub fn new(setup: Value) -> Self {
        let schema = Some(&setup["outputSchema"])
            .filter(|schema| !schema.is_null())
            .and_then(|schema| Schema::new(schema).ok());
        Self {
            setup,
            schema,
            ..Self::default()
        }
    }

    fn write(&mut self, record: Value) {
        self.steps.push(Step::Write(record));
    }

    fn report(&mut self, report: Report) {
        self.steps.push(Step::Report(report));
    }

    fn reply(&mut self, request: &str, value: &Value) {
        self.write(dialogs::answer(request, Choice::Value(value.to_string())));
    }

    /// Returns the pending steps. Pi handles commands concurrently, so `clear_queue` is sent only
    /// after every steering message has reached the queue.
    fn finish(&mut self) -> Vec<Step> {
        if !self.clear_reasons.is_empty()
            && self.sent.is_empty()
            && !std::mem::replace(&mut self.clearing, true)
        {
            self.write(json!({ "type": "clear_queue", "id": "clear" }));
        }
        std::mem::take(&mut self.steps)
    }

    fn begin(&mut self, prompt: &str) {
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

    fn steer(&mut self, text: String, when: When) {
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

    fn settle(&mut self) {
        self.phase = Phase::Settling;
        self.clear_reasons.push_back(ClearReason::Settle);
    }

    fn report_pending(&mut self) {
        let sent = self
            .sent
            .iter()
            .map(|(_, text)| text)
            .filter(|text| !self.queued.contains(text));
        let pending = self
            .queued
            .iter()
            .chain(sent)
            .chain(self.held.iter().map(|(text, _)| text));
        self.report(Report::Pending(pending.cloned().collect()));
    }

    fn response(&mut self, response: &Value) {
        let error = (response["success"] != true).then(|| string(&response["error"]));
        match response["id"].as_str().unwrap_or_default() {
            "setup" if !self.setup.is_null() => {
                self.steps.push(Step::SetupFailed(format!(
                    "The agent could not be set up. {}",
                    error.unwrap_or_default()
                )));
            }
            "setup" => {
                self.phase = Phase::Idle;
                self.steps.push(Step::Ready);
                if let Some(prompt) = self.prompt.take() {
                    self.begin(&prompt);
                }
            }
            "prompt" if error.is_some() || response["data"]["disposition"] == "handled" => {
                let reason = error.unwrap_or_else(|| "one of its extensions took it".into());
                self.outcome = Some(Err(format!(
                    "The agent did not accept the prompt: {reason}"
                )));
                self.settle();
            }
            "clear" => {
                self.clearing = false;
                self.queued.clear();
                if let Some(reason) = self.clear_reasons.pop_front() {
                    self.cleared(
                        reason,
                        [
                            strings(&response["data"]["steering"]),
                            strings(&response["data"]["followUp"]),
                        ]
                        .concat(),
                    );
                }
            }
            id => {
                if let Some(at) = self
                    .sent
                    .iter()
                    .position(|(number, _)| number.to_string() == id)
                {
                    let (_, text) = self.sent.remove(at);
                    // A message that Pi refuses is held, and is sent as a prompt once the agent has
                    // settled.
                    self.held.extend(error.map(|_| (text, When::NextStep)));
                    self.report_pending();
                }
            }
        }
    }

    fn cleared(&mut self, reason: ClearReason, taken: Vec<String>) {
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

    fn message(&mut self, message: &Value) {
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
                    let broken =
                        matches!(message["stopReason"].as_str(), Some("error" | "aborted"));
                    self.steps
                        .extend((!broken).then_some(Step::Report(Report::MessageEnded)));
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

    fn current_verdict(&self) -> Value {
        json!(Verdict {
            note: None,
            refusal: self.refusal.clone()
        })
    }

    /// Reports usage outside assistant messages. Pi also counts usage from tools, cache refreshes
    /// and extensions' own model calls.
    fn report_usage(&mut self, usage: &Value) {
        self.report(if usage.is_object() {
            Report::Spent {
                usage: messages::usage(usage),
                context_tokens: None,
            }
        } else {
            Report::Heard
        });
    }

    fn tool_ended(&mut self, event: &Value) {
        if let Some(path) = self
            .editing
            .remove(&string(&event["toolCallId"]))
            .filter(|_| event["isError"] != true)
        {
            self.report(Report::Touched(dirs::resolve(
                path.trim_start_matches('@'),
                "".as_ref(),
            )));
        }
        // Pi rejects an answer of the wrong type before the server sees it. That counts as a failed
        // submission too.
        if event["toolName"] == answer::TOOL
            && event["isError"] == true
            && self.phase == Phase::Working
        {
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
        self.report(Report::Heard);
    }

    fn withdraw(&mut self, which: impl Fn(bool) -> bool) {
        for (id, _) in self
            .dialogs
            .extract_if(.., |(_, with_tools)| which(*with_tools))
            .collect::<Vec<_>>()
        {
            self.write(dialogs::answer(&id, Choice::Declined));
            self.report(Report::Withdrawn(id));
        }
    }

    fn channel(&mut self, request: &Value) {
        let id = string(&request["id"]);
        let message: Value =
            crate::protocol::parse(string(&request["placeholder"]).as_bytes()).unwrap_or_default();
        let mut reply = Value::Null;
        match message["type"].as_str().unwrap_or_default() {
            "setup" => reply = self.setup.clone(),
            "ready" => {
                self.setup = Value::Null;
                strings(&message["notes"])
                    .into_iter()
                    .for_each(|note| self.report(Report::Note(note)));
            }
            "setupFailed" => self
                .steps
                .push(Step::SetupFailed(string(&message["error"]))),
            "standing" if matches!(self.phase, Phase::Idle | Phase::Settling) => {
                self.unprompted = Some(id);
                return self.report(Report::Unprompted);
            }
            "standing" => reply = self.current_verdict(),
            "answer" => match self
                .schema
                .as_ref()
                .map(|schema| schema.check(message["value"].clone()))
            {
                Some(Err(problems)) => reply = json!(self.problems.insert(problems)),
                accepted => self
                    .steps
                    .extend(accepted.map(|value| Step::Report(Report::Submitted(value)))),
            },
            "call" => {
                return self.steps.push(Step::Call {
                    request: id,
                    call: message,
                });
            }
            "abandon" => self.steps.push(Step::Abandon(string(&message["token"]))),
            "turn" => {
                self.turn = Some(id);
                return self.report(Report::Turn);
            }
            _ => {}
        }
        self.reply(&id, &reply);
    }
}

/// Pi treats a message that starts with `/` as a command, so such a message gets a leading space.
fn escape_command(message: &str) -> String {
    if message.starts_with('/') {
        format!(" {message}")
    } else {
        message.to_owned()
    }
}
