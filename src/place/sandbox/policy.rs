//! Decides what a sandboxed agent may write and read. `docs/sandbox.md` has the same as a table.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::home::{Home, SHOWN_OF_PI};
use super::mounts::{Mount, Mounts, Route};
use super::redaction::{SECRET_NAMES_OF_A_REPOSITORY, redact};
use super::store::Store;
use super::{aliases, protection, sockets};
use crate::agents::Sandbox;
use crate::config::read_text;
use crate::git::{Checkout, settings};
use crate::place::Plan;
use crate::platform::dirs::real;
use crate::platform::{dirs, environment, landlock};
use crate::runtime;

/// Below the home folder. These stay hidden when the user's config shows a folder above them.
const KEYS: &str = "\
.ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .pypirc .cargo/credentials.toml .config/gh .config/gcloud \
.config/git/credentials .claude/.credentials.json .codex/auth.json .gemini .local/share/opencode .local/share/keyrings \
.mozilla .config/mozilla .config/google-chrome .config/chromium .config/BraveSoftware .config/microsoft-edge snap .var/app \
.Xauthority";
/// Variables that put keys somewhere else than in the home folder.
const KEYS_NAMED_BY: &str = "\
GOOGLE_APPLICATION_CREDENTIALS AWS_SHARED_CREDENTIALS_FILE AWS_CONFIG_FILE AZURE_CONFIG_DIR CLOUDSDK_CONFIG KUBECONFIG \
DOCKER_CONFIG GH_CONFIG_DIR NETRC GNUPGHOME PASSWORD_STORE_DIR CODEX_HOME CLAUDE_CONFIG_DIR XAUTHORITY";
const SHOWN_OF_THE_SYSTEM: [&str; 3] = [
    "/etc/resolv.conf",
    "/run/current-system",
    "/run/opengl-driver",
];

pub struct Policy {
    pub mounts: Mounts,
    /// What the agent may not change in its directory, by a commit either.
    pub protected: Vec<PathBuf>,
}

pub fn decide(
    plan: &Plan,
    level: Sandbox,
    checkout: Option<&Checkout>,
    store: &Store,
    has_overlays: bool,
) -> Result<Policy> {
    let places = &plan.sources.config.places;
    let mut needed = vec![plan.dir.clone()];
    needed.extend(checkout.map(|own| own.root.clone()));
    needed.extend(checkout.map(|own| own.common_dir.clone()));
    needed.extend(plan.worktree.as_ref().map(|own| own.repo.clone()));
    let mut projects = Vec::from_iter(needed.iter().map(|path| real(path)));
    // The home folder, or one above it, can be an agent's directory or a repository of dot-files.
    let user = real(&dirs::home());
    projects.retain(|project| !user.starts_with(project));
    needed.retain(|path| {
        let is_hidden = |hidden: &PathBuf| real(path).starts_with(real(hidden));
        !user.starts_with(real(path)) && !places.hidden.iter().any(is_hidden)
    });

    let mut mounts = Mounts::default();
    // These have the sockets through which a program could have a command run outside.
    for folder in ["/tmp", "/run", "/dev/shm"] {
        mounts.add(folder, Mount::Temporary);
    }
    let home = Home::new(plan, store, &projects, has_overlays);
    home.hide(&mut mounts);
    home.show_toolchains(&mut mounts)?;
    for path in SHOWN_OF_THE_SYSTEM {
        home.reveal(Path::new(path), &mut mounts);
    }
    // If the hook cannot be written, the command that needs it says so.
    if let Ok(folder) = runtime::unpack_python_hook() {
        home.reveal(&folder, &mut mounts);
    }
    let reveal_needed = |mounts: &mut Mounts| {
        let all = needed.iter().chain([&plan.dir]);
        for route in all.filter_map(|path| Route::to(path)) {
            mounts.reveal(&route);
        }
    };
    reveal_needed(&mut mounts);
    for path in &places.readable {
        mounts.add(path, Mount::ReadOnly);
    }
    let mut protected = Vec::new();
    if level == Sandbox::Workspace {
        allow_writing(plan, &mut mounts)?;
        protected = protection::protect(plan, &real(&plan.dir), checkout, store, &mut mounts)?;
    }
    if let Some(checkout) = checkout {
        show_git_settings(checkout, &home, store, &mut mounts)?;
    }
    hide_keys(plan, &home, &projects, &mut mounts)?;
    hide_aliases(&home, &projects, &mut mounts);
    reveal_needed(&mut mounts);
    if !landlock::covers_socket_files() {
        let likely = Vec::from_iter(projects.iter().cloned().chain([user]));
        for socket in sockets::visible(&mounts, &likely)? {
            mounts.hide(&socket, &projects);
        }
    }
    Ok(Policy { mounts, protected })
}

fn allow_writing(plan: &Plan, mounts: &mut Mounts) -> Result<()> {
    ensure!(
        !real(&dirs::home()).starts_with(real(&plan.dir)),
        "a sandbox that may write {} could change your shell's start-up files. Start the agent in a project",
        plan.dir.display()
    );
    for folder in &plan.sources.config.places.writable {
        if !folder.exists() {
            fs::create_dir_all(folder)
                .with_context(|| format!("cannot create {}", folder.display()))?;
        }
        mounts.allow_writing(folder);
    }
    if let Some(worktree) = &plan.worktree {
        mounts.protect(&worktree.repo);
    }
    mounts.allow_writing(&plan.dir);
    Ok(())
}

/// A config file can have a token, in a remote's address for example.
fn show_git_settings(
    checkout: &Checkout,
    home: &Home,
    store: &Store,
    mounts: &mut Mounts,
) -> Result<()> {
    let mut files = settings::files(checkout)?;
    files.push(checkout.common_dir.join("config.worktree"));
    for file in files {
        if !real(&file).starts_with(&checkout.common_dir) {
            home.show_redacted(&file, mounts)?;
        } else if let Ok(text) = read_text(&file) {
            let copy = store.file(&redact(&text, SECRET_NAMES_OF_A_REPOSITORY))?;
            mounts.add(file, Mount::From(copy));
        }
    }
    for path in settings::named_paths(checkout)? {
        home.reveal(&path, mounts);
    }
    Ok(())
}

fn hide_keys(plan: &Plan, home: &Home, projects: &[PathBuf], mounts: &mut Mounts) -> Result<()> {
    let places = &plan.sources.config.places;
    let agent_dir = &plan.sources.agent_dir;
    let mut keys = home.paths(KEYS);
    keys.extend(KEYS_NAMED_BY.split(' ').flat_map(environment::paths_in));
    if mounts.is_visible(&real(&dirs::home())) {
        keys.extend(
            home.dot_files()
                .into_iter()
                .filter(|path| !mounts.has(path)),
        );
    }
    let shown = Vec::from_iter(
        places
            .readable
            .iter()
            .chain(&places.writable)
            .map(|path| real(path)),
    );
    keys.retain(|path| !shown.contains(&real(path)) && !projects.contains(&real(path)));
    // A file of Pi's may be a link into the user's dot-files.
    keys.extend(["auth.json", "models.json", "mcp.json"].map(|name| agent_dir.join(name)));
    keys.extend([agent_dir.clone(), dirs::runtime()?, Store::all()]);
    for path in keys.iter().chain(&places.hidden) {
        mounts.hide(path, projects);
    }
    for name in SHOWN_OF_PI {
        home.reveal(&agent_dir.join(name), mounts);
    }
    Ok(())
}

/// A bind mount can show a hidden folder under a second path.
fn hide_aliases(home: &Home, projects: &[PathBuf], mounts: &mut Mounts) {
    let mut aliases = Vec::new();
    for (path, alias) in aliases::pairs() {
        if matches!(mounts.at(&path), Mount::Hidden | Mount::Private) {
            aliases.push(alias.clone());
        }
        for (covered, _) in mounts.iter() {
            if let Ok(rest) = covered.strip_prefix(&path)
                && !mounts.is_visible(covered)
                && !covered.is_symlink()
            {
                aliases.push(alias.join(rest).components().collect());
            }
        }
    }
    for alias in aliases.iter().filter(|alias| home.may_hide(alias)) {
        if !projects.contains(alias) {
            mounts.hide(alias, projects);
        }
    }
}
