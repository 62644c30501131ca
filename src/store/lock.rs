//! Allows only one launch at a time to open a conversation. Two Pi processes that share a session
//! file lose each other's turns.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{FILE_NAME, folder_for};
use crate::platform::dirs;

/// The lock is released when this value is dropped or the process exits.
pub struct ConversationLock {
    path: PathBuf,
    _lock: File,
}

impl ConversationLock {
    /// If another launch has the conversation open, the inner error is its server's id, or is empty
    /// if the id is unknown.
    ///
    /// The lock is in the runtime folder, so that a conversation without agents leaves nothing
    /// beside its session file. The journal has a lock too, for launches that do not share that
    /// folder.
    pub fn take(session: &Path, server: &str) -> Result<Result<Self, String>> {
        let name = dirs::fingerprint(dirs::real(session).as_os_str().as_encoded_bytes());
        let path = dirs::runtime()?.join(name + ".lock");
        loop {
            let mut lock = dirs::private_file().read(true).write(true).open(&path)?;
            match lock.try_lock() {
                Err(TryLockError::WouldBlock) => return Ok(Err(std::io::read_to_string(lock)?)),
                locked => locked?,
            }
            // The previous holder may have removed the file after it was opened here and before it
            // was locked.
            if fs::metadata(&path).map(|named| named.ino()).ok() == Some(lock.metadata()?.ino()) {
                lock.set_len(0)?;
                lock.write_all(server.as_bytes())?;
                let claim = Self { path, _lock: lock };
                let journal = File::open(folder_for(session).join(FILE_NAME));
                let foreign = journal.is_ok_and(|journal| {
                    matches!(journal.try_lock_shared(), Err(TryLockError::WouldBlock))
                });
                return Ok(if foreign {
                    Err(String::new())
                } else {
                    Ok(claim)
                });
            }
        }
    }
}

impl Drop for ConversationLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
