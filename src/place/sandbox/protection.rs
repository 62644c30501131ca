//! Keeps a sandboxed agent from changing the files in its directory that make programs outside run commands.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use walkdir::WalkDir;

use super::mounts::{Mount, Mounts, Route};
use super::store::Store;
use crate::git::{self, Checkout, settings, submodules};
use crate::place::Plan;
use crate::platform::dirs::real;
use crate::platform::{dirs, process};

/// Other agent programs run commands that these files name. They are protected if they exist.
const OTHER_SETTINGS: &str =
    ".claude .mcp.json .codex .opencode opencode.json opencode.jsonc .gemini";
/// Deep enough for `pi-agents/config.json` and `extensions/name/index.ts`.
const LINK_DEPTH: usize = 3;

/// Returns what is protected in `dir`, which is the agent's directory without links.
pub fn protect(
    plan: &Plan,
    dir: &Path,
    checkout: Option<&Checkout>,
    store: &Store,
    mounts: &mut Mounts,
) -> Result<Vec<PathBuf>> {
    let sources = &plan.sources;
    let mut folders = pi_folders(&real(&sources.cwd), dir, checkout);
    let mut loaded = vec![
        dir.join(".git"),
        process::own_path(),
        dirs::data(),
        dirs::cache(),
        dirs::state(),
        sources.agent_dir.clone(),
        crate::config::path(&sources.agent_dir, &sources.cwd),
    ];
    loaded.extend(plan.extensions.iter().cloned());
    loaded.extend(sources.config.agent_dirs.iter().cloned());
    let mut others = Vec::from_iter(OTHER_SETTINGS.split(' ').map(|name| dir.join(name)));
    let mut gitlinks = Vec::new();
    if let Some(checkout) = checkout {
        let hooks = settings::hooks(checkout)?;
        loaded.extend(links_in(&hooks));
        loaded.extend(settings::files(checkout)?);
        loaded.extend([hooks.clone(), checkout.common_dir.clone()]);
        // Husky's hooks in `.husky/_` run the scripts beside that folder.
        if hooks.ends_with("_") {
            folders.extend(hooks.parent().map(Path::to_owned));
        } else if !hooks.starts_with(&checkout.common_dir) {
            folders.push(hooks);
        }
        gitlinks = submodules::folders(checkout)?;
    }
    for folder in folders.iter().chain([&sources.agent_dir]) {
        loaded.extend(links_in(folder));
    }
    let is_inside = |path: &PathBuf| path.starts_with(dir) && path != dir;
    folders = Vec::from_iter(folders.iter().map(|folder| with_real_parent(folder)));
    folders.retain(is_inside);
    gitlinks.retain(is_inside);
    // Only what exists can be protected.
    for path in folders.iter().chain(&gitlinks) {
        if path.symlink_metadata().is_err() {
            fs::create_dir_all(path)
                .with_context(|| format!("cannot create {}", path.display()))?;
        }
    }
    loaded.extend(folders.iter().chain(&gitlinks).cloned());
    for paths in [&mut loaded, &mut others] {
        paths.retain(|path| path.symlink_metadata().is_ok() && real(path) != dir);
    }
    for path in loaded.iter().chain(&others) {
        mounts.protect(path);
    }
    for path in &loaded {
        check_links(path, mounts)?;
    }
    for folder in folders.iter().filter(|folder| is_empty(folder)) {
        // `git add` would fail on a placeholder that it does not ignore.
        if !checkout.is_some_and(|checkout| git::is_unignored(checkout, folder)) {
            mounts.set(folder.clone(), Mount::From(placeholder(store)?));
        }
    }
    let all = loaded.iter().chain(&others);
    let mut all = Vec::from_iter(all.flat_map(|path| [with_real_parent(path), real(path)]));
    all.retain(|path| is_inside(path) && !gitlinks.contains(path));
    all.sort();
    all.dedup_by(|inner, outer| inner.starts_with(outer));
    Ok(all)
}

/// The `.pi` folders from which Pi could load settings, if it is started here or in the same part of a worktree.
fn pi_folders(session: &Path, dir: &Path, checkout: Option<&Checkout>) -> Vec<PathBuf> {
    let mut starts = vec![session.to_owned(), dir.to_owned()];
    if let (Ok(users), Some(own)) = (Checkout::find(session), checkout)
        && users.common_dir == own.common_dir
    {
        starts.push(own.root.join(users.subfolder(session)));
    }
    let projects = starts.iter().flat_map(|start| start.ancestors());
    projects.map(|project| project.join(".pi")).collect()
}

fn with_real_parent(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => real(parent).join(name),
        _ => real(path),
    }
}

fn links_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let is_large = |entry: &walkdir::DirEntry| entry.file_name() == "sessions";
    let entries = WalkDir::new(folder).max_depth(LINK_DEPTH).into_iter();
    let entries = entries
        .filter_entry(move |entry| !is_large(entry))
        .flatten();
    entries
        .filter(walkdir::DirEntry::path_is_symlink)
        .map(walkdir::DirEntry::into_path)
}

/// No mount can protect a link.
fn check_links(path: &Path, mounts: &Mounts) -> Result<()> {
    let mut links = Vec::from_iter(Route::to(path).into_iter().flat_map(|route| route.links));
    if !path.exists() {
        links.push((with_real_parent(path), PathBuf::new()));
    }
    for (link, _) in links {
        if *mounts.at(&link) == Mount::Writable {
            bail!(
                "{} is reached through the symbolic link {}, which the agent could replace. Put the real file or folder there",
                path.display(),
                link.display()
            );
        }
    }
    Ok(())
}

fn is_empty(folder: &Path) -> bool {
    folder
        .read_dir()
        .is_ok_and(|mut entries| entries.next().is_none())
}

/// What the agent sees in a protected folder that is empty. `git clean -x` fails on a folder that it cannot remove, but
/// it passes over one that looks like a repository.
fn placeholder(store: &Store) -> Result<PathBuf> {
    let folder = store.folder("placeholder", Path::new(""))?;
    for name in [".git/objects", ".git/refs"] {
        fs::create_dir_all(folder.join(name))?;
    }
    dirs::replace(&folder.join(".git/HEAD"), b"ref: refs/heads/none\n")?;
    Ok(folder)
}
