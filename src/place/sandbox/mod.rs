//! Starts a command under bubblewrap.

mod aliases;
mod bubblewrap;
mod home;
mod mounts;
mod policy;
mod private_git;
mod protection;
mod redaction;
mod sockets;
mod store;
mod toolchains;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use self::bubblewrap::Changes;
use self::mounts::{Mount, Mounts};
use self::policy::Policy;
pub use self::private_git::PrivateGit;
pub use self::store::Store;
use super::Plan;
use super::connection::{Connection, Lost, Stop};
use super::secrets::{self, Secrets};
use crate::agents::Sandbox;
use crate::git::exchange::Exchange;
use crate::git::guard::Guard;
use crate::git::{self, Checkout, ownership};
use crate::platform::dirs::real;
use crate::platform::{environment, landlock, process as os};

/// The first argument of our program when it is a sandbox's first process.
pub const CONFINE: &str = "--internal-confine";
/// Where the sandbox has our program.
const PROGRAM: &str = "/run/pi-agents/program";
/// Where the sandbox has the whole outputs of long commands.
pub const OUTPUTS: &str = "/run/pi-agents/outputs";
/// These lead to programs outside the sandbox, or hold a packed copy of other variables.
const WITHHELD: &str = "\
SSH_AUTH_SOCK DBUS_SESSION_BUS_ADDRESS DISPLAY WAYLAND_DISPLAY XAUTHORITY TMUX XDG_RUNTIME_DIR PI_AGENTS_SOCKET \
PI_AGENTS_SERVER DIRENV_DIFF DIRENV_DIR DIRENV_FILE DIRENV_WATCHES __MISE_DIFF __MISE_SESSION";
/// The signing key is hidden. Maintenance and rerere would work on the temporary git directory.
const GIT_SETTINGS: &str = "'commit.gpgsign=false' 'tag.gpgsign=false' 'gc.auto=0' 'maintenance.auto=false' 'core.fsmonitor=false' 'rerere.enabled=false'";

pub struct Sandboxed {
    mounts: Mounts,
    secrets: Secrets,
    /// The variables for which the user's config decides, and whether each is shown.
    configured: BTreeMap<String, bool>,
    /// The variables that the sandbox sets.
    own: Vec<(&'static str, String)>,
    /// `None` outside a repository, and in a read-only sandbox.
    pub git: Option<PrivateGit>,
    /// Each protected path of the agent's directory, with the number of the file that its mount is on.
    protected: Vec<(PathBuf, Option<u64>)>,
    _store_lock: Option<File>,
}

#[derive(Clone, Copy, PartialEq)]
enum User {
    Agent,
    /// One of git's filters or merge drivers. It reads the real git directory.
    Filter,
}

pub fn open(
    plan: &Plan,
    level: Sandbox,
    mark: &str,
    stop: Stop,
) -> Result<(Connection, Sandboxed)> {
    let checkout = checkout_of(plan);
    let written = checkout.as_ref().filter(|_| level == Sandbox::Workspace);
    if let Some(checkout) = written
        && (plan.worktree.is_some() || ownership::made_at(&checkout.root).is_some())
    {
        Guard::Sandbox.put_on(checkout)?;
    }
    std::thread::spawn(Store::remove_unused);
    let (mut command, mut sandboxed) = prepare(plan, level, checkout.as_ref(), User::Agent)?;
    command.arg("sh").current_dir("/");
    let mut connection = Connection::open(command, mark, stop).map_err(bubblewrap::with_remedy)?;
    connection.kill_on_close();
    if let Some(checkout) = written {
        let local = Exchange::new(checkout.clone(), Guard::Sandbox)?;
        let git = PrivateGit::fill(
            local,
            &sandboxed.protected(),
            &sandboxed.mounts,
            &mut connection,
            stop,
        )?;
        sandboxed.git = Some(git);
    }
    Ok((connection, sandboxed))
}

/// Replaces this process with a filter or merge driver of git in the sandbox. It returns only with an error.
pub fn run_filter(plan: &Plan, words: &[String]) -> Result<()> {
    let checkout = checkout_of(plan);
    let (mut command, _) = prepare(plan, Sandbox::Workspace, checkout.as_ref(), User::Filter)?;
    Err(os::replace_with(command.args(words))).context("cannot run bwrap")
}

/// Runs inside the sandbox, and replaces this process with its command. It returns only with an error.
pub fn confine(words: &[String]) -> Result<()> {
    landlock::deny_other_sockets().context("cannot apply Landlock")?;
    let (program, args) = words.split_first().context("there is no command")?;
    Err(os::replace_with(environment::command(program).args(args)))
        .with_context(|| format!("cannot run {program}"))
}

fn checkout_of(plan: &Plan) -> Option<Checkout> {
    let checkout = Checkout::find(&plan.dir).ok();
    checkout.filter(|found| !found.is_bare())
}

/// The command runs the words that are added to it.
fn prepare(
    plan: &Plan,
    level: Sandbox,
    checkout: Option<&Checkout>,
    user: User,
) -> Result<(Command, Sandboxed)> {
    let store = Store::open(&plan.dir)?;
    let mut store_lock = None;
    let mut changes = Changes::Dropped;
    if level == Sandbox::Workspace {
        if user == User::Agent {
            store_lock = store.lock();
        }
        changes = match store_lock {
            Some(_) => Changes::Kept,
            None => Changes::KeptInPrivateFolders,
        };
    }
    let decide = |has_overlays: bool| -> Result<_> {
        let mut policy = policy::decide(plan, level, checkout, &store, has_overlays)?;
        let mounts = &mut policy.mounts;
        mounts.set(PROGRAM.into(), Mount::From(os::own_path()));
        mounts.set(OUTPUTS.into(), Mount::Private);
        if let (Some(checkout), Sandbox::Workspace, User::Agent) = (checkout, level, user) {
            private_git::mount(checkout, mounts)?;
        }
        mounts.pin();
        let arguments = bubblewrap::arguments(mounts, &store, changes, has_overlays)?;
        let command = || {
            let mut command = bubblewrap::command(|program| plan.command(program))?;
            command.args(&arguments);
            anyhow::Ok(command)
        };
        let has_any = arguments.iter().any(|word| word == "--overlay-src");
        let works = !has_any || bubblewrap::try_out(command()?).is_ok();
        Ok((policy, command()?, works))
    };
    // Overlays need bubblewrap 0.11, and not every file system can have them.
    let (Policy { mounts, protected }, mut command, _) = match decide(true)? {
        (_, _, false) => decide(false)?,
        working => working,
    };
    let sandboxed = Sandboxed {
        own: variables(),
        secrets: Secrets::read(&plan.sources.agent_dir),
        configured: plan.sources.config.places.variables.clone(),
        mounts,
        git: None,
        protected: Vec::from_iter(
            protected
                .into_iter()
                .map(|path| (path.clone(), inode(&path))),
        ),
        _store_lock: store_lock,
    };
    if plan.sources.config.places.network {
        command.arg("--share-net");
    }
    // Bubblewrap's own environment can be read from inside.
    for name in environment::names() {
        let value = environment::variable(&name).unwrap_or_default();
        if sandboxed.is_withheld(&name, &value.to_string_lossy()) {
            command.env_remove(name);
        }
    }
    git::forget_repository(&mut command);
    command.envs(sandboxed.own.clone()).args([PROGRAM, CONFINE]);
    Ok((command, sandboxed))
}

fn inode(path: &Path) -> Option<u64> {
    Some(path.symlink_metadata().ok()?.ino())
}

fn variables() -> Vec<(&'static str, String)> {
    let pnpm_store = toolchains::pnpm_store().display().to_string();
    vec![
        ("pnpm_config_store_dir", pnpm_store),
        ("TMPDIR", "/tmp".into()),
        ("GIT_CONFIG_PARAMETERS", GIT_SETTINGS.into()),
    ]
}

impl Sandboxed {
    fn protected(&self) -> Vec<PathBuf> {
        Vec::from_iter(self.protected.iter().map(|(path, _)| path.clone()))
    }

    /// A mount ends when someone outside replaces or removes its file, as `git clean` and many editors do.
    pub fn check(&self) -> Result<(), Lost> {
        match self
            .protected
            .iter()
            .find(|(path, old)| inode(path) != *old)
        {
            Some((path, _)) => Err(Lost(format!("{} was replaced", path.display()))),
            None => Ok(()),
        }
    }

    /// Whether a variable of Pi's environment is kept from the agent's commands.
    pub fn is_withheld(&self, name: &str, value: &str) -> bool {
        let is_secret = self.secrets.has(name) || secrets::is_in(value);
        (self.configured.get(name)).map_or(is_secret, |is_shown| !is_shown)
            || WITHHELD.split(' ').any(|withheld| withheld == name)
            || self.own.iter().any(|(own, _)| *own == name)
    }

    pub fn may_write(&self, path: &Path) -> bool {
        matches!(
            self.mounts.at(&real(path)),
            Mount::Writable | Mount::Temporary | Mount::Private | Mount::Overlay
        )
    }

    /// Whether the user has a file here that the sandbox keeps from the agent.
    pub fn hides(&self, path: &Path) -> bool {
        let real = real(path);
        let is_covered = matches!(self.mounts.at(&real), Mount::Hidden | Mount::Private);
        is_covered && real.exists() && !self.mounts.has_any_below(&real)
    }
}

/// For the doctor.
pub fn check() -> Result<()> {
    let command = bubblewrap::command(|program| environment::command(program))?;
    bubblewrap::try_out(command).map_err(bubblewrap::with_remedy)
}
