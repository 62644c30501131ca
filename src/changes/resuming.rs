//! Brings a change back into a worktree when its agent gets another run.

use anyhow::Result;

use super::generated::Generated;
use super::{Change, expiry, record};
use crate::agents::{ChangeState, Worktree};
use crate::git::scratch::{Objects, Scratch};
use crate::git::{Cancel, Checkout, presence, worktree};

impl Change {
    /// Makes the worktree again if it is gone, and its branch too. Returns notes for the result.
    pub fn recreate_worktree(&self, cancel: &Cancel) -> Result<Vec<String>> {
        let mut own = self.worktree.clone();
        own.sandboxed |= self.record(&self.repository()?)?.worktree.sandboxed;
        worktree::recreate(&own, &self.session, || self.new_start(), cancel)
    }

    /// Where a branch that is gone starts again. Work that is finished with is not brought back.
    fn new_start(&self) -> Result<String> {
        let repository = self.repository()?;
        let record = self.record(&repository)?;
        let users = || {
            let head = presence::target(&repository, &self.session).commit("HEAD")?;
            Ok(head.unwrap_or(self.worktree.start.clone()))
        };
        let current = match self.read() {
            _ if record.decided.is_some() => return users(),
            Err(_) if self.stored.fates > 0 => return users(),
            Err(_) if self.worktree.temporary => return Ok(self.worktree.start.clone()),
            read => read?,
        };
        match current.state() {
            ChangeState::Landed { .. } => users(),
            _ => Ok(current.tip().clone()),
        }
    }

    /// The worktree is there, so the change has its files again.
    pub fn resume(&self) -> Result<()> {
        let repository = self.repository()?;
        if self.record(&repository)?.decided.is_some() {
            self.forget_snapshot(&repository)?;
        }
        self.update(|record| (record.decided, record.removed_at) = (None, None))
    }

    /// Gives a new worktree the uncommitted work that its folder had when it was deleted. Returns a note on that.
    pub fn restore_files(&self) -> Result<Option<String>> {
        let Some(last) = self.uncommitted_in_last_snapshot(&self.repository()?)? else {
            return Ok(None);
        };
        let scratch = Scratch::new(&Checkout::find(&self.worktree.path)?, Objects::Repository)?;
        let (git, now) = (scratch.git(), scratch.snapshot(None)?.tree);
        // An earlier try may have been cut short, and the user may have edited a file since.
        let edited = git.changed_paths(&last.head, &now)?;
        let mut missing = git.edits(&last.head, &last.work)?;
        missing.retain(|edit| !edited.contains_key(&edit.path));
        if missing.is_empty() {
            return Ok(None);
        }
        let files = Vec::from_iter(missing.into_iter().map(|edit| (edit.path, edit.to)));
        git.switch_tree(&now, &git.edit_tree(Some(&now), &files)?)?;
        Ok(Some(
            "Its uncommitted files were put back as they were after its last run.".into(),
        ))
    }
}

/// The worktree and its branch have been removed. A later worktree with the same names has nothing to do with the
/// changes that were made in this one.
pub fn close_changes_in(worktree: &Worktree) -> Result<()> {
    let repository = presence::repository(worktree)?;
    for old in record::all(&repository)
        .iter()
        .filter(|old| old.shares(worktree))
    {
        let change = old.change(&worktree.repo);
        change.update(|record| record.removed_at = Some(expiry::now()))?;
    }
    Generated::of(worktree, &repository).forget();
    Ok(())
}
