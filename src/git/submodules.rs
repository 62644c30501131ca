//! Checks out a worktree's submodules, and finds unsaved work in them. Each worktree has its own copy of the submodules,
//! which is deleted with the worktree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::command::{self, Git};
use super::{Cancel, Checkout};
use crate::agents::figures::{count, excerpt};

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
        // The submodule's working tree may no longer exist, and this command does not need one.
        let git = Git::at(&git_dir)
            .env("GIT_DIR", ".")
            .env("GIT_WORK_TREE", ".");
        let words =
            "rev-list --count --ignore-missing --stdin --exclude=refs/tags/* --all --not --remotes";
        let commits: usize =
            command::text(&git.output(words, &[], published.as_bytes())?.expect(&[0])?).parse()?;
        if commits > 0 {
            found.unsaved.push(format!(
                "The submodule {name} has {} that no remote has",
                count(commits, "commit")
            ));
        }
    }
    Ok(found)
}

/// Checks out the submodules that the user's checkout has, nested ones too. Returns a note for each that fails.
pub fn initialise_like(users: &Path, worktree: &Path, cancel: &Cancel) -> Result<Vec<String>> {
    if !worktree.join(".gitmodules").exists() {
        return Ok(Vec::new());
    }
    let (git, mut notes) = (Git::at(worktree).until(cancel), Vec::new());
    let index = git.bytes("ls-files --stage -z", &[])?;
    for path in gitlinks(&index).filter(|path| users.join(path).join(".git").exists()) {
        // The user's copy provides the objects, including those of commits that were never pushed.
        let (theirs, pathspec) = (users.join(&path), command::literal(&path));
        let updated = git
            .run(
                "submodule update --init --checkout --dissociate --reference",
                &[&theirs, &"--", &pathspec],
            )
            // Git does not take a shallow repository as a reference.
            .or_else(|_| git.run("submodule update --init --checkout --", &[&pathspec]));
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
