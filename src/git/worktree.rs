//! Makes, remakes and removes agents' worktrees. Callers run these one at a time: git's locks do not wait.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use git2::{BranchType, Repository, StatusOptions};

use super::base;
use super::cli::{LOCAL, git};
use crate::agents::{Worktree, figures};

pub struct Wanted {
    /// Anywhere inside the repository, or inside one of its worktrees.
    pub repo: PathBuf,
    pub branch: String,
    pub base: Option<String>,
    pub cleanup: bool,
    pub folder: Option<PathBuf>,
    pub asked_at: Instant,
}

/// Also keeps a name from being read as an option.
pub fn is_branch_name(name: &str) -> bool {
    !name.starts_with('-') && git2::Branch::name_is_valid(name).unwrap_or(false)
}

pub fn create(wanted: Wanted) -> Result<Worktree> {
    let Wanted { branch, mut cleanup, .. } = wanted;
    let repo = Repository::discover(&wanted.repo)
        .ok()
        .with_context(|| format!("{} is not in a git repository", wanted.repo.display()))?;
    let main = Repository::open(repo.commondir())?;
    let checkout = main.workdir().unwrap_or(main.path()).canonicalize()?;
    let folder = wanted.folder.unwrap_or_else(|| checkout.with_file_name("worktrees"));
    let path = folder.join(branch.replace('/', "-"));
    let base = base::find(&repo, &checkout, wanted.base.as_deref(), wanted.asked_at)?;
    let existing = repo.find_branch(&branch, BranchType::Local).ok().and_then(|branch| branch.get().target());

    let mut notes = Vec::new();
    if let Some(tip) = existing {
        let behind = figures::count(repo.graph_ahead_behind(tip, base.commit)?.1, "commit");
        notes.push(format!(
            "The branch {branch} already existed and is checked out as it is, {behind} behind {}.",
            base.name
        ));
    }
    notes.extend(base.note.filter(|_| existing.is_none()));
    if path.join(".git").exists() {
        ensure!(
            holds(&path, &repo, &branch),
            "{} exists, and is not a worktree of this repository on {branch}",
            path.display()
        );
        notes.push("The worktree already existed and is reused, with any uncommitted changes.".into());
        // It may be the user's own, with files that git ignores and they do not.
        notes.extend(
            std::mem::take(&mut cleanup).then(|| "It will not be cleaned up, since this agent did not make it.".into()),
        );
    } else if existing.is_some() {
        check_out(&checkout, &path, &branch)?;
    } else {
        // Tracking would write to the shared config, and would aim a push at the base.
        let added = git(
            &checkout,
            &[&"worktree", &"add", &"--no-track", &"-b", &branch, &"--", &path, &base.commit.to_string()],
            LOCAL,
        );
        if added.is_err() {
            // git makes the branch first, and a failing hook leaves the checkout too.
            let _ = git(&checkout, &[&"worktree", &"remove", &"--", &path], LOCAL);
            if repo.find_branch(&branch, BranchType::Local).is_ok_and(|made| made.get().target() == Some(base.commit)) {
                let _ = git(&checkout, &[&"branch", &"-D", &"--", &branch], LOCAL);
            }
        }
        added?;
    }
    if cleanup {
        notes.push("The worktree is removed after the run unless it holds uncommitted work. The branch stays.".into());
    }
    Ok(Worktree {
        repo: checkout,
        path: path.canonicalize()?,
        branch,
        start: existing.unwrap_or(base.commit).to_string(),
        cleanup,
        notes,
    })
}

fn holds(path: &Path, repo: &Repository, branch: &str) -> bool {
    Repository::open(path).is_ok_and(|found| {
        found.commondir().canonicalize().ok() == repo.commondir().canonicalize().ok()
            && found.head().is_ok_and(|head| head.name_bytes() == format!("refs/heads/{branch}").as_bytes())
    })
}

fn check_out(checkout: &Path, path: &Path, branch: &str) -> Result<()> {
    // A worktree whose folder was deleted by hand is still registered, and in the way.
    if !path.exists() {
        let _ = git(checkout, &[&"worktree", &"remove", &"--", &path], LOCAL);
    }
    git(checkout, &[&"worktree", &"add", &"--", &path, &branch], LOCAL).map(drop)
}

/// Makes the worktree again from its branch, if it has been removed.
pub fn ensure_exists(worktree: &Worktree) -> Result<()> {
    if worktree.path.is_dir() {
        return Ok(());
    }
    check_out(&worktree.repo, &worktree.path, &worktree.branch)
        .with_context(|| format!("cannot make {} again", worktree.path.display()))
}

/// Removes the worktree unless something would be lost, and says which.
pub fn remove_if_clean(worktree: &Worktree) -> Result<String> {
    if worktree.path.exists() {
        let repo = Repository::open(&worktree.path)?;
        let changed = repo.statuses(Some(StatusOptions::new().include_untracked(true)))?.len();
        if changed > 0 {
            return Ok(format!(
                "The worktree was kept, because it has uncommitted work in {}.",
                figures::count(changed, "path")
            ));
        }
        if repo.head_detached()? {
            return Ok("The worktree was kept, because its HEAD is on no branch.".into());
        }
        git(&worktree.repo, &[&"worktree", &"remove", &"--", &worktree.path], LOCAL)?;
    }
    Ok(format!("The worktree was removed. Its branch {} is kept.", worktree.branch))
}
