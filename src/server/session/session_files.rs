//! Appends to the session files of agents whose own process does not write one. Everything here blocks.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crate::platform::lock;
use crate::store::{self, RETRY_AFTER};

type Backlogs = BTreeMap<PathBuf, Vec<u8>>;

/// Holds the bytes that could not be written yet. They outlast the agent's process and its conversation.
#[derive(Clone, Default)]
pub struct SessionFiles(Arc<Mutex<Backlogs>>);

impl SessionFiles {
    /// Only the first failure for a file is returned. Writing is tried again until it succeeds.
    pub fn append(&self, file: &Path, mut line: Vec<u8>) -> io::Result<()> {
        let mut backlogs = lock(&self.0);
        if let Some(backlog) = backlogs.get_mut(file) {
            backlog.extend(line);
            return Ok(());
        }
        write(file, &mut line).inspect_err(|_| {
            if backlogs.is_empty() {
                let files = self.clone();
                std::thread::spawn(move || {
                    while !files.flush() {
                        std::thread::sleep(RETRY_AFTER)
                    }
                });
            }
            backlogs.insert(file.into(), line);
        })
    }

    /// Returns whether nothing is left to write. A file whose folder has been deleted is given up.
    pub fn flush(&self) -> bool {
        let mut backlogs = lock(&self.0);
        backlogs.retain(|file, backlog| {
            write(file, backlog).is_err_and(|error| error.kind() != io::ErrorKind::NotFound)
        });
        backlogs.is_empty()
    }
}

fn write(file: &Path, backlog: &mut Vec<u8>) -> io::Result<()> {
    store::drain(
        backlog,
        &mut File::options().create(true).append(true).open(file)?,
    )
}
