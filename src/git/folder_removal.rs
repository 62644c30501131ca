//! Deletes a worktree's folder, unless a process is in it.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::command::Git;
use crate::agents::figures::short_list;
use crate::platform::occupants;

/// How long a removal waits for a command that has just been cancelled, or a shell that has just been closed.
const TIME_TO_LEAVE: Duration = Duration::from_secs(2);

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
pub fn delete_folder(git: &Git, path: &Path, force: bool) -> Result<()> {
    ensure_unused(path)?;
    let flag = if force { "--force" } else { "--no-force" };
    git.run("worktree remove", &[&flag, &"--", &path]).map(drop)
}
