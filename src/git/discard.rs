//! Removes a worktree together with its branch. Work that has not landed is kept under a ref.

use std::path::Path;

use anyhow::{Result, ensure};

use super::changes::{self, Subject};
use super::presence::{self, Presence};
use super::removal::{self, AtRisk, Teardown};
use super::{Checkout, own_work, snapshot};
use crate::agents::Worktree;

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
    let repository = presence::repository(worktree)?;
    if is_present(worktree, &repository)? {
        return removal::at_risk(worktree, session);
    }
    let tips = [presence::tip(worktree, &repository)?];
    let base = own_work::base(
        worktree,
        &tips,
        &presence::target(&repository, session),
        &repository.git(),
    )?;
    Ok(AtRisk {
        uncommitted: Vec::new(),
        unmerged: repository.log(&tips, &base.parents)?,
    })
}

pub fn discard(worktree: &Worktree, session: &Path, teardown: Teardown) -> Result<Discarded> {
    let (repository, branch) = (presence::repository(worktree)?, &worktree.branch);
    let is_present = is_present(worktree, &repository)?;
    // This refuses if the folder holds work that no ref could keep.
    plan(worktree, session)?;
    let users_branch = presence::target(&repository, session).branch()?;
    ensure!(
        users_branch.as_ref() != Some(branch),
        "your checkout is on {branch} itself"
    );
    let failed_teardown = is_present.then(teardown).flatten();

    let (git, at_risk) = (repository.git(), plan(worktree, session)?);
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
    let kept_as = (at_risk != AtRisk::default())
        .then(|| format!("{REFS}/{}-{commit:.7}", branch.replace('/', "-")));
    if let Some(name) = &kept_as {
        git.run("update-ref", &[name, &commit])?;
    }
    if is_present {
        git.run("worktree remove --force --", &[&worktree.path])?;
    } else if let Presence::Gone = presence::check(worktree, &repository)? {
        presence::unregister(worktree, &repository)?;
    }
    git.run("branch --delete --force --", &[branch])?;

    let kept = kept_as
        .as_ref()
        .map(|name| format!("The work is kept as {name}."));
    let sentences = [
        Some(format!("Removed the worktree and the branch {branch}.")),
        kept,
        failed_teardown,
    ];
    Ok(Discarded {
        kept_as,
        summary: sentences
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(" "),
    })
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
