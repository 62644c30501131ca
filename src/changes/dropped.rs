//! Tells landed work that the agent has undone from landed work that its files have only lost.
//!
//! The first is new work, which takes those lines out of the target. The second happens after `git stash` or
//! `git reset`, and must take nothing out. As in git's own merges, an undo needs a commit that had the work.

use anyhow::Result;

use super::baseline::{Comparison, Landed};
use super::history;
use crate::git::tree::Edit;

impl Comparison<'_> {
    /// Returns the edits that the agent's files still have or have undone, and then those that they have lost.
    pub(super) fn split_off_dropped(
        &self,
        part: Landed,
        parents: &[String],
    ) -> Result<Vec<Landed>> {
        let git = self.git;
        let in_work = git.entries(self.work, part.edits.iter().map(|edit| &edit.path))?;
        let (mut held, mut dropped) = (Vec::new(), Vec::new());
        for edit in &part.edits {
            let version = in_work.get(&edit.path).cloned();
            let mut kept = git.without_missing(&edit.from, &edit.to, &version)?.0;
            if part.is_dropped && !git.has_edit(&version, edit)? {
                kept.clone_from(&edit.from);
            } else if kept != edit.to && self.has_undone(edit, parents)? {
                kept.clone_from(&edit.to);
            }
            held.push(Edit {
                to: kept.clone(),
                ..edit.clone()
            });
            dropped.push(Edit {
                from: kept,
                ..edit.clone()
            });
        }
        let held = Landed::new(held, part.head.clone(), false);
        let dropped = Landed::new(dropped, None, true);
        if (if part.is_dropped { &held } else { &dropped }).is_none() {
            return Ok(vec![part]);
        }
        Ok(held.into_iter().chain(dropped).collect())
    }

    /// The agent's files lack the edit. Returns whether one of its commits had it, and it was the agent that took it out.
    fn has_undone(&self, edit: &Edit, parents: &[String]) -> Result<bool> {
        let known = Vec::from_iter(parents.iter().map(String::as_str).chain([self.start]));
        let mut is_lost_in_merge = false;
        for revision in history::revisions(self.git, &self.tips[0], &known, &edit.path)? {
            if self.git.has_edit(&revision.version, edit)? {
                return Ok(!is_lost_in_merge);
            }
            is_lost_in_merge = revision.merged.is_some();
        }
        self.was_amended_out(edit)
    }

    fn was_amended_out(&self, edit: &Edit) -> Result<bool> {
        let name = format!("refs/heads/{}", self.branch);
        let words = "log --walk-reflogs --no-show-signature --max-count=200 --format=%H%x20%gs";
        let log = self.git.run(words, &[&name, &"--"]).unwrap_or_default();
        let moves = Vec::from_iter(log.lines().filter_map(|line| line.split_once(' ')));
        let has_it = |commit: &str| {
            let version = self.git.entries(commit, [&edit.path])?.remove(&edit.path);
            self.git.has_edit(&version, edit)
        };
        for pair in moves.windows(2) {
            let ((after, reason), (before, _)) = (pair[0], pair[1]);
            if reason.starts_with("commit (amend)") && has_it(before)? && !has_it(after)? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
