//! Takes back a landing that failed halfway. Hooks may have staged or edited anything by then.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use git2::{Repository, Status};

use super::cli::{LOCAL, git};
use super::landing::{STAGED, dirty};

/// `planned` are the paths that the landing was to change, and `own` those that the user had changed.
/// Gives what the user should know.
pub fn undo(checkout: &Path, planned: &[String], own: &[String]) -> Result<&'static str> {
    let mut landed = dirty(&Repository::open(checkout)?)?;
    landed.retain(|(path, status)| status.intersects(STAGED | Status::CONFLICTED) && !own.contains(path));
    // An edit on top of the landing is a hook's or the user's, and there is no telling which.
    let edited = landed.iter().any(|(path, status)| !STAGED.contains(*status) || !planned.contains(path));
    let stashes = edited && !landed.iter().any(|(_, status)| status.is_conflicted());
    if stashes {
        let copy = git(checkout, &[&"stash", &"create"], LOCAL)?;
        git(checkout, &[&"stash", &"store", &"--message", &"edits during a failed landing", &copy.trim()], LOCAL)?;
    }
    if !landed.is_empty() {
        let mut list = tempfile::NamedTempFile::new()?;
        landed.iter().try_for_each(|(path, _)| write!(list, ":(literal){path}\0"))?;
        git(
            checkout,
            &[
                &"restore",
                &"--source=HEAD",
                &"--staged",
                &"--worktree",
                &"--pathspec-file-nul",
                &"--pathspec-from-file",
                &list.path(),
            ],
            LOCAL,
        )?;
    }
    git(checkout, &[&"reset", &"--quiet"], LOCAL)?;
    Ok(if stashes {
        "Your checkout is as it was. What was edited meanwhile is in `git stash list`"
    } else {
        "Your checkout is as it was"
    })
}
