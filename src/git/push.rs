//! Pushes an agent's branch to the repository's remote. It never forces a push.

use anyhow::{Context, Result};

use super::command::{Git, names};
use super::guard::Guard;
use super::landing::{self, Control};
use super::plan::Work;
use super::{base, presence};
use crate::agents::Worktree;

/// What the user is asked to confirm.
#[derive(Clone, Debug)]
pub struct Push {
    pub branch: String,
    pub remote: String,
    /// These files are committed first, with `message`.
    pub uncommitted: Vec<String>,
    pub message: String,
}

pub fn plan(worktree: &Worktree, message: String) -> Result<Push> {
    let repository = presence::repository(worktree)?;
    let work = Work::read(worktree, &repository)?;
    Ok(Push {
        branch: worktree.branch.clone(),
        remote: base::remote_name(&repository)?
            .context("the repository has no remote to push to")?,
        uncommitted: names(work.uncommitted.iter().map(|entry| &entry.path)),
        message,
    })
}

pub fn push(worktree: &Worktree, confirmed: &Push, control: &Control) -> Result<String> {
    let Push {
        branch,
        remote,
        message,
        ..
    } = confirmed;
    let work = Work::read(worktree, &presence::repository(worktree)?)?;
    // In the worktree, a pre-push hook checks the work that is pushed.
    let git = control.apply(Git::at(
        work.checkout
            .as_ref()
            .map_or(&worktree.repo, |checkout| &checkout.root),
    ));
    if !work.uncommitted.is_empty() {
        landing::commit_all(&git, message, None)?;
    }
    // A guard turns the hooks off, and Git LFS uploads its files in one.
    let git = match Guard::of(&worktree.path) {
        Some(_) => control.apply(Git::at(&worktree.repo)),
        None => git,
    };
    let refspec = format!("refs/heads/{branch}:refs/heads/{branch}");
    git.run("push --set-upstream --", &[remote, &refspec])
        .context("Nothing was pushed, and the work is safe on its branch")?;
    Ok(format!("Pushed {branch} to {remote}."))
}
