//! Turns the files of a checkout into a git tree, with its uncommitted work. The checkout's own index is not changed.

use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use anyhow::Result;

use super::command::{self, Failure};
use super::scratch::Scratch;

pub struct Snapshot {
    /// What `git add --all` would commit.
    pub tree: String,
    /// The new files that were left out for their size.
    pub too_large: Vec<PathBuf>,
    /// Why git has skipped something, such as a file that it may not read.
    skipped: Option<Failure>,
}

impl Snapshot {
    /// For a caller that would lose the files that git has skipped.
    pub fn complete_tree(&self) -> Result<&str> {
        match &self.skipped {
            Some(failure) => Err(failure.clone().into()),
            None => Ok(&self.tree),
        }
    }
}

impl Scratch {
    pub fn snapshot(&self, max_new_file_bytes: Option<u64>) -> Result<Snapshot> {
        // Git fails if a file is deleted while it reads it.
        let once = || self.snapshot_once(max_new_file_bytes);
        once().or_else(|_| once())
    }

    fn snapshot_once(&self, max_new_file_bytes: Option<u64>) -> Result<Snapshot> {
        let git = self.git();
        let too_large = match max_new_file_bytes {
            Some(limit) => self.new_files_over(limit)?,
            None => Vec::new(),
        };
        let mut excluded = Vec::new();
        for path in &too_large {
            excluded.extend([b":(exclude,literal)", path.as_os_str().as_bytes(), b"\0"].concat());
        }
        let words = "add --all --sparse --ignore-errors --pathspec-file-nul --pathspec-from-file=-";
        let added = git.output(words, &[], &excluded)?;
        let skipped = (added.code == Some(1)).then(|| added.failure.clone());
        added.expect(&[0, 1])?;
        Ok(Snapshot {
            tree: git.run("write-tree", &[])?,
            too_large,
            skipped,
        })
    }

    fn new_files_over(&self, limit: u64) -> Result<Vec<PathBuf>> {
        let listing = (self.git()).bytes("ls-files -z --others --exclude-standard", &[])?;
        let is_large = |path: &PathBuf| {
            let found = self.checkout().root.join(path).symlink_metadata();
            found.is_ok_and(|file| file.is_file() && file.len() > limit)
        };
        let new = command::fields(&listing).map(command::path);
        Ok(new.filter(is_large).collect())
    }
}
