//! Checks out a worktree's submodules, and finds unsaved work in them. Each worktree has its own copy of the submodules,
//! which is deleted with the worktree.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::command::{self, Git};
use super::{Cancel, Checkout, repair};
use crate::agents::figures::{count, excerpt};
use crate::platform::{dirs, process as os};

const GITLINK: &[u8] = b"160000 ";

#[derive(Default)]
pub struct Submodules {
    /// Whether the worktree has submodules. Git then removes it only with `--force`.
    pub any: bool,
    /// A sentence for each submodule that has uncommitted files, or commits that exist nowhere
    /// else.
    pub unsaved: Vec<String>,
}

/// `start` is the commit that the worktree began at. The submodule commits that `start` refers to
/// exist elsewhere, so they are not unsaved work.
pub fn inspect(worktree: &Checkout, start: &str) -> Result<Submodules> {
    let mut found = Submodules::default();
    let (mut repositories, mut published) = (BTreeMap::new(), String::new());
    let mut unvisited = vec![(worktree.clone(), start.to_owned())];
    while let Some((outer, start)) = unvisited.pop() {
        let index = outer.git().bytes("ls-files --stage -z", &[])?;
        for path in gitlinks(&index).filter(|path| outer.root.join(path).join(".git").exists()) {
            let inner = Checkout::find(&outer.root.join(&path))?;
            let name = worktree.subfolder(&inner.root).display().to_string();
            let files = inner.status()?.len();
            if files > 0 {
                found.unsaved.push(format!(
                    "The submodule {name} has {}",
                    count(files, "uncommitted file")
                ));
            }
            let mut spec = std::ffi::OsString::from(format!("{start}:"));
            spec.push(&path);
            let began_at = outer
                .git()
                .run("rev-parse --verify --quiet", &[&spec])
                .unwrap_or_default();
            published += &if began_at.is_empty() {
                String::new()
            } else {
                format!("^{began_at}\n")
            };
            repositories.insert(inner.git_dir.clone(), name);
            unvisited.push((inner, began_at));
        }
    }
    // `git submodule deinit` empties the folder and keeps the repository.
    let modules = worktree.git_dir.join("modules");
    for git_dir in repositories_in(&modules) {
        let relative = git_dir.strip_prefix(&modules).unwrap_or(&git_dir);
        let name = relative.display().to_string();
        repositories.entry(git_dir).or_insert(name);
    }
    found.any = modules.exists() || !repositories.is_empty();
    for (git_dir, name) in repositories {
        let commits = unpushed_commits(&git_dir, &published)?;
        if commits > 0 {
            found.unsaved.push(format!(
                "The submodule {name} has {} that no remote has",
                count(commits, "commit")
            ));
        }
    }
    Ok(found)
}

/// `published` has a line `^<commit>` for each commit that is known to exist elsewhere.
fn unpushed_commits(git_dir: &Path, published: &str) -> Result<usize> {
    // The submodule's working tree may no longer exist, and this command does not need one.
    let git = Git::at(git_dir)
        .env("GIT_DIR", ".")
        .env("GIT_WORK_TREE", ".");
    let words =
        "rev-list --count --ignore-missing --stdin --exclude=refs/tags/* --all --not --remotes";
    Ok(command::text(&git.output(words, &[], published.as_bytes())?.expect(&[0])?).parse()?)
}

/// Whether a submodule of the worktree with this git directory has commits that no remote has.
pub(super) fn has_unpushed_commits(git_dir: &Path) -> Result<bool> {
    for submodule in repositories_in(&git_dir.join("modules")) {
        if unpushed_commits(&submodule, "")? > 0 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Checks out the submodules that the user's checkout has, nested ones too. Returns a note for each that fails.
pub fn initialise_like(users: &Path, worktree: &Path, cancel: &Cancel) -> Result<Vec<String>> {
    if !worktree.join(".gitmodules").exists() {
        return Ok(Vec::new());
    }
    // The marker is the same in every run, so that a run can end the git that a killed server has left.
    let hash = dirs::fingerprint(worktree.as_os_str().as_encoded_bytes());
    let marker = format!("submodules-{hash}");
    let git = Git::at(worktree).env(os::MARKER, &marker).until(cancel);
    let mut notes = Vec::new();
    let index = git.bytes("ls-files --stage -z", &[])?;
    for path in gitlinks(&index).filter(|path| users.join(path).join(".git").exists()) {
        // The user's copy provides the objects, including those of commits that were never pushed.
        let (theirs, pathspec) = (users.join(&path), command::literal(&path));
        let mut update = |words: &str, values: command::Values| {
            notes.extend(repair_first_checkout(worktree, &path, &marker, cancel)?);
            git.run(words, values)
        };
        let updated = update(
            "submodule update --init --checkout --dissociate --reference",
            &[&theirs, &"--", &pathspec],
        )
        // Git does not take a shallow repository as a reference.
        .or_else(|_| update("submodule update --init --checkout --", &[&pathspec]));
        match updated {
            Ok(_) => notes.extend(initialise_like(&theirs, &worktree.join(&path), cancel)?),
            Err(error) if cancel.is_cancelled() => return Err(error),
            Err(error) => notes.push(format!(
                "The submodule {} is missing from the worktree: {}",
                path.display(),
                excerpt(&format!("{error:#}"), 600)
            )),
        }
    }
    Ok(notes)
}

/// After git was killed, `git submodule update` either fails or takes half a checkout for a whole one.
/// Returns a note on files that were edited since.
fn repair_first_checkout(
    worktree: &Path,
    path: &Path,
    marker: &str,
    cancel: &Cancel,
) -> Result<Option<String>> {
    let Some(git_dir) = git_dir_of(worktree, path)?.filter(|git_dir| git_dir.exists()) else {
        return Ok(None);
    };
    repair::end_leftovers(marker);
    let folder = worktree.join(path);
    if !git_dir.join("index").exists() && !repair::has_files(&folder) {
        // This is at most a clone that nobody has used.
        let _ = fs::remove_file(folder.join(".git"));
        fs::remove_dir_all(git_dir)?;
        return Ok(None);
    }
    if !Checkout::find(&folder).is_ok_and(|found| found.git_dir == git_dir && found.root == folder)
    {
        return Ok(None);
    }
    let mut name = std::ffi::OsString::from(":0:");
    name.push(path);
    let commit = Git::at(worktree).run("rev-parse --verify", &[&name])?;
    let git = Git::at(&folder).env(os::MARKER, marker).until(cancel);
    repair::complete_checkout(&git, &folder, &git_dir, &commit)
}

/// Where git keeps the repository of this submodule. `None` if its name leads to a folder that is not only its own.
fn git_dir_of(worktree: &Path, path: &Path) -> Result<Option<PathBuf>> {
    let words = r"config --file .gitmodules -z --get-regexp ^submodule\..*\.path$";
    let listing = Git::at(worktree).output(words, &[], &[])?.expect(&[0, 1])?;
    let ending = [b".path\n", path.as_os_str().as_encoded_bytes()].concat();
    let name = command::fields(&listing)
        .find_map(|entry| entry.strip_prefix(b"submodule.")?.strip_suffix(&ending[..]));
    let Some(name) = name.filter(|name| !name.is_empty()).map(command::path) else {
        return Ok(None);
    };
    let modules = Checkout::find(worktree)?.git_dir.join("modules");
    let git_dir = modules.join(&name);
    let is_plain = (name.components()).all(|part| matches!(part, Component::Normal(_)));
    let overlaps = |other: &PathBuf| {
        let is_nested = other.starts_with(git_dir.join("modules"));
        *other != git_dir
            && !is_nested
            && (other.starts_with(&git_dir) || git_dir.starts_with(other))
    };
    let is_own = is_plain && !repositories_in(&modules).iter().any(overlaps);
    Ok(is_own.then_some(git_dir))
}

/// The folder of each of the checkout's own submodules.
pub fn folders(checkout: &Checkout) -> Result<Vec<PathBuf>> {
    let git = checkout.git().config("core.fsmonitor=false");
    let index = git.bytes("ls-files --stage -z", &[])?;
    Ok(gitlinks(&index)
        .map(|path| checkout.root.join(path))
        .collect())
}

fn gitlinks(index: &[u8]) -> impl Iterator<Item = PathBuf> {
    let entries = command::fields(index).filter(|entry| entry.starts_with(GITLINK));
    entries
        .filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1))
        .map(command::path)
}

fn repositories_in(modules: &Path) -> Vec<PathBuf> {
    let is_repository = |dir: &Path| dir.join("HEAD").is_file() && dir.join("objects").is_dir();
    // Inside a git directory, only `modules` can contain more repositories.
    let worth_entering = |entry: &walkdir::DirEntry| {
        entry.file_name() == "modules" || !entry.path().parent().is_some_and(is_repository)
    };
    let entries = WalkDir::new(modules)
        .into_iter()
        .filter_entry(worth_entering)
        .flatten();
    entries
        .map(walkdir::DirEntry::into_path)
        .filter(|dir| is_repository(dir))
        .collect()
}
