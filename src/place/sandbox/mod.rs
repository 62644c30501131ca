//! Starts a shell under bubblewrap.

mod mounts;
mod policy;
mod private_git;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use self::mounts::{Mount, Mounts};
use self::policy::Policy;
pub use self::private_git::PrivateGit;
use super::Plan;
use super::connection::{Connection, Stop};
use super::secrets::Secrets;
use crate::agents::Sandbox;
use crate::git::exchange::Exchange;
use crate::git::guard::Guard;
use crate::git::{self, Checkout, ownership};
use crate::platform::dirs;

/// With `--as-pid-1`, every process in the sandbox ends when its first one does.
const FLAGS: &str = "--unshare-all --as-pid-1 --cap-drop ALL --ro-bind / / --dev /dev --proc /proc";
const REMEDY: &str = "The sandbox needs Linux, the package `bubblewrap`, and user namespaces. Install it, or set `sandbox` to \"off\"";
/// These lead to programs outside the sandbox.
const OUTSIDE: [&str; 9] = [
    "SSH_AUTH_SOCK",
    "DBUS_SESSION_BUS_ADDRESS",
    "DISPLAY",
    "WAYLAND_DISPLAY",
    "XAUTHORITY",
    "TMUX",
    "XDG_RUNTIME_DIR",
    "PI_AGENTS_SOCKET",
    "PI_AGENTS_SERVER",
];
/// The signing key is hidden, and maintenance would work on the temporary git directory.
const GIT_SETTINGS: &str = "'commit.gpgsign=false' 'tag.gpgsign=false' 'gc.auto=0' 'maintenance.auto=false' 'core.fsmonitor=false'";

pub struct Sandboxed {
    mounts: Mounts,
    secrets: Secrets,
    /// The variables that the sandbox sets.
    own: Vec<(&'static str, &'static str)>,
    /// `None` outside a repository, and in a read-only sandbox.
    pub git: Option<PrivateGit>,
}

pub fn open(
    plan: &Plan,
    level: Sandbox,
    mark: &str,
    stop: Stop,
) -> Result<(Connection, Sandboxed)> {
    let program = which::which("bwrap")
        .ok()
        .with_context(|| format!("there is no `bwrap`. {REMEDY}"))?;
    let checkout = Checkout::find(&plan.dir)
        .ok()
        .filter(|found| !found.is_bare());
    let Policy { mounts, protected } = policy::decide(plan, level, checkout.as_ref())?;
    let mut sandboxed = Sandboxed {
        own: variables(&mounts),
        secrets: Secrets::read(&plan.sources.agent_dir),
        mounts,
        git: None,
    };
    let mut local = None;
    if let Some(checkout) = checkout.filter(|_| level == Sandbox::Workspace) {
        let guard = Guard::Sandbox(sandboxed.words(&program, plan));
        if plan.worktree.is_some() || ownership::made_at(&checkout.root).is_some() {
            guard.put_on(&checkout)?;
        }
        private_git::mount(&checkout, &mut sandboxed.mounts);
        local = Some(Exchange::new(checkout, guard)?);
    }
    let words = sandboxed.words(&program, plan);
    let mut command = plan.command(&program);
    command.args(&words[1..]).arg("sh").current_dir("/");
    // Bubblewrap's own environment can be read from inside.
    for name in plan
        .variable_names()
        .filter(|name| sandboxed.is_withheld(name))
    {
        command.env_remove(name);
    }
    git::forget_repository(&mut command);
    let mut connection = Connection::open(command, mark, stop).context(REMEDY)?;
    connection.kill_on_close();
    sandboxed.git = local
        .map(|local| PrivateGit::fill(local, &protected, &mut connection, stop))
        .transpose()?;
    Ok((connection, sandboxed))
}

/// Caches that cannot be written go to the temporary folder.
fn variables(mounts: &Mounts) -> Vec<(&'static str, &'static str)> {
    let caches = [
        (dirs::cache(), ("XDG_CACHE_HOME", "/tmp/cache")),
        (
            dirs::home().join(".npm/_cacache"),
            ("npm_config_cache", "/tmp/npm"),
        ),
    ];
    let is_writable = |path: &Path| {
        path.parent()
            .is_some_and(|folder| *mounts.at(folder) == Mount::Writable)
    };
    let moved = caches.into_iter().filter(|(path, _)| !is_writable(path));
    let always = [("TMPDIR", "/tmp"), ("GIT_CONFIG_PARAMETERS", GIT_SETTINGS)];
    moved.map(|(_, variable)| variable).chain(always).collect()
}

impl Sandboxed {
    /// The command that runs the words after it in this sandbox.
    fn words(&self, program: &Path, plan: &Plan) -> Vec<String> {
        let mut words = vec![program.display().to_string()];
        words.extend(FLAGS.split(' ').map(String::from));
        words.extend(
            plan.sources
                .config
                .places
                .network
                .then(|| "--share-net".into()),
        );
        words.extend(self.mounts.arguments());
        for name in plan.variable_names().filter(|name| self.is_withheld(name)) {
            words.extend(["--unsetenv".into(), name]);
        }
        for (name, value) in &self.own {
            words.extend(["--setenv", name, value].map(String::from));
        }
        words
    }

    /// Whether a variable of Pi's environment is kept from the agent's commands.
    pub fn is_withheld(&self, name: &str) -> bool {
        self.secrets.has(name)
            || OUTSIDE.contains(&name)
            || self.own.iter().any(|(own, _)| *own == name)
    }

    pub fn hides(&self, path: &Path) -> bool {
        let real = path.ancestors().find_map(|above| above.canonicalize().ok());
        real.is_some_and(|real| *self.mounts.at(&real) == Mount::Hidden)
    }
}

/// For the doctor.
pub fn check() -> Result<()> {
    let mut command = Command::new("bwrap");
    let tried = command.args(FLAGS.split(' ')).arg("true").output();
    let output = tried
        .ok()
        .with_context(|| format!("there is no `bwrap`. {REMEDY}"))?;
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}. {REMEDY}", said.trim());
    Ok(())
}
