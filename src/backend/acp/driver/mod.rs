//! Drives one ACP process: a prompt at a time, until the run has its answer.

mod turns;

use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES, CLIENT_METHOD_NAMES, CancelNotification, Error, NoticeSeverity,
    PromptRequest, RequestPermissionRequest, SessionId, SessionNotification, SessionUpdate,
};
use serde::Deserialize;
use serde_json::{Value, json};

use self::turns::Turn;
use super::output::{Output, Purpose};
use super::permissions::{self, Permissions};
use super::setup::Setup;
use super::spending::Spending;
use super::steering::{self, Steering};
use super::stream::{Kind, Stream};
use super::{codex, failure};
use crate::agents::{Command, Millis, Model, Report, When};
use crate::backend::{Driver, Stage, Step};
use crate::transcript::Tone;

/// What the driver must know of its agent.
#[derive(Default)]
pub struct Terms {
    pub model: Model,
    pub can_ask: bool,
    pub schema: Option<Value>,
    /// The name of a limit on cost that applies to the agent.
    pub cost_limit: Option<&'static str>,
}

enum Phase {
    /// With the prompt that waits.
    Starting(Option<String>),
    /// A new process opens the session, and then gets this prompt. The transcript has it already.
    Restarting(String),
    Idle,
    Working(Turn),
    /// The agent has ended its turn with a question.
    Asking,
}

pub struct Acp {
    terms: Terms,
    phase: Phase,
    out: Output,
    setup: Setup,
    stream: Stream,
    steering: Steering,
    permissions: Permissions,
    spending: Spending,
    /// What the first run's result says about how the process was started.
    notes: Vec<String>,
    /// Whether the session file names the session, so that a later process resumes it.
    is_stored: bool,
    /// The run's budget is used up, so the agent may call no more tools.
    is_exhausted: bool,
    /// Commands of a cancelled turn may still be running. They end with the process.
    has_stray_commands: bool,
}

impl Driver for Acp {
    fn start(&mut self) -> Vec<Step> {
        self.setup.start(&mut self.out);
        self.out.take()
    }

    fn restore(&mut self, entries: Vec<Value>) {
        for entry in entries {
            if let Some(session) = entry["session"].as_str() {
                (self.setup.session, self.is_stored) = (Some(SessionId::new(session)), true);
            }
            self.spending.total = entry["cost"].as_f64().unwrap_or(self.spending.total);
            if let Ok(limit) = codex::Limit::deserialize(&entry["codexLimit"]) {
                self.setup.codex_limit = Some(limit);
            }
            self.notes.extend(entry["note"].as_str().map(String::from));
        }
    }

    fn command(&mut self, command: Command) -> Vec<Step> {
        match (command, &mut self.phase) {
            (Command::Prompt(prompt), Phase::Starting(waiting)) => *waiting = Some(prompt),
            (Command::Prompt(prompt), _) => {
                self.is_exhausted = false;
                self.send(&prompt);
            }
            (Command::Steer(text, when), _) => self.hold(text, when),
            (Command::Interrupt, _) if !self.steering.is_empty() => self.cancel(None),
            // The agent was interrupted in order to read these messages.
            (Command::Recall, Phase::Working(turn)) if turn.is_cancelled => {}
            (Command::Recall, _) => {
                let texts = self.steering.take(&mut self.out);
                self.out.report(Report::Recalled(texts));
            }
            (Command::Choose { dialog, choice }, Phase::Working(turn)) => {
                turn.was_denied |= self.permissions.choose(&dialog, &choice, &mut self.out);
            }
            (Command::Choose { dialog, choice }, _) => {
                self.permissions.choose(&dialog, &choice, &mut self.out);
            }
            (Command::Answer { text, .. }, Phase::Asking) => {
                let texts = [text].into_iter().chain(self.steering.take(&mut self.out));
                self.send(&Vec::from_iter(texts).join("\n\n"));
            }
            (Command::Verdict(verdict), _) => self.verdict(verdict),
            _ => {}
        }
        self.out.take()
    }

    /// The agent's request ids can equal ours, so only `method` tells a request from a response.
    fn record(&mut self, mut record: Value, now: Millis) -> Vec<Step> {
        if !record.is_object() {
            return Vec::new();
        }
        self.out.report(Report::Activity);
        let (id, params) = (record["id"].take(), record["params"].take());
        match record["method"].as_str() {
            None => self.response(&id, record),
            Some(method) if method == CLIENT_METHOD_NAMES.session_update => {
                // An update that this version does not know is left out.
                if let Ok(notification) = SessionNotification::deserialize(params) {
                    self.update(notification, now);
                }
            }
            Some("$/cancel_request") => {
                let is_it = |id: &Value| *id == params["requestId"];
                self.permissions.withdraw(is_it, &mut self.out);
            }
            Some(_) if id.is_null() => {}
            Some(method) if method == CLIENT_METHOD_NAMES.session_request_permission => {
                self.ask_permission(id, params);
            }
            Some(_) => self.out.refuse(&id, Error::method_not_found()),
        }
        self.out.take()
    }

    fn shutdown(&mut self) -> Vec<Step> {
        self.cancel(None);
        self.stream.close(&mut self.out);
        self.out.take()
    }
}

impl Acp {
    pub fn new(setup: Setup, stream: Stream, terms: Terms) -> Self {
        Self {
            terms,
            phase: Phase::Starting(None),
            out: Output::default(),
            setup,
            stream,
            steering: Steering::default(),
            permissions: Permissions::default(),
            spending: Spending::default(),
            notes: Vec::new(),
            is_stored: false,
            is_exhausted: false,
            has_stray_commands: false,
        }
    }

    pub fn summary(&self) -> String {
        self.setup.summary()
    }

    fn response(&mut self, id: &Value, mut record: Value) {
        let result = match record["error"].take() {
            Value::Null => Ok(record["result"].take()),
            error => Err(Error::deserialize(&error).unwrap_or(Error::new(0, error.to_string()))),
        };
        match self.out.answered(id) {
            Some(Purpose::Prompt) => self.prompt_answered(result),
            Some(Purpose::Steer) => self.steer_answered(result),
            Some(purpose) => match self.setup.response(purpose, result, &mut self.out) {
                Ok(true) => self.become_ready(),
                Ok(false) => {}
                Err(error) => self.out.push(Step::SetupFailed(error)),
            },
            None => {}
        }
    }

    fn become_ready(&mut self) {
        self.out.push(Step::Stage(Stage::Ready));
        for note in self.notes.drain(..) {
            self.out.report(Report::Note(note));
        }
        if let Some(id) = self.setup.model() {
            self.report_model(Model {
                id,
                ..self.terms.model.clone()
            });
        }
        match std::mem::replace(&mut self.phase, Phase::Idle) {
            Phase::Starting(Some(prompt)) => self.send(&prompt),
            Phase::Restarting(prompt) => self.prompt(&prompt),
            _ => {}
        }
    }

    fn report_model(&mut self, model: Model) {
        if model != self.terms.model {
            self.terms.model = model.clone();
            self.out.report(Report::HasModel(model));
        }
    }

    fn send(&mut self, text: &str) {
        self.out.show(json!({ "role": "user", "content": text }));
        self.prompt(text);
    }

    fn prompt(&mut self, text: &str) {
        let Some(session) = self.setup.session.clone() else {
            return;
        };
        if std::mem::take(&mut self.has_stray_commands) {
            self.phase = Phase::Restarting(text.into());
            return self.out.push(Step::ReplaceProcess);
        }
        let text = match self.setup.preface.take() {
            Some(role) => format!("{role}\n\n{text}"),
            None => text.into(),
        };
        let prompt = steering::as_prompt(&text);
        let request = PromptRequest::new(session, prompt);
        (self.out).request(Purpose::Prompt, AGENT_METHOD_NAMES.session_prompt, request);
        self.phase = Phase::Working(Turn::new(text));
        if self.is_stored {
            self.out.report(Report::Prompted);
        }
    }

    /// A new session counts as begun once the agent has responded to its prompt. Before that, a later process
    /// starts another one.
    fn store_session(&mut self) {
        if !std::mem::replace(&mut self.is_stored, true) {
            let entry = json!({ "type": "acp", "session": self.setup.session });
            self.out.push(Step::AppendToSession(entry));
            self.out.report(Report::Prompted);
        }
    }

    fn hold(&mut self, text: String, when: When) {
        if self.steering.is_empty() && when == When::NextStep {
            let time = if self.setup.takes_steers() {
                "after its next tool call, or when its turn ends"
            } else {
                "only when its turn ends. Interrupt it to have it read at once"
            };
            let notice = format!("{} reads a message {time}.", self.setup.name());
            self.out.notice(Tone::Info, notice);
        }
        self.steering.hold(text, when, &mut self.out);
    }

    /// `next` is what the agent is told once it has stopped.
    fn cancel(&mut self, next: Option<String>) {
        let (Phase::Working(turn), Some(session)) = (&mut self.phase, &self.setup.session) else {
            return;
        };
        turn.next = turn.next.take().or(next);
        if !std::mem::replace(&mut turn.is_cancelled, true) {
            let cancel = CancelNotification::new(session.clone());
            self.out.notify(AGENT_METHOD_NAMES.session_cancel, cancel);
            self.out.push(Step::Stage(Stage::Cancelling));
            self.permissions.withdraw(|_| true, &mut self.out);
        }
    }

    fn ask_permission(&mut self, id: Value, params: Value) {
        match (RequestPermissionRequest::deserialize(params), &self.phase) {
            (Err(_), _) => self.out.refuse(&id, Error::invalid_params()),
            (Ok(_), Phase::Working(turn)) if turn.is_cancelled => {
                permissions::cancel(&id, &mut self.out)
            }
            (Ok(request), _) => {
                let known = self.stream.call(&request.tool_call.tool_call_id);
                self.permissions.ask(id, request, known, &mut self.out);
            }
        }
    }

    /// While a session loads, the agent replays it. Our session file has all of that already.
    fn update(&mut self, notification: SessionNotification, now: Millis) {
        let is_ours = self.setup.session.as_ref() == Some(&notification.session_id);
        match (&mut self.phase, &notification.update) {
            (Phase::Working(turn), update) if is_ours => turn.failure.observe(update),
            (Phase::Idle, SessionUpdate::ToolCall(_)) if is_ours => {
                return self.out.report(Report::Unprompted);
            }
            _ => return,
        }
        let (stream, out) = (&mut self.stream, &mut self.out);
        if failure::is_retry(&notification.update) {
            stream.drop_answer(out);
        }
        let mut has_call_ended = false;
        match notification.update {
            SessionUpdate::AgentMessageChunk(chunk) => stream.chunk(Kind::Text, chunk, out),
            SessionUpdate::AgentThoughtChunk(chunk) => stream.chunk(Kind::Thinking, chunk, out),
            SessionUpdate::ToolCall(call) => has_call_ended = stream.start_call(call, now, out),
            SessionUpdate::ToolCallUpdate(call) => {
                has_call_ended = stream.update_call(call, now, out);
            }
            SessionUpdate::Plan(plan) => stream.plan(&plan, out),
            SessionUpdate::Notice(notice) => {
                let tone = match notice.severity {
                    NoticeSeverity::Info => Tone::Info,
                    _ => Tone::Warning,
                };
                let lines = [notice.title].into_iter().chain(notice.description);
                out.notice(tone, Vec::from_iter(lines).join("\n"));
            }
            SessionUpdate::UsageUpdate(usage) => {
                let has_cost = self.spending.update(&usage, out);
                if let Phase::Working(turn) = &mut self.phase {
                    turn.has_cost |= has_cost;
                }
                self.report_model(Model {
                    context_window: usage.size,
                    ..self.terms.model.clone()
                });
            }
            _ => return,
        }
        self.store_session();
        self.count_step(has_call_ended);
    }
}
