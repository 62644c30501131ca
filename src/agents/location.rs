//! Where an agent's tools run, and how a run waits for that place or loses it.

use std::fmt;

use serde::Serialize;

use super::*;

/// From the loosest to the tightest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Sandbox {
    #[default]
    Off,
    Workspace,
    ReadOnly,
}

impl fmt::Display for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Location {
    #[default]
    Local,
    /// The level is never `Off`.
    Sandbox(Sandbox),
    /// A name in the user's `hosts`.
    Host(String),
}

impl Location {
    pub fn is_local(&self) -> bool {
        *self == Self::Local
    }

    pub fn sandbox(&self) -> Sandbox {
        match self {
            Self::Sandbox(level) => *level,
            Self::Local | Self::Host(_) => Sandbox::Off,
        }
    }

    pub fn host(&self) -> Option<&String> {
        match self {
            Self::Host(name) => Some(name),
            Self::Local | Self::Sandbox(_) => None,
        }
    }

    /// For an agent's row.
    pub fn label(&self) -> Option<String> {
        Some(match self {
            Self::Local => return None,
            Self::Sandbox(Sandbox::ReadOnly) => "read-only sandbox".into(),
            Self::Sandbox(_) => "sandboxed".into(),
            Self::Host(name) => format!("on {name}"),
        })
    }
}

impl Run {
    /// Why a host's scheduler has not started the run yet.
    pub fn waits_for_host(&self) -> Option<&str> {
        match &self.status {
            Status::SettingUp { waiting, .. } => waiting.as_deref(),
            _ => None,
        }
    }
}

impl Agents {
    /// An agent that another agent has started uses its parent's slot on the host.
    pub(super) fn has_host_slot(&self, at: usize) -> bool {
        let host_of = |at: &usize| {
            let spec = &self.agents[*at].spec;
            spec.parent.is_none().then(|| spec.location.host())?
        };
        let host = host_of(&at);
        let slots = host.and_then(|host| self.limits.host_slots.get(host));
        let taken = || self.running.iter().filter(|at| host_of(at) == host).count();
        slots.is_none_or(|&slots| taken() < slots)
    }

    pub(super) fn wait_for_host(&mut self, at: usize, reason: Option<String>) {
        if let Status::SettingUp { waiting, .. } = &mut self.agents[at].run.status {
            *waiting = reason;
        }
    }

    /// A run that is still being set up gets the error as the outcome of that.
    pub(super) fn place_lost(&mut self, at: usize, error: String) {
        if self.agents[at].run.attempt().is_some() {
            let run = self.agents[at].run.id.clone();
            self.effects.push(Effect::CancelCommand(run));
            self.kill(at);
            self.fail(at, error);
        }
    }
}
