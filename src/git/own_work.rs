//! Tells an agent's own work from the commits that it took from others, and from work that has landed.
//!
//! A squash leaves no trace in git's history, so each one is recorded in a file in the git directory.

use std::fs;
use std::io::{self, Write};

use anyhow::Result;

use super::Checkout;
use super::command::{Git, each};
use crate::agents::Worktree;

/// Each line has a branch, its commit that was squashed, and the commit that this became.
const SQUASHES: &str = "pi-agents-squashes";
/// Only a branch's latest squashes are checked. Each includes those before it.
const SQUASHES_CHECKED: usize = 5;

pub struct Base {
    /// The newest commits of the branch that are not the agent's own, or that have landed.
    pub parents: Vec<String>,
    /// The commit of the branch that was last squashed into the user's branch.
    pub squashed: Option<String>,
    /// What the agent's own work is compared with. For several parents, it is a helper commit that merges them.
    pub commit: String,
}

/// `tips` are the agent's HEAD and any commit that it is merging. `git` takes the helper commits.
pub fn base(worktree: &Worktree, tips: &[String], target: &Checkout, git: &Git) -> Result<Base> {
    // A checkout that is detached, or on the agent's branch, may be there to try the agent's work.
    let users_branch = target.branch()?.filter(|branch| *branch != worktree.branch);
    let users_tip = users_branch.map(|branch| target.branch_tip(&branch)).transpose()?.flatten();
    let mut others = target.commits(&[std::slice::from_ref(&worktree.start), &worktree.upstreams].concat())?;
    others.extend(users_tip.clone());

    let mut parents = Vec::new();
    for tip in tips.iter().filter(|_| !others.is_empty()) {
        parents.extend(target.merge_bases(tip, &others)?);
    }
    let squashed = match (&users_tip, tips.first()) {
        (Some(head), Some(tip)) => last_squash(&worktree.branch, tip, head, target, git)?,
        _ => None,
    };
    parents.extend(squashed.clone());
    if parents.len() > 1 {
        parents = git.run("merge-base --independent", &each(&parents))?.lines().map(String::from).collect();
    }

    let mut commit = parents.first().unwrap_or(&worktree.start).clone();
    for parent in parents.iter().skip(1) {
        commit = git.helper_commit(&git.merge_tree(&commit, parent)?.tree, &[&commit, parent])?;
    }
    Ok(Base { parents, squashed, commit })
}

/// The latest squash that the user's branch still has, and that the agent's branch has not merged back.
fn last_squash(branch: &str, tip: &str, head: &str, target: &Checkout, git: &Git) -> Result<Option<String>> {
    let records = fs::read_to_string(target.common_dir.join(SQUASHES)).unwrap_or_default();
    let records =
        records.lines().rev().filter_map(|line| line.strip_prefix(branch)?.strip_prefix(' ')?.split_once(' '));
    for (squashed, landed) in records.take(SQUASHES_CHECKED) {
        let [squashed, landed] = &target.commits(&[squashed, landed])?[..] else { continue };
        let still_there = target.is_ancestor(landed, head)?;
        if still_there && target.is_ancestor(landed, tip)? {
            return Ok(None);
        }
        // The agent may have amended that commit since. A new branch of the same name has a new reflog.
        let in_reflog = || git.run("rev-list --walk-reflogs", &[&format!("refs/heads/{branch}"), &"--"]);
        let of_this_branch = target.is_ancestor(squashed, tip)? || in_reflog()?.contains(squashed);
        // The user may have reworded or rebased the landing, or may have taken it back.
        let has_same_patch = || git.run("cherry", &[&head, landed, &format!("{landed}^")]);
        if of_this_branch && (still_there || has_same_patch()?.starts_with('-')) {
            return Ok(Some(squashed.clone()));
        }
    }
    Ok(None)
}

pub fn record_squash(target: &Checkout, branch: &str, squashed: &str, landed: &str) -> io::Result<()> {
    let mut file = fs::File::options().create(true).append(true).open(target.common_dir.join(SQUASHES))?;
    file.write_all(format!("{branch} {squashed} {landed}\n").as_bytes())
}
