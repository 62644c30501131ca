//! Tool calls from an agent that may start agents of its own. They always wait for the result.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Server;
use super::answers::OpenCall;
use super::children::Life;
use crate::agents::{Agent, Caller, Choice, Command, Event, RequestId, Spec, When};
use crate::catalog::arguments::{Call, Start};
use crate::catalog::saved::Saved;
use crate::catalog::{search, selectors};
use crate::protocol::extension::CallContext;

/// An agent that the main conversation starts is at depth 1.
const DEEPEST: u32 = 3;
/// Pi numbers its own calls from 1.
const FIRST_NESTED_CALL: u64 = 1 << 60;

/// Where the answer to a nested call goes.
#[derive(Clone)]
pub struct Asker {
    pub life: Life,
    request: String,
    /// The child's own id for the call.
    token: String,
}

#[derive(Deserialize)]
struct NestedCall {
    token: String,
    tool: String,
    args: Value,
    context: CallContext,
}

impl Server {
    /// The saved agents that this one may start.
    pub(super) fn subagents_of(&self, spec: &Spec) -> Vec<&Saved> {
        let rules = selectors::rules(Some(&spec.subagents));
        let included = |name: &str| selectors::allows(&rules, &[name]);
        let saved = self
            .library
            .catalog
            .agents
            .iter()
            .filter(|saved| spec.ancestors + 1 < DEEPEST && included(&saved.name));
        saved.collect()
    }

    pub(super) fn nested_call(&mut self, life: Life, request: String, call: Value) {
        let Ok(NestedCall {
            token,
            tool,
            args,
            context,
        }) = serde_json::from_value(call)
        else {
            return self.answer_asker(
                &Asker {
                    life,
                    request,
                    token: String::new(),
                },
                json!({ "error": "The call cannot be read." }),
            );
        };
        self.conversation.nested_calls += 1;
        let call = RequestId(FIRST_NESTED_CALL + self.conversation.nested_calls);
        let owner = self.conversation.agents.get(&life.agent).cloned();
        self.conversation.calls.insert(
            call,
            OpenCall {
                scripted: true,
                page: None,
                asker: Some(Asker {
                    life,
                    request,
                    token,
                }),
            },
        );
        if let Some(owner) = owner
            && let Err(reason) = Call::parse(&tool, args)
                .and_then(|parsed| self.perform_nested(call, owner, parsed, context))
        {
            self.refuse(call, reason);
        }
    }

    fn perform_nested(
        &mut self,
        call: RequestId,
        owner: Agent,
        parsed: Call,
        context: CallContext,
    ) -> Result<(), String> {
        match parsed {
            Call::Agent(start) => {
                let (allowed, wanted) = (
                    self.subagents_of(&owner.spec),
                    start.agent.unwrap_or_default(),
                );
                if !allowed
                    .iter()
                    .any(|saved| saved.name.eq_ignore_ascii_case(wanted.trim()))
                {
                    return Err(format!(
                        "`agent` must be one that you may start. {}",
                        search::choices(&allowed, &wanted)
                    ));
                }
                let agent = Some(wanted);
                // Nothing else is taken, or an agent could give its own more than its file allows.
                let start = Start {
                    agent,
                    description: start.description,
                    prompt: start.prompt,
                    ..Start::default()
                };
                self.start(
                    call,
                    start,
                    CallContext {
                        trust: owner.spec.trust,
                        ..context
                    },
                    Some(owner),
                );
                Ok(())
            }
            Call::SendMessage { to, message, .. } => {
                let own = self
                    .conversation
                    .agents
                    .find(&to)
                    .ok()
                    .filter(|agent| agent.spec.parent.as_ref() == Some(&owner.id));
                let to = own
                    .ok_or_else(|| format!("You have started no agent {to:?}."))?
                    .id
                    .clone();
                self.feed(Event::Send {
                    to,
                    text: message,
                    when: When::NextStep,
                    caller: Caller::Parent(call),
                });
                Ok(())
            }
            _ => Err("Agents have only Agent and SendMessage.".into()),
        }
    }

    pub(super) fn abandon(&mut self, life: &Life, token: &str) {
        let asked = |open: &OpenCall| {
            open.asker
                .as_ref()
                .is_some_and(|asker| asker.life == *life && asker.token == token)
        };
        if let Some(call) = self
            .conversation
            .calls
            .iter()
            .find(|(_, open)| asked(open))
            .map(|(call, _)| *call)
        {
            self.abort(call);
        }
    }

    pub(super) fn answer_asker(&mut self, asker: &Asker, answer: Value) {
        if self.conversation.children.is_current(&asker.life) {
            self.command(
                &asker.life.agent,
                Command::Choose {
                    dialog: asker.request.clone(),
                    choice: Choice::Value(answer.to_string()),
                },
            );
        }
    }
}
