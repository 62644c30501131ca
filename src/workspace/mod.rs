//! Makes a worktree able to run the project, verifies the work in it, and takes that work to its end. Everything here blocks.

pub mod environment;
pub mod files;
pub mod landing;
pub mod listing;
pub mod measure;
pub mod operations;
mod pi_shell;
mod places;
mod ports;
pub mod settings;
pub mod shell;
mod verify;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};

use self::environment::Purpose;
use self::pi_shell::PiShell;
use self::settings::Settings;
use self::shell::{Finished, Progress, Shell};
pub use self::verify::Skip;
use crate::agents::{Agent, Ready, Worktree, figures};
use crate::catalog::Sources;
use crate::changes::generated::Generated;
use crate::changes::{Change, resuming};
use crate::git::{Cancel, include, ownership, submodules};
use crate::place::{Place, Store};

/// For a command that the user runs in an agent's pane.
const USER_COMMAND_TIME: Duration = Duration::from_secs(3_600);
const USER_OUTPUT_KEPT: usize = 20_000;

/// What the commands for one agent need.
#[derive(Clone)]
pub struct Workspace {
    /// `None` for an agent without a worktree.
    pub change: Option<Change>,
    /// The agent's directory.
    pub cwd: PathBuf,
    /// The user's config, and the directory and trust of Pi's session.
    pub sources: Sources,
    /// The marker under which the commands' processes are found and ended.
    pub marker: String,
    pub cancel: Cancel,
    /// The sandbox or host in which `setup` and `verify` run.
    pub place: Option<Arc<Place>>,
}

/// The variables that tell a command or an agent about its worktree.
pub fn variables(worktree: &Worktree) -> Vec<(&'static str, std::ffi::OsString)> {
    let port = worktree
        .port
        .map(|port| ("PI_AGENTS_PORT", port.to_string().into()));
    [
        ("PI_AGENTS_REPO", worktree.repo.clone().into()),
        ("PI_AGENTS_WORKTREE", worktree.path.clone().into()),
        ("PI_AGENTS_BRANCH", worktree.branch.clone().into()),
    ]
    .into_iter()
    .chain(port)
    .collect()
}

impl Workspace {
    /// It has no place, so its commands run here.
    pub fn of(agent: &Agent, sources: Sources, marker: String, cancel: Cancel) -> Self {
        Self {
            change: Change::of(agent, &sources.cwd).map(|change| Change {
                cancel: cancel.clone(),
                ..change
            }),
            cwd: agent.spec.cwd.clone(),
            sources,
            marker,
            cancel,
            place: None,
        }
    }

    fn settings(&self) -> Result<Settings> {
        Settings::load(self.repo(), &self.sources).map_err(|error| anyhow!(error))
    }

    fn worktree(&self) -> Option<&Worktree> {
        Some(&self.change.as_ref()?.worktree)
    }

    fn repo(&self) -> &Path {
        self.worktree().map_or(&self.cwd, |worktree| &worktree.repo)
    }

    /// Reserves the worktree's ports. A new worktree also gets its submodules, its included files and `setup`.
    /// If that fails or is cancelled, it is done again before the next run.
    pub fn set_up(&self, progress: Progress) -> Result<Ready> {
        let Some(change @ Change { worktree, .. }) = &self.change else {
            self.set_tool_variables()?;
            return self.open_place().map(|()| Ready::default());
        };
        self.check_sandbox()?;
        let (settings, mut notes) = (self.settings()?, Vec::new());
        let port = ports::reserve(&worktree.path)
            .map_err(|error| notes.push(format!("PI_AGENTS_PORT is not set: {error:#}.")))
            .ok();
        notes.extend(
            settings
                .left_out
                .clone()
                .filter(|note| !worktree.notes.contains(note)),
        );
        let on_host = (self.place.as_ref()).filter(|place| place.plan().location.host().is_some());
        change.resume()?;
        if let Some(pending) = ownership::pending_setup(worktree, &self.cancel)? {
            notes.extend(submodules::initialise_like(
                &settings.checkout,
                &worktree.path,
                &self.cancel,
            )?);
            notes.extend(include::copy(
                &settings.checkout,
                &worktree.path,
                &self.cancel,
            )?);
            notes.extend(resuming::restore_files(worktree, &change.session)?);
            if on_host.is_none() && settings.config.commands.setup.is_some() {
                Generated::during_setup(worktree, || {
                    self.for_own_commands()?.run_setup(&settings, progress)
                })?;
            }
            pending.finish()?;
        }
        self.open_place()?;
        if let Some(place) = on_host {
            let run_and_sync = || {
                let outcome = self.run_setup(&settings, progress);
                outcome.and(self.sync())
            };
            let set_up = || match settings.config.commands.setup {
                Some(_) => Generated::during_setup(worktree, run_and_sync),
                None => Ok(()),
            };
            place.set_up_copy(&settings.checkout, set_up, &|| self.cancel.is_cancelled())?;
        }
        self.set_tool_variables()?;
        Ok(Ready {
            notes,
            port,
            verify_command: settings.config.commands.verify.clone(),
        })
    }

    fn run_setup(&self, settings: &Settings, progress: Progress) -> Result<()> {
        let commands = &settings.config.commands;
        let Some(command) = &commands.setup else {
            return Ok(());
        };
        let dir = settings.dir_for("setup", &self.cwd);
        let finished = self.run_as_setup(command, &dir, commands.setup_within, progress);
        ensure!(
            finished.passed(),
            "setup failed: {}. The worktree stays for inspection. A retry runs setup there again, without later changes to the checkout's tracked files.{}\n{}",
            finished.summary,
            self.place
                .as_ref()
                .map_or("", |place| place.advice_on_failure()),
            finished.output
        );
        Ok(())
    }

    /// Runs `teardown` where `setup` has run. A failure does not stop the removal, so it is returned as a sentence
    /// for the user.
    pub fn tear_down(&self) -> Option<String> {
        if let Some(failures) = self.remove_copies(|| true) {
            return (!failures.is_empty()).then(|| failures.join(" "));
        }
        let run = || match self.settings()?.config.commands.teardown {
            // An agent on a host that never had a copy has had no setup either.
            Some(_)
                if self
                    .place
                    .iter()
                    .all(|place| place.plan().location.host().is_none()) =>
            {
                self.for_own_commands()?.run_teardown()
            }
            _ => Ok(()),
        };
        let failure = run().err();
        Store::remove(&self.cwd);
        failure.map(|error| format!("Teardown failed: {error:#}"))
    }

    fn run_teardown(&self) -> Result<()> {
        let settings = self.settings()?;
        let commands = &settings.config.commands;
        let Some(command) = &commands.teardown else {
            return Ok(());
        };
        let dir = settings.dir_for("teardown", &self.cwd);
        let finished = self.run(command, &dir, commands.setup_within, &mut |_| {});
        let output = figures::excerpt(&finished.output, 600);
        ensure!(finished.passed(), "{}. {output}", finished.summary);
        Ok(())
    }

    /// Runs a command that the user has typed, in the agent's directory.
    pub fn run_for_user(&self, command: &str, progress: Progress) -> Finished {
        Shell {
            output_kept: USER_OUTPUT_KEPT,
            place: None,
            changes: self.changes_for_user(),
            ..self.shell(&self.cwd, USER_COMMAND_TIME)
        }
        .run(command, progress)
    }

    fn run(&self, command: &str, dir: &Path, limit: u64, progress: Progress) -> Finished {
        Shell {
            changes: self.changes_in_place(Purpose::Command),
            ..self.shell(dir, Duration::from_millis(limit))
        }
        .run(command, progress)
    }

    fn run_as_setup(&self, command: &str, dir: &Path, limit: u64, progress: Progress) -> Finished {
        let mut shell = self.shell(dir, Duration::from_millis(limit));
        shell.changes = self.changes_in_place(Purpose::Setup);
        if (shell.changes.as_ref()).is_ok_and(|changes| changes.contains_key("PATH")) {
            shell.program = shell.program.without_remembered_programs();
        }
        shell.run(command, progress)
    }

    fn shell<'a>(&'a self, dir: &'a Path, limit: Duration) -> Shell<'a> {
        Shell {
            program: PiShell::load(&self.sources),
            changes: Ok(Default::default()),
            dir,
            variables: self
                .worktree()
                .into_iter()
                .flat_map(|worktree| variables(&with_ports(worktree)))
                .collect(),
            limit,
            output_kept: shell::OUTPUT_KEPT,
            marker: &self.marker,
            cancel: &self.cancel,
            place: self.place.as_deref(),
        }
    }
}

/// The worktree with its ports reserved. A restored agent has none until its next run.
fn with_ports(worktree: &Worktree) -> Worktree {
    Worktree {
        port: ports::reserve(&worktree.path).ok(),
        ..worktree.clone()
    }
}

/// The worktree with the ports that were last reserved for it. This takes no lock, so it does not block.
pub fn with_known_ports(worktree: &Worktree) -> Worktree {
    Worktree {
        port: worktree.port.or_else(|| ports::find(&worktree.path)),
        ..worktree.clone()
    }
}
