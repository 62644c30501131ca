//! Puts an agent's permission requests to the user, with the agent's own options.

use agent_client_protocol_schema::v1::{
    PermissionOption, PermissionOptionKind, RequestPermissionOutcome, RequestPermissionRequest,
    RequestPermissionResponse, SelectedPermissionOutcome, ToolCall, ToolKind,
};
use serde_json::Value;

use super::calls;
use super::output::Output;
use crate::agents::figures::excerpt;
use crate::agents::{Choice, Dialog, Form, Report};
use crate::backend::pi::messages as pi;
use crate::transcript::Notation;

const MAX_DETAIL_CHARS: usize = 4_000;

struct Request {
    dialog: String,
    id: Value,
    /// The first line of the question.
    call: String,
    /// Each has a name of its own.
    options: Vec<PermissionOption>,
}

#[derive(Default)]
pub struct Permissions(Vec<Request>);

impl Permissions {
    /// `known` is the call as its updates have described it.
    pub fn ask(
        &mut self,
        id: Value,
        request: RequestPermissionRequest,
        known: Option<&ToolCall>,
        out: &mut Output,
    ) {
        let blank = ToolCall::new(request.tool_call.tool_call_id, "A tool call");
        let mut call = known.cloned().unwrap_or(blank);
        call.update(request.tool_call.fields);
        let mut options = request.options;
        for at in 0..options.len() {
            let name = &options[at].name;
            if name.trim().is_empty() || options[..at].iter().any(|other| other.name == *name) {
                options[at].name = format!("{name} ({})", options[at].option_id);
            }
        }
        // The agent numbers its requests anew in each process, so its id could match an earlier question.
        let dialog = uuid::Uuid::new_v4().to_string();
        let title = title(&call);
        let call = excerpt(title.lines().next().unwrap_or_default(), 200);
        out.report(Report::Asked(Dialog {
            id: dialog.clone(),
            title,
            form: Form::Select {
                options: options.iter().map(|option| option.name.clone()).collect(),
            },
            expires_at: None,
        }));
        self.0.push(Request {
            dialog,
            id,
            call,
            options,
        });
    }

    /// Returns whether the call was denied. Declining never picks an option that allows, or that lasts.
    pub fn choose(&mut self, dialog: &str, choice: &Choice, out: &mut Output) -> bool {
        let Some(at) = self.0.iter().position(|request| request.dialog == dialog) else {
            return false;
        };
        let Request {
            id, call, options, ..
        } = self.0.remove(at);
        let chosen = options.into_iter().find(|option| match choice {
            Choice::Value(name) => option.name == *name,
            _ => option.kind == PermissionOptionKind::RejectOnce,
        });
        let is_allowed = chosen.as_ref().is_some_and(|option| {
            matches!(
                option.kind,
                PermissionOptionKind::AllowOnce | PermissionOptionKind::AllowAlways
            )
        });
        match chosen.map(|option| SelectedPermissionOutcome::new(option.option_id)) {
            Some(selected) => {
                let outcome = RequestPermissionOutcome::Selected(selected);
                out.respond(&id, RequestPermissionResponse::new(outcome));
            }
            None => cancel(&id, out),
        }
        if !is_allowed {
            out.report(Report::Note(format!("This was not allowed: {call}")));
        }
        !is_allowed
    }

    /// Withdraws the requests whose ids are wanted.
    pub fn withdraw(&mut self, is_wanted: impl Fn(&Value) -> bool, out: &mut Output) {
        for request in self.0.extract_if(.., |request| is_wanted(&request.id)) {
            cancel(&request.id, out);
            out.report(Report::Withdrawn(request.dialog));
        }
    }
}

pub fn cancel(id: &Value, out: &mut Output) {
    let outcome = RequestPermissionOutcome::Cancelled;
    out.respond(id, RequestPermissionResponse::new(outcome));
}

/// The question shows the whole command, because the user approves all of it.
fn title(call: &ToolCall) -> String {
    let tool = calls::as_tool(call);
    let notation = Notation::of(&tool);
    let line = match notation.subject.is_empty() {
        true if tool.args.as_object().is_some_and(|args| args.is_empty()) => call.title.clone(),
        true => format!("{} {}", call.title, tool.args),
        false => format!("{} {}{}", notation.verb, notation.subject, notation.detail),
    };
    let text = || {
        Some(pi::text(&calls::result(call)["content"])).filter(|text| {
            !text.is_empty() && (call.kind != ToolKind::Execute || tool.name != "bash")
        })
    };
    match calls::diff(call).or_else(text) {
        Some(detail) => format!("{line}\n{}", excerpt(&detail, MAX_DETAIL_CHARS)),
        None => line,
    }
}
