//! Turns tool calls into events for the core. They come from the main model, or from an agent that may start agents.

use serde_json::Value;

use super::Conversation;
use super::children::ProcessId;
use super::results::CallOptions;
use crate::agents::{Agent, AgentId, Caller, Event, Millis, RequestId, When};
use crate::backend::pi::child::NestedCall;
use crate::catalog::arguments::{Call, Start};
use crate::catalog::search;
use crate::protocol::extension::CallContext;
use crate::server::pending::{ReplyTo, WaitsFor};
use crate::server::session::context::SessionContext;

const DEFAULT_OUTPUT_WAIT: Millis = 600_000;

impl Conversation {
    pub fn tool_call(
        &mut self,
        request: RequestId,
        tool: &str,
        args: Value,
        context: CallContext,
        cx: &mut SessionContext,
    ) {
        cx.pending.wait_for(request, WaitsFor::Conversation);
        if let Err(reason) =
            Call::parse(tool, args).and_then(|call| self.perform(request, call, context, cx))
        {
            cx.refuse(request, reason);
        }
    }

    fn perform(
        &mut self,
        request: RequestId,
        call: Call,
        context: CallContext,
        cx: &mut SessionContext,
    ) -> Result<(), String> {
        let offset = if let Call::TaskOutput { offset, .. } = call {
            Some(offset)
        } else {
            None
        };
        self.results.expect_answer(
            request,
            CallOptions {
                is_uncapped: context.scripted,
                offset,
            },
        );
        let find =
            |name: &String| -> Result<AgentId, String> { Ok(self.agents.find(name)?.id.clone()) };
        let scripted = context.scripted;
        let model = |wait| Caller::Model {
            call: request,
            wait,
            scripted,
        };
        let event = match call {
            Call::Agent(start) => {
                let saved = start
                    .agent
                    .as_ref()
                    .and_then(|name| cx.catalog.find(name).ok());
                let in_background = start
                    .run_in_background
                    .or(saved.and_then(|saved| saved.background));
                return self.start(
                    request,
                    *start,
                    context,
                    model(in_background == Some(false)),
                    None,
                    cx,
                );
            }
            Call::TaskRetry { id } => return self.retry(&find(&id)?, model(false), cx).map(drop),
            Call::SendMessage { to, message, wait } => Event::Send {
                to: find(&to)?,
                text: message,
                when: When::NextStep,
                caller: model(wait),
            },
            Call::TaskStop { id } => Event::Stop {
                agent: find(&id)?,
                caller: model(false),
            },
            Call::TaskOutput {
                ids,
                wait,
                timeout_ms,
                ..
            } => {
                let agents = match ids {
                    Some(ids) => ids.iter().map(find).collect::<Result<_, _>>()?,
                    None => self
                        .agents
                        .all()
                        .iter()
                        .map(|agent| agent.id.clone())
                        .collect(),
                };
                let timeout = if wait {
                    timeout_ms.unwrap_or(DEFAULT_OUTPUT_WAIT)
                } else {
                    0
                };
                Event::Watch {
                    call: request,
                    agents,
                    until: cx.now().saturating_add(timeout),
                    scripted,
                }
            }
        };
        self.feed(event, cx);
        Ok(())
    }

    /// An agent's call always waits, for the result or for a question.
    pub(super) fn nested_call(
        &mut self,
        process: ProcessId,
        dialog: String,
        call: Value,
        cx: &mut SessionContext,
    ) {
        let parent = self.agents.find(process.agent.as_str()).cloned();
        let token = call["token"].as_str().unwrap_or_default().to_owned();
        let request = cx.pending.open(ReplyTo::Child {
            process,
            dialog,
            token,
        });
        cx.pending.wait_for(request, WaitsFor::Conversation);
        self.results.expect_answer(
            request,
            CallOptions {
                is_uncapped: true,
                offset: None,
            },
        );
        if let Err(reason) =
            parent.and_then(|parent| self.perform_nested(request, parent, call, cx))
        {
            cx.refuse(request, reason);
        }
    }

    fn perform_nested(
        &mut self,
        request: RequestId,
        parent: Agent,
        call: Value,
        cx: &mut SessionContext,
    ) -> Result<(), String> {
        let NestedCall {
            tool,
            args,
            context,
        } = serde_json::from_value(call)
            .map_err(|error| format!("The call cannot be read: {error}."))?;
        let caller = Caller::Parent {
            call: request,
            scripted: context.scripted,
        };
        match Call::parse(&tool, args)? {
            Call::Agent(start) => {
                let (allowed, wanted) = (
                    cx.subagents_of(&parent.spec),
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
                // No other argument is taken, or an agent could give its subagent more than that one's file allows.
                let start = Start {
                    agent: Some(wanted),
                    description: start.description,
                    prompt: start.prompt,
                    ..Start::default()
                };
                let context = CallContext {
                    trust: parent.spec.trust,
                    ..context
                };
                self.start(request, start, context, caller, Some(parent), cx)
            }
            Call::SendMessage { to, message, .. } => {
                let subagent = self
                    .agents
                    .find(&to)
                    .ok()
                    .filter(|agent| agent.spec.parent.as_ref() == Some(&parent.id));
                let to = subagent
                    .ok_or_else(|| format!("You have started no agent {to:?}."))?
                    .id
                    .clone();
                self.try_feed(
                    Event::Send {
                        to,
                        text: message,
                        when: When::NextStep,
                        caller,
                    },
                    cx,
                )
            }
            _ => Err("Agents have only Agent and SendMessage.".into()),
        }
    }

    /// The caller has cancelled its call, as Esc does in Pi. The reply does not wait for git.
    pub fn cancel_call(&mut self, request: RequestId, cx: &mut SessionContext) {
        match self.starts.cancel_call(request) {
            Some(reply) => cx.refuse(request, reply),
            None => self.feed(Event::Aborted(request), cx),
        }
    }

    /// The caller's process has ended. Its agents go on, and their results arrive as messages.
    pub fn caller_gone(&mut self, request: RequestId, cx: &mut SessionContext) {
        self.starts.caller_gone(request);
        self.feed(Event::CallerGone(request), cx);
    }
}
