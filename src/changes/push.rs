//! Pushes an agent's branch to the repository's remote. It never forces a push.

use anyhow::{Context, Result, ensure};

use super::current::Source;
use super::landing::{self, Control};
use super::{Change, Current};
use crate::git::guard::Guard;
use crate::git::{Git, base, names};

/// What the user is asked to confirm.
#[derive(Clone, Debug)]
pub struct Push {
    pub branch: String,
    pub remote: String,
    /// These files are committed first, with `message`.
    pub uncommitted: Vec<String>,
    pub message: String,
}

fn check(current: &Current) -> Result<()> {
    ensure!(
        !matches!(current.source, Source::LastSnapshot),
        "the worktree is gone, and no branch has its files. Send the agent a message to get them back"
    );
    current.check_is_finished()
}

pub fn plan(current: &Current, message: String) -> Result<Push> {
    check(current)?;
    Ok(Push {
        branch: current.record.worktree.branch.clone(),
        remote: base::remote_name(&current.repository)?
            .context("the repository has no remote to push to")?,
        uncommitted: names(&current.uncommitted()?),
        message,
    })
}

pub fn push(change: &Change, confirmed: &Push, control: &Control) -> Result<String> {
    let Push {
        branch,
        remote,
        message,
        ..
    } = confirmed;
    let (worktree, current) = (&change.worktree, change.store(None)?);
    check(&current)?;
    landing::commit_work(&current, current.work(), message, control)?;
    // In the worktree, a pre-push hook checks the work that is pushed.
    let dir = current
        .checkout()
        .map_or(&worktree.repo, |checkout| &checkout.root);
    let git = control.apply(Git::at(dir));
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
