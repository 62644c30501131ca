//! Remembers where git has found a checkout. Nearly every job asks that several times, and each git command costs a process.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use super::Checkout;
use crate::platform::lock;

const MAX_KNOWN: usize = 1_000;

/// A file's inode, size and time of change.
pub(super) type FileStamp = Option<(u64, u64, i64, i64)>;
/// Of each file that git's answer depends on.
type Stamp = [FileStamp; 5];

static KNOWN: Mutex<BTreeMap<PathBuf, (Checkout, Stamp)>> = Mutex::new(BTreeMap::new());

/// Only the top of a checkout is remembered. Below it, a new repository could appear in any folder.
pub(super) fn find(dir: &Path, ask_git: impl FnOnce() -> Result<Checkout>) -> Result<Checkout> {
    let known = lock(&KNOWN).get(dir).cloned();
    if let Some((checkout, old)) = known
        && stamp(&checkout) == old
        && dir.canonicalize().is_ok_and(|real| real == dir)
    {
        return Ok(checkout);
    }
    let checkout = ask_git()?;
    if checkout.root == dir {
        let (stamp, mut all) = (stamp(&checkout), lock(&KNOWN));
        if all.len() >= MAX_KNOWN {
            all.clear();
        }
        all.insert(dir.into(), (checkout.clone(), stamp));
    }
    Ok(checkout)
}

fn stamp(checkout: &Checkout) -> Stamp {
    let files = [
        checkout.root.join(".git"),
        checkout.git_dir.join("HEAD"),
        checkout.git_dir.join("commondir"),
        checkout.git_dir.join("config.worktree"),
        checkout.common_dir.join("config"),
    ];
    // A `.git` folder changes with each command that takes a lock.
    files.map(|file| stamp_of(&file).map(|own| if file.is_dir() { (own.0, 0, 0, 0) } else { own }))
}

pub(super) fn stamp_of(path: &Path) -> FileStamp {
    let found = fs::metadata(path).ok()?;
    Some((found.ino(), found.len(), found.ctime(), found.ctime_nsec()))
}
