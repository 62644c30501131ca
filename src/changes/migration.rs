//! Opens the work of an agent that version 0.1.0 or 0.2.0 ran. Those kept flags in the journal, and no record.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;

use super::baseline::Earlier;
use super::record::Record;
use super::verdicts::Verdict;
use super::{Change, MAX_NEW_FILE_BYTES};
use crate::agents::{ChangeState, Worktree};
use crate::git::Checkout;
use crate::git::scratch::Scratch;
use crate::git::tree::Edit;
use crate::platform::dirs;

/// Each line begins with a branch and the commit of it that was squashed.
const SQUASHES: &str = "pi-agents-squashes";

pub fn record(change: &Change, repository: &Checkout) -> Result<Record> {
    let (stored, worktree) = (&change.stored, &change.worktree);
    let mut record = Record::new(change);
    if let (Some(verification), Some(tree)) = (&stored.verification, &stored.verified_tree) {
        record.verdicts.push(Verdict {
            tree: tree.clone(),
            files: tree.clone(),
            command: None,
            verification: verification.clone(),
        });
    }
    record.decided = match &stored.fate {
        Some(ChangeState::Landed { .. })
            if repository.branch_tip(&worktree.branch)?.is_some()
                || last_squashed(worktree, repository)?.is_some() =>
        {
            None
        }
        fate => fate.clone(),
    };
    Ok(record)
}

/// The last commit that was squashed from this branch.
pub fn last_squashed(worktree: &Worktree, repository: &Checkout) -> Result<Option<String>> {
    // Only later versions record a target.
    if worktree.target.is_some() {
        return Ok(None);
    }
    let lines = fs::read_to_string(repository.common_dir.join(SQUASHES)).unwrap_or_default();
    let mut squashes = lines.lines().rev().filter_map(|line| {
        let (branch, rest) = line.split_once(' ')?;
        rest.split(' ').next().filter(|_| branch == worktree.branch)
    });
    let Some(squashed) = squashes.next() else {
        return Ok(None);
    };
    // An earlier branch may have had the same name.
    let commit = repository.commit(squashed)?;
    Ok(commit.filter(|commit| {
        *commit != worktree.start
            && repository
                .is_ancestor(&worktree.start, commit)
                .unwrap_or(false)
    }))
}

/// The work that may have landed before the change had a snapshot: the last squash, or commits that `target` has merged.
pub fn earlier_work(
    worktree: &Worktree,
    repository: &Checkout,
    tip: &str,
    target: Option<&String>,
) -> Result<Option<Earlier>> {
    if worktree.target.is_some() {
        return Ok(None);
    }
    let name = format!("refs/heads/{}", worktree.branch);
    let log = (repository.git()).run("log --walk-reflogs --format=%H%x20%gs", &[&name, &"--"]);
    let log = log.unwrap_or_default();
    // The agent may have amended the commit. An earlier branch of the same name had another log.
    let is_own = |commit: &String| {
        log.contains(commit) || repository.is_ancestor(commit, tip).unwrap_or(false)
    };
    let mut head = last_squashed(worktree, repository)?.filter(is_own);
    if let (None, Some(target)) = (&head, target)
        && tip != worktree.start
        && repository.is_ancestor(tip, target)?
    {
        // A branch that has only caught up with its target has no commit of its own in its log.
        let has_committed = log.lines().any(|line| {
            line.split(' ')
                .nth(1)
                .is_some_and(|word| word.starts_with("commit"))
        });
        head = has_committed.then(|| tip.to_owned());
    }
    Ok(head.map(|head| Earlier {
        baseline: worktree.start.clone(),
        work: head.clone(),
        head,
    }))
}

/// An agent without a worktree has only the names of the files that it edited. They are compared with the last commit.
pub fn edits_without_steps(touched: &[PathBuf], scratch: &Scratch) -> Result<Vec<Edit>> {
    let checkout = scratch.checkout();
    if touched.is_empty() || checkout.commit("HEAD")?.is_none() {
        return Ok(Vec::new());
    }
    let touched = Vec::from_iter(touched.iter().map(|path| dirs::real(path)));
    let files = scratch.snapshot(Some(MAX_NEW_FILE_BYTES))?.tree;
    let mut edits = scratch.git().edits("HEAD", &files)?;
    edits.retain(|edit| touched.contains(&checkout.root.join(&edit.path)));
    Ok(edits)
}
