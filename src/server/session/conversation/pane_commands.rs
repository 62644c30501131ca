//! Carries out what the user types in an agent's pane besides messages: `!`, `/model`, `/thinking` and `/compact`.

use std::collections::HashMap;

use serde_json::json;

use super::commands::show_in_pane;
use super::{Conversation, ConversationMessage};
use crate::agents::{Agent, AgentId, Event, Model, RequestId, Thinking};
use crate::git::Cancel;
use crate::protocol::extension::CallContext;
use crate::server::jobs::Queue;
use crate::server::pending::ReplyTo;
use crate::server::session::context::SessionContext;
use crate::transcript::Tone;
use crate::ui::PaneCommand;

const THINKING_LEVELS: &str = "off, minimal, low, medium, high, xhigh or max";
const MODELS_LISTED: usize = 40;

#[derive(Default)]
pub struct PaneCommands {
    running: HashMap<AgentId, Cancel>,
    /// The commands and their output that go to each agent with the user's next message.
    unsent: HashMap<AgentId, String>,
    /// While Pi is asked for its models: the agent, and the model that the user has typed.
    choosing: HashMap<RequestId, (AgentId, String)>,
}

impl PaneCommands {
    pub fn is_running(&self) -> bool {
        !self.running.is_empty()
    }

    /// Returns whether a command was running.
    pub fn cancel(&mut self, agent: &AgentId) -> bool {
        self.running
            .get(agent)
            .inspect(|cancel| cancel.cancel())
            .is_some()
    }

    pub fn cancel_all(&mut self) {
        self.running.values().for_each(Cancel::cancel);
    }

    pub fn finished(&mut self, agent: AgentId, report: Option<String>) {
        self.running.remove(&agent);
        if let Some(report) = report {
            self.unsent.entry(agent).or_default().push_str(&report);
        }
    }

    /// The user's message, after the output that the agent has not been given yet.
    pub fn with_unsent_output(&mut self, agent: &AgentId, text: String) -> String {
        self.unsent.remove(agent).unwrap_or_default() + &text
    }
}

impl Conversation {
    /// The error is shown on screen.
    pub(super) fn pane_command(
        &mut self,
        id: AgentId,
        command: PaneCommand,
        cx: &mut SessionContext,
    ) -> Result<(), String> {
        let agent = self.agents.find(id.as_str())?;
        let thinking = agent.model_of(&agent.run).1;
        match command {
            PaneCommand::Run { command, .. } if command.is_empty() => {
                Err("Type a command after the !, such as !npm test".into())
            }
            PaneCommand::Run { .. } if self.pane_commands.running.contains_key(&id) => {
                Err("Your last command is still running here.".into())
            }
            PaneCommand::Run { command, is_shared } => {
                let (cancel, conversation) = (Cancel::default(), self.id);
                self.pane_commands
                    .running
                    .insert(id.clone(), cancel.clone());
                let title = if is_shared {
                    "Your command. The agent gets its output with your next message."
                } else {
                    "Your command. The agent does not see it."
                };
                let (workspace, mut progress) = (
                    cx.workspace(agent, cancel),
                    show_in_pane(title, id.clone(), conversation, cx),
                );
                let run = move || {
                    let finished = workspace.run_for_user(&command, &mut progress);
                    Ok(format!(
                        "I ran a command: {}.\n\n````text\n{}\n````\n\n",
                        finished.summary, finished.output
                    ))
                };
                cx.jobs.run(Queue::Commands, run, move |report| {
                    conversation.message(ConversationMessage::UserCommandFinished(
                        id,
                        report.ok().filter(|_| is_shared),
                    ))
                });
                Ok(())
            }
            _ if !agent.spec.backend.features().adjustable => Err(format!(
                "{} does not run on Pi, so /model, /thinking and /compact do not apply.",
                agent.name
            )),
            PaneCommand::Compact(instructions) => self.try_feed(
                Event::Compact {
                    agent: id,
                    instructions,
                },
                cx,
            ),
            PaneCommand::Thinking(level) => {
                let usage = || format!("/thinking takes {THINKING_LEVELS}. It is {thinking} now.");
                self.change_model(id, None, Thinking::parse(&level).ok_or_else(usage)?, cx);
                Ok(())
            }
            PaneCommand::Model(_) if cx.extension.link().is_none() => {
                Err("Only Pi knows the models, and Pi is not running.".into())
            }
            PaneCommand::Model(wanted) => {
                let request = cx.pending.open(ReplyTo::Pane);
                super::pending_starts::describe(request, json!({ "model": wanted }), cx);
                self.pane_commands
                    .choosing
                    .retain(|request, _| cx.pending.is_open(*request));
                self.pane_commands.choosing.insert(request, (id, wanted));
                Ok(())
            }
        }
    }

    /// Takes Pi's answer if it is for a `/model`, and otherwise returns it.
    pub(super) fn models_described(
        &mut self,
        request: RequestId,
        context: Result<CallContext, String>,
        cx: &mut SessionContext,
    ) -> Option<Result<CallContext, String>> {
        let Some((id, wanted)) = self.pane_commands.choosing.remove(&request) else {
            return Some(context);
        };
        let spec = &self
            .agents
            .get(&id)
            .filter(|_| cx.pending.is_open(request))?
            .spec;
        let (current, thinking) = (spec.model.clone(), spec.thinking);
        // A list of names is too long for the bottom row, so these go into the pane.
        match context.map(|context| context.available) {
            Ok(available) if wanted.is_empty() => {
                let names: Vec<String> = available
                    .models
                    .iter()
                    .take(MODELS_LISTED)
                    .map(Model::to_string)
                    .collect();
                let more = if available.models.len() > MODELS_LISTED {
                    ", and more"
                } else {
                    ""
                };
                self.transcripts.add_notice(
                    &id,
                    Tone::Info,
                    format!(
                        "The model is {current}. /model NAME changes it to one of: {}{more}.",
                        names.join(", ")
                    ),
                    cx.now(),
                );
            }
            available => match available
                .and_then(|available| cx.catalog.names.resolve(&wanted, &available))
            {
                Ok((model, level)) => {
                    self.change_model(id, Some(model), level.unwrap_or(thinking), cx)
                }
                Err(reason) => self
                    .transcripts
                    .add_notice(&id, Tone::Error, reason, cx.now()),
            },
        }
        cx.reply(request, ());
        None
    }

    fn change_model(
        &mut self,
        agent: AgentId,
        model: Option<Model>,
        thinking: Thinking,
        cx: &mut SessionContext,
    ) {
        let shown = model
            .as_ref()
            .or(self.agents.get(&agent).map(Agent::model))
            .map(Model::to_string)
            .unwrap_or_default();
        self.transcripts.add_notice(
            &agent,
            Tone::Info,
            format!("Model: {shown} · thinking {thinking}"),
            cx.now(),
        );
        self.feed(
            Event::ChangeModel {
                agent,
                model,
                thinking,
            },
            cx,
        );
    }
}
