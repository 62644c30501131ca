//! Sets up and tears down a worktree whose commands run in a sandbox or on a host.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::Workspace;
use crate::agents::{Location, Sandbox};
use crate::changes::discard;
use crate::git::guard::Guard;
use crate::git::{Checkout, folder_removal};
use crate::place::{Depth, Place, Plan, Records, levels};

/// How long a removal waits for a host, as in Slurm's queue.
const TIME_TO_REACH_A_COPY: Duration = Duration::from_secs(60);

impl Workspace {
    pub(super) fn open_place(&self) -> Result<()> {
        let stop = || self.cancel.is_cancelled();
        self.place.iter().try_for_each(|place| place.open(&stop))
    }

    pub(super) fn check_sandbox(&self) -> Result<()> {
        levels::check(self.location(), &self.cwd, self.repo(), &self.sources)
    }

    /// Afterwards the worktree here and the agent's place have the same files and commits.
    pub fn sync(&self) -> Result<()> {
        let stop = || self.cancel.is_cancelled();
        (self.place.iter()).try_for_each(|place| place.sync(Depth::BothWays, &stop))
    }

    /// The same worktree with a new place, which closes when it is dropped.
    fn at(&self, location: Location, node: Option<String>) -> Self {
        let plan = match &self.place {
            Some(place) => place.plan().clone(),
            None => Plan::new(
                Location::Local,
                self.cwd.clone(),
                self.sources.clone(),
                self.marker.clone(),
            ),
        };
        let worktree = self.worktree().cloned();
        Self {
            place: Some(Arc::new(Place::new(
                Plan {
                    location,
                    node,
                    worktree,
                    ..plan
                },
                drop,
            ))),
            ..self.clone()
        }
    }

    /// `setup` and `teardown` need to write, even for an agent that may not. They run in the sandbox if any agent in the
    /// worktree has had one.
    pub(super) fn for_own_commands(&self) -> Result<Self> {
        let level = self
            .place
            .as_ref()
            .map(|place| place.plan().location.sandbox());
        let workspace = match level.unwrap_or_default() {
            Sandbox::Off if !Guard::is_sandboxed(&self.cwd) => self.clone(),
            _ => self.at(Location::Sandbox(Sandbox::Workspace), None),
        };
        workspace.open_place().map(|()| workspace)
    }

    /// Brings back any last work from each of the worktree's copies. If `is_unwanted` then holds, runs `teardown` there and
    /// removes the copy. Returns a sentence for each failure, or `None` if the worktree has no copy.
    pub(super) fn remove_copies(&self, is_unwanted: impl Fn() -> bool) -> Option<Vec<String>> {
        let copies = Records::read(&Checkout::find(&self.cwd).ok()?).copies;
        let mut failures = Vec::new();
        for copy in &copies {
            let there = self.at(Location::Host(copy.host.clone()), copy.node.clone());
            let (place, started) = (there.place.as_ref()?, Instant::now());
            let stop = || self.cancel.is_cancelled() || started.elapsed() > TIME_TO_REACH_A_COPY;
            let removed = place.open(&stop).and_then(|()| {
                if !is_unwanted() {
                    return Ok(());
                }
                place.check_nothing_is_left(&stop)?;
                let torn_down = self.check_guard().and_then(|()| there.run_teardown());
                failures
                    .extend((torn_down.err()).map(|error| format!("Teardown failed: {error:#}")));
                place.remove_copy(&|| self.cancel.is_cancelled())
            });
            failures.extend(removed.err().map(|error| {
                format!(
                    "Its copy {} on {} was not removed: {error:#}",
                    copy.path, copy.host
                )
            }));
        }
        (!copies.is_empty()).then_some(failures)
    }

    fn check_guard(&self) -> Result<()> {
        ensure!(
            !Guard::is_sandboxed(&self.cwd),
            "it cannot run on a host, because a sandboxed agent has used the worktree"
        );
        Ok(())
    }

    /// The first half of a clean-up, which may wait for a host and so must not hold up the repository.
    /// Returns a sentence for each failure.
    pub fn clean_up_copies(&self) -> Vec<String> {
        let is_unwanted = || {
            self.change.as_ref().is_some_and(|change| {
                let is_clean = if change.worktree.temporary {
                    discard::is_unchanged(change)
                } else {
                    change
                        .read()
                        .and_then(|current| Ok(current.unsaved()?.is_empty()))
                };
                is_clean.unwrap_or_default()
                    && folder_removal::ensure_unused(&change.worktree.path).is_ok()
            })
        };
        if !self.has_copies() || !is_unwanted() {
            return Vec::new();
        }
        self.remove_copies(is_unwanted).unwrap_or_default()
    }

    pub(super) fn has_copies(&self) -> bool {
        Checkout::find(&self.cwd).is_ok_and(|own| !Records::read(&own).copies.is_empty())
    }
}
