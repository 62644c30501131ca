//! Turns the model's tool calls into events for the core.

use std::time::Instant;

use serde_json::Value;

use super::Server;
use super::answers::OpenCall;
use super::prepare::{Request, new_id};
use crate::agents::{Agent, AgentId, Caller, Event, Millis, Outcome, RequestId, Task, When};
use crate::backend::pi::ahead;
use crate::catalog::arguments::{Call, Start};
use crate::platform::dirs;
use crate::protocol::extension::CallContext;

const USUAL_WAIT: Millis = 600_000;

impl Server {
    pub(super) fn call(&mut self, call: RequestId, tool: &str, args: Value, context: CallContext) {
        self.conversation.calls.insert(
            call,
            OpenCall {
                scripted: context.scripted,
                page: None,
                asker: None,
            },
        );
        if let Err(reason) =
            Call::parse(tool, args).and_then(|parsed| self.perform(call, parsed, context))
        {
            self.refuse(call, reason);
        }
    }

    fn perform(
        &mut self,
        call: RequestId,
        parsed: Call,
        context: CallContext,
    ) -> Result<(), String> {
        let agents = &self.conversation.agents;
        let find =
            |wanted: &String| -> Result<AgentId, String> { Ok(agents.find(wanted)?.id.clone()) };
        let event = match parsed {
            Call::Agent(start) => {
                self.start(call, *start, context, None);
                return Ok(());
            }
            Call::SendMessage { to, message, wait } => Event::Send {
                to: find(&to)?,
                text: message,
                when: When::NextStep,
                caller: Caller::Model { call, wait },
            },
            Call::TaskStop { id } => Event::Stop {
                agent: find(&id)?,
                caller: Caller::Model { call, wait: false },
            },
            Call::TaskRetry { id } => {
                return self.retry(&find(&id)?, Caller::Model { call, wait: false });
            }
            Call::TaskOutput {
                ids,
                wait,
                timeout_ms,
                offset,
            } => {
                let all = || Ok(agents.all().iter().map(|agent| agent.id.clone()).collect());
                let agents = ids.map_or_else(all, |ids| ids.iter().map(find).collect())?;
                self.conversation.calls.insert(
                    call,
                    OpenCall {
                        scripted: context.scripted,
                        page: Some(offset),
                        asker: None,
                    },
                );
                let patience = if wait {
                    timeout_ms.unwrap_or(USUAL_WAIT)
                } else {
                    0
                };
                Event::Watch {
                    call,
                    agents,
                    until: self.clock.now().saturating_add(patience),
                }
            }
        };
        self.feed(event);
        Ok(())
    }

    /// `parent` is the agent that is calling, if it is not the main model.
    pub(super) fn start(
        &mut self,
        call: RequestId,
        start: Start,
        context: CallContext,
        parent: Option<Agent>,
    ) {
        let saved = start
            .agent
            .as_ref()
            .and_then(|name| self.library.catalog.find(name).ok());
        let wait = start
            .run_in_background
            .or(saved.and_then(|saved| saved.background))
            == Some(false);
        let caller = if parent.is_some() {
            Caller::Parent(call)
        } else {
            Caller::Model { call, wait }
        };
        self.conversation.preparing.insert(call, false);
        self.prepare(start, context, parent, move |server, task| {
            server.prepared(call, caller, task)
        });
    }

    /// Composes the agent off the loop, and goes on with `rest`.
    pub(super) fn prepare(
        &mut self,
        start: Start,
        context: CallContext,
        parent: Option<Agent>,
        rest: impl FnOnce(&mut Self, Result<Task, String>) + Send + 'static,
    ) {
        let (Some(home), Some(host)) = (&self.conversation.home, &self.parent.host) else {
            return rest(
                self,
                Err(
                    "Agents are off in this conversation, because its journal could not be opened."
                        .into(),
                ),
            );
        };
        let catalog = self.library.catalog.clone();
        let saved = start
            .agent
            .as_ref()
            .map(|name| catalog.find(name).cloned())
            .transpose();
        let saved = match self
            .conversation
            .agents
            .reason_to_refuse(&start.prompt)
            .map_or(saved, Err)
        {
            Ok(saved) => saved.unwrap_or_default(),
            Err(reason) => return rest(self, Err(reason)),
        };
        let (config, host, sessions) = (
            self.settings.config.clone(),
            host.clone(),
            home.folder.clone(),
        );
        let request = Request {
            start,
            saved,
            catalog,
            context,
            config,
            host,
            parent,
            sessions: sessions.clone(),
            asked_at: Instant::now(),
            cancel: self.conversation.closed.clone(),
        };
        let (sources, mailbox, git) = (
            self.spare_sources(),
            self.mailbox.clone(),
            self.worktrees.git.clone(),
        );
        let compose = move |request: Request| {
            let closed = request.cancel.clone();
            let (mut task, created) = request.into_task().map_or_else(
                |error| (Err(error), None),
                |(task, created)| (Ok(task), created),
            );
            // A spare would make the folder itself, and not keep it private.
            let sources =
                sources.filter(|_| task.is_ok() && dirs::create_private(&sessions).is_ok());
            let stamp = sources.as_deref().map(ahead::stamp);
            mailbox.then(move |server| {
                if closed.is_cancelled() {
                    task = Err("The conversation was closed.".into());
                }
                if let (Ok(task), Some(stamp)) = (&mut task, stamp) {
                    server.seat(task, &stamp);
                }
                rest(server, task);
                created
                    .into_iter()
                    .for_each(|created| server.take_back_if_unused(created));
            });
        };
        // A slow fetch must not hold up the agents that need no worktree, or those of another repository.
        self.preparer.run(move || match request.repository() {
            Some(repo) => git.run(&repo, move || compose(request)),
            None => compose(request),
        });
    }

    fn prepared(&mut self, call: RequestId, caller: Caller, task: Result<Task, String>) {
        let Some(aborted) = self.conversation.preparing.remove(&call) else {
            return;
        };
        match task {
            Ok(task) => self.feed(Event::Start {
                task: Box::new(task),
                caller,
            }),
            Err(reason) => self.refuse(call, reason),
        }
        if aborted {
            self.feed(Event::Aborted(call));
        }
    }

    /// Starts a fresh agent on the same task. A pane that shows the old one goes over to it.
    pub(super) fn retry(&mut self, old: &AgentId, caller: Caller) -> Result<(), String> {
        let Some(
            agent @ Agent {
                name, spec, run, ..
            },
        ) = self.conversation.agents.get(old)
        else {
            return Ok(());
        };
        if run
            .outcome()
            .is_none_or(|outcome| *outcome == Outcome::Done)
        {
            return Err(format!(
                "{name} is {}. Only a failed or stopped run can be retried; SendMessage reaches any agent.",
                run.word()
            ));
        }
        agent.never_started().map_or(Ok(()), Err)?;
        let id = new_id();
        let task = Task {
            id: id.clone(),
            name: Some(name.clone()),
            spec: spec.clone(),
            prompt: agent.whole_task(),
        };
        self.feed_for_user(Event::Start {
            task: Box::new(task),
            caller,
        })?;
        if let Some(screen) = self
            .screen
            .as_mut()
            .filter(|_| self.conversation.agents.get(&id).is_some())
        {
            screen.ui.replace_pane(old, id);
        }
        Ok(())
    }

    pub(super) fn abort(&mut self, call: RequestId) {
        match self.conversation.preparing.get_mut(&call) {
            Some(aborted) => *aborted = true,
            None => self.feed(Event::Aborted(call)),
        }
    }
}
