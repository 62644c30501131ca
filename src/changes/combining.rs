//! Combines the latest files of several changes into one commit that an agent can start from.

use anyhow::{Result, bail, ensure};

use super::inheritance::{Dependency, Layer, UsersFiles};
use super::resuming::has_sandboxed_work;
use super::{Change, Current};
use crate::agents::figures::short_list;
use crate::agents::{ChangeState, Worktree};
use crate::git::command::each;
use crate::git::{Checkout, Git, names};

/// The latest commit that was given to another agent. The next one descends from it, so that git finds the right merge
/// base for agents that took the work at different times.
const SHARED: &str = "shared";

/// One source of the combined files.
struct Part {
    name: String,
    commit: String,
    on: Vec<String>,
    users_files: Option<UsersFiles>,
}

/// The changes that an agent is to start from.
#[derive(Default)]
pub struct Sources {
    parts: Vec<Part>,
    dependencies: Vec<Dependency>,
    /// The worktrees of the changes that have any work.
    pub worktrees: Vec<Worktree>,
    /// The branch in which each of those has landed, if it has.
    landed_in: Vec<Option<String>>,
}

impl Sources {
    pub fn read(changes: &[Change]) -> Result<Self> {
        let mut sources = Self::default();
        for change in changes {
            match change.decided()? {
                Some(ChangeState::Discarded { kept_as: Some(_) }) => {
                    bail!("the work of {} was discarded", change.name)
                }
                Some(_) => {}
                None => sources.add(change).map_err(|error| {
                    error.context(format!("the work of {} cannot be read", change.name))
                })?,
            }
        }
        Ok(sources)
    }

    /// Takes the files of a change that has no work of its own.
    pub fn add_unchanged(&mut self, change: &Change) -> Result<()> {
        self.add_files(change, change.store(None)?)
    }

    fn add(&mut self, change: &Change) -> Result<()> {
        let current = change.store(None)?;
        current.check_is_finished()?;
        self.dependencies.push(Dependency {
            id: change.id.clone(),
            name: change.name.clone(),
            work: current.work().into(),
        });
        // An agent that has only reviewed passes on the work that it came after.
        if current.state() == ChangeState::Empty
            && current.dependencies().is_empty()
            // Or it has taken back work that others have.
            && current.repository.commit(&change.ref_name(SHARED))?.is_none()
        {
            return Ok(());
        }
        self.add_files(change, current)
    }

    fn add_files(&mut self, change: &Change, current: Current) -> Result<()> {
        self.parts.push(Part {
            name: change.name.clone(),
            commit: change.share(&current)?,
            on: current.real_parents()?,
            users_files: (current.inheritance.as_ref()).and_then(|own| own.users_files.clone()),
        });
        self.landed_in.push(match current.state() {
            ChangeState::Landed { into } => Some(into),
            _ => None,
        });
        let mut worktree = current.record.worktree;
        // A sandboxed agent may have shared the worktree.
        worktree.sandboxed |= has_sandboxed_work(&current.repository, &worktree.branch);
        self.worktrees.push(worktree);
        Ok(())
    }

    pub fn has_work(&self) -> bool {
        !self.worktrees.is_empty()
    }

    pub fn have_all_landed_in(&self, branch: &Option<String>) -> bool {
        self.has_work() && branch.is_some() && self.landed_in.iter().all(|into| into == branch)
    }

    /// Whether a layer was made from the same changes.
    pub fn are_those_of(&self, layer: &Layer) -> bool {
        let ids = |all: &[Dependency]| Vec::from_iter(all.iter().map(|one| one.id.clone()));
        ids(&self.dependencies) == ids(&layer.dependencies)
    }

    /// The names of the changes whose work differs from what the layer has.
    pub fn newer_than(&self, layer: &Layer) -> Vec<String> {
        let all = self.dependencies.iter();
        let newer = all.filter(|latest| !layer.dependencies.contains(latest));
        newer.map(|newer| newer.name.clone()).collect()
    }

    pub fn is_sandboxed(&self) -> bool {
        self.worktrees.iter().any(|worktree| worktree.sandboxed)
    }

    pub fn names(&self) -> String {
        let parts = self.parts.iter().take(self.worktrees.len());
        short_list(&Vec::from_iter(parts.map(|part| part.name.clone())))
    }

    /// Adds files that are no agent's work. Call this after [`Self::read`].
    pub fn add_base(&mut self, name: &str, layer: &Layer, users_files: Option<UsersFiles>) {
        self.parts.push(Part {
            name: name.into(),
            commit: layer.commit.clone(),
            on: layer.on.clone(),
            users_files,
        });
    }

    /// Merges in the user's checkout, so only the user's own merge drivers run.
    pub fn combine(mut self, checkout: &Checkout) -> Result<(Layer, Option<UsersFiles>)> {
        let git = checkout.git();
        let time = |part: &Part| part.users_files.as_ref().map(|files| files.at);
        self.parts.sort_by_key(|part| std::cmp::Reverse(time(part)));
        let Some((first, others)) = self.parts.split_first() else {
            bail!("there is no work to start from");
        };
        // The user may have edited between the starts of these agents. Their newest files replace the older ones.
        let older = Vec::from_iter(others.iter().filter_map(|part| part.users_files.as_ref()));
        let replaced = Vec::from_iter(older.iter().map(|files| &files.commit));
        let (mut commit, mut on) = (first.commit.clone(), first.on.clone());
        for (at, part) in others.iter().enumerate() {
            let is_replaced = |commit: &&String| {
                (part.users_files.as_ref()).is_some_and(|files| files.head == **commit)
            };
            on.extend(
                part.on
                    .iter()
                    .filter(|commit| !is_replaced(commit))
                    .cloned(),
            );
            let ours = git.helper_commit(&commit, &[&[&commit], &replaced[..]].concat())?;
            let merged = git.merge_tree(&ours, &part.commit)?;
            if let Some(paths) = merged.conflicts {
                if let (Some(old), Some(new)) = (&part.users_files, &first.users_files) {
                    let edited = git.changed_paths(&old.commit, &new.commit)?;
                    ensure!(
                        !paths.iter().all(|path| edited.contains_key(path)),
                        "the work of {} conflicts with what you have edited in {} since it started. Start an agent after it alone, or have it take over your edits",
                        part.name,
                        short_list(&names(&paths))
                    );
                }
                let earlier = self.parts[..=at].iter().map(|part| part.name.clone());
                bail!(
                    "the work of {} conflicts with that of {} in {}",
                    part.name,
                    short_list(&Vec::from_iter(earlier)),
                    short_list(&names(&paths))
                );
            }
            let subject = format!("The work of {}\n", part.name);
            commit = git.commit_tree(&merged.tree, &[&commit, &part.commit], &subject)?;
        }
        let layer = Layer {
            on: independent(&git, on)?,
            commit,
            dependencies: self.dependencies,
        };
        Ok((layer, first.users_files.clone()))
    }
}

/// Leaves out the commits that another of them descends from.
pub(super) fn independent(git: &Git, commits: Vec<String>) -> Result<Vec<String>> {
    if commits.len() < 2 {
        return Ok(commits);
    }
    git.merge_base(&[each(&["--independent"]), each(&commits)].concat())
}

impl Change {
    /// A commit that has the work, and descends from the agent's last commit.
    fn share(&self, current: &Current) -> Result<String> {
        let (git, repository, name) = (current.git(), &current.repository, self.ref_name(SHARED));
        let _lock = self.lock(repository)?;
        let parents = [Some(current.tip().clone()), repository.commit(&name)?];
        let parents = independent(&git, parents.into_iter().flatten().collect())?;
        let commit = match &parents[..] {
            [newest] if git.tree_of(newest)? == current.work() => return Ok(newest.clone()),
            _ => {
                let subject = format!("The work of {}\n", self.name);
                git.commit_tree(current.work(), &Vec::from_iter(&parents), &subject)?
            }
        };
        git.run("update-ref", &[&name, &commit])?;
        Ok(commit)
    }
}
