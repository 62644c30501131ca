//! Answers the requests that the child extension sends over its private channel.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Phase, Pi};
use crate::agents::{Access, Choice, ProviderFailure, Report, Verdict};
use crate::backend::pi::dialogs;
use crate::backend::pi::messages::{string, strings};
use crate::backend::pi::unanswered::Unanswered;
use crate::backend::{Step, permissions, question};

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
            "question" => match question::read(id.clone(), &message["args"]) {
                Ok(asked) => {
                    self.dialogs.push((id, true));
                    return self.steps.push(Step::Ask(asked));
                }
                Err(error) => reply = json!({ "error": error }),
            },
            "providerFailed" => {
                self.fallback = Some(id);
                return self.report(Report::ProviderFailed(
                    ProviderFailure::deserialize(&message).unwrap_or_default(),
                ));
            }
            "permission" => reply = self.permission(&string(&message["tool"]), &message["input"]),
            "unanswered" => {
                if let Ok(unanswered) = Unanswered::deserialize(&message) {
                    self.report(Report::Note(unanswered.note()));
                    reply = json!(unanswered.reason());
                }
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

    /// The question shows the whole command, because the user approves all of it.
    fn permission(&self, tool: &str, input: &Value) -> Value {
        match self.judge.decide(tool, input) {
            Access::Allow => json!({ "refusal": null, "question": null }),
            Access::Deny => json!({ "refusal": permissions::DENIED, "question": null }),
            Access::Ask => {
                let subject = match tool {
                    "bash" => string(&input["command"]),
                    "read" | "edit" | "write" => string(&input["path"]),
                    _ => input.to_string(),
                };
                let question = json!({ "title": format!("Allow {tool}?"), "message": subject });
                json!({ "refusal": permissions::NOT_APPROVED, "question": question })
            }
        }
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
