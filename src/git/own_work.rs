//! Separates an agent's own work from commits that it took from others, and from work that has
//! already landed.
//!
//! Git's history does not show that a commit was squashed, so each squash is recorded in a file in
//! the git directory.

use std::fs;
use std::io::{self, Write};

use anyhow::Result;

use super::Checkout;
use super::command::{Git, each};
use crate::agents::Worktree;

/// Each line has four fields: a branch, the commit that was squashed, the resulting commit, and
/// `whole` or `partial`.
const SQUASHES: &str = "pi-agents-squashes";
/// Only a branch's latest squashes are checked, because each squash includes the earlier ones.
const SQUASHES_CHECKED: usize = 5;

/// The branch's latest squash into the user's branch.
#[derive(Clone, Debug, PartialEq)]
pub struct Squash {
    /// The commit on the agent's branch that was squashed.
    pub commit: String,
    /// This squash or an earlier one left out commits that the agent's work is based on.
    pub partial: bool,
}

pub struct Base {
    /// The newest commits of the branch that are not the agent's own, or that have landed.
    pub parents: Vec<String>,
    pub squash: Option<Squash>,
    /// The commit to compare the agent's own work with. With several parents, it is a helper commit
    /// that merges them.
    pub commit: String,
}

/// `tips` are the agent's HEAD and any commit that it is merging. Helper commits are written
/// through `git`.
pub fn base(worktree: &Worktree, tips: &[String], target: &Checkout, git: &Git) -> Result<Base> {
    // Ignore a checkout that is detached or on the agent's branch. The user may be trying out the
    // agent's work there.
    let users_branch = target.branch()?.filter(|branch| *branch != worktree.branch);
    let users_tip = users_branch
        .map(|branch| target.branch_tip(&branch))
        .transpose()?
        .flatten();
    let mut others =
        target.commits(&[std::slice::from_ref(&worktree.start), &worktree.upstreams].concat())?;
    others.extend(users_tip.clone());

    let mut parents = Vec::new();
    if !others.is_empty() {
        for tip in tips.iter() {
            parents.extend(target.merge_bases(tip, &others)?);
        }
    }
    let squash = match (&users_tip, tips.first()) {
        (Some(head), Some(tip)) => last_squash(&worktree.branch, tip, head, target, git)?,
        _ => None,
    };
    parents.extend(squash.iter().map(|squash| squash.commit.clone()));
    if parents.len() > 1 {
        parents = git
            .run("merge-base --independent", &each(&parents))?
            .lines()
            .map(String::from)
            .collect();
    }

    let mut commit = parents.first().unwrap_or(&worktree.start).clone();
    for parent in parents.iter().skip(1) {
        commit = git.helper_commit(&git.merge_tree(&commit, parent)?.tree, &[&commit, parent])?;
    }
    Ok(Base {
        parents,
        squash,
        commit,
    })
}

/// The latest squash that the user's branch still has, and that the agent's branch has not merged
/// back.
fn last_squash(
    branch: &str,
    tip: &str,
    head: &str,
    target: &Checkout,
    git: &Git,
) -> Result<Option<Squash>> {
    let records = fs::read_to_string(target.common_dir.join(SQUASHES)).unwrap_or_default();
    let records = records
        .lines()
        .rev()
        .filter_map(|line| line.strip_prefix(branch)?.strip_prefix(' '));
    for record in records.take(SQUASHES_CHECKED) {
        let [squashed, landed, extent] = record.split(' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        let [squashed, landed] = &target.commits(&[squashed, landed])?[..] else {
            continue;
        };
        // The user may have reworded, rebased or undone the landed commit.
        let is_in = |history: &str| -> Result<bool> {
            Ok(target.is_ancestor(landed, history)?
                || git
                    .run("cherry", &[&history, landed, &format!("{landed}^")])?
                    .starts_with('-'))
        };
        // The agent may have amended the squashed commit, so check the reflog too. A new branch
        // with the same name has a new reflog, and does not match.
        let reflog = || {
            git.run(
                "rev-list --walk-reflogs",
                &[&format!("refs/heads/{branch}"), &"--"],
            )
        };
        if !(is_in(head)? && (target.is_ancestor(squashed, tip)? || reflog()?.contains(squashed))) {
            continue;
        }
        for shared in target.merge_bases(tip, &[head.into()])? {
            if is_in(&shared)? {
                return Ok(None);
            }
        }
        return Ok(Some(Squash {
            commit: squashed.clone(),
            partial: extent != "whole",
        }));
    }
    Ok(None)
}

pub fn record_squash(
    target: &Checkout,
    branch: &str,
    squash: &Squash,
    landed: &str,
) -> io::Result<()> {
    let mut file = fs::File::options()
        .create(true)
        .append(true)
        .open(target.common_dir.join(SQUASHES))?;
    let extent = if squash.partial { "partial" } else { "whole" };
    file.write_all(format!("{branch} {} {landed} {extent}\n", squash.commit).as_bytes())
}
