//! Changes the user's variables so that a command in a worktree uses that worktree's code, and not the checkout's.

mod node;
mod paths;
mod python;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use self::paths::{Folders, replace_paths};
use super::Workspace;
use crate::agents::{Location, Spec, Worktree};
use crate::git::guard::Guard;
use crate::git::{listing, ownership};
use crate::platform::dirs::real;
use crate::platform::environment::{self, Changes};

/// These describe the user's login, or configure git, direnv or an agent's own program. `*` stands for any ending.
const NEVER_MAPPED: &str = "\
HOME PWD OLDPWD TMPDIR SHELL _ XDG_* SSH_* GIT_* GH_* DIRENV_* __MISE_* PI_* CLAUDE_* ANTHROPIC_* CODEX_* GEMINI_* OPENCODE_*";
/// Tools create these folders, and would fill the user's with the worktree's code.
const ALWAYS_MAPPED: [&str; 4] = [
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_BUILD_BUILD_DIR",
    "UV_PROJECT_ENVIRONMENT",
];
/// uv and Poetry install into the environment that these name.
const ACTIVE_ENVIRONMENT: [&str; 2] = ["VIRTUAL_ENV", "CONDA_PREFIX"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// The command is about to create the folders that the worktree lacks.
    Setup,
    Command,
    /// The process must be able to start even if the agent has deleted a file that `NODE_OPTIONS` names.
    Agent,
}

/// The variables to change for a process in the worktree. `session_dir` is where Pi was started.
fn changes(worktree: &Worktree, session_dir: &Path, purpose: Purpose) -> Result<Changes> {
    let folders = Folders::find(worktree, session_dir);
    let mut changes = Changes::new();
    for name in environment::names() {
        let Some(value) = environment::text(&name).filter(|_| may_be_mapped(&name)) else {
            continue;
        };
        let counterpart = |path: &Path| {
            let inside = folders.in_checkout(path)?;
            // What the agent has deleted must not be found in the checkout.
            let was_deleted = || {
                purpose == Purpose::Command
                    && path.exists()
                    && listing::is_in_commit(&folders.worktree, &worktree.start, &inside)
            };
            let is_mapped =
                ALWAYS_MAPPED.contains(&&*name) || folders.worktree_has(&inside) || was_deleted();
            is_mapped.then(|| folders.in_worktree(&inside))
        };
        let mapped = replace_paths(&value, counterpart);
        if mapped != value {
            changes.insert(name, Some(mapped));
        }
    }
    if purpose == Purpose::Setup {
        prefer_folders_to_come(&folders, &mut changes);
    }
    python::add_hook(&folders, &mut changes)
        .context("Python cannot be made to load the worktree's code")?;
    Ok(changes)
}

fn may_be_mapped(name: &str) -> bool {
    let matches = |pattern: &str| match pattern.strip_suffix('*') {
        Some(start) => name.starts_with(start),
        None => name == pattern,
    };
    !NEVER_MAPPED.split(' ').any(matches)
}

/// Makes `python -m venv .venv && pip install -e .` install into the new environment, and not into the user's.
fn prefer_folders_to_come(folders: &Folders, changes: &mut Changes) {
    let current = |name: &str| match changes.get(name) {
        Some(changed) => changed.clone().unwrap_or_default(),
        None => environment::text(name).unwrap_or_default(),
    };
    let to_come = |path: &str| -> Option<PathBuf> {
        let path = Some(Path::new(path)).filter(|path| path.is_absolute())?;
        Some(folders.in_worktree(&folders.in_checkout(path)?))
    };
    let path = current("PATH");
    let mut entries = Vec::new();
    for entry in path.split(':') {
        entries.extend(to_come(entry).map(|own| own.display().to_string()));
        entries.push(entry.into());
    }
    let mut users = Vec::from(ACTIVE_ENVIRONMENT);
    users.retain(|name| to_come(&current(name)).is_some());
    changes.extend(users.into_iter().map(|name| (name.into(), None)));
    if entries.join(":") != path {
        changes.insert("PATH".into(), Some(entries.join(":")));
    }
}

/// The agent's own worktree, or else the one of ours that it works in, as a nested agent does.
fn worktree_at(own: Option<&Worktree>, dir: &Path, session_dir: &Path) -> Option<Worktree> {
    own.cloned().or_else(|| {
        // Most agents without a worktree are in the session's checkout, and this decides that without git.
        let top = dir.ancestors().find(|above| above.join(".git").exists())?;
        let is_other = top.join(".git").is_file() && !session_dir.starts_with(top);
        is_other.then(|| ownership::made_at(top))?
    })
}

/// For a process on this machine and outside any sandbox.
fn changes_outside(
    worktree: Option<Worktree>,
    location: &Location,
    session_dir: &Path,
    purpose: Purpose,
) -> Result<Changes> {
    // With the changes, even `ls` could run a program that a sandboxed agent has written.
    let is_safe = |worktree: &Worktree| {
        !matches!(location, Location::Sandbox(_)) && !Guard::is_sandboxed(&worktree.path)
    };
    match worktree.filter(is_safe) {
        Some(worktree) => changes(&worktree, session_dir, purpose),
        None => Ok(Changes::new()),
    }
}

/// Prepares the agent's own process. If its tools run in a sandbox or on a host, that process needs no changes.
pub fn apply_to_agent(command: &mut Command, spec: &Spec, session_dir: &Path) -> Result<()> {
    if spec.location.is_local() {
        let worktree = worktree_at(spec.worktree.as_ref(), &spec.cwd, session_dir);
        let changes = changes_outside(worktree, &spec.location, session_dir, Purpose::Agent)?;
        environment::apply(&changes, command);
    }
    Ok(())
}

/// Prepares a shell that the user opens in the agent's directory.
pub fn apply_to_shell(command: &mut Command, spec: &Spec, session_dir: &Path) -> Result<()> {
    let worktree = worktree_at(spec.worktree.as_ref(), &spec.cwd, session_dir);
    let changes = changes_outside(worktree, &spec.location, session_dir, Purpose::Command)?;
    environment::apply(&changes, command);
    Ok(())
}

impl Workspace {
    pub(super) fn location(&self) -> &Location {
        (self.place.as_ref()).map_or(&Location::Local, |place| &place.plan().location)
    }

    fn worktree_in_use(&self) -> Option<Worktree> {
        worktree_at(self.worktree(), &self.cwd, &self.sources.cwd)
    }

    /// For a command in the agent's place. A host gets no path of this machine.
    pub(super) fn changes_in_place(&self, purpose: Purpose) -> Result<Changes> {
        match (self.location(), self.worktree_in_use()) {
            (Location::Sandbox(_), Some(worktree)) => {
                changes(&worktree, &self.sources.cwd, purpose)
            }
            (Location::Local, worktree) => {
                changes_outside(worktree, &Location::Local, &self.sources.cwd, purpose)
            }
            _ => Ok(Changes::new()),
        }
    }

    /// For a command of the user's, which runs on this machine and outside any sandbox.
    pub(super) fn changes_for_user(&self) -> Result<Changes> {
        let worktree = self.worktree_in_use();
        changes_outside(
            worktree,
            self.location(),
            &self.sources.cwd,
            Purpose::Command,
        )
    }

    /// Gives the changes to the commands that the agent runs in its sandbox.
    pub(super) fn set_tool_variables(&self) -> Result<()> {
        if let Some(place) = &self.place {
            place.set_tool_variables(self.changes_in_place(Purpose::Command)?);
        }
        Ok(())
    }

    /// Fails if a command in `dir` would load code of the user's checkout that differs from the worktree's.
    pub fn check_tests_own_code(&self, dir: &Path) -> Result<()> {
        let (Some(worktree), None) = (self.worktree_in_use(), self.location().host()) else {
            return Ok(());
        };
        let folders = Folders::find(&worktree, &self.sources.cwd);
        let changes = self.changes_in_place(Purpose::Command)?;
        node::check_packages(&folders, &real(dir), &changes)
    }
}
