//! Checks a worktree out, so that the next run can complete the work if we or git are killed.
//!
//! A record in the repository says what we are about to make. It is written before the branch, and removed when the
//! worktree is marked as ours. During the same time git's own lock is on the worktree, with a reason that we know.

use std::fs::{self, File};
use std::io::Seek;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::folder;
use crate::agents::Worktree;
use crate::agents::figures::excerpt;
use crate::git::command::{Failure, Git};
use crate::git::guard::Guard;
use crate::git::registration::{self, PREPARING, Registration};
use crate::git::{Cancel, Checkout, ownership, presence, repair};
use crate::platform::{dirs, process as os};

/// In the git directory that all worktrees share. It has one file for each branch that is being prepared.
const RECORDS: &str = "pi-agents/preparing";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    worktree: Worktree,
    /// The preparation makes the branch too.
    new_branch: bool,
    /// Git, its filters and its hooks run under this marker, so they can be found after we are killed.
    marker: String,
}

/// What became of an earlier preparation of the same branch.
pub enum Earlier {
    /// There was none, or there is nothing of it to keep.
    Nothing,
    /// It had checked out no file. If it made the branch, this is the commit that it made the branch at.
    NoFiles { made_branch_at: Option<String> },
    /// Its worktree is now complete, and marked as ours.
    Completed { notes: Vec<String> },
}

/// The right to prepare a worktree for one branch.
pub struct Preparation<'a> {
    /// Git runs in the session's checkout, so that the worktree gets the same sparse-checkout patterns.
    checkout: &'a Checkout,
    cancel: &'a Cancel,
    path: PathBuf,
    /// It is locked. It is empty unless a preparation is under way or was interrupted.
    file: File,
}

fn record_path(repository: &Checkout, branch: &str) -> PathBuf {
    let name = format!("{}.json", dirs::fingerprint(branch.as_bytes()));
    repository.common_dir.join(RECORDS).join(name)
}

/// Nothing is made before the record is whole, so half a record counts as none.
fn read_record(path: &Path) -> Option<Record> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

/// Whether this worktree's preparation is under way or was interrupted.
pub fn is_unfinished(worktree: &Worktree, repository: &Checkout) -> bool {
    read_record(&record_path(repository, &worktree.branch))
        .is_some_and(|record| record.worktree.path == worktree.path)
}

impl<'a> Preparation<'a> {
    /// Waits while another server prepares this branch.
    pub fn lock(checkout: &'a Checkout, branch: &str, cancel: &'a Cancel) -> Result<Self> {
        let path = record_path(checkout, branch);
        let cannot_write = || format!("cannot write {}", path.display());
        fs::create_dir_all(checkout.common_dir.join(RECORDS)).with_context(cannot_write)?;
        loop {
            let mut options = File::options();
            options.write(true).create(true).truncate(false);
            let file = options.open(&path).with_context(cannot_write)?;
            ownership::wait_for_lock(&file, cancel)?;
            // The server that had the lock may have removed the file.
            let locked = file.metadata()?.ino();
            if path.metadata().is_ok_and(|named| named.ino() == locked) {
                return Ok(Self {
                    checkout,
                    cancel,
                    path,
                    file,
                });
            }
        }
    }

    /// Completes an interrupted preparation, or clears away its remains if it had checked out no file.
    pub fn resume(&self) -> Result<Earlier> {
        let Some(record) = read_record(&self.path) else {
            return Ok(Earlier::Nothing);
        };
        let Worktree { path, branch, .. } = &record.worktree;
        // Git outlives a killed server, and a hook or filter outlives a killed git.
        repair::end_leftovers(&record.marker);
        let branch_lock = format!("refs/heads/{branch}.lock");
        repair::remove_stale_lock(&self.checkout.common_dir.join(branch_lock));

        let earlier = match self.registration(path) {
            Some(ours) if !ours.is_stale() && repair::has_files(path) => {
                let notes = self.complete(&record, &ours).with_context(|| {
                    format!("cannot complete the checkout in {}", path.display())
                })?;
                Earlier::Completed { notes }
            }
            Some(ours) => {
                if !repair::has_files(path) {
                    let _ = fs::remove_file(path.join(".git"));
                }
                ours.remove()?;
                record.without_files()
            }
            // The worktree was finished after all, or somebody else has made it since.
            None if path.join(".git").exists() => Earlier::Nothing,
            None => record.without_files(),
        };
        self.end()?;
        Ok(earlier)
    }

    /// Call this before the branch is made.
    pub fn begin(&self, worktree: &Worktree, new_branch: bool) -> Result<Git> {
        let record = Record {
            worktree: worktree.clone(),
            new_branch,
            marker: os::new_marker(),
        };
        self.end()?;
        serde_json::to_writer(&self.file, &record)?;
        Ok(self.git(&record, &self.checkout.root))
    }

    /// Returns a note if the post-checkout hook failed. Git keeps the worktree in that case, so it is still used.
    pub fn check_out(&self) -> Result<Vec<String>> {
        let record = read_record(&self.path).context("the preparation has not begun")?;
        let Worktree { path, branch, .. } = &record.worktree;
        // `worktree add --force` is avoided, because it would also allow a branch that is checked out
        // elsewhere.
        presence::unregister(&record.worktree, self.checkout)?;
        let output = self.git(&record, &self.checkout.root).output(
            "worktree add --quiet --lock --reason",
            &[&PREPARING, &"--", path, branch],
            &[],
        )?;
        let was_killed = output.was_killed;
        let mut notes = Vec::new();
        if let Err(error) = output.expect(&[0]) {
            if was_killed {
                return match self.resume()? {
                    Earlier::Completed { notes } => Ok(notes),
                    _ => Err(error),
                };
            }
            let ours = self.registration(path);
            if self.cancel.is_cancelled() || !ours.is_some_and(|ours| ours.has_index()) {
                return Err(error);
            }
            notes.push(hook_note(error)?);
        }
        self.finish(&record)?;
        Ok(notes)
    }

    /// Gives up, and calls `remove` when git no longer refuses to remove the worktree.
    pub fn abandon(&self, path: &Path, remove: impl FnOnce()) {
        if let Some(ours) = self.registration(path) {
            let _ = ours.unlock();
        }
        remove();
        let _ = self.end();
    }

    fn complete(&self, record: &Record, ours: &Registration) -> Result<Vec<String>> {
        let git = self.git(record, &ours.path);
        let mut notes =
            vec!["The worktree's checkout had been interrupted, and was completed.".to_owned()];
        notes.extend(repair::complete_checkout(
            &git,
            &ours.path,
            &ours.git_dir,
            "HEAD",
        )?);
        if !record.worktree.sandboxed && Guard::of(&ours.path).is_none() {
            let failure = self.run_hook(&git).err();
            ensure!(!self.cancel.is_cancelled(), "it was cancelled");
            notes.extend(failure.map(hook_note).transpose()?);
        }
        self.finish(record)?;
        Ok(notes)
    }

    /// Runs the hook as `git worktree add` does, which looks for it from the session's checkout.
    fn run_hook(&self, git: &Git) -> Result<()> {
        let words = "rev-parse --path-format=absolute --git-path hooks";
        let hooks = self.checkout.git().run(words, &[])?;
        let head = git.run("rev-parse HEAD", &[])?;
        git.clone()
            .config(format!("core.hooksPath={hooks}"))
            .run(
                "hook run --ignore-missing post-checkout --",
                &[&"0".repeat(head.len()), &head, &"1"],
            )
            .map(drop)
    }

    fn finish(&self, record: &Record) -> Result<()> {
        ownership::mark_new(&record.worktree)?;
        if let Some(ours) = self.registration(&record.worktree.path) {
            ours.unlock()?;
        }
        self.end()
    }

    fn end(&self) -> Result<()> {
        self.file.set_len(0)?;
        Ok((&self.file).rewind()?)
    }

    /// The worktree at this path, if a preparation has registered it and not finished.
    fn registration(&self, path: &Path) -> Option<Registration> {
        let mut all = registration::all(self.checkout).into_iter();
        all.find(|found| found.path == path && found.is_being_prepared())
    }

    fn git(&self, record: &Record, dir: &Path) -> Git {
        Git::at(dir)
            .guarded(record.worktree.sandboxed.then_some(Guard::Sandbox))
            .env(os::MARKER, &record.marker)
            .until(self.cancel)
    }
}

impl Drop for Preparation<'_> {
    fn drop(&mut self) {
        if read_record(&self.path).is_none() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

impl Record {
    /// Frees the folder's name, if the folder is empty.
    fn without_files(&self) -> Earlier {
        folder::release(&self.worktree.path);
        Earlier::NoFiles {
            made_branch_at: self.new_branch.then(|| self.worktree.start.clone()),
        }
    }
}

fn hook_note(error: anyhow::Error) -> Result<String> {
    let Failure { reason, .. } = error.downcast()?;
    Ok(format!(
        "The worktree was made, but its post-checkout hook failed: {}",
        excerpt(&reason, 600)
    ))
}
