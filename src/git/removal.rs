//! Removes worktrees without losing work. The branch is kept, and ignored files are deleted with
//! the folder.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};

use super::command::{Git, names};
use super::plan::Work;
use super::presence::{self, Presence};
use super::scratch::Scratch;
use super::{Checkout, own_work, submodules};
use crate::agents::Worktree;
use crate::agents::figures::{count, short_list};
use crate::platform::occupants;

/// How long a removal waits for a command that has just been cancelled, or a shell that has just been closed.
const TIME_TO_LEAVE: Duration = Duration::from_secs(2);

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

/// Fails while a shell or a command runs in the worktree. Ask this before a teardown too, which would pull
/// services from under them.
pub fn ensure_unused(path: &Path) -> Result<()> {
    let started = Instant::now();
    loop {
        let found = occupants::of(path);
        if found.is_empty() {
            return Ok(());
        }
        ensure!(
            started.elapsed() < TIME_TO_LEAVE,
            "the worktree is in use by {}. Close that shell or command, or leave the folder",
            short_list(&found)
        );
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// The only way in which a worktree's folder is deleted. `force` skips git's check for uncommitted work.
pub(super) fn delete_folder(git: &Git, path: &Path, force: bool) -> Result<()> {
    ensure_unused(path)?;
    let flag = if force { "--force" } else { "--no-force" };
    git.run("worktree remove", &[&flag, &"--", &path]).map(drop)
}

fn delete(worktree: &Worktree, repository: &Checkout, removable: &Removable) -> Result<()> {
    // Git's own check is not enough: `--force` skips it, and it misses new files under
    // `status.showUntrackedFiles=no`.
    let left = names(removable.checkout.status()?.iter().map(|entry| &entry.path));
    ensure!(
        left.is_empty(),
        "the worktree still has uncommitted work in {}",
        short_list(&left)
    );
    // It would also run outside the worktree's guard.
    let force = removable.has_submodules || super::guard::Guard::of(&worktree.path).is_some();
    delete_folder(&repository.git(), &worktree.path, force)
}

/// Checks that the user may remove the worktree, and returns its uncommitted work.
fn inspect(
    worktree: &Worktree,
    repository: &Checkout,
    session: &Path,
) -> Result<(Removable, Work)> {
    let checkout = match presence::check(worktree, repository)? {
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
    let work = Work::read(worktree, repository)?;
    match removable(worktree, checkout)? {
        Ok(removable) => Ok((removable, work)),
        Err(unsaved) => bail!(
            "{unsaved}. Removing the worktree would delete that work, so save or undo it first"
        ),
    }
}

pub fn at_risk(worktree: &Worktree, session: &Path) -> Result<AtRisk> {
    let repository = presence::repository(worktree)?;
    let (removable, work) = inspect(worktree, &repository, session)?;
    let tips = [work.tip];
    let scratch = Scratch::new(&removable.checkout)?;
    let git = scratch.git(&removable.checkout);
    let target = presence::target(&repository, session);
    let base = own_work::base(worktree, &tips, &target, &git)?;
    Ok(AtRisk {
        uncommitted: names(work.uncommitted.iter().map(|entry| &entry.path)),
        unmerged: repository.log(&tips, &base.parents)?,
    })
}

/// Removes the worktree for the user. Uncommitted work goes into a stash.
pub fn remove(worktree: &Worktree, session: &Path, teardown: Teardown) -> Result<String> {
    let repository = presence::repository(worktree)?;
    inspect(worktree, &repository, session)?;
    let failed_teardown = teardown().map_or(String::new(), |text| format!(" {text}"));
    let (removable, work) = inspect(worktree, &repository, session)?;
    let mut stash = "";
    if !work.uncommitted.is_empty() {
        let git = removable.checkout.git().anonymous();
        // A stash cannot hold a file that was added with `--intent-to-add`.
        git.on_paths(
            "add --sparse",
            work.uncommitted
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
    if let Err(error) = delete(worktree, &repository, &removable) {
        bail!("{error:#}\nThe worktree stays.{stash}");
    }
    Ok(format!(
        "Removed the worktree. The branch {} is kept.{stash}{failed_teardown}",
        worktree.branch
    ))
}

/// Removes the worktree after a run, unless work would be lost. Returns a note that says what
/// happened. After an error, the removal can be retried.
pub fn remove_if_clean(worktree: &Worktree, teardown: Teardown) -> Result<String> {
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
    let changed = checkout.status()?.len();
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
            delete(worktree, &repository, &removable).map(|()| removed + &failed_teardown)
        }
        Err(unsaved) => Ok(format!("The worktree was kept. {unsaved}.")),
    }
}
