//! Removes worktrees without losing work. The branch is kept, and ignored files are deleted with
//! the folder.

use anyhow::{Result, bail, ensure};

use super::{Change, Current};
use crate::agents::Worktree;
use crate::agents::figures::{count, short_list};
use crate::git::folder_removal::{delete_folder, ensure_unused};
use crate::git::guard::Guard;
use crate::git::presence::{self, Presence};
use crate::git::{Checkout, names, submodules};

/// The work in a worktree that would remain only in its branch or in a stash after removal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AtRisk {
    pub uncommitted: Vec<String>,
    /// The agent's commits that have not landed.
    pub unmerged: Vec<String>,
}

/// Runs just before a worktree is removed. It returns a sentence for the user if it fails.
pub type Teardown<'a> = &'a dyn Fn() -> Option<String>;

/// A worktree that can be removed once its uncommitted files are safe.
struct Removable {
    checkout: Checkout,
    has_submodules: bool,
}

/// The inner error names work that neither the branch nor a stash would keep.
fn removable(worktree: &Worktree, checkout: Checkout) -> Result<Result<Removable, String>> {
    let submodules = submodules::inspect(&checkout, &worktree.start)?;
    let mut unsaved = submodules.unsaved;
    let hidden = names(&checkout.hidden_edits()?);
    if !hidden.is_empty() {
        unsaved.push(format!(
            "Git does not show the edits in {}, which are marked assume-unchanged or skip-worktree",
            short_list(&hidden)
        ));
    }
    Ok(if unsaved.is_empty() {
        Ok(Removable {
            checkout,
            has_submodules: submodules.any,
        })
    } else {
        Err(unsaved.join(". "))
    })
}

fn delete(change: &Change, removable: &Removable) -> Result<()> {
    // Git's own check is not enough: `--force` skips it, and it misses new files under
    // `status.showUntrackedFiles=no`.
    let current = change.keep()?;
    let left = names(current.unsaved()?.iter().map(|entry| &entry.path));
    ensure!(
        left.is_empty(),
        "the worktree still has uncommitted work in {}",
        short_list(&left)
    );
    // It would also run outside the worktree's guard, and refuse what setup has written.
    let path = &change.worktree.path;
    let force = removable.has_submodules
        || Guard::of(path).is_some()
        || !current.divided.by_setup.is_empty();
    delete_folder(&current.repository.git(), path, force)
}

/// Checks that the user may remove the worktree.
fn inspect(change: &Change, current: &Current) -> Result<Removable> {
    let Change {
        worktree, session, ..
    } = change;
    let checkout = match presence::check(worktree, &current.repository)? {
        Presence::Present(_) if current.checkout().is_none() => {
            bail!(
                "the worktree is already gone, and {} is another agent's",
                worktree.path.display()
            )
        }
        Presence::Present(checkout) => checkout,
        Presence::Gone => bail!("the worktree {} is already gone", worktree.path.display()),
        Presence::Replaced(what) => {
            bail!("the worktree is already gone: {what}. That folder is left alone")
        }
    };
    ensure!(
        !session.canonicalize()?.starts_with(&worktree.path),
        "this session runs in that worktree"
    );
    ensure!(
        !checkout.git_dir.join("locked").exists(),
        "the worktree is locked. `git worktree unlock` there allows its removal"
    );
    ensure_unused(&worktree.path)?;
    current.check_is_finished()?;
    match removable(worktree, checkout)? {
        Ok(removable) => Ok(removable),
        Err(unsaved) => bail!(
            "{unsaved}. Removing the worktree would delete that work, so save or undo it first"
        ),
    }
}

pub fn at_risk(change: &Change) -> Result<AtRisk> {
    at_risk_in(change, &change.read()?)
}

pub(super) fn at_risk_in(change: &Change, current: &Current) -> Result<AtRisk> {
    inspect(change, current)?;
    Ok(AtRisk {
        uncommitted: names(current.unsaved()?.iter().map(|entry| &entry.path)),
        unmerged: current.commits()?,
    })
}

/// Removes the worktree for the user. Uncommitted work goes into a stash.
pub fn remove(change: &Change, teardown: Teardown) -> Result<String> {
    let worktree = &change.worktree;
    inspect(change, &change.read()?)?;
    let failed_teardown = teardown().map_or(String::new(), |text| format!(" {text}"));
    let current = change.read()?;
    let (removable, unsaved) = (inspect(change, &current)?, current.unsaved()?);
    let mut stash = "";
    if !unsaved.is_empty() {
        let git = removable.checkout.git().anonymous();
        // A stash cannot hold a file that was added with `--intent-to-add`.
        git.on_paths(
            "add --sparse",
            unsaved
                .iter()
                .filter(|entry| entry.intent_to_add)
                .map(|entry| &entry.path),
        )?;
        git.run(
            "stash push --include-untracked --message",
            &[&format!("uncommitted work of {}", worktree.branch)],
        )?;
        stash = " Its uncommitted work is in `git stash list`.";
    }
    if let Err(error) = delete(change, &removable) {
        bail!("{error:#}\nThe worktree stays.{stash}");
    }
    Ok(format!(
        "Removed the worktree. The branch {} is kept.{stash}{failed_teardown}",
        worktree.branch
    ))
}

/// Removes the worktree after a run, unless work would be lost. Returns a note that says what
/// happened. After an error, the removal can be retried.
pub fn remove_if_clean(change: &Change, teardown: Teardown) -> Result<String> {
    let worktree = &change.worktree;
    let removed = format!(
        "The worktree was removed. Its branch {} is kept.",
        worktree.branch
    );
    let repository = presence::repository(worktree)?;
    let checkout = match presence::check(worktree, &repository) {
        Ok(Presence::Present(checkout)) => checkout,
        Ok(Presence::Gone) => return Ok(removed),
        Ok(Presence::Replaced(what)) => return Ok(format!("Nothing was removed, because {what}.")),
        Err(error) => return Ok(format!("The worktree was kept, because {error:#}.")),
    };
    let changed = change.read()?.unsaved()?.len();
    if changed > 0 {
        return Ok(format!(
            "The worktree was kept, because it has uncommitted work in {}.",
            count(changed, "path")
        ));
    }
    if let Some(operation) = checkout.unfinished()? {
        return Ok(format!(
            "The worktree was kept, because it is in the middle of a {operation}."
        ));
    }
    match removable(worktree, checkout)? {
        Ok(removable) => {
            ensure_unused(&worktree.path)?;
            let failed_teardown = teardown().map_or(String::new(), |text| format!(" {text}"));
            delete(change, &removable).map(|()| removed + &failed_teardown)
        }
        Err(unsaved) => Ok(format!("The worktree was kept. {unsaved}.")),
    }
}
