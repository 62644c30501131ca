//! The agents' processes, each with the driver that translates for it.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use crate::agents::{AgentId, Asked, Command, Millis, Report};
use crate::backend::{Driver, Output, Prepared, Process, Reaper, Stage, Step};
use crate::platform::{panics, process as os};
use crate::server::context::Context;
use crate::transcript::{Block, Tone, Update};

/// Identifies one process of an agent, so that output from its earlier processes can be ignored.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProcessId {
    pub agent: AgentId,
    nonce: uuid::Uuid,
}

/// A process that has no driver yet.
pub struct Started {
    pub id: ProcessId,
    pub process: Process,
    /// What it has written so far.
    pub records: Vec<Value>,
}

/// What a driver has to say to the core or the session. It waits until the core has finished its current event.
pub enum ChildEvent {
    Report(Report),
    Ask(Asked),
    Call { dialog: String, call: Value },
    CancelCall { token: String },
    ReplaceProcess,
}

/// What a driver adds to its agent's transcript, on screen or on disk.
pub enum TranscriptUpdate {
    Change(Update),
    Append(PathBuf, Value),
}

struct Child {
    id: ProcessId,
    process: Process,
    driver: Box<dyn Driver + Send>,
    session_file: PathBuf,
    /// This is the second process that was started for the driver.
    is_restarted: bool,
}

#[derive(Default)]
pub struct Children {
    running: HashMap<AgentId, Child>,
    exiting: HashMap<AgentId, Reaper>,
    events: VecDeque<(ProcessId, ChildEvent)>,
    updates: Vec<(AgentId, TranscriptUpdate)>,
}

impl Children {
    /// Starts a process once the agent's previous one has exited. `prepare` may block.
    pub fn start_process(
        &mut self,
        agent: AgentId,
        prepare: impl FnOnce() -> anyhow::Result<Prepared> + Send + 'static,
        cx: &Context,
    ) -> Started {
        let _span = tracing::info_span!("agent", id = %agent).entered();
        let previous = self.exiting.remove(&agent);
        let id = ProcessId {
            agent,
            nonce: uuid::Uuid::new_v4(),
        };
        let marker = os::marker_under(&cx.launch.marker);
        let outputs = cx.mailbox.children.clone();
        let time_to_start = Duration::from_millis(cx.config.start_within);
        let process = Process::spawn(
            prepare,
            marker,
            time_to_start,
            previous,
            id.clone(),
            outputs,
        );
        Started {
            id,
            process,
            records: Vec::new(),
        }
    }

    /// Makes the process its agent's current one.
    pub fn add(
        &mut self,
        started: Started,
        driver: Box<dyn Driver + Send>,
        session_file: PathBuf,
        now: Millis,
    ) {
        let Started {
            id,
            process,
            records,
        } = started;
        process.set_stage(Stage::Starting);
        let agent = id.agent.clone();
        self.running.insert(
            agent.clone(),
            Child {
                id,
                process,
                driver,
                session_file,
                is_restarted: false,
            },
        );
        self.drive(&agent, |driver| {
            let mut steps = driver.start();
            steps.extend(
                records
                    .into_iter()
                    .flat_map(|record| driver.record(record, now)),
            );
            steps
        });
    }

    pub fn can_restart(&self, agent: &AgentId) -> bool {
        self.running
            .get(agent)
            .is_some_and(|child| !child.is_restarted)
    }

    /// Replaces a process that could not start. The driver keeps the commands that it has been given.
    pub fn restart(
        &mut self,
        agent: &AgentId,
        prepare: impl FnOnce() -> anyhow::Result<Prepared> + Send + 'static,
        note: String,
        cx: &Context,
    ) {
        let Some(old) = self.running.remove(agent) else {
            return;
        };
        self.terminate(agent.clone(), old.process);
        let Started { id, process, .. } = self.start_process(agent.clone(), prepare, cx);
        self.running.insert(
            agent.clone(),
            Child {
                id,
                process,
                is_restarted: true,
                ..old
            },
        );
        self.drive(agent, |driver| {
            let mut steps = driver.start();
            steps.push(Step::Report(Report::Note(note)));
            steps
        });
    }

    pub fn command(&mut self, agent: &AgentId, command: Command) {
        self.drive(agent, |driver| driver.command(command));
    }

    pub fn output(&mut self, agent: &AgentId, output: Output, now: Millis) {
        self.drive(agent, |driver| match output {
            Output::Stored(entries) => {
                driver.restore(entries);
                Vec::new()
            }
            Output::Record(record) => driver.record(record, now),
            Output::Exited { error, ready } => vec![Step::Report(Report::Exited { error, ready })],
        });
    }

    /// Calls the agent's driver and carries out its steps. A panic in the driver fails only this agent.
    fn drive(&mut self, agent: &AgentId, call: impl FnOnce(&mut dyn Driver) -> Vec<Step>) {
        let Some(child) = self.running.get_mut(agent) else {
            return;
        };
        let steps = panics::catch(|| call(&mut *child.driver)).unwrap_or_else(|bug| {
            let error = format!("The agent's output could not be handled. {bug}");
            vec![Step::Report(Report::Exited { error, ready: true })]
        });
        let mut event = |event| self.events.push_back((child.id.clone(), event));
        let mut update = |update| self.updates.push((agent.clone(), update));
        for step in steps {
            match step {
                Step::Write(record) => child.process.write(&record),
                Step::Stage(stage) => child.process.set_stage(stage),
                Step::SetupFailed(error) => event(ChildEvent::Report(Report::Exited {
                    error,
                    ready: false,
                })),
                Step::ReplaceProcess => event(ChildEvent::ReplaceProcess),
                Step::Report(report) => event(ChildEvent::Report(report)),
                Step::Call { request, call } => event(ChildEvent::Call {
                    dialog: request,
                    call,
                }),
                Step::Ask(asked) => event(ChildEvent::Ask(asked)),
                Step::CancelCall(token) => event(ChildEvent::CancelCall { token }),
                Step::Change(change) => update(TranscriptUpdate::Change(change)),
                Step::AppendToSession(entry) => {
                    update(TranscriptUpdate::Append(child.session_file.clone(), entry))
                }
            }
        }
    }

    pub fn add_notice(&mut self, agent: &AgentId, text: String) {
        let notice = Update::Add(Block::Notice(Tone::Info, text));
        (self.updates).push((agent.clone(), TranscriptUpdate::Change(notice)));
    }

    pub fn take_updates(&mut self) -> Vec<(AgentId, TranscriptUpdate)> {
        std::mem::take(&mut self.updates)
    }

    /// Skips the events of processes that have been ended since.
    pub fn next_event(&mut self) -> Option<(ProcessId, ChildEvent)> {
        loop {
            let (process, event) = self.events.pop_front()?;
            if self.is_current(&process) {
                return Some((process, event));
            }
        }
    }

    pub fn has_process(&self, agent: &AgentId) -> bool {
        self.running.contains_key(agent)
    }

    pub fn is_current(&self, process: &ProcessId) -> bool {
        self.running
            .get(&process.agent)
            .is_some_and(|child| child.id == *process)
    }

    pub fn end(&mut self, agent: &AgentId) {
        self.drive(agent, |driver| driver.shutdown());
        if let Some(child) = self.running.remove(agent) {
            self.terminate(agent.clone(), child.process);
        }
    }

    /// Ends the agent's process without telling its driver, which can then drive another one.
    pub fn take_driver(&mut self, agent: &AgentId) -> Option<Box<dyn Driver + Send>> {
        let child = self.running.remove(agent)?;
        self.terminate(agent.clone(), child.process);
        Some(child.driver)
    }

    pub fn terminate(&mut self, agent: AgentId, process: Process) {
        self.exiting.retain(|_, reaper| !reaper.is_finished());
        self.exiting.insert(agent, process.end());
    }

    /// Runs `job` after the process exits. Shutdown and the agent's next process wait for it.
    pub fn after_exit(&mut self, agent: AgentId, job: impl Future<Output = ()> + Send + 'static) {
        let previous = self.exiting.remove(&agent);
        let chained = tokio::spawn(async move {
            if let Some(previous) = previous {
                let _ = previous.await;
            }
            job.await;
        });
        self.exiting.insert(agent, chained);
    }

    pub async fn wait_for_exits(self) {
        for reaper in self.exiting.into_values() {
            let _ = reaper.await;
        }
    }
}
