//! Removes a worktree together with its branch. Work that has not landed is kept under a ref.

use std::path::Path;

use anyhow::{Result, ensure};

use super::changes::{self, Subject};
use super::presence::{self, Presence};
use super::removal::{self, AtRisk, Teardown};
use super::{Checkout, own_work, snapshot};
use crate::agents::{UsersPart, Worktree};

const REFS: &str = "refs/pi-agents/discarded";

pub struct Discarded {
    /// The ref that holds the work. `None` if all of it had landed, or there was none.
    pub kept_as: Option<String>,
    pub summary: String,
}

fn is_present(worktree: &Worktree, repository: &Checkout) -> Result<bool> {
    Ok(matches!(
        presence::check(worktree, repository)?,
        Presence::Present(_)
    ))
}

/// The work that has not landed.
pub fn plan(worktree: &Worktree, session: &Path) -> Result<AtRisk> {
    ensure!(
        worktree.users_part != Some(UsersPart::BranchAndFolder),
        "the worktree {} was there before the agent, so it is not discarded. To remove it, press R in the review",
        worktree.path.display()
    );
    let repository = presence::repository(worktree)?;
    if is_present(worktree, &repository)? {
        return removal::at_risk(worktree, session);
    }
    let tips = [presence::tip(worktree, &repository)?];
    let target = presence::target(&repository, session);
    let base = own_work::base(worktree, &tips, &target, &repository.git())?;
    Ok(AtRisk {
        uncommitted: Vec::new(),
        unmerged: repository.log(&tips, &base.parents)?,
    })
}

pub fn discard(worktree: &Worktree, session: &Path, teardown: Teardown) -> Result<Discarded> {
    let repository = presence::repository(worktree)?;
    let branch = &worktree.branch;
    let is_present = is_present(worktree, &repository)?;
    // This refuses if the folder holds work that no ref could keep.
    plan(worktree, session)?;
    let users_branch = presence::target(&repository, session).branch()?;
    ensure!(
        users_branch.as_ref() != Some(branch),
        "your checkout is on {branch} itself"
    );
    let failed_teardown = is_present.then(teardown).flatten();

    let git = repository.git();
    let at_risk = plan(worktree, session)?;
    let mut commit = presence::tip(worktree, &repository)?;
    if !at_risk.uncommitted.is_empty() {
        let values: [&dyn AsRef<_>; 5] = [
            &"-m",
            &format!("Uncommitted work of {branch}"),
            &"-p",
            &commit,
            &snapshot::store_tree(worktree)?,
        ];
        commit = git
            .clone()
            .anonymous()
            .run("commit-tree --no-gpg-sign", &values)?;
    }
    let keeps_branch = worktree.users_part.is_some();
    // The commits that the agent started from may be on no other branch.
    let holders = git.run(
        "for-each-ref --count=2 --contains",
        &[
            &worktree.start,
            &"refs/heads",
            &"refs/remotes",
            &"refs/tags",
        ],
    )?;
    let is_last_holder = !keeps_branch && holders.lines().count() == 1;
    let kept_as = (at_risk != AtRisk::default() || is_last_holder)
        .then(|| format!("{REFS}/{}-{commit:.7}", branch.replace('/', "-")));
    if let Some(name) = &kept_as {
        git.run("update-ref", &[name, &commit])?;
    }
    if is_present {
        removal::delete_folder(&git, &worktree.path, true)?;
    } else if let Presence::Gone = presence::check(worktree, &repository)? {
        presence::unregister(worktree, &repository)?;
    }
    let removed = if keeps_branch {
        format!(
            "Removed the worktree. The branch {branch} is kept, because it was there before the agent."
        )
    } else {
        git.run("branch --delete --force --", &[branch])?;
        format!("Removed the worktree and the branch {branch}.")
    };

    let kept = kept_as
        .as_ref()
        .map(|name| format!("What has not landed is kept as {name}."));
    let sentences = Vec::from_iter([Some(removed), kept, failed_teardown].into_iter().flatten());
    let summary = sentences.join(" ");
    Ok(Discarded { kept_as, summary })
}

/// Whether the worktree and its branch are as they were made.
pub fn is_unchanged(worktree: &Worktree) -> Result<bool> {
    let repository = presence::repository(worktree)?;
    let is_clean = match presence::check(worktree, &repository)? {
        Presence::Present(checkout) => checkout.status()?.is_empty(),
        _ => true,
    };
    Ok(is_clean && presence::tip(worktree, &repository)? == worktree.start)
}

/// Whether the branch has work, and the user's branch has all of it.
pub fn has_landed(worktree: &Worktree, session: &Path) -> Result<bool> {
    let diff = changes::read(
        &Subject::Worktree(Box::new(worktree.clone()), session.into()),
        None,
    )?;
    Ok(diff.files.is_empty()
        && !is_unchanged(worktree)?
        && plan(worktree, session)? == AtRisk::default())
}
