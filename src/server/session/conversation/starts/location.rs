//! Decides where a new agent's tools run.

use std::path::Path;

use super::task::TaskBuilder;
use crate::agents::{BackendKind, Location, Sandbox};
use crate::config::places::LOCAL;
use crate::place::levels;

impl TaskBuilder {
    pub(super) fn host_name(&self) -> Option<String> {
        let name = match &self.parent {
            Some(parent) => parent.spec.location.host()?.clone(),
            None => self.options().host?,
        };
        Some(name.trim().to_owned()).filter(|name| name != LOCAL)
    }

    /// The tightest sandbox wins. A setting that cannot be applied stops the agent.
    pub(super) fn location(&self, dir: &Path) -> Result<Location, String> {
        let config = &self.sources.config;
        let parent = self.parent.as_ref().map(|parent| &parent.spec.location);
        let mut levels = levels::required(dir, dir, &self.sources)?;
        levels.extend([
            (
                self.saved.sandbox,
                format!("the saved agent {}", self.saved.name),
            ),
            (self.start.sandbox.unwrap_or_default(), "the call".into()),
            (
                parent.map(Location::sandbox).unwrap_or_default(),
                "its parent".into(),
            ),
        ]);
        let (level, source) =
            (levels.into_iter().rev().max_by_key(|(level, _)| *level)).unwrap_or_default();
        let location = match (level, self.host_name()) {
            (Sandbox::Off, None) => return Ok(Location::Local),
            (Sandbox::Off, Some(name)) => config
                .places
                .find_host(&name)
                .map(|_| Location::Host(name))?,
            (level, None) => Location::Sandbox(level),
            (_, Some(name)) => {
                return Err(format!(
                    "`sandbox` ({level}, from {source}) cannot be applied on the host {name}. Use only one of the two."
                ));
            }
        };
        if self.saved.backend != BackendKind::Pi {
            let setting = location
                .host()
                .map_or(format!("`sandbox` ({level}, from {source})"), |name| {
                    format!("`host` ({name})")
                });
            return Err(format!(
                "The {} backend does not support {setting}.",
                self.saved.backend
            ));
        }
        if self.saved.isolated && parent.is_some_and(|parent| !parent.is_local()) {
            return Err(format!(
                "{} needs a worktree of its own, and an agent in a sandbox or on a host cannot make one.",
                self.saved.name
            ));
        }
        Ok(location)
    }
}
