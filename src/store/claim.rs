//! One launch at a time for each conversation: two Pis on one session file lose each other's turns.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{FILE_NAME, folder_for};
use crate::platform::dirs;

/// Held for as long as it lives, and never longer than its process.
pub struct Claim {
    path: PathBuf,
    _lock: File,
}

impl Claim {
    /// `None` if another launch has the conversation open.
    ///
    /// The lock is in the runtime folder, so that a conversation without agents leaves nothing beside
    /// its session file. The journal has a lock too, for launches that do not share that folder.
    pub fn take(session: &Path) -> Result<Option<Self>> {
        let journal = File::open(folder_for(session).join(FILE_NAME));
        if journal.is_ok_and(|journal| matches!(journal.try_lock_shared(), Err(TryLockError::WouldBlock))) {
            return Ok(None);
        }
        let real = session.canonicalize().or_else(|_| {
            session
                .parent()
                .unwrap_or(session)
                .canonicalize()
                .map(|dir| dir.join(session.file_name().unwrap_or_default()))
        });
        let path = dirs::runtime()?
            .join(dirs::fingerprint(real.as_deref().unwrap_or(session).as_os_str().as_encoded_bytes()) + ".lock");
        loop {
            let lock = dirs::private_file().write(true).open(&path)?;
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(None),
                locked => locked?,
            }
            // Its last holder may have removed it between our opening and locking it.
            if fs::metadata(&path).map(|named| named.ino()).ok() == Some(lock.metadata()?.ino()) {
                return Ok(Some(Self { path, _lock: lock }));
            }
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
