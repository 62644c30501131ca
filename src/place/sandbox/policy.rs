//! Decides what a sandboxed agent may write and read. `docs/sandbox.md` has the same as a table.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::mounts::{Mount, Mounts};
use crate::agents::Sandbox;
use crate::git::exchange::Exchange;
use crate::git::{Checkout, submodules};
use crate::place::Plan;
use crate::platform::{dirs, process};

/// Below the home folder: keys, providers' credentials, and browser profiles, which hold the browser view's token.
const HIDDEN: [&str; 18] = [
    ".ssh",
    ".gnupg",
    ".aws",
    ".config/gcloud",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".gemini",
    ".local/share/opencode",
    ".local/share/keyrings",
    ".mozilla",
    ".config/mozilla",
    ".config/google-chrome",
    ".config/chromium",
    ".config/BraveSoftware",
    ".config/microsoft-edge",
    "snap",
    ".var/app",
    ".Xauthority",
];
/// The folders of Pi's agent directory that hold programs and instructions. The rest of it is hidden.
const SHOWN_OF_PI: [&str; 5] = ["bin", "skills", "prompts", "npm", "git"];
/// Other agent programs run commands that these files name. They are protected if they exist.
const OTHER_SETTINGS: [&str; 5] = [
    ".claude",
    ".mcp.json",
    ".opencode",
    "opencode.json",
    ".gemini",
];

pub struct Policy {
    pub mounts: Mounts,
    /// What the agent may not change in its directory, by a commit either.
    pub protected: Vec<PathBuf>,
}

pub fn decide(plan: &Plan, level: Sandbox, checkout: Option<&Checkout>) -> Result<Policy> {
    let mut mounts = Mounts::default();
    // These have the sockets through which a program could have a command run outside.
    for folder in ["/tmp", "/run"] {
        mounts.add(folder, Mount::Temporary);
    }
    let path = std::env::var_os("PATH").unwrap_or_default();
    let system = ["/etc/resolv.conf", "/run/current-system"].map(PathBuf::from);
    let repository =
        (checkout.iter()).flat_map(|found| [found.root.clone(), found.common_dir.clone()]);
    let users = plan.worktree.iter().map(|worktree| worktree.repo.clone());
    let needed = [dirs::home(), plan.dir.clone()].into_iter().chain(system);
    for path in needed
        .chain(repository)
        .chain(users)
        .chain(std::env::split_paths(&path))
    {
        mounts.reveal(path);
    }
    let mut protected = Vec::new();
    if level == Sandbox::Workspace {
        protected = allow_writing(plan, checkout, &mut mounts)?;
    }
    hide(plan, &mut mounts)?;
    Ok(Policy { mounts, protected })
}

fn allow_writing(
    plan: &Plan,
    checkout: Option<&Checkout>,
    mounts: &mut Mounts,
) -> Result<Vec<PathBuf>> {
    let (dir, sources) = (&plan.dir, &plan.sources);
    ensure!(
        !dirs::home().starts_with(dir),
        "a sandbox that may write {} could change your shell's start-up files. Start the agent in a project",
        dir.display()
    );
    for folder in &sources.config.places.writable {
        fs::create_dir_all(folder)
            .with_context(|| format!("cannot create {}", folder.display()))?;
        mounts.add(folder, Mount::Writable);
    }
    if let Some(worktree) = &plan.worktree {
        mounts.protect(&worktree.repo);
    }
    mounts.add(dir, Mount::Writable);

    // These are made if they are missing, because only what exists can be protected.
    let session = Checkout::find(&sources.cwd).ok();
    let session_here = (session.as_ref().zip(checkout))
        .filter(|(session, own)| session.common_dir == own.common_dir)
        .map(|(session, own)| own.root.join(session.subfolder(&sources.cwd)));
    let starts = [&sources.cwd, dir].into_iter().chain(&session_here);
    let projects = starts.flat_map(|start| start.ancestors());
    let mut needed = Vec::from_iter(projects.map(|project| project.join(".pi")));
    let mut if_present = Vec::from_iter(OTHER_SETTINGS.map(|name| dir.join(name)));
    if_present.extend([
        dir.join(".git"),
        process::own_path(),
        dirs::data(),
        dirs::cache(),
        dirs::state(),
    ]);
    if_present.extend([crate::config::path(&sources.agent_dir, &sources.cwd)]);
    if_present.extend(
        plan.extensions
            .iter()
            .chain(&sources.config.agent_dirs)
            .cloned(),
    );
    if let Some(checkout) = checkout {
        let (hooks, config_files) = Exchange::sources_of_commands(checkout)?;
        let entries = hooks.read_dir().into_iter().flatten().flatten();
        if_present.extend(entries.filter_map(|entry| entry.path().canonicalize().ok()));
        if_present.extend(hooks.canonicalize().into_iter().chain(config_files));
        if_present.push(checkout.common_dir.clone());
        // Husky's hooks in `.husky/_` run the scripts beside that folder.
        let hooks = hooks
            .parent()
            .filter(|_| hooks.ends_with("_"))
            .unwrap_or(&hooks);
        needed.extend(
            Some(hooks.to_owned()).filter(|hooks| !hooks.starts_with(&checkout.common_dir)),
        );
        needed.extend(submodules::folders(checkout)?);
    }
    needed.retain(|path| path.starts_with(dir) && path != dir);
    for path in &needed {
        if path.symlink_metadata().is_err() {
            fs::create_dir_all(path)
                .with_context(|| format!("cannot create {}", path.display()))?;
        }
        let is_link = |above: &Path| above.starts_with(dir) && above.is_symlink();
        ensure!(
            !path.ancestors().any(is_link),
            "{} is reached through a symbolic link, which the agent could replace. Make it a real folder",
            path.display()
        );
    }
    if_present.retain(|path| path.exists() && path != dir);
    let all = Vec::from_iter(needed.into_iter().chain(if_present));
    all.iter().for_each(|path| mounts.protect(path));
    Ok(Vec::from_iter(
        all.into_iter().filter(|path| path.starts_with(dir)),
    ))
}

fn hide(plan: &Plan, mounts: &mut Mounts) -> Result<()> {
    let (agent_dir, home) = (&plan.sources.agent_dir, dirs::home());
    // A file there may be a link into the user's dotfiles.
    let files = ["auth.json", "models.json", "mcp.json"].map(|name| agent_dir.join(name));
    let named = std::env::var_os("GOOGLE_APPLICATION_CREDENTIALS").map(PathBuf::from);
    let all = [agent_dir.clone(), dirs::runtime()?]
        .into_iter()
        .chain(files)
        .chain(named);
    let all = all.chain(HIDDEN.map(|name| home.join(name)));
    for path in all.chain(plan.sources.config.places.hidden.clone()) {
        mounts.hide(path);
    }
    for name in SHOWN_OF_PI {
        let shown = agent_dir.canonicalize().unwrap_or_default().join(name);
        if shown.is_dir() {
            mounts.add_exactly(shown, Mount::ReadOnly);
        }
    }
    listening_sockets()
        .into_iter()
        .for_each(|socket| mounts.hide(socket));
    Ok(())
}

/// A read-only mount does not keep a program from connecting to a socket.
fn listening_sockets() -> Vec<PathBuf> {
    let table = fs::read_to_string("/proc/net/unix").unwrap_or_default();
    let paths = table
        .lines()
        .filter_map(|line| line.find(" /").map(|at| &line[at + 1..]));
    paths.map(PathBuf::from).collect()
}
