//! Pi processes that are started before there is a task for them, so that an agent need not wait for one.
//!
//! A spare has the id, and so the session file, of an agent that does not exist yet. A task takes one only
//! if its own process would have had the very same command, and none of the files that Pi read has changed.

use std::path::PathBuf;

use serde_json::Value;

use super::Server;
use super::children::Life;
use super::conversation::Conversation;
use super::prepare::new_id;
use crate::agents::{AgentId, Backend, Millis, Spec, Task};
use crate::backend::pi::ahead;
use crate::backend::{Output, Process, Stage};
use crate::protocol::extension::SpareHint;

/// A replacement starts this much later, so that it takes no time from the agents that have just started.
const RESTOCK_AFTER: Millis = 2_000;
const MOST_RECORDS_KEPT: usize = 100;

pub struct Spare {
    pub life: Life,
    pub process: Process,
    /// What its extensions have said as they started, for the agent that it becomes.
    pub records: Vec<Value>,
    command: String,
    stamp: String,
    started: Millis,
}

#[derive(Default)]
pub struct Spares {
    /// `None` until the user's first prompt.
    prospect: Option<SpareHint>,
    /// Oldest first, which is readiest first.
    waiting: Vec<Spare>,
    /// The `Agent` calls that the model is writing.
    expected: usize,
    restock_at: Option<Millis>,
    expire_at: Option<Millis>,
}

impl Spares {
    pub fn deadline(&self) -> Option<Millis> {
        self.restock_at
            .into_iter()
            .chain(self.expire_at.filter(|_| !self.waiting.is_empty()))
            .min()
    }

    pub fn take(&mut self, agent: &AgentId) -> Option<Spare> {
        self.waiting
            .extract_if(.., |spare| spare.life.agent == *agent)
            .next()
    }
}

impl Server {
    pub(super) fn look_ahead(&mut self, prospect: SpareHint) {
        self.conversation.spares.prospect = Some(prospect);
        self.expect_calls(0);
    }

    pub(super) fn expect_calls(&mut self, calls: usize) {
        self.conversation.spares.expected = calls;
        if calls > 0 || self.conversation.spares.restock_at.is_none() {
            self.stock();
        }
    }

    pub(super) fn drop_spares(&mut self, unwanted: impl Fn(&Spare) -> bool) {
        let conversation = &mut self.conversation;
        for Spare { life, process, .. } in conversation
            .spares
            .waiting
            .extract_if(.., |spare| unwanted(spare))
        {
            conversation.children.bury(life.agent, process);
        }
    }

    pub(super) fn tick_spares(&mut self, now: Millis) {
        if self
            .conversation
            .spares
            .restock_at
            .take_if(|due| *due <= now)
            .is_some()
        {
            self.expect_calls(0);
        } else if self
            .conversation
            .spares
            .expire_at
            .take_if(|due| *due <= now)
            .is_some()
        {
            let lifetime = self.settings.config.limits.idle_ttl;
            self.drop_spares(|spare| spare.started.saturating_add(lifetime) <= now);
            self.set_expiry();
        }
    }

    /// One that dies is not replaced before the next occasion, or a broken Pi would be started without end.
    pub(super) fn hear_spare(&mut self, life: &Life, output: Output) {
        let spare = self
            .conversation
            .spares
            .waiting
            .iter_mut()
            .find(|spare| spare.life == *life);
        match (spare, output) {
            (Some(spare), Output::Record(record)) if spare.records.len() < MOST_RECORDS_KEPT => {
                spare.records.push(record)
            }
            (Some(_), Output::Exited { .. }) => self.drop_spares(|spare| spare.life == *life),
            _ => {}
        }
    }

    /// The files whose state a task has to compare with that of the spares, if there are any.
    pub(super) fn spare_sources(&self) -> Option<Vec<PathBuf>> {
        self.sources_of_pi()
            .filter(|_| !self.conversation.spares.waiting.is_empty())
    }

    fn sources_of_pi(&self) -> Option<Vec<PathBuf>> {
        let (host, prospect) = self
            .parent
            .host
            .as_ref()
            .zip(self.conversation.spares.prospect.as_ref())?;
        Some(ahead::sources(
            host,
            &self.launch.agent_dir,
            &prospect.resources,
        ))
    }

    /// Gives the task the id of a spare that fits it. `stamp` is the state of the sources now.
    pub(super) fn seat(&mut self, task: &mut Task, stamp: &str) {
        self.drop_spares(|spare| spare.stamp != stamp);
        self.conversation.spares.restock_at = Some(self.clock.now() + RESTOCK_AFTER);
        // A fork's session has to be there when its process starts, and a spare would go stale in the queue.
        let spec = &task.spec;
        if spec.backend != Backend::Pi
            || spec.fork.is_some()
            || spec.failure.is_some()
            || self.free_slots() == 0
        {
            return;
        }
        let Conversation { agents, spares, .. } = &self.conversation;
        let mut waiting = spares
            .waiting
            .iter()
            .filter(|spare| agents.get(&spare.life.agent).is_none());
        if let Some(spare) = waiting.find(|spare| self.is_started_for(spare, spec)) {
            task.id = spare.life.agent.clone();
        }
    }

    fn free_slots(&self) -> usize {
        self.settings
            .config
            .limits
            .max_concurrent
            .saturating_sub(self.conversation.agents.active().count())
    }

    fn command_for(&self, id: &AgentId, spec: &Spec) -> Option<std::process::Command> {
        let launcher = self.launcher(spec)?;
        Some(launcher.pi_command(id, spec, &launcher.sessions.join(id.session_name(1))))
    }

    fn is_started_for(&self, spare: &Spare, spec: &Spec) -> bool {
        self.command_for(&spare.life.agent, spec)
            .is_some_and(|command| format!("{command:?}") == spare.command)
    }

    /// Brings the spares to the number that is wanted now.
    pub(super) fn stock(&mut self) {
        let (Some(sources), Some(host)) = (self.sources_of_pi(), &self.parent.host) else {
            return;
        };
        let (cwd, mailbox) = (host.cwd.clone(), self.mailbox.clone());
        self.preparer.run(move || {
            if let Ok(cwd) = cwd.canonicalize() {
                let stamp = ahead::stamp(&sources);
                mailbox.then(move |server| server.fill_stock(cwd, &stamp));
            }
        });
    }

    fn fill_stock(&mut self, cwd: PathBuf, stamp: &str) {
        let Spares {
            prospect: Some(prospect),
            expected,
            waiting,
            ..
        } = &self.conversation.spares
        else {
            return;
        };
        let spec = Spec {
            cwd,
            trust: prospect.trust,
            ..Spec::default()
        };
        let rehearsal = ahead::warm_up_request(&prospect.api);
        let warm = if self.conversation.home.is_some() {
            self.settings.config.warm_agents
        } else {
            0
        };
        let standing = if prospect.one_shot { 0 } else { warm };
        let wanted = if warm == 0 {
            0
        } else {
            expected
                .saturating_add(standing)
                .min(self.free_slots())
                .max(standing)
        };

        let sound = waiting
            .iter()
            .filter(|spare| spare.stamp == stamp && self.is_started_for(spare, &spec));
        let kept: Vec<Life> = sound.take(wanted).map(|spare| spare.life.clone()).collect();
        self.drop_spares(|spare| !kept.contains(&spare.life));
        for _ in kept.len()..wanted {
            let id = new_id();
            let Some(command) = self.command_for(&id, &spec) else {
                return;
            };
            let described = format!("{command:?}");
            let (life, process) = self.start_process(id, move || Ok(command));
            process.set_stage(Stage::Spare);
            process.write(&rehearsal);
            let started = self.clock.now();
            let spare = Spare {
                life,
                process,
                records: Vec::new(),
                command: described,
                stamp: stamp.into(),
                started,
            };
            self.conversation.spares.waiting.push(spare);
        }
        self.set_expiry();
    }

    /// By age, since the stamp cannot cover every file that an extension has read.
    fn set_expiry(&mut self) {
        let (spares, lifetime) = (
            &mut self.conversation.spares,
            self.settings.config.limits.idle_ttl,
        );
        spares.expire_at = spares
            .waiting
            .first()
            .map(|oldest| oldest.started.saturating_add(lifetime));
    }
}
