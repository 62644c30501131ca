//! Does what the user asks of the agents, on screen or with a shell command.

use base64::prelude::*;
use serde_json::{Value, json};

use super::Conversation;
use super::compose::generated_branch;
use super::results::ResultSource;
use super::waiters::Until;
use crate::agents::{AgentId, Caller, Event, Millis, RequestId, When, figures};
use crate::git::changes;
use crate::protocol::control::AgentsRequest;
use crate::protocol::extension::ToExtension;
use crate::server::context::Notice;
use crate::server::jobs::Queue;
use crate::server::pending::ReplyTo;
use crate::server::session::context::SessionContext;
use crate::ui::AgentsAction;
use crate::view;
use crate::workspace::operations::Operation;

impl Conversation {
    /// The error is shown on screen.
    pub fn act(&mut self, action: AgentsAction, cx: &mut SessionContext) -> Result<(), String> {
        match action {
            AgentsAction::Event(Event::Interrupt(agent)) if self.pane_commands.cancel(&agent) => {}
            AgentsAction::Command(agent, command) => self.pane_command(agent, command, cx)?,
            AgentsAction::Event(event) => self.try_feed(event, cx)?,
            AgentsAction::SendDraft { to, text, when } => {
                let text = self.pane_commands.with_unsent_output(&to, text);
                let event = Event::Send {
                    to: to.clone(),
                    text: text.clone(),
                    when,
                    caller: Caller::User,
                };
                self.try_feed(event, cx)
                    .inspect_err(|_| cx.notify(Notice::Recalled(to, vec![text])))?;
            }
            AgentsAction::Search(query) => self.search(query, cx),
            AgentsAction::Retry(agent) => _ = self.retry(&agent, Caller::User, cx)?,
            AgentsAction::Start {
                agent,
                model,
                in_worktree,
                prompt,
            } => {
                let description = figures::describe_task(&prompt);
                let worktree =
                    in_worktree.then(|| json!({ "branch": generated_branch(&description) }));
                let args = json!({ "agent": agent, "model": model, "worktree": worktree, "description": description, "prompt": prompt });
                let request = cx.pending.open(ReplyTo::Composer);
                self.start_for_user(request, args, None, cx);
            }
            AgentsAction::Edit(_) if cx.extension.link().is_none() => {
                return Err("The editor runs in Pi's place, and Pi is not running.".into());
            }
            AgentsAction::Edit(text) => cx.tell_pi(ToExtension::Edit { text }),
            AgentsAction::Review(id, job) => self.review(&id, job, cx)?,
        }
        Ok(())
    }

    /// The caller replies with the error.
    pub fn shell_request(
        &mut self,
        id: RequestId,
        request: AgentsRequest,
        cx: &mut SessionContext,
    ) -> Result<(), String> {
        let now = cx.now();
        match request {
            AgentsRequest::List => {
                let results = self
                    .agents
                    .all()
                    .iter()
                    .map(|agent| self.runs(now).whole_result(&agent.run.id));
                cx.reply(id, Value::from_iter(results));
            }
            AgentsRequest::Start(args) => self.start_for_user(id, args, None, cx),
            AgentsRequest::Send { to, message } => {
                let to = self.agents.find(&to)?.id.clone();
                self.try_feed(
                    Event::Send {
                        to: to.clone(),
                        text: message,
                        when: When::NextStep,
                        caller: Caller::User,
                    },
                    cx,
                )?;
                cx.reply(id, self.latest_result(&to, now));
            }
            AgentsRequest::Stop(names) => {
                let agents = self.find_all(&names)?;
                for agent in agents.iter().cloned() {
                    self.feed(
                        Event::Stop {
                            agent,
                            caller: Caller::User,
                        },
                        cx,
                    );
                }
                cx.reply(
                    id,
                    Value::from_iter(agents.iter().map(|agent| self.latest_result(agent, now))),
                );
            }
            AgentsRequest::Wait(names) => {
                let agents = match names.is_empty() {
                    true => self.agents.active().collect(),
                    false => names
                        .iter()
                        .map(|name| self.agents.find(name))
                        .collect::<Result<Vec<_>, _>>()?,
                };
                let until = Until::Ended(agents.iter().map(|agent| agent.run.id.clone()).collect());
                self.waiters.add(
                    id,
                    until,
                    ResultSource {
                        agents: &self.agents,
                        folder: self.folder.path(),
                        now,
                    },
                    cx,
                );
            }
            AgentsRequest::Race { entries, prompt } => self.begin_race(id, entries, prompt, cx)?,
            AgentsRequest::Diff(name) => {
                let subject = view::diff::subject(self.agents.find(&name)?, cx.cwd());
                cx.jobs.answer(Queue::Parallel, id, move || {
                    changes::as_patch(&subject)
                        .map(|patch| BASE64_STANDARD.encode(patch))
                        .map_err(|error| format!("{error:#}"))
                });
            }
            AgentsRequest::Land {
                agent,
                squash,
                message,
                force,
            } => {
                let operation = Operation::LandAtOnce {
                    squash,
                    message,
                    force,
                };
                self.perform_operation(self.agents.find(&agent)?.clone(), operation, Some(id), cx);
            }
            AgentsRequest::Discard(name) => self.perform_operation(
                self.agents.find(&name)?.clone(),
                Operation::Discard,
                Some(id),
                cx,
            ),
            AgentsRequest::Path(name) => cx.reply(id, &self.agents.find(&name)?.spec.cwd),
            AgentsRequest::Log(name) => {
                self.transcripts
                    .send_log(id, self.agents.find(&name)?, &self.folder, cx)
            }
        }
        Ok(())
    }

    fn find_all(&self, names: &[String]) -> Result<Vec<AgentId>, String> {
        names
            .iter()
            .map(|name| Ok(self.agents.find(name)?.id.clone()))
            .collect()
    }

    pub(super) fn latest_result(&self, id: &AgentId, now: Millis) -> Value {
        self.agents
            .get(id)
            .map(|agent| self.runs(now).whole_result(&agent.run.id))
            .unwrap_or_default()
    }
}
