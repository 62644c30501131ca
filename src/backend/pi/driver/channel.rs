//! Answers the requests that the child extension sends over its private channel.

use serde_json::{Value, json};

use super::{Phase, Pi};
use crate::agents::{Choice, Report, Verdict};
use crate::backend::Step;
use crate::backend::pi::dialogs;
use crate::backend::pi::messages::{string, strings};

impl Pi {
    pub(super) fn channel(&mut self, request: &Value) {
        let id = string(&request["id"]);
        let message: Value =
            crate::protocol::parse(string(&request["placeholder"]).as_bytes()).unwrap_or_default();
        let mut reply = Value::Null;
        match message["type"].as_str().unwrap_or_default() {
            "setup" => reply = self.setup.clone(),
            "ready" => {
                self.setup = Value::Null;
                self.report(Report::Tools(strings(&message["tools"])));
                strings(&message["notes"])
                    .into_iter()
                    .for_each(|note| self.report(Report::Note(note)));
            }
            "setupFailed" => self
                .steps
                .push(Step::SetupFailed(string(&message["error"]))),
            "currentVerdict" if matches!(self.phase, Phase::Idle | Phase::Settling) => {
                self.unprompted = Some(id);
                return self.report(Report::Unprompted);
            }
            "currentVerdict" => reply = self.current_verdict(),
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
            "abandon" => self.steps.push(Step::CancelCall(string(&message["token"]))),
            "turn" => {
                self.turn = Some(id);
                return self.report(Report::Turn);
            }
            _ => {}
        }
        self.reply(&id, &reply);
    }

    pub(super) fn reply(&mut self, request: &str, value: &Value) {
        self.write(dialogs::answer(request, Choice::Value(value.to_string())));
    }

    pub(super) fn current_verdict(&self) -> Value {
        json!(Verdict {
            note: None,
            refusal: self.refusal.clone()
        })
    }
}
