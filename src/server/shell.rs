//! Answers shell commands, and starts the agents that the user asks for there or on screen.

use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use super::Server;
use crate::agents::result::{AgentResult, Page};
use crate::agents::{Agent, AgentId, Caller, Event, RunId, When};
use crate::backend::pi::session;
use crate::catalog::arguments::Call;
use crate::platform::process::Signal;
use crate::protocol::control::{Answer, Request, Status};
use crate::protocol::extension::{CallContext, ToExtension};
use crate::protocol::line;
use crate::transcript::Transcript;

#[derive(Clone)]
pub struct Shell(pub UnboundedSender<String>);

impl Shell {
    pub fn answer(&self, answer: Answer) {
        let _ = self.0.send(line(&answer));
    }
}

/// What is done with an agent that the user has asked for, or with the reason why there is none.
pub type Started = Box<dyn FnOnce(&mut Server, Result<AgentId, String>) + Send>;

impl Server {
    pub(super) fn hear_shell(&mut self, request: Request, shell: Shell) {
        match self.obey(request, &shell) {
            Ok(None) => {}
            Ok(Some(value)) => shell.answer(Ok(value)),
            Err(error) => shell.answer(Err(error)),
        }
    }

    /// `None` when the answer comes later.
    fn obey(&mut self, request: Request, shell: &Shell) -> Result<Option<Value>, String> {
        let agents = &self.conversation.agents;
        let find = |names: &[String]| {
            names
                .iter()
                .map(|name| Ok(agents.find(name)?.id.clone()))
                .collect::<Result<Vec<_>, String>>()
        };
        match request {
            Request::Status => {
                return Ok(Some(json!(Status {
                    id: self.id(),
                    cwd: self.launch.cwd.clone(),
                    attached: self
                        .screen
                        .as_ref()
                        .is_none_or(|screen| screen.is_attached()),
                    active: agents.active().count(),
                    needs_you: agents.active().filter(|agent| agent.needs_you()).count(),
                    agents: agents.all().len(),
                    session_file: self
                        .parent
                        .session
                        .as_ref()
                        .and_then(|session| session.file.clone()),
                })));
            }
            Request::List => {
                return Ok(Some(
                    agents
                        .all()
                        .iter()
                        .map(|agent| self.whole_result(&agent.run.id))
                        .collect(),
                ));
            }
            Request::Send { to, message } => {
                let to = find(&[to])?.remove(0);
                self.feed_for_user(Event::Send {
                    to: to.clone(),
                    text: message,
                    when: When::NextStep,
                    caller: Caller::User,
                })?;
                return Ok(Some(self.latest_result(&to)));
            }
            Request::Stop(names) => {
                let ids = find(&names)?;
                ids.iter().for_each(|agent| {
                    self.feed(Event::Stop {
                        agent: agent.clone(),
                        caller: Caller::User,
                    })
                });
                return Ok(Some(ids.iter().map(|id| self.latest_result(id)).collect()));
            }
            Request::Kill => {
                self.mourners.push(shell.clone());
                self.quit(Signal::SIGTERM);
            }
            Request::Wait(names) => {
                let named = find(&names)?;
                let awaited: Vec<&Agent> = if names.is_empty() {
                    agents.active().collect()
                } else {
                    named.iter().filter_map(|id| agents.get(id)).collect()
                };
                let runs = awaited.iter().map(|agent| agent.run.id.clone()).collect();
                self.conversation.watchers.push((runs, shell.clone()));
                self.answer_watchers();
            }
            Request::Start(args) => {
                let shell = shell.clone();
                self.start_for_user(
                    args,
                    Box::new(move |server, started| {
                        shell.answer(started.map(|id| server.latest_result(&id)))
                    }),
                );
            }
            Request::Log(name) => {
                let agent = agents.find(&name)?;
                if !self.conversation.unloaded.contains_key(&agent.id)
                    && !self.conversation.loading.contains(&agent.id)
                {
                    return Ok(Some(
                        self.conversation
                            .transcripts
                            .get(&agent.id)
                            .map_or(json!([]), Transcript::to_json),
                    ));
                }
                let (file, shell) = (
                    self.conversation.folder().join(agent.session_name()),
                    shell.clone(),
                );
                let read = move || {
                    session::read(&file)
                        .map(|transcript| transcript.to_json())
                        .map_err(|error| format!("cannot read {}: {error}", file.display()))
                };
                tokio::task::spawn_blocking(move || shell.answer(read()));
            }
        }
        Ok(None)
    }

    /// Nothing here goes into a model's context, so nothing is capped.
    fn whole_result(&self, run: &RunId) -> Value {
        let whole = Page {
            offset: 0,
            length: usize::MAX,
        };
        json!(
            self.conversation
                .agents
                .run(run)
                .map(|(agent, run)| AgentResult::new(
                    agent,
                    run,
                    whole,
                    self.conversation.folder(),
                    self.clock.now()
                ))
        )
    }

    fn latest_result(&self, id: &AgentId) -> Value {
        self.conversation
            .agents
            .get(id)
            .map(|agent| self.whole_result(&agent.run.id))
            .unwrap_or_default()
    }

    pub(super) fn answer_watchers(&mut self) {
        for (runs, shell) in std::mem::take(&mut self.conversation.watchers) {
            if runs
                .iter()
                .filter_map(|run| self.conversation.agents.run(run))
                .any(|(_, run)| !run.is_reportable())
            {
                self.conversation.watchers.push((runs, shell));
            } else {
                shell.answer(Ok(runs.iter().map(|run| self.whole_result(run)).collect()));
            }
        }
    }

    /// An agent inherits from Pi as Pi is now, so Pi is asked first.
    pub(super) fn start_for_user(&mut self, args: Value, started: Started) {
        if !self.parent.is_connected() || !self.conversation.is_open() {
            return started(
                self,
                Err("Pi is not running, so there is nothing for an agent to inherit from.".into()),
            );
        }
        self.conversation.offers.push_back(started);
        self.tell(&ToExtension::Describe { args });
    }

    pub(super) fn described(&mut self, args: Value, context: CallContext) {
        let Some(started) = self.conversation.offers.pop_front() else {
            return;
        };
        match Call::parse("Agent", args) {
            Ok(Call::Agent(start)) => self.prepare(*start, context, None, |server, task| {
                let id = task.and_then(|task| {
                    let id = task.id.clone();
                    server
                        .feed_for_user(Event::Start {
                            task: Box::new(task),
                            caller: Caller::User,
                        })
                        .map(|()| id)
                });
                started(server, id);
            }),
            other => started(self, Err(other.err().unwrap_or_default())),
        }
    }
}
