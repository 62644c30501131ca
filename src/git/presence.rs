//! Checks that a worktree's folder still holds that worktree. It may have been changed or deleted
//! since its last use.

use anyhow::{Context, Result, bail, ensure};

use super::{Checkout, registration, submodules};
use crate::agents::Worktree;

pub enum Presence {
    Present(Checkout),
    /// The folder is missing or empty.
    Gone,
    /// The folder holds something else. The text says what, and names the folder.
    Replaced(String),
}

/// The error for a worktree that belongs to this repository but is no longer on its branch.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct OffBranch {
    message: String,
    /// The worktree's checkout, if its HEAD has all of the branch's commits. In that case the agent
    /// most likely switched branches itself.
    pub continued: Option<Checkout>,
}

/// The repository that the worktree was made from.
pub fn repository(worktree: &Worktree) -> Result<Checkout> {
    let gone = || format!("{} is no longer a git repository", worktree.repo.display());
    ensure!(worktree.repo.is_dir(), gone());
    let found = Checkout::find(&worktree.repo)?;
    // Without a `.git` of its own, the folder may lie inside another checkout.
    ensure!(found.root == worktree.repo, gone());
    Ok(found)
}

/// Fails if the worktree is no longer on its branch, because the work in it could be the agent's or
/// somebody else's.
pub fn check(worktree: &Worktree, repository: &Checkout) -> Result<Presence> {
    let (path, branch) = (worktree.path.display(), &worktree.branch);
    if worktree.path.symlink_metadata().is_err()
        || worktree
            .path
            .read_dir()
            .is_ok_and(|mut files| files.next().is_none())
    {
        return Ok(Presence::Gone);
    }
    if !worktree.path.join(".git").exists() {
        return Ok(Presence::Replaced(format!(
            "{path} is no longer a git worktree"
        )));
    }
    let found = match Checkout::find(&worktree.path) {
        Ok(found) if found.common_dir == repository.common_dir && found.root == worktree.path => {
            found
        }
        Ok(_) => {
            return Ok(Presence::Replaced(format!(
                "{path} now belongs to another repository"
            )));
        }
        Err(error) => return Ok(Presence::Replaced(format!("{error:#}"))),
    };
    match found.working_branch()? {
        Some(on) if on == *branch => Ok(Presence::Present(found)),
        on => {
            let on = on.unwrap_or("no branch".into());
            let tip = found.branch_tip(branch)?;
            let continued = found
                .is_ancestor(tip.as_ref().unwrap_or(&worktree.start), "HEAD")
                .unwrap_or(false);
            let create = if tip.is_none() { "-c " } else { "" };
            let keep = if continued && tip.is_some() {
                format!(", or `git switch -C {branch}` to keep its new commits")
            } else {
                String::new()
            };
            let message = format!(
                "the worktree {path} is on {on}, not on {branch}. Run `git switch {create}{branch}` there{keep}"
            );
            bail!(OffBranch {
                message,
                continued: continued.then_some(found)
            })
        }
    }
}

/// Git keeps a worktree registered when its folder is deleted by hand, and that blocks its path and its branch.
/// This removes each such registration of this worktree's path, and of its branch at any path.
pub fn unregister(gone: &Worktree, repository: &Checkout) -> Result<()> {
    for found in registration::all(repository) {
        let is_own = found.path == gone.path;
        if !found.is_stale() || !(is_own || found.branch(repository).as_ref() == Some(&gone.branch))
        {
            continue;
        }
        let (path, branch) = (found.path.display(), &gone.branch);
        if let Some(reason) = found.lock_reason().filter(|_| !found.is_being_prepared()) {
            let reason = match reason.as_str() {
                "" => reason,
                _ => format!(" ({reason})"),
            };
            bail!(
                "the worktree {path} is missing but locked{reason}, and that blocks {branch}. If it is gone for good, run `git worktree unlock {path}`"
            );
        }
        ensure!(
            is_own || !submodules::has_unpushed_commits(&found.git_dir)?,
            "the worktree {path} is missing, and that blocks {branch}. Its submodules in {} have commits that no remote has. Save them, and run `git worktree prune`",
            found.git_dir.join("modules").display()
        );
        found.remove()?;
        if is_own {
            let _ = std::fs::remove_dir(&gone.path);
        }
    }
    Ok(())
}

/// The latest commit of the worktree's branch. The branch still exists after the folder is removed.
pub fn tip(worktree: &Worktree, repository: &Checkout) -> Result<String> {
    repository.branch_tip(&worktree.branch)?.with_context(|| {
        format!(
            "the worktree {} and its branch {} are both gone",
            worktree.path.display(),
            worktree.branch
        )
    })
}

/// The checkout where the agent's work lands. This is the session's checkout if it belongs to the
/// same repository. Otherwise it is that repository's main checkout.
pub fn target(repository: &Checkout, session: &std::path::Path) -> Checkout {
    let own = Checkout::find(session)
        .ok()
        .filter(|own| own.common_dir == repository.common_dir);
    own.unwrap_or_else(|| repository.clone())
}
