//! Which copies of a worktree exist on hosts. The list is in the worktree's git directory.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use crate::git::Checkout;
use crate::place::connection::Stop;
use crate::platform::{dirs, process as os};

const FILE: &str = "pi-agents-copies.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// Each node of a cluster may have its own disk, and so its own copy.
    pub id: String,
    pub host: String,
    pub node: Option<String>,
    pub path: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Records {
    /// The name of the copies' folder.
    pub name: String,
    pub copies: Vec<Record>,
    #[serde(skip)]
    file: PathBuf,
}

impl Records {
    pub fn read(worktree: &Checkout) -> Self {
        let file = worktree.git_dir.join(FILE);
        let stored = fs::read(&file).ok();
        let stored = stored.and_then(|json| serde_json::from_slice(&json).ok());
        let folder = worktree.root.file_name().unwrap_or_default();
        let folder = folder.to_string_lossy();
        let new = || Self {
            name: format!("{}-{:.8}", crate::agents::slug(&folder), os::new_marker()),
            ..Self::default()
        };
        Self {
            file,
            ..stored.unwrap_or_else(new)
        }
    }

    /// With `None`, the copy with this id is taken off the list.
    pub fn set(&mut self, id: &str, record: Option<Record>) -> Result<()> {
        self.copies.retain(|copy| copy.id != id);
        self.copies.extend(record);
        dirs::replace_json(&self.file, self)
    }
}

/// Only one connection at a time exchanges a worktree's files.
pub fn lock(git_dir: &Path, stop: Stop) -> Result<File> {
    let file = File::create(git_dir.join("pi-agents-copies.lock"))?;
    while let Err(TryLockError::WouldBlock) = file.try_lock() {
        ensure!(!stop(), "another agent uses the worktree on a host");
        std::thread::sleep(Duration::from_millis(25));
    }
    Ok(file)
}
