//! Marks the worktrees that we have made, with files in each one's own git directory.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::guard::Guard;
use super::{Cancel, Checkout};
use crate::agents::Worktree;

/// Holds the [`Worktree`] as JSON.
const OURS: &str = "pi-agents-worktree.json";
/// Exists until the worktree's setup has succeeded.
const SETUP_PENDING: &str = "pi-agents-setup-pending";

pub(super) fn mark_new(worktree: &Worktree) -> Result<()> {
    let checkout = Checkout::find(&worktree.path)?;
    if worktree.sandboxed {
        Guard::Sandbox.put_on(&checkout)?;
    }
    let git_dir = checkout.git_dir;
    fs::write(git_dir.join(SETUP_PENDING), "")?;
    Ok(fs::write(
        git_dir.join(OURS),
        serde_json::to_vec(worktree)?,
    )?)
}

/// The worktrees of this repository that we have made.
pub fn all(dir: &Path) -> Result<Vec<Worktree>> {
    let git_dirs = Checkout::find(dir)?.common_dir.join("worktrees").read_dir();
    let mut found: Vec<Worktree> = git_dirs
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|entry| read_mark(&entry.path()))
        .collect();
    found.sort_by(|one, other| one.path.cmp(&other.path));
    Ok(found)
}

/// The worktree in this folder as it was made, if we made it.
pub fn made_at(path: &Path) -> Option<Worktree> {
    read_mark(&Checkout::find(path).ok()?.git_dir)
}

fn read_mark(git_dir: &Path) -> Option<Worktree> {
    serde_json::from_slice(&fs::read(git_dir.join(OURS)).ok()?).ok()
}

/// The right to set up a worktree.
pub struct PendingSetup {
    path: PathBuf,
    _lock: File,
}

impl PendingSetup {
    pub fn finish(self) -> Result<()> {
        fs::remove_file(&self.path)
            .with_context(|| format!("cannot remove {}", self.path.display()))
    }
}

/// `None` if the worktree needs no setup. Waits while another run is setting it up.
pub fn pending_setup(worktree: &Worktree, cancel: &Cancel) -> Result<Option<PendingSetup>> {
    let path = Checkout::find(&worktree.path)?.git_dir.join(SETUP_PENDING);
    let lock = match File::open(&path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    wait_for_lock(&lock, cancel)?;
    Ok(path.exists().then_some(PendingSetup { path, _lock: lock }))
}

pub fn wait_for_lock(file: &File, cancel: &Cancel) -> Result<()> {
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        ensure!(!cancel.is_cancelled(), "it was cancelled");
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}
