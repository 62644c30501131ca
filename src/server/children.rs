//! The agents' processes, each with the driver that speaks for it.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};

use super::Server;
use super::spares::Spare;
use crate::agents::{AgentId, Backend, Choice, Command, Event, Report, Spec};
use crate::backend::pi::{launch, session};
use crate::backend::{Driver, Launcher, Output, Process, Reaper, Stage, Step, open_session};
use crate::catalog::search;
use crate::platform::{dirs, process as os};
use crate::transcript::{Block, Change, Tone};

/// One process of an agent. What an earlier one still says is not heard.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Life {
    pub agent: AgentId,
    nonce: uuid::Uuid,
}

struct Child {
    life: Life,
    process: Process,
    driver: Box<dyn Driver + Send>,
    session: PathBuf,
    /// It has been started a second time, without flags that it does not know.
    restarted: bool,
}

#[derive(Default)]
pub struct Children {
    live: HashMap<AgentId, Child>,
    dying: HashMap<AgentId, Reaper>,
    /// Reports that the core has yet to hear, oldest first.
    reports: VecDeque<(Life, Report)>,
}

impl Children {
    pub fn end(&mut self, agent: &AgentId) {
        if let Some(child) = self.live.remove(agent) {
            child
                .driver
                .shutdown_records()
                .iter()
                .for_each(|record| child.process.write(record));
            self.bury(agent.clone(), child.process);
        }
    }

    pub fn bury(&mut self, agent: AgentId, process: Process) {
        self.dying.retain(|_, reaper| !reaper.is_finished());
        self.dying.insert(agent, process.end());
    }

    /// Does `job` once the agent's process is gone, and counts it as part of that going.
    pub fn after_exit(&mut self, agent: AgentId, job: impl Future<Output = ()> + Send + 'static) {
        let previous = self.dying.remove(&agent);
        let chained = tokio::spawn(async move {
            if let Some(previous) = previous {
                let _ = previous.await;
            }
            job.await;
        });
        self.dying.insert(agent, chained);
    }

    pub async fn gone(self) {
        for reaper in self.dying.into_values() {
            let _ = reaper.await;
        }
    }

    pub fn has(&self, agent: &AgentId) -> bool {
        self.live.contains_key(agent)
    }

    pub fn is_current(&self, life: &Life) -> bool {
        self.live
            .get(&life.agent)
            .is_some_and(|child| child.life == *life)
    }

    fn current(&mut self, life: &Life) -> Option<&mut Child> {
        self.live
            .get_mut(&life.agent)
            .filter(|child| child.life == *life)
    }
}

impl Server {
    pub(super) fn launcher(&self, spec: &Spec) -> Option<Launcher<'_>> {
        Some(Launcher {
            host: self.parent.host.as_ref()?,
            config: &self.settings.config,
            extensions: &self.launch.extensions,
            sessions: self.conversation.folder(),
            environment: &self.environment,
            subagents: search::list(&self.subagents_of(spec)),
            model_names: if spec.subagents.is_empty() {
                Vec::new()
            } else {
                self.library.catalog.model_names()
            },
            unknown_flags: &[],
        })
    }

    /// `prepare` may block.
    pub(super) fn start_process(
        &mut self,
        agent: AgentId,
        prepare: impl FnOnce() -> anyhow::Result<std::process::Command> + Send + 'static,
    ) -> (Life, Process) {
        let previous = self.conversation.children.dying.remove(&agent);
        let life = Life {
            agent,
            nonce: uuid::Uuid::new_v4(),
        };
        let marker = os::marker_under(&self.launch.marker);
        let (patience, outputs) = (
            Duration::from_millis(self.settings.config.start_within),
            self.child_output.clone(),
        );
        let _span = tracing::info_span!("agent", id = %life.agent).entered();
        (
            life.clone(),
            Process::spawn(prepare, marker, patience, previous, life, outputs),
        )
    }

    pub(super) fn spawn(&mut self, id: &AgentId) {
        let Some(agent) = self.conversation.agents.get(id) else {
            return;
        };
        let Some(launcher) = self.launcher(&agent.spec) else {
            return;
        };
        let (mut command, mut driver) = launcher.launch(agent);
        let (spec, folder) = (agent.spec.clone(), launcher.sessions.to_owned());
        let (session, host) = (launcher.session_file(agent), launcher.host.clone());
        if spec.fork.is_some() && !agent.was_prompted() {
            self.conversation.change(
                id,
                Change::Add(Block::Notice(Tone::Info, session::FORKED.into())),
            );
        }
        self.unwritten.flush();
        self.load_transcript(id);
        let file = session.clone();
        let prepare = move || {
            ensure!(
                spec.cwd.is_dir(),
                "Its directory {} no longer exists.",
                spec.cwd.display()
            );
            dirs::create_private(&folder)
                .with_context(|| format!("cannot create {}", folder.display()))?;
            open_session(&host, &spec, &mut command, &file)?;
            Ok(command)
        };
        let (life, process, records) = match self.conversation.spares.take(id) {
            Some(Spare {
                life,
                process,
                records,
                ..
            }) => (life, process, records),
            None => {
                let (life, process) = self.start_process(id.clone(), prepare);
                (life, process, Vec::new())
            }
        };
        process.set_stage(Stage::Starting);
        let mut steps = driver.start();
        steps.extend(
            records
                .into_iter()
                .flat_map(|record| driver.record(record, self.clock.now())),
        );
        self.conversation.children.live.insert(
            id.clone(),
            Child {
                life: life.clone(),
                process,
                driver,
                session,
                restarted: false,
            },
        );
        self.take_steps(&life, steps);
    }

    /// The core is in the middle of its effects, so it hears any reports afterwards.
    pub(super) fn command(&mut self, agent: &AgentId, command: Command) {
        let Some(child) = self.conversation.children.live.get_mut(agent) else {
            return;
        };
        let (life, steps) = (child.life.clone(), child.driver.command(command));
        self.take_steps(&life, steps);
        if !self.conversation.children.reports.is_empty() {
            self.mailbox.then(Self::pass_reports);
        }
    }

    pub(super) fn hear_child(&mut self, life: Life, output: Output) {
        let now = self.clock.now();
        let Some(child) = self.conversation.children.current(&life) else {
            return self.hear_spare(&life, output);
        };
        if let Output::Exited {
            error,
            ready: false,
        } = &output
            && !child.restarted
            && self
                .restart_without_unknown_flags(&life.agent, error)
                .is_some()
        {
            return;
        }
        let Some(child) = self.conversation.children.current(&life) else {
            return;
        };
        let steps = match output {
            Output::Record(record) => child.driver.record(record, now),
            Output::Exited { error, ready } => vec![Step::Report(Report::Exited { error, ready })],
        };
        self.take_steps(&life, steps);
        self.pass_reports();
        self.redraw_soon();
    }

    /// An agent inherits the flags of the main Pi's extensions, and may not load them all. Only Pi can tell which
    /// flags are then left over, by refusing to start.
    fn restart_without_unknown_flags(&mut self, id: &AgentId, error: &str) -> Option<()> {
        let agent = self
            .conversation
            .agents
            .get(id)
            .filter(|agent| agent.spec.backend == Backend::Pi)?;
        let unknown = Some(launch::unknown_flags(error, self.parent.host.as_ref()?))
            .filter(|flags| !flags.is_empty())?;
        let (command, _) = Launcher {
            unknown_flags: &unknown,
            ..self.launcher(&agent.spec)?
        }
        .launch(agent);
        let old = self.conversation.children.live.remove(id)?;
        self.conversation.children.bury(id.clone(), old.process);
        let (life, process) = self.start_process(id.clone(), move || Ok(command));
        let mut child = Child {
            life: life.clone(),
            process,
            restarted: true,
            ..old
        };
        let mut steps = child.driver.start();
        let note = format!(
            "It runs without {}, because it loads no extension that takes that.",
            unknown.join(", ")
        );
        steps.push(Step::Report(Report::Note(note)));
        self.conversation.children.live.insert(id.clone(), child);
        self.take_steps(&life, steps);
        self.pass_reports();
        Some(())
    }

    fn take_steps(&mut self, life: &Life, steps: Vec<Step>) {
        for step in steps {
            let children = &mut self.conversation.children;
            let Some(child) = children.current(life) else {
                return;
            };
            match step {
                Step::Write(record) => child.process.write(&record),
                Step::AppendToSession(entry) => {
                    let file = child.session.clone();
                    self.keep(&life.agent, file, entry);
                }
                Step::Ready => child.process.set_stage(Stage::Ready),
                Step::SetupFailed(error) => children.reports.push_back((
                    life.clone(),
                    Report::Exited {
                        error,
                        ready: false,
                    },
                )),
                Step::Report(report) => children.reports.push_back((life.clone(), report)),
                Step::Call { request, call } => self.nested_call(life.clone(), request, call),
                Step::Abandon(token) => self.abandon(life, &token),
                Step::Change(change) => {
                    self.conversation
                        .change(&life.agent, Change::Clock(self.clock.now()));
                    self.conversation.change(&life.agent, change);
                }
            }
        }
    }

    fn pass_reports(&mut self) {
        while let Some((life, report)) = self.conversation.children.reports.pop_front() {
            if !self.conversation.children.is_current(&life) {
                continue;
            }
            let unanswerable = match &report {
                Report::Asked(dialog) if self.screen.is_none() => Some(dialog.id.clone()),
                Report::Exited { .. } => {
                    self.conversation.children.end(&life.agent);
                    self.conversation.change(&life.agent, Change::Close);
                    None
                }
                _ => None,
            };
            self.feed(Event::Report(life.agent.clone(), report));
            if let Some(dialog) = unanswerable {
                self.feed(Event::Choose {
                    agent: life.agent,
                    dialog,
                    choice: Choice::Declined,
                });
            }
        }
    }
}
